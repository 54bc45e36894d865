//! The files on a disk's partitions, each opened when it is first needed.

#[cfg(any(test, feature = "fuzzing"))]
pub mod fixture;

use std::cell::OnceCell;
use std::fs::File;
use std::io::{self, Read, Seek};
use std::ops::Range;
use std::path::PathBuf;

use anyhow::{Context, anyhow};
use nix::sys::memfd::{MFdFlags, memfd_create};
use tinplate_action::{document, log};
use tinplate_disk::inventory::{self, BlockDevice};
use tinplate_disk::{Access, Fat, FilesystemSelector, Root, Volume};

/// A path on one of a [`BootDisk`]'s volumes.
#[derive(Clone, Debug, PartialEq)]
pub struct BootFile {
    pub(crate) volume: usize,
    /// From the top of the volume, with a leading slash.
    pub path: String,
    /// The bytes that are meant, if not all: a section of a unified kernel image.
    pub(crate) part: Option<Range<u64>>,
}

impl BootFile {
    pub(crate) fn new(volume: usize, path: &str) -> Self {
        Self { volume, path: format!("/{}", path.trim_start_matches('/')), part: None }
    }

    pub(crate) fn join(&self, name: &str) -> Self {
        Self::new(self.volume, &format!("{}/{name}", self.path))
    }

    pub(crate) fn directory(&self) -> &str {
        self.path.rsplit_once('/').map_or("", |(directory, _)| directory)
    }

    pub(crate) fn name(&self) -> &str {
        self.path.rsplit('/').next().unwrap_or_default()
    }
}

/// A file in memory with the bytes of `content`.
pub fn memory_file(mut content: impl Read) -> io::Result<File> {
    let mut file = File::from(memfd_create("tinplate", MFdFlags::MFD_CLOEXEC)?);
    io::copy(&mut content, &mut file)?;
    file.rewind().map(|()| file)
}

/// A volume's files. FAT is never mounted.
enum Files {
    Mounted(Root),
    Fat(Box<Fat>),
}

impl Files {
    fn open(volume: &Volume, fs_type: Option<&str>, access: Access) -> anyhow::Result<Self> {
        match volume.filesystem() {
            Some("vfat") => Ok(Self::Fat(
                Fat::open(volume, access).with_context(|| format!("cannot open {volume}"))?.into(),
            )),
            #[cfg(any(test, feature = "fuzzing"))]
            _ if volume.device.is_dir() => Ok(Self::Mounted(Root::open(&volume.device)?)),
            _ => volume.mount(fs_type, access).map(Self::Mounted),
        }
    }
}

/// The volumes of one disk. Whatever was mounted is unmounted when this is dropped.
pub struct BootDisk {
    slots: Vec<(Volume, OnceCell<anyhow::Result<Files>>)>,
    /// How many of the first volumes were named. The others are their neighbours, which a boot
    /// menu may refer to.
    named: usize,
    fs_type: Option<String>,
    /// New contents that reads already see, and the disk does not have yet.
    staged: Vec<(BootFile, Vec<u8>)>,
}

impl BootDisk {
    /// Finds the volumes that `selector` and `partition` name, and mounts none yet.
    pub fn open(
        selector: &FilesystemSelector,
        partition: Option<&str>,
        fs_type: Option<&str>,
    ) -> anyhow::Result<Self> {
        let mut volumes = selector.find(partition)?;
        let named = volumes.len();
        if let [only] = &volumes[..] {
            if let Some((given, found)) = fs_type.zip(only.filesystem())
                && given != found
                && !(given.starts_with("ext") && found == "ext4")
            {
                log::warn(format_args!("FS_TYPE is {given}, but {only} is read as {found}"));
            }
            let node = BlockDevice::of(&only.device);
            let number = only.partition.as_ref().map(|entry| entry.number);
            let number = number.or_else(|| node.as_ref()?.partition_number());
            let all = only.neighbours();
            let is_it = |volume: &Volume| volume.partition.as_ref().map(|it| it.number) == number;
            if let Some(at) = all.iter().position(is_it) {
                volumes = all;
                volumes[..=at].rotate_right(1);
            }
        }
        Ok(Self::of(volumes, named, fs_type))
    }

    fn of(volumes: Vec<Volume>, named: usize, fs_type: Option<&str>) -> Self {
        let slots = volumes.into_iter().map(|volume| (volume, OnceCell::new())).collect();
        Self { slots, named, fs_type: fs_type.map(Into::into), staged: Vec::new() }
    }

    /// The volumes that were named and may hold files.
    pub(crate) fn named(&self) -> impl Iterator<Item = usize> {
        (0..self.named)
            .filter(|index| self.named == 1 || self.volume(*index).filesystem().is_some())
    }

    /// The disk's volumes that hold files, named or not. The firmware sees them all.
    pub(crate) fn all(&self) -> impl Iterator<Item = usize> {
        (0..self.slots.len()).filter(|index| self.volume(*index).filesystem().is_some())
    }

    pub(crate) fn volumes(&self) -> impl Iterator<Item = &Volume> {
        self.slots.iter().map(|(volume, _)| volume)
    }

    pub(crate) fn volume(&self, index: usize) -> &Volume {
        &self.slots[index].0
    }

    fn files(&self, index: usize) -> anyhow::Result<&Files> {
        let (volume, files) = &self.slots[index];
        let opened =
            files.get_or_init(|| Files::open(volume, self.fs_type.as_deref(), Access::ReadOnly));
        opened.as_ref().map_err(|error| anyhow!("{error:#}"))
    }

    /// Why each volume that was tried could not be read.
    pub(crate) fn problems(&self) -> Vec<String> {
        let failures = self.slots.iter().filter_map(|(_, files)| files.get()?.as_ref().err());
        failures.map(|error| format!("{error:#}")).collect()
    }

    /// The named volumes, for an error message.
    pub(crate) fn summary(&self) -> String {
        inventory::list(&self.volumes().take(self.named).collect::<Vec<_>>())
    }

    /// Where `file` is, for a message.
    pub fn describe(&self, file: &BootFile) -> String {
        format!("{} on {}", file.path, self.volume(file.volume))
    }

    /// The whole file, also if only a part of it is meant. One on FAT is copied to memory first.
    pub(crate) fn open_file(&self, file: &BootFile) -> anyhow::Result<File> {
        match (self.staged(file), self.files(file.volume)?) {
            (None, Files::Mounted(root)) => self.explain(file, root.file(&file.path)),
            _ => self.explain(file, memory_file(self.reader(file)?)),
        }
    }

    /// The whole file, read only as far as the caller goes.
    pub(crate) fn reader<'a>(&'a self, file: &'a BootFile) -> anyhow::Result<Box<dyn Read + 'a>> {
        Ok(match (self.staged(file), self.files(file.volume)?) {
            (Some(content), _) => Box::new(content),
            (None, Files::Mounted(root)) => Box::new(self.explain(file, root.file(&file.path))?),
            (None, Files::Fat(fat)) => Box::new(self.explain(file, fat.file(&file.path))?),
        })
    }

    fn staged(&self, file: &BootFile) -> Option<&[u8]> {
        let found = self.staged.iter().find(|(staged, _)| self.is_same(staged, file));
        found.map(|(_, content)| &content[..])
    }

    fn explain<T>(&self, file: &BootFile, result: io::Result<T>) -> anyhow::Result<T> {
        let result = result.map_err(|error| match error.kind() {
            io::ErrorKind::NotFound => anyhow!("there is no such file"),
            _ => error.into(),
        });
        result.with_context(|| format!("cannot read {}", self.describe(file)))
    }

    /// Whether `file` is a regular file.
    pub(crate) fn exists(&self, file: &BootFile) -> bool {
        self.files(file.volume).is_ok_and(|files| match files {
            Files::Mounted(root) => root.file(&file.path).is_ok(),
            Files::Fat(fat) => fat.file(&file.path).is_ok(),
        })
    }

    /// A config file's text. Boot loaders do not mind its encoding, so neither does this.
    pub(crate) fn text(&self, file: &BootFile) -> anyhow::Result<String> {
        let bytes = document::read_bytes(self.reader(file)?);
        let bytes = bytes.with_context(|| format!("cannot read {}", self.describe(file)))?;
        Ok(document::decode_lossy(&bytes))
    }

    /// The names in a directory, sorted, if it is one.
    pub(crate) fn list(&self, directory: &BootFile) -> Option<Vec<String>> {
        match self.files(directory.volume).ok()? {
            Files::Mounted(root) => root.list(&directory.path).ok(),
            Files::Fat(fat) => fat.list(&directory.path).ok(),
        }
    }

    /// Whether two paths lead to one file.
    pub(crate) fn is_same(&self, a: &BootFile, b: &BootFile) -> bool {
        let place = |file: &BootFile| -> Option<PathBuf> {
            match self.files(file.volume).ok()? {
                Files::Mounted(root) => root.resolve(file.path.as_ref()).ok(),
                Files::Fat(_) => Some(file.path.to_lowercase().into()),
            }
        };
        a.volume == b.volume && place(a).is_some_and(|a| Some(a) == place(b))
    }

    /// Gives `file` new content, in memory until [`BootDisk::commit`].
    pub(crate) fn stage(&mut self, file: BootFile, content: Vec<u8>) {
        self.staged.push((file, content));
    }

    /// Replaces each staged file, atomically and durably.
    pub(crate) fn commit(mut self) -> anyhow::Result<()> {
        // A filesystem cannot be mounted for writing while it is mounted read-only.
        self.slots.iter_mut().for_each(|(_, files)| drop(files.take()));
        for volume in self.volumes().filter(|volume| volume.filesystem() == Some("vfat")) {
            if let Err(error) = Fat::remove_leftovers(volume) {
                log::warn(format_args!("cannot check {volume} for a leftover file: {error}"));
            }
        }
        for (file, content) in &self.staged {
            let replaced = match Files::open(
                self.volume(file.volume),
                self.fs_type.as_deref(),
                Access::ReadWrite,
            )? {
                Files::Mounted(root) => root.replace(&file.path, content),
                Files::Fat(fat) => fat.replace(&file.path, content),
            };
            replaced.with_context(|| format!("cannot replace {}", self.describe(file)))?;
            log::info(format_args!("edited {}", self.describe(file)));
        }
        Ok(())
    }
}
