//! FAT edits that are killed and repeated, against `fsck.fat` and mtools.
