//! Debian's cloud-init.
