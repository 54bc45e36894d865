//! The files on a disk's partitions, each opened when it is first needed.

mod file;
mod filesystem;
#[cfg(any(test, feature = "fuzzing"))]
pub mod fixture;

use std::cell::OnceCell;
use std::fs::File;
use std::io::{self, Read, Seek};

use anyhow::{Context, anyhow};
use nix::sys::memfd::{MFdFlags, memfd_create};
use tinplate_action::{document, log};
use tinplate_disk::inventory::{self, BlockDevice};
use tinplate_disk::{Access, Fat, FilesystemSelector, FilesystemType, Volume};

pub use self::file::{BootFile, VolumeId};
use self::filesystem::Filesystem;

/// The volumes of one disk. Whatever was mounted is unmounted when this is dropped.
pub struct BootDisk {
    volumes: Vec<LazyVolume>,
    /// How many of the first volumes the operator selected. The others are on the same disk, and a
    /// boot menu may refer to them.
    selected_count: usize,
    /// The driver for a filesystem that is not recognised.
    fs_type: Option<String>,
    staged: Vec<StagedFile>,
}

/// A volume, and the outcome of opening it for reading once that has been tried.
struct LazyVolume {
    volume: Volume,
    filesystem: OnceCell<anyhow::Result<Filesystem>>,
}

/// New content that reads already see, and the disk does not have yet.
struct StagedFile {
    file: BootFile,
    content: Vec<u8>,
}

impl BootDisk {
    /// Finds the volumes that `selector` and `partition` name, and mounts none yet.
    pub fn open(
        selector: &FilesystemSelector,
        partition: Option<&str>,
        fs_type: Option<&str>,
    ) -> anyhow::Result<Self> {
        let selected = selector.find(partition)?;
        let selected_count = selected.len();
        let volumes = match selected.as_slice() {
            [only] => {
                warn_of_wrong_fs_type(only, fs_type);
                whole_disk_starting_with(only).unwrap_or(selected)
            }
            _ => selected,
        };
        Ok(Self::new(volumes, selected_count, fs_type))
    }

    fn new(volumes: Vec<Volume>, selected_count: usize, fs_type: Option<&str>) -> Self {
        let unopened = |volume| LazyVolume { volume, filesystem: OnceCell::new() };
        Self {
            volumes: volumes.into_iter().map(unopened).collect(),
            selected_count,
            fs_type: fs_type.map(str::to_owned),
            staged: Vec::new(),
        }
    }

    /// All the disk's volumes, with or without a filesystem.
    pub(crate) fn volumes(&self) -> impl Iterator<Item = &Volume> {
        self.volumes.iter().map(|lazy| &lazy.volume)
    }

    /// The ids of [`BootDisk::volumes`].
    pub(crate) fn volume_ids(&self) -> impl Iterator<Item = VolumeId> {
        (0..self.volumes.len()).map(VolumeId)
    }

    pub(crate) fn volume(&self, id: VolumeId) -> &Volume {
        &self.volumes[id.0].volume
    }

    /// The volumes that the operator selected and that may hold files.
    pub(crate) fn selected_volumes(&self) -> Vec<VolumeId> {
        // One that was selected by itself is tried even if its filesystem is not recognised.
        let may_hold_files = |id: &VolumeId| self.selected_count == 1 || self.has_filesystem(*id);
        self.volume_ids().take(self.selected_count).filter(may_hold_files).collect()
    }

    /// The volumes that hold files, selected or not. The firmware sees them all.
    pub(crate) fn filesystem_volumes(&self) -> Vec<VolumeId> {
        self.volume_ids().filter(|id| self.has_filesystem(*id)).collect()
    }

    fn has_filesystem(&self, id: VolumeId) -> bool {
        self.volume(id).filesystem_type().is_some()
    }

    /// The selected volumes, for an error message.
    pub(crate) fn summary(&self) -> String {
        let selected: Vec<_> = self.volumes().take(self.selected_count).collect();
        inventory::list(&selected)
    }

    /// Where `file` is, for a message.
    pub fn describe(&self, file: &BootFile) -> String {
        format!("{} on {}", file.path, self.volume(file.volume))
    }

    /// Opens a volume for reading, unless that has been tried before.
    fn filesystem(&self, id: VolumeId) -> anyhow::Result<&Filesystem> {
        let LazyVolume { volume, filesystem } = &self.volumes[id.0];
        let open = || Filesystem::open(volume, self.fs_type.as_deref(), Access::ReadOnly);
        // An error cannot be cloned, and this one is kept for later calls. So the caller gets its
        // text.
        filesystem.get_or_init(open).as_ref().map_err(|error| anyhow!("{error:#}"))
    }

    /// Why each volume that was tried could not be opened.
    pub(crate) fn open_errors(&self) -> Vec<String> {
        let mut errors = Vec::new();
        for lazy in &self.volumes {
            if let Some(Err(error)) = lazy.filesystem.get() {
                errors.push(format!("{error:#}"));
            }
        }
        errors
    }

    /// The whole file, also if only a section of it is meant.
    pub(crate) fn open_file(&self, file: &BootFile) -> anyhow::Result<File> {
        let opened = match (self.staged_content(file), self.filesystem(file.volume)?) {
            (None, Filesystem::Mounted(root)) => root.file(&file.path),
            // What is staged or on FAT has no file descriptor, so it is copied to memory.
            _ => memory_file(self.reader(file)?),
        };
        opened.map_err(|error| self.read_error(file, error))
    }

    /// The whole file, read only as far as the caller goes.
    pub(crate) fn reader<'a>(&'a self, file: &'a BootFile) -> anyhow::Result<Box<dyn Read + 'a>> {
        if let Some(content) = self.staged_content(file) {
            return Ok(Box::new(content));
        }
        let filesystem = self.filesystem(file.volume)?;
        filesystem.reader(&file.path).map_err(|error| self.read_error(file, error))
    }

    /// Fails, with the reason, unless `file` can be opened.
    pub(crate) fn check_readable(&self, file: &BootFile) -> anyhow::Result<()> {
        self.reader(file).map(drop)
    }

    /// A config file's text. Boot loaders do not mind its encoding, so neither does this.
    pub(crate) fn read_text(&self, file: &BootFile) -> anyhow::Result<String> {
        let bytes = document::read_bytes(self.reader(file)?)
            .with_context(|| format!("cannot read {}", self.describe(file)))?;
        Ok(document::decode_lossy(&bytes))
    }

    fn read_error(&self, file: &BootFile, error: io::Error) -> anyhow::Error {
        let cause = match error.kind() {
            io::ErrorKind::NotFound => anyhow!("there is no such file"),
            _ => error.into(),
        };
        cause.context(format!("cannot read {}", self.describe(file)))
    }

    /// Whether `file` is a regular file.
    pub(crate) fn is_file(&self, file: &BootFile) -> bool {
        self.filesystem(file.volume).is_ok_and(|filesystem| filesystem.reader(&file.path).is_ok())
    }

    /// The regular file at `path` on the first of `volumes` that has one.
    pub(crate) fn find_file(&self, volumes: &[VolumeId], path: &str) -> Option<BootFile> {
        volumes.iter().map(|volume| BootFile::new(*volume, path)).find(|file| self.is_file(file))
    }

    /// The names in a directory, sorted, if it is one.
    pub(crate) fn list(&self, directory: &BootFile) -> Option<Vec<String>> {
        self.filesystem(directory.volume).ok()?.list(&directory.path).ok()
    }

    /// Whether two paths lead to one file.
    pub(crate) fn is_same_file(&self, a: &BootFile, b: &BootFile) -> bool {
        if a.volume != b.volume {
            return false;
        }
        let Ok(filesystem) = self.filesystem(a.volume) else { return false };
        match (filesystem.canonical_path(&a.path), filesystem.canonical_path(&b.path)) {
            (Ok(a), Ok(b)) => a == b,
            _ => false,
        }
    }

    /// Gives `file` new content, in memory until [`BootDisk::commit`].
    pub(crate) fn stage(&mut self, file: BootFile, content: Vec<u8>) {
        self.staged.push(StagedFile { file, content });
    }

    fn staged_content(&self, file: &BootFile) -> Option<&[u8]> {
        let staged = self.staged.iter().find(|staged| self.is_same_file(&staged.file, file))?;
        Some(&staged.content)
    }

    /// Replaces each staged file, atomically and durably.
    pub(crate) fn commit(mut self) -> anyhow::Result<()> {
        // A filesystem cannot be mounted for writing while it is mounted read-only.
        for lazy in &mut self.volumes {
            drop(lazy.filesystem.take());
        }
        // An earlier run that was stopped during a replacement may have left its temporary file.
        for volume in self.volumes() {
            if volume.filesystem_type() == Some(FilesystemType::Vfat)
                && let Err(error) = Fat::remove_leftovers(volume)
            {
                log::warn(format_args!("cannot check {volume} for a leftover file: {error}"));
            }
        }
        for StagedFile { file, content } in &self.staged {
            let name = self.describe(file);
            let volume = self.volume(file.volume);
            let filesystem = Filesystem::open(volume, self.fs_type.as_deref(), Access::ReadWrite)?;
            filesystem
                .replace(&file.path, content)
                .with_context(|| format!("cannot replace {name}"))?;
            log::info(format_args!("edited {name}"));
        }
        Ok(())
    }
}

/// What the superblock says counts for more than `FS_TYPE`, so the operator is told if they differ.
fn warn_of_wrong_fs_type(volume: &Volume, fs_type: Option<&str>) {
    let Some(given) = fs_type else { return };
    let Some(found) = volume.filesystem_type() else { return };
    // ext2 and ext3 are recognised as ext4.
    let both_are_ext = given.starts_with("ext") && found == FilesystemType::Ext4;
    if given != found.name() && !both_are_ext {
        log::warn(format_args!("FS_TYPE is {given}, but {volume} is read as {found}"));
    }
}

/// All the volumes of the disk that `first` is on, with `first` moved to the front. `None` if it
/// cannot be found among them.
fn whole_disk_starting_with(first: &Volume) -> Option<Vec<Volume>> {
    let number_in_table = |volume: &Volume| volume.partition.as_ref().map(|entry| entry.number);
    // A partition that was given by its own node has no table entry, but the kernel knows its
    // number.
    let number =
        number_in_table(first).or_else(|| BlockDevice::of(&first.device)?.partition_number());
    let mut volumes = first.all_on_same_disk();
    let index = volumes.iter().position(|volume| number_in_table(volume) == number)?;
    volumes[..=index].rotate_right(1);
    Some(volumes)
}

/// A file in memory with the bytes of `content`, positioned at its start.
pub fn memory_file(mut content: impl Read) -> io::Result<File> {
    let mut file = File::from(memfd_create("tinplate", MFdFlags::MFD_CLOEXEC)?);
    io::copy(&mut content, &mut file)?;
    file.rewind()?;
    Ok(file)
}
