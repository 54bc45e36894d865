//! Naming a file on one of a disk's volumes.

use std::ops::Range;

/// One of the volumes of a [`BootDisk`](crate::BootDisk), by its index there.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct VolumeId(pub(super) usize);

/// Where on a btrfs a path counts from.
#[derive(Clone, Debug, PartialEq)]
pub enum Subvolume {
    /// What a mount without options shows. On any other filesystem, that is its top.
    Default,
    /// The subvolume at this path from the top level.
    At(String),
}

impl Subvolume {
    pub const TOP_LEVEL: Self = Self::At(String::new());
}

/// A path on one of a [`BootDisk`](crate::BootDisk)'s volumes.
#[derive(Clone, Debug, PartialEq)]
pub struct BootFile {
    pub(crate) volume: VolumeId,
    pub(crate) subvolume: Subvolume,
    /// From the top of the volume, or of a btrfs subvolume, with a leading slash.
    pub path: String,
    /// The bytes that are meant, if not all: a section of a unified kernel image.
    pub(crate) section: Option<Range<u64>>,
}

impl BootFile {
    /// The whole file at `path`, which may have a leading slash or not.
    pub(crate) fn new(volume: VolumeId, path: &str) -> Self {
        let path = format!("/{}", path.trim_start_matches('/'));
        Self { volume, subvolume: Subvolume::Default, path, section: None }
    }

    /// The whole file at `path` in the same volume and subvolume.
    pub(crate) fn with_path(&self, path: &str) -> Self {
        Self { subvolume: self.subvolume.clone(), ..Self::new(self.volume, path) }
    }

    /// The file at `relative_path` in this directory.
    pub(crate) fn join(&self, relative_path: &str) -> Self {
        self.with_path(&format!("{}/{relative_path}", self.path))
    }

    /// The directory that holds it.
    pub(crate) fn parent(&self) -> Self {
        self.with_path(self.parent_path())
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
