//! What opening and mounting a volume have in common.

use std::fs::File;
use std::path::PathBuf;

/// Whether a volume may be changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// Files can only be read.
    ReadOnly,
    /// Files can be changed.
    ReadWrite,
}

/// A block device that exists at least until this is dropped.
pub struct HeldDevice {
    pub node: PathBuf,
    /// A loop device or a private mapping goes away with its last user.
    _user: Option<File>,
}

impl HeldDevice {
    /// A device that stays by itself.
    pub fn permanent(node: PathBuf) -> Self {
        Self { node, _user: None }
    }

    /// A device that stays because `file` has it open.
    pub fn kept_by(file: File, node: PathBuf) -> Self {
        Self { node, _user: Some(file) }
    }
}
