//! Finding a filesystem: by path, label or UUID, or as a partition of a whole disk.

use std::fmt;
use std::path::Path;
use std::str::FromStr;
use std::time::Duration;

use anyhow::{anyhow, bail};
use tinplate_action::retry::{Fault, Policy};

use crate::volume::LVM_ADVICE;
use crate::{DiskSelector, Volume, inventory};

/// Nodes and links appear a moment after the action that wrote the disk has ended.
const LATE_NODE: Policy = Policy {
    retries: Some(Fault::Absent),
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

    /// The one volume that this names. A whole disk needs `partition`.
    pub fn find_one(&self, partition: Option<&str>) -> anyhow::Result<Volume> {
        let volumes = self.find(partition).map_err(|error| self.blame_lvm().unwrap_or(error))?;
        let is_named = partition.is_some() || !matches!(self, Self::Device(_));
        match &volumes[..] {
            [volume] if is_named || volume.partition.is_none() => Ok(volume.clone()),
            _ => bail!(
                "{self} is a whole disk; name one of its partitions, or set PARTITION: {}",
                Volume::describe_all(&volumes)
            ),
        }
    }

    /// The better explanation, if this is the absent node of a logical volume.
    fn blame_lvm(&self) -> Option<anyhow::Error> {
        let Self::Device(DiskSelector::Path(path)) = self else { return None };
        // Both /dev/mapper/group-volume and /dev/group/volume have this shape.
        if path.exists() || path.parent()?.parent()? != Path::new("/dev") {
            return None;
        }
        let mut members = Volume::all();
        members.retain(Volume::is_lvm);
        let found = inventory::list(&members);
        (!members.is_empty())
            .then(|| anyhow!("{self} does not exist, and there is LVM on {found}; {LVM_ADVICE}"))
    }

    fn search(&self) -> anyhow::Result<Volume> {
        LATE_NODE.repeat(|| self.choose(Volume::all()))
    }

    /// The one of `all` that this names. A mirror's filesystem also shows on each of its members,
    /// which count only if the array is not there.
    pub(crate) fn choose(&self, all: Vec<Volume>) -> Result<Volume, (Fault, anyhow::Error)> {
        let matching: Vec<_> = all.iter().filter(|volume| self.matches(volume)).cloned().collect();
        let topmost = Volume::topmost(&matching);
        let candidates = if topmost.is_empty() { matching } else { topmost };
        match &candidates[..] {
            [volume] => Ok(volume.clone()),
            [] => {
                let all = inventory::list(&all);
                Err((Fault::Absent, anyhow!("nothing has {self}; choose from: {all}")))
            }
            members if members.iter().all(Volume::is_member) => {
                let members = inventory::list(members);
                let error = anyhow!(
                    "{self} is only on members of an array that is not running: {members}; \
                     assemble the array in an earlier action"
                );
                Err((Fault::Lasting, error))
            }
            several => {
                let several = inventory::list(several);
                let error = anyhow!(
                    "{self} is ambiguous; name the disk and PARTITION of one of: {several}"
                );
                Err((Fault::Lasting, error))
            }
        }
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
