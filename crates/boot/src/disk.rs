//! The files on a disk's partitions, each opened when it is first needed.

use std::cell::OnceCell;
use std::fs::File;
use std::io;
use std::path::PathBuf;

use anyhow::{Context, anyhow};
use tinplate_action::{document, log};
use tinplate_disk::inventory::{self, BlockDevice};
use tinplate_disk::{Access, FilesystemSelector, Root, Volume};

/// A path on one of a [`BootDisk`]'s volumes.
#[derive(Clone, Debug, PartialEq)]
pub struct BootFile {
    pub(crate) volume: usize,
    /// From the top of the volume, with a leading slash.
    pub path: String,
}

impl BootFile {
    pub(crate) fn new(volume: usize, path: &str) -> Self {
        Self { volume, path: format!("/{}", path.trim_start_matches('/')) }
    }

    pub(crate) fn directory(&self) -> &str {
        self.path.rsplit_once('/').map_or("", |(directory, _)| directory)
    }
}

struct Slot {
    volume: Volume,
    root: OnceCell<anyhow::Result<Root>>,
}

/// The volumes of one disk. Whatever was mounted is unmounted when this is dropped.
pub struct BootDisk {
    slots: Vec<Slot>,
    /// How many of the first volumes were named. The others are their neighbours, which a boot
    /// menu may refer to.
    named: usize,
    fs_type: Option<String>,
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
            let node = BlockDevice::of(&only.device);
            let number = only.partition.as_ref().map(|entry| entry.number);
            let number = number.or_else(|| node.as_ref()?.partition_number());
            let disk = node.and_then(|node| node.parent()?.node().ok());
            let all = Volume::all_on(disk.as_ref().unwrap_or(&only.device)).unwrap_or_default();
            let is_it = |volume: &Volume| volume.partition.as_ref().map(|it| it.number) == number;
            if let Some(at) = all.iter().position(is_it) {
                volumes = all;
                volumes[..=at].rotate_right(1);
            }
        }
        let slots = volumes.into_iter().map(|volume| Slot { volume, root: OnceCell::new() });
        Ok(Self { slots: slots.collect(), named, fs_type: fs_type.map(Into::into) })
    }

    /// The volumes that were named and may hold files.
    pub(crate) fn named(&self) -> impl Iterator<Item = usize> {
        (0..self.named)
            .filter(|index| self.named == 1 || self.volume(*index).filesystem().is_some())
    }

    pub(crate) fn volumes(&self) -> impl Iterator<Item = &Volume> {
        self.slots.iter().map(|slot| &slot.volume)
    }

    pub(crate) fn volume(&self, index: usize) -> &Volume {
        &self.slots[index].volume
    }

    fn root(&self, index: usize) -> anyhow::Result<&Root> {
        let Slot { volume, root } = &self.slots[index];
        let mount = || {
            if let (1, 0, Some(given), Some(found)) =
                (self.named, index, self.fs_type.as_deref(), volume.filesystem())
                && given != found
                && !(given.starts_with("ext") && found == "ext4")
            {
                log::warn(format_args!("FS_TYPE is {given}, but {volume} is read as {found}"));
            }
            volume.mount(self.fs_type.as_deref(), Access::ReadOnly)
        };
        root.get_or_init(mount).as_ref().map_err(|error| anyhow!("{error:#}"))
    }

    /// Why each volume that was tried could not be read.
    pub(crate) fn problems(&self) -> Vec<String> {
        let failures = self.slots.iter().filter_map(|slot| slot.root.get()?.as_ref().err());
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

    pub(crate) fn open_file(&self, file: &BootFile) -> anyhow::Result<File> {
        let opened = self.root(file.volume)?.file(&file.path).map_err(|error| match error.kind() {
            io::ErrorKind::NotFound => anyhow!("there is no such file"),
            _ => error.into(),
        });
        opened.with_context(|| format!("cannot read {}", self.describe(file)))
    }

    pub(crate) fn exists(&self, file: &BootFile) -> bool {
        self.root(file.volume).is_ok_and(|root| root.file(&file.path).is_ok())
    }

    /// A config file's text. Boot loaders do not mind its encoding, so neither does this.
    pub(crate) fn text(&self, file: &BootFile) -> anyhow::Result<String> {
        let bytes = document::read_bytes(self.open_file(file)?);
        let bytes = bytes.with_context(|| format!("cannot read {}", self.describe(file)))?;
        Ok(document::decode_lossy(&bytes))
    }

    /// The names in a directory, sorted, if it is one.
    pub(crate) fn list(&self, directory: &BootFile) -> Option<Vec<String>> {
        self.root(directory.volume).ok()?.list(&directory.path).ok()
    }

    /// Whether two paths lead to one file.
    pub(crate) fn is_same(&self, a: &BootFile, b: &BootFile) -> bool {
        let place = |file: &BootFile| -> Option<PathBuf> {
            self.root(file.volume).ok()?.resolve(file.path.as_ref()).ok()
        };
        a.volume == b.volume && place(a).is_some_and(|a| Some(a) == place(b))
    }
}

#[cfg(test)]
pub(crate) mod fixture {
    use tinplate_disk::probe::Superblock;
    use tinplate_disk::table::Partition;

    use super::*;

    /// A disk whose partition N is the directory of the files whose paths start with `N/`. Its
    /// filesystem's UUID is `uuid-N`.
    pub fn disk<T: AsRef<[u8]>>(files: &[(&str, T)]) -> (BootDisk, tempfile::TempDir) {
        let top = tempfile::tempdir().unwrap();
        for (path, content) in files {
            let path = top.path().join(path);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, content).unwrap();
        }
        let slot = |number: u32| {
            let root = Root::open(&top.path().join(number.to_string())).ok()?;
            let (name, uuid) = (String::new(), format!("part-{number}"));
            let partition =
                Partition { number, range: 0..0, name, type_guid: Default::default(), uuid };
            let found =
                Superblock { kind: "ext4", label: String::new(), uuid: format!("uuid-{number}") };
            let (partition, superblock) = (Some(partition), Some(found));
            let volume = Volume { device: "/dev/test".into(), range: 0..0, partition, superblock };
            Some(Slot { volume, root: Ok(root).into() })
        };
        let slots: Vec<_> = (1..20).filter_map(slot).collect();
        (BootDisk { named: slots.len(), slots, fs_type: None }, top)
    }
}
