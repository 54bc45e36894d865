//! Partition tables, against `sfdisk`.
