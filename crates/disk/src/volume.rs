//! The partitions of a disk, and what each holds.

use std::fmt;
use std::fs::File;
use std::io::{self, Seek, SeekFrom};
use std::ops::Range;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};
use nix::fcntl::OFlag;

use crate::bytes::read_up_to;
use crate::inventory::{self, BlockDevice};
use crate::ioctl;
use crate::probe::{self, FilesystemType, Format, Superblock};
use crate::table::{self, Partition, Table};
use crate::udev::{self, NodeGuard};

/// What to do when the wanted filesystem may be inside LVM.
pub(crate) const LVM_ADVICE: &str = "LVM volumes are not activated here, so run `vgchange -ay` in \
    an earlier action and name the volume's node, or use an image without LVM";

/// Whether a volume may be changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// Files can only be read.
    ReadOnly,
    /// Files can be changed.
    ReadWrite,
}

/// A partition, or all of a device or file that has no table. It may hold a filesystem.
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

impl OpenVolume {
    pub(crate) fn size(&self) -> u64 {
        self.range.end - self.range.start
    }

    /// Fills `buffer` from `offset`, which counts from the start of the volume.
    pub(crate) fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        self.file.read_exact_at(buffer, self.range.start.saturating_add(offset))
    }

    /// Writes all of `bytes` at `offset`, which counts from the start of the volume.
    pub(crate) fn write_at(&self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        self.file.write_all_at(bytes, self.range.start + offset)
    }

    pub(crate) fn sync(&self) -> io::Result<()> {
        self.file.sync_all()
    }
}

impl Volume {
    /// The partitions of `device`, or all of it if it has no table. The table is read here, so
    /// this works where the kernel has made no partition nodes.
    pub(crate) fn all_on(device: &Path) -> anyhow::Result<Vec<Self>> {
        let _guard = udev::keep_node(device);
        read_volumes(device).with_context(|| format!("cannot read {}", device.display()))
    }

    /// The volumes of all the machine's disks that can be read.
    pub(crate) fn all() -> Vec<Self> {
        let mut volumes = Vec::new();
        for disk in inventory::disks() {
            let Ok(node) = disk.node() else { continue };
            volumes.extend(Self::all_on(&node).unwrap_or_default());
        }
        volumes
    }

    /// All the volumes of its disk, itself among them.
    pub fn all_on_same_disk(&self) -> Vec<Self> {
        let _guard = udev::keep_node(&self.device);
        // If `device` is a partition's own node, the table is on its parent.
        let parent = BlockDevice::of(&self.device).and_then(|device| device.parent()?.node().ok());
        Self::all_on(parent.as_ref().unwrap_or(&self.device)).unwrap_or_default()
    }

    /// The filesystem type, if it holds one.
    pub fn filesystem_type(&self) -> Option<FilesystemType> {
        self.superblock.as_ref()?.filesystem_type()
    }

    /// The name of its filesystem's driver, if it holds a filesystem.
    pub(crate) fn filesystem_name(&self) -> Option<&'static str> {
        let superblock = self.superblock.as_ref()?;
        superblock.is_filesystem().then_some(superblock.kind)
    }

    /// What it holds, which need not be a filesystem.
    pub(crate) fn format(&self) -> Option<Format> {
        self.superblock.as_ref().map(Superblock::format)
    }

    /// The GPT name, or empty.
    pub fn name(&self) -> &str {
        self.partition.as_ref().map_or("", |partition| &partition.name)
    }

    /// The filesystem's label, or empty.
    pub fn label(&self) -> &str {
        self.superblock.as_ref().map_or("", |superblock| &superblock.label)
    }

    /// The filesystem's UUID, or empty.
    pub fn uuid(&self) -> &str {
        self.superblock.as_ref().map_or("", |superblock| &superblock.uuid)
    }

    /// The logical sector size of its disk.
    pub fn sector_size(&self) -> u64 {
        match File::open(&self.device) {
            Ok(file) => ioctl::sector_size_or_default(&file),
            Err(_) => ioctl::DEFAULT_SECTOR_SIZE,
        }
    }

    /// Opens the volume without mounting it. For writing, it must be neither in use nor
    /// [part of something else](Volume::ensure_writable).
    pub fn open(&self, access: Access) -> io::Result<OpenVolume> {
        let _guard = self.keep_nodes();
        let is_writing = access == Access::ReadWrite;
        if is_writing {
            // An `io::Error` displays one message only, so the causes are joined into it.
            self.ensure_writable().map_err(|error| io::Error::other(format!("{error:#}")))?;
        }
        // A partition's node has a page cache of its own, which mounts and udev read through.
        let (path, range) = match self.node() {
            Some(node) => (node, 0..self.range.end - self.range.start),
            None => (self.device.clone(), self.range.clone()),
        };
        let mut options = File::options();
        options.read(true).write(is_writing);
        if is_writing && !path.is_file() {
            // This fails on a device that is mounted, and keeps it from being mounted.
            options.custom_flags(OFlag::O_EXCL.bits());
        }
        let file = udev::while_busy(&path, udev::TIMEOUT, || options.open(&path))?;
        Ok(OpenVolume { file, range })
    }

    /// The node of a device that is exactly this volume, if the kernel has one.
    pub(crate) fn node(&self) -> Option<PathBuf> {
        let device = BlockDevice::of(&self.device)?;
        if self.partition.is_none() {
            return Some(self.device.clone());
        }
        let partitions = device.partitions();
        let same_bytes = partitions.iter().find(|partition| partition.range() == self.range)?;
        same_bytes.node().ok()
    }

    /// Keeps udev from removing the partition nodes of its disk, until the result is dropped.
    pub(crate) fn keep_nodes(&self) -> NodeGuard {
        match self.partition {
            Some(_) => udev::keep_partitions_of(&self.device),
            None => udev::keep_node(&self.device),
        }
    }

    /// `volumes` on one line for an error message, with advice if LVM may hide what was wanted.
    pub fn describe_all(volumes: &[Self]) -> String {
        let list = inventory::list(volumes);
        if volumes.iter().any(Self::is_lvm) { format!("{list}; {LVM_ADVICE}") } else { list }
    }

    pub(crate) fn is_lvm(&self) -> bool {
        self.format() == Some(Format::LVM)
    }
}

/// Reads the table of `device`, and the superblock of each partition.
fn read_volumes(device: &Path) -> anyhow::Result<Vec<Volume>> {
    if BlockDevice::of(device).is_none() && !device.is_file() {
        bail!("it is not a block device or a file");
    }
    let mut file = File::open(device)?;
    let size = file.seek(SeekFrom::End(0))?;
    let read_volume = |range: Range<u64>, partition| {
        // A table may list a partition that starts beyond the end of the device.
        let start = read_up_to(&file, range.start.min(size), probe::PROBE_LEN)?;
        let superblock = probe::identify(&start);
        anyhow::Ok(Volume { device: device.to_owned(), range, partition, superblock })
    };

    let Some(table) = Table::read(&file)? else {
        if has_only_an_unreadable_gpt(&file)? {
            bail!(
                "its primary GPT is damaged, or of an unusual form; Linux does not fall back on \
                 the backup, so repair it with sgdisk or write the image again"
            );
        }
        return Ok(vec![read_volume(0..size, None)?]);
    };
    let mut volumes = Vec::new();
    for partition in table.partitions {
        volumes.push(read_volume(partition.range.clone(), Some(partition))?);
    }
    Ok(volumes)
}

/// For a disk whose table could not be read. A protective MBR alone does not prove that it should
/// have one, since a filesystem that was made over a GPT can leave that in place.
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
        let format = self.format().map_or("no filesystem", Format::name);
        match [self.name(), self.label()].into_iter().find(|name| !name.is_empty()) {
            Some(name) => write!(f, " ({name}, {format})"),
            None => write!(f, " ({format})"),
        }
    }
}
