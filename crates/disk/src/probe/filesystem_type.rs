//! The filesystems that are mounted without the user naming their type.

use std::fmt;

/// A filesystem that [`identify`](super::identify) recognises.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum FilesystemType {
    /// Btrfs.
    Btrfs,
    /// ext4, and also ext2 and ext3, which its driver mounts.
    Ext4,
    /// The filesystem of CDs.
    Iso9660,
    /// NTFS.
    Ntfs,
    /// SquashFS.
    Squashfs,
    /// FAT12, FAT16 or FAT32.
    Vfat,
    /// XFS.
    Xfs,
}

impl FilesystemType {
    const ALL: [Self; 7] =
        [Self::Btrfs, Self::Ext4, Self::Iso9660, Self::Ntfs, Self::Squashfs, Self::Vfat, Self::Xfs];

    /// The name that `blkid` prints and `mount -t` takes.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Btrfs => "btrfs",
            Self::Ext4 => "ext4",
            Self::Iso9660 => "iso9660",
            Self::Ntfs => "ntfs",
            Self::Squashfs => "squashfs",
            Self::Vfat => "vfat",
            Self::Xfs => "xfs",
        }
    }

    pub(crate) fn from_name(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|filesystem| filesystem.name() == name)
    }
}

impl fmt::Display for FilesystemType {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.name())
    }
}
