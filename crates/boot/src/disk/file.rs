//! Naming a file on one of a disk's volumes.

use std::ops::Range;

/// One of the volumes of a [`BootDisk`](crate::BootDisk), by its index there.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct VolumeId(pub(super) usize);

/// A path on one of a [`BootDisk`](crate::BootDisk)'s volumes.
#[derive(Clone, Debug, PartialEq)]
pub struct BootFile {
    pub(crate) volume: VolumeId,
    /// From the top of the volume, with a leading slash.
    pub path: String,
    /// The bytes that are meant, if not all: a section of a unified kernel image.
    pub(crate) section: Option<Range<u64>>,
}

impl BootFile {
    /// The whole file at `path`, which may have a leading slash or not.
    pub(crate) fn new(volume: VolumeId, path: &str) -> Self {
        let path = format!("/{}", path.trim_start_matches('/'));
        Self { volume, path, section: None }
    }

    /// The file at `relative_path` in this directory.
    pub(crate) fn join(&self, relative_path: &str) -> Self {
        Self::new(self.volume, &format!("{}/{relative_path}", self.path))
    }

    /// The directory that holds it.
    pub(crate) fn parent(&self) -> Self {
        Self::new(self.volume, self.parent_path())
    }

    /// The path of its directory without a final slash, so empty at the top of the volume.
    pub(crate) fn parent_path(&self) -> &str {
        self.path.rsplit_once('/').map_or("", |(directory, _)| directory)
    }

    /// The last part of its path.
    pub(crate) fn name(&self) -> &str {
        self.path.rsplit('/').next().unwrap_or_default()
    }
}
