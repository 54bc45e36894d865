//! One interface to the files of a volume, whether it is mounted or read directly.

use std::io::{self, Read};
use std::path::PathBuf;

use anyhow::Context;
use tinplate_disk::{Access, Fat, FilesystemType, Root, Volume};

/// An open filesystem.
pub enum Filesystem {
    Mounted(Root),
    /// FAT is never mounted, since an installer's kernel may lack its driver or its code pages.
    Fat(Box<Fat>),
}

impl Filesystem {
    /// `fs_type` is the driver to use for a filesystem that is not recognised.
    pub fn open(volume: &Volume, fs_type: Option<&str>, access: Access) -> anyhow::Result<Self> {
        if volume.filesystem_type() == Some(FilesystemType::Vfat) {
            let fat = Fat::open(volume, access).with_context(|| format!("cannot open {volume}"))?;
            return Ok(Self::Fat(Box::new(fat)));
        }
        // The volumes of `fixture` are directories.
        #[cfg(any(test, feature = "fuzzing"))]
        if volume.device.is_dir() {
            return Ok(Self::Mounted(Root::open(&volume.device)?));
        }
        Ok(Self::Mounted(volume.mount(fs_type, access)?))
    }

    /// Opens the regular file at `path`.
    pub fn reader<'a>(&'a self, path: &'a str) -> io::Result<Box<dyn Read + 'a>> {
        match self {
            Self::Mounted(root) => Ok(Box::new(root.file(path)?)),
            Self::Fat(fat) => Ok(Box::new(fat.file(path)?)),
        }
    }

    /// The names in a directory, sorted.
    pub fn list(&self, path: &str) -> io::Result<Vec<String>> {
        match self {
            Self::Mounted(root) => root.list(path),
            Self::Fat(fat) => fat.list(path),
        }
    }

    /// One spelling for all the paths that lead to a file.
    pub fn canonical_path(&self, path: &str) -> io::Result<PathBuf> {
        match self {
            Self::Mounted(root) => root.resolve(path.as_ref()),
            // FAT has no links, and ignores case.
            Self::Fat(_) => Ok(path.to_lowercase().into()),
        }
    }

    /// Gives a file new content, atomically and durably, and closes the filesystem.
    pub fn replace(self, path: &str, content: &[u8]) -> io::Result<()> {
        match self {
            Self::Mounted(root) => root.replace(path, content),
            Self::Fat(fat) => fat.replace(path, content),
        }
    }
}
