//! Finding a filesystem: by path, label or UUID, or as a partition of a whole disk.

use std::fmt;
use std::fs::File;
use std::io::{Seek, SeekFrom};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::time::Duration;

use anyhow::{Context, anyhow, bail};
use tinplate_action::retry::{Fault, Policy};

use crate::DiskSelector;
use crate::inventory::{self, BlockDevice};
use crate::probe::{self, Superblock};
use crate::table::{Partition, Table, read_up_to};

/// Nodes and links appear a moment after the action that wrote the disk has ended.
const LATE_NODE: Policy = Policy {
    retries: Some(Fault::Absent),
    budget: Some(Duration::from_secs(10)),
    first_delay: Duration::from_millis(100),
};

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

impl Volume {
    /// The partitions of `device`, or all of it if it has no table. The table is read here, so
    /// this works where the kernel has made no partition nodes.
    pub fn all_on(device: &Path) -> anyhow::Result<Vec<Self>> {
        let read = || {
            if BlockDevice::of(device).is_none() && !device.is_file() {
                bail!("it is not a block device or a file");
            }
            let mut file = File::open(device)?;
            let size = file.seek(SeekFrom::End(0))?;
            let places = match Table::read(&file)? {
                Some(table) => table.partitions.into_iter().map(Some).collect(),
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
    pub fn neighbours(&self) -> Vec<Self> {
        let disk = BlockDevice::of(&self.device).and_then(|node| node.parent()?.node().ok());
        Self::all_on(disk.as_ref().unwrap_or(&self.device)).unwrap_or_default()
    }

    /// The filesystem type, if it holds one.
    pub fn filesystem(&self) -> Option<&'static str> {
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

    /// The node of a device that is exactly this volume, if the kernel has one.
    pub(crate) fn node(&self) -> Option<PathBuf> {
        let device = BlockDevice::of(&self.device)?;
        if self.partition.is_none() {
            return Some(self.device.clone());
        }
        device.partitions().iter().find(|known| known.range() == self.range)?.node().ok()
    }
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

/// A partition or disk, or `LABEL=`, `PARTLABEL=`, `UUID=` or `PARTUUID=`.
#[derive(Clone, Debug, PartialEq)]
pub enum FilesystemSelector {
    /// A partition's path, or a whole disk.
    Device(DiskSelector),
    /// The filesystem with this label.
    Label(String),
    /// The partition with this GPT name.
    PartLabel(String),
    /// The filesystem with this UUID.
    Uuid(String),
    /// The partition with this GUID.
    PartUuid(String),
}

impl FromStr for FilesystemSelector {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (key, value) = text.split_once('=').unwrap_or_default();
        let value = value.trim().trim_matches('"').to_owned();
        match key.trim().to_ascii_uppercase().as_str() {
            "LABEL" if !value.is_empty() => Ok(Self::Label(value)),
            "PARTLABEL" if !value.is_empty() => Ok(Self::PartLabel(value)),
            "UUID" if !value.is_empty() => Ok(Self::Uuid(value)),
            "PARTUUID" if !value.is_empty() => Ok(Self::PartUuid(value)),
            _ => text.parse().map(Self::Device).map_err(|problem| {
                format!("{problem}; LABEL=, PARTLABEL=, UUID= and PARTUUID= work here too")
            }),
        }
    }
}

impl fmt::Display for FilesystemSelector {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Device(disk) => disk.fmt(f),
            Self::Label(value) => write!(f, "LABEL={value}"),
            Self::PartLabel(value) => write!(f, "PARTLABEL={value}"),
            Self::Uuid(value) => write!(f, "UUID={value}"),
            Self::PartUuid(value) => write!(f, "PARTUUID={value}"),
        }
    }
}

impl FilesystemSelector {
    /// The volumes that this names: every partition of a whole disk, unless `partition` picks one
    /// by number or GPT name. Waits a little for a device that is not there yet.
    pub fn find(&self, partition: Option<&str>) -> anyhow::Result<Vec<Volume>> {
        let Self::Device(disk) = self else { return self.search().map(|found| vec![found]) };
        let volumes = Volume::all_on(&disk.find(LATE_NODE)?)?;
        let Some(wanted) = partition else { return Ok(volumes) };
        let is_wanted = |volume: &&Volume| {
            let number = volume.partition.as_ref().map(|entry| entry.number);
            volume.name() == wanted || number.is_some() && number == wanted.parse().ok()
        };
        match volumes.iter().filter(is_wanted).collect::<Vec<_>>()[..] {
            [volume] => Ok(vec![volume.clone()]),
            _ => bail!(
                "PARTITION={wanted} does not name one partition of {disk}; choose from: {}",
                inventory::list(&volumes)
            ),
        }
    }

    fn search(&self) -> anyhow::Result<Volume> {
        LATE_NODE.repeat(|| {
            let all = Volume::all();
            match all.iter().filter(|volume| self.matches(volume)).collect::<Vec<_>>()[..] {
                [volume] => Ok(volume.clone()),
                [] => {
                    let all = inventory::list(&all);
                    Err((Fault::Absent, anyhow!("nothing has {self}; choose from: {all}")))
                }
                ref several => {
                    let several = inventory::list(several);
                    let error = anyhow!(
                        "{self} is ambiguous; name the disk and PARTITION of one of: {several}"
                    );
                    Err((Fault::Lasting, error))
                }
            }
        })
    }

    pub(crate) fn matches(&self, volume: &Volume) -> bool {
        match self {
            Self::Device(_) => false,
            Self::Label(label) => volume.label() == label,
            Self::PartLabel(name) => volume.name() == name,
            Self::Uuid(uuid) => volume.uuid().eq_ignore_ascii_case(uuid),
            Self::PartUuid(uuid) => {
                volume.partition.as_ref().is_some_and(|entry| entry.uuid.eq_ignore_ascii_case(uuid))
            }
        }
    }
}
