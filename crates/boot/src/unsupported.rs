//! The error for a disk that only its own boot loader can boot.

use std::fmt;

/// The disk has a boot loader, but only that loader can tell what it boots. The firmware can still
/// start it.
#[derive(Debug)]
pub struct UnsupportedLoader {
    pub(crate) reason: String,
}

impl fmt::Display for UnsupportedLoader {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.reason)
    }
}

impl std::error::Error for UnsupportedLoader {}
