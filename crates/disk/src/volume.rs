//! The partitions of a disk, and what each holds.

use std::fmt;
use std::fs::File;
use std::io::{self, Seek, SeekFrom};
use std::ops::Range;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};
use nix::fcntl::OFlag;

use crate::inventory::{self, BlockDevice};
use crate::probe::{self, LVM, Superblock};
use crate::table::{self, Partition, Table, read_up_to};
use crate::{Access, FilesystemType, udev};

pub(crate) const LVM_ADVICE: &str = "LVM volumes are not activated here, so run `vgchange -ay` in an earlier \
                          action and name the volume's node, or use an image without LVM";

/// A stretch of a device or file that may hold a filesystem.
#[derive(Clone, Debug)]
pub struct Volume {
    /// The disk, partition node or file.
    pub device: PathBuf,
    /// The bytes of `device` that the volume covers.
    pub range: Range<u64>,
    /// Its entry in the table of `device`, unless it is all of `device`.
    pub partition: Option<Partition>,
    /// What it holds, if that is a known format.
    pub superblock: Option<Superblock>,
}

/// A volume that is open for reading or writing its bytes.
#[derive(Debug)]
pub struct OpenVolume {
    /// Its own node if it has one, or else its disk.
    pub file: File,
    /// The bytes of `file` that the volume covers.
    pub range: Range<u64>,
}

impl Volume {
    /// The partitions of `device`, or all of it if it has no table. The table is read here, so
    /// this works where the kernel has made no partition nodes.
    pub(crate) fn all_on(device: &Path) -> anyhow::Result<Vec<Self>> {
        let _partitions = udev::keep_node(device);
        let read = || {
            if BlockDevice::of(device).is_none() && !device.is_file() {
                bail!("it is not a block device or a file");
            }
            let mut file = File::open(device)?;
            let size = file.seek(SeekFrom::End(0))?;
            let places = match Table::read(&file)? {
                Some(table) => table.partitions.into_iter().map(Some).collect(),
                None if has_only_an_unreadable_gpt(&file)? => bail!(
                    "its primary GPT is damaged, or of an unusual form; Linux does not fall back \
                     on the backup, so repair it with sgdisk or write the image again"
                ),
                None => vec![None],
            };
            let volume = |partition: Option<Partition>| {
                let range = partition.as_ref().map_or(0..size, |entry| entry.range.clone());
                let start = read_up_to(&file, range.start.min(size), probe::PROBE_LEN)?;
                let superblock = probe::identify(&start);
                Ok(Self { device: device.to_owned(), range, partition, superblock })
            };
            places.into_iter().map(volume).collect::<anyhow::Result<_>>()
        };
        read().with_context(|| format!("cannot read {}", device.display()))
    }

    /// The volumes of all the machine's disks.
    pub(crate) fn all() -> Vec<Self> {
        let nodes = inventory::disks().into_iter().filter_map(|disk| disk.node().ok());
        nodes.flat_map(|node| Self::all_on(&node)).flatten().collect()
    }

    /// All the volumes of its disk, itself among them.
    pub fn all_on_same_disk(&self) -> Vec<Self> {
        let _partitions = udev::keep_node(&self.device);
        let disk = BlockDevice::of(&self.device).and_then(|node| node.parent()?.node().ok());
        Self::all_on(disk.as_ref().unwrap_or(&self.device)).unwrap_or_default()
    }

    /// The filesystem type, if it holds one.
    pub fn filesystem_type(&self) -> Option<FilesystemType> {
        self.superblock.as_ref()?.filesystem_type()
    }

    /// The name of its filesystem's driver, if it holds a filesystem.
    pub(crate) fn filesystem_name(&self) -> Option<&'static str> {
        self.superblock.as_ref().filter(|found| found.is_filesystem()).map(|found| found.kind)
    }

    /// The GPT name, or empty.
    pub fn name(&self) -> &str {
        self.partition.as_ref().map_or("", |partition| &partition.name)
    }

    /// The filesystem's label, or empty.
    pub fn label(&self) -> &str {
        self.superblock.as_ref().map_or("", |found| &found.label)
    }

    /// The filesystem's UUID, or empty.
    pub fn uuid(&self) -> &str {
        self.superblock.as_ref().map_or("", |found| &found.uuid)
    }

    /// The logical sector size of its disk.
    pub fn sector_size(&self) -> u64 {
        File::open(&self.device)
            .ok()
            .and_then(|it| crate::ioctl::logical_sector_size(&it).ok())
            .unwrap_or(512)
    }

    /// Opens the volume without mounting it. For writing, it must be neither in use nor
    /// [part of something else](Volume::ensure_writable).
    pub fn open(&self, access: Access) -> io::Result<OpenVolume> {
        let _partitions = udev::keep_partitions_of(self);
        let write = access == Access::ReadWrite;
        if write {
            self.ensure_writable().map_err(|error| io::Error::other(format!("{error:#}")))?;
        }
        let (path, range) = match self.node() {
            Some(node) => (node, 0..self.range.end - self.range.start),
            None => (self.device.clone(), self.range.clone()),
        };
        let flags = if write && !path.is_file() { OFlag::O_EXCL } else { OFlag::empty() };
        let open =
            || File::options().read(true).write(write).custom_flags(flags.bits()).open(&path);
        Ok(OpenVolume { file: udev::while_busy(&path, udev::TIMEOUT, open)?, range })
    }

    /// The node of a device that is exactly this volume, if the kernel has one.
    pub(crate) fn node(&self) -> Option<PathBuf> {
        let device = BlockDevice::of(&self.device)?;
        if self.partition.is_none() {
            return Some(self.device.clone());
        }
        device.partitions().iter().find(|known| known.range() == self.range)?.node().ok()
    }

    /// `volumes` on one line for an error message, with advice if LVM may hide what was wanted.
    pub fn describe_all(volumes: &[Self]) -> String {
        let list = inventory::list(volumes);
        if volumes.iter().any(Self::is_lvm) { format!("{list}; {LVM_ADVICE}") } else { list }
    }

    pub(crate) fn is_lvm(&self) -> bool {
        self.superblock.as_ref().is_some_and(|found| found.kind == LVM)
    }
}

/// A filesystem that was made over a GPT can leave the protective MBR in place.
fn has_only_an_unreadable_gpt(disk: &File) -> io::Result<bool> {
    let start = read_up_to(disk, 0, probe::PROBE_LEN)?;
    Ok(table::has_protective_mbr(&start) && !probe::is_known(&start))
}

impl fmt::Display for Volume {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}", self.device.display())?;
        if let Some(partition) = &self.partition {
            write!(f, " partition {}", partition.number)?;
        }
        let kind = self.superblock.as_ref().map_or("no filesystem", |found| found.kind);
        match [self.name(), self.label()].into_iter().find(|name| !name.is_empty()) {
            Some(name) => write!(f, " ({name}, {kind})"),
            None => write!(f, " ({kind})"),
        }
    }
}
