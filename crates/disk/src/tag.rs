//! Naming a volume by what is on it, as fstab and `blkid` do.

use std::fmt;

use anyhow::anyhow;
use tinplate_action::retry::AttemptError;
use tinplate_action::{bail_permanent, log};

use crate::layout::search::MachineVolumes;
use crate::{Volume, inventory};

/// `LABEL=`, `PARTLABEL=`, `UUID=` or `PARTUUID=`, with its value.
#[derive(Clone, Debug)]
pub enum Tag {
    Label(String),
    PartLabel(String),
    Uuid(String),
    PartUuid(String),
}

impl Tag {
    /// Whether `volume` has the tag. Case matters in names, but not in the hex digits of a UUID.
    pub fn matches(&self, volume: &Volume) -> bool {
        match self {
            Self::Label(label) => volume.label() == label,
            Self::PartLabel(name) => volume.name() == name,
            Self::Uuid(uuid) => volume.uuid().eq_ignore_ascii_case(uuid),
            Self::PartUuid(uuid) => {
                volume.partition.as_ref().is_some_and(|entry| entry.uuid.eq_ignore_ascii_case(uuid))
            }
        }
    }

    /// The one volume on this machine that has the tag. A mirror's filesystem also shows on each of
    /// its members, which count only if the array is not there. A logical volume that is not active
    /// counts only if no device has the tag, as a disk's last owner may have left it.
    pub fn find(&self) -> Result<Volume, AttemptError> {
        let mut all = Volume::all();
        let mut matching: Vec<_> =
            all.iter().filter(|volume| self.matches(volume)).cloned().collect();
        if all.iter().any(Volume::is_lvm) {
            let logical = MachineVolumes::read();
            let inactive = logical.inactive(|volume| self.matches(volume));
            if matching.is_empty() {
                matching = inactive;
            } else if !inactive.is_empty() {
                log::warn(format_args!(
                    "{self} is also on {}, which is not active; to use that, name its disk",
                    inventory::list(&inactive)
                ));
            }
            all.extend(logical.volumes());
        }
        let topmost = Volume::topmost(&matching);
        let candidates = if topmost.is_empty() { matching } else { topmost };
        match &candidates[..] {
            [volume] => Ok(volume.clone()),
            [] => {
                let all = inventory::list(&all);
                Err(AttemptError::not_found(anyhow!("nothing has {self}; choose from: {all}")))
            }
            members if members.iter().all(Volume::is_member) => {
                let members = inventory::list(members);
                bail_permanent!(
                    "{self} is only on members of an array that is not running: {members}; \
                     assemble the array in an earlier action"
                )
            }
            several => {
                let several = inventory::list(several);
                bail_permanent!(
                    "{self} is ambiguous; name the disk and PARTITION of one of: {several}"
                )
            }
        }
    }
}

impl fmt::Display for Tag {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Label(value) => write!(f, "LABEL={value}"),
            Self::PartLabel(value) => write!(f, "PARTLABEL={value}"),
            Self::Uuid(value) => write!(f, "UUID={value}"),
            Self::PartUuid(value) => write!(f, "PARTUUID={value}"),
        }
    }
}
