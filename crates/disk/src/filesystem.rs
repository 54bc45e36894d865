//! Finding a filesystem: by path, label or UUID, or as a partition of a whole disk.

use std::fmt;
use std::path::Path;
use std::str::FromStr;
use std::time::Duration;

use anyhow::{anyhow, bail};
use tinplate_action::contract::values::FilesystemName;
use tinplate_action::retry::{ErrorClass, Policy};

use crate::table::Partition;
use crate::tag::Tag;
use crate::volume::LVM_ADVICE;
use crate::{DiskSelector, Volume, inventory};

/// Nodes and links appear a moment after the action that wrote the disk has ended.
const WAIT_FOR_NODE: Policy = Policy {
    retries: Some(ErrorClass::NotFound),
    budget: Some(Duration::from_secs(10)),
    first_delay: Duration::from_millis(100),
};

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
        Ok(match text.parse()? {
            FilesystemName::Device(disk) => Self::Device(disk.into()),
            FilesystemName::Label(label) => Self::Label(label),
            FilesystemName::PartLabel(label) => Self::PartLabel(label),
            FilesystemName::Uuid(uuid) => Self::Uuid(uuid),
            FilesystemName::PartUuid(uuid) => Self::PartUuid(uuid),
        })
    }
}

impl From<Tag> for FilesystemSelector {
    fn from(tag: Tag) -> Self {
        match tag {
            Tag::Label(label) => Self::Label(label),
            Tag::PartLabel(name) => Self::PartLabel(name),
            Tag::Uuid(uuid) => Self::Uuid(uuid),
            Tag::PartUuid(uuid) => Self::PartUuid(uuid),
        }
    }
}

impl fmt::Display for FilesystemSelector {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.lookup() {
            Lookup::ByDevice(disk) => disk.fmt(f),
            Lookup::ByTag(tag) => tag.fmt(f),
        }
    }
}

/// The two ways in which a [`FilesystemSelector`] finds its volumes.
enum Lookup<'a> {
    ByDevice(&'a DiskSelector),
    ByTag(Tag),
}

impl FilesystemSelector {
    fn lookup(&self) -> Lookup<'_> {
        match self {
            Self::Device(disk) => Lookup::ByDevice(disk),
            Self::Label(label) => Lookup::ByTag(Tag::Label(label.clone())),
            Self::PartLabel(name) => Lookup::ByTag(Tag::PartLabel(name.clone())),
            Self::Uuid(uuid) => Lookup::ByTag(Tag::Uuid(uuid.clone())),
            Self::PartUuid(uuid) => Lookup::ByTag(Tag::PartUuid(uuid.clone())),
        }
    }

    /// The volumes that this names: every partition of a whole disk, unless `partition` picks one
    /// by number or GPT name. Waits a little for a device that is not there yet.
    pub fn find(&self, partition: Option<&str>) -> anyhow::Result<Vec<Volume>> {
        let disk = match self.lookup() {
            Lookup::ByTag(tag) => return Ok(vec![WAIT_FOR_NODE.retry(|| tag.find())?]),
            Lookup::ByDevice(disk) => disk,
        };
        let volumes = Volume::all_on(&disk.find(WAIT_FOR_NODE)?)?;
        let Some(wanted) = partition else { return Ok(volumes) };
        let matching: Vec<_> =
            volumes.iter().filter(|volume| has_number_or_name(volume, wanted)).collect();
        match matching[..] {
            [volume] => Ok(vec![volume.clone()]),
            _ => bail!(
                "PARTITION={wanted} does not name one partition of {disk}; choose from: {}",
                inventory::list(&volumes)
            ),
        }
    }

    /// The one volume that this names. A whole disk needs `partition`.
    pub fn find_one(&self, partition: Option<&str>) -> anyhow::Result<Volume> {
        let volumes =
            self.find(partition).map_err(|error| self.inactive_lvm_error().unwrap_or(error))?;
        // A disk does not stand for a partition, even if it has only one.
        let names_a_partition = partition.is_some() || !matches!(self, Self::Device(_));
        match &volumes[..] {
            [volume] if names_a_partition || volume.partition.is_none() => Ok(volume.clone()),
            _ => bail!(
                "{self} is a whole disk; name one of its partitions, or set PARTITION: {}",
                Volume::describe_all(&volumes)
            ),
        }
    }

    /// A better error than "it does not exist", if this looks like the node of a logical volume and
    /// the machine has LVM.
    fn inactive_lvm_error(&self) -> Option<anyhow::Error> {
        let Self::Device(DiskSelector::Path(path)) = self else { return None };
        // Both /dev/mapper/group-volume and /dev/group/volume are two levels below /dev.
        if path.exists() || path.parent()?.parent()? != Path::new("/dev") {
            return None;
        }
        let mut members = Volume::all();
        members.retain(Volume::is_lvm);
        if members.is_empty() {
            return None;
        }
        let members = inventory::list(&members);
        Some(anyhow!("{self} does not exist, and there is LVM on {members}; {LVM_ADVICE}"))
    }

    /// Whether this is a label or UUID that `volume` has.
    pub(crate) fn matches(&self, volume: &Volume) -> bool {
        match self.lookup() {
            Lookup::ByDevice(_) => false,
            Lookup::ByTag(tag) => tag.matches(volume),
        }
    }
}

/// Whether `wanted`, the value of `PARTITION`, is the number or the GPT name of `volume`.
fn has_number_or_name(volume: &Volume, wanted: &str) -> bool {
    let has_number = |partition: &Partition| wanted.parse() == Ok(partition.number);
    volume.name() == wanted || volume.partition.as_ref().is_some_and(has_number)
}
