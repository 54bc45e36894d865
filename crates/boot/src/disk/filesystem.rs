//! One interface to the files of a volume, whether it is mounted or read directly.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anyhow::Context;
use tinplate_disk::btrfs::Subvolumes;
use tinplate_disk::{Access, Fat, FilesystemType, Root, Volume};

use super::file::{BootFile, Subvolume};

/// An open filesystem.
pub enum Filesystem {
    Mounted {
        top_level: Root,
        /// From the top level. It is `/` on any filesystem but btrfs.
        default_subvolume: PathBuf,
    },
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
            let top_level = Root::open(&volume.device)?;
            return Ok(Self::Mounted { top_level, default_subvolume: "/".into() });
        }
        let top_level = volume.mount_top_level(fs_type, access)?;
        let mut default_subvolume = PathBuf::from("/");
        if volume.filesystem_type() == Some(FilesystemType::Btrfs) {
            let subvolumes = Subvolumes::read(&top_level)
                .with_context(|| format!("cannot list the subvolumes of {volume}"))?;
            default_subvolume.clone_from(&subvolumes.default_subvolume().path);
        }
        Ok(Self::Mounted { top_level, default_subvolume })
    }

    /// The path of the default subvolume from the top level.
    pub fn default_subvolume(&self) -> &Path {
        match self {
            Self::Mounted { default_subvolume, .. } => default_subvolume,
            Self::Fat(_) => Path::new("/"),
        }
    }

    /// Where the path of `file` counts from.
    fn subvolume_of<'a>(&'a self, file: &'a BootFile) -> &'a Path {
        match &file.subvolume {
            Subvolume::Default => self.default_subvolume(),
            Subvolume::At(path) => Path::new(path),
        }
    }

    /// The directory at which the path of `file` starts, and so does any absolute link on it.
    fn root_of(&self, top_level: &Root, file: &BootFile) -> io::Result<Root> {
        top_level.subtree(self.subvolume_of(file))
    }

    /// Opens a regular file for reading, if it is one that has a descriptor.
    pub fn descriptor(&self, file: &BootFile) -> Option<io::Result<File>> {
        let Self::Mounted { top_level, .. } = self else { return None };
        Some(self.root_of(top_level, file).and_then(|root| root.file(&file.path)))
    }

    /// Opens a regular file.
    pub fn reader<'a>(&'a self, file: &'a BootFile) -> io::Result<Box<dyn Read + 'a>> {
        match self {
            Self::Mounted { top_level, .. } => {
                Ok(Box::new(self.root_of(top_level, file)?.file(&file.path)?))
            }
            Self::Fat(fat) => Ok(Box::new(fat.file(&file.path)?)),
        }
    }

    /// The names in a directory, sorted.
    pub fn list(&self, directory: &BootFile) -> io::Result<Vec<String>> {
        match self {
            Self::Mounted { top_level, .. } => {
                self.root_of(top_level, directory)?.list(&directory.path)
            }
            Self::Fat(fat) => fat.list(&directory.path),
        }
    }

    /// One spelling, from the top level, for all the paths that lead to a file.
    pub fn canonical_path(&self, file: &BootFile) -> io::Result<PathBuf> {
        match self {
            Self::Mounted { top_level, .. } => {
                let in_subvolume = self.root_of(top_level, file)?.resolve(file.path.as_ref())?;
                let joined = Path::new("/").join(self.subvolume_of(file)).join(in_subvolume);
                // This drops the `.` with which a resolved path starts.
                Ok(joined.components().collect())
            }
            // FAT has no links, and ignores case.
            Self::Fat(_) => Ok(file.path.to_lowercase().into()),
        }
    }

    /// Gives a file new content, atomically and durably, and closes the filesystem.
    pub fn replace(self, file: &BootFile, content: &[u8]) -> io::Result<()> {
        match self {
            Self::Mounted { ref top_level, .. } => {
                self.root_of(top_level, file)?.replace(&file.path, content)
            }
            Self::Fat(fat) => fat.replace(&file.path, content),
        }
    }
}
