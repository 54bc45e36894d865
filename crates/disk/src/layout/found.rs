//! What looking through a disk gives: volumes with their identities, and refusals.

use std::fmt;

use crate::volume::Volume;
use crate::{lvm, md};

/// A volume on a disk, at any depth.
#[derive(Clone, Debug)]
pub struct FoundVolume {
    /// It can be opened and mounted, whatever it lies in.
    pub volume: Volume,
    /// What fstab and GRUB may call it, apart from its label and its UUID.
    pub identity: Identity,
    /// Whether it only holds or backs other volumes, as a physical volume or an array's member
    /// does. A filesystem that shows on it must be reached through those.
    pub is_container: bool,
}

/// What a volume is, or lies in.
#[derive(Clone, Debug, PartialEq)]
pub enum Identity {
    /// A partition of the named disk, or all of that.
    Plain,
    /// All of an array, or one of its partitions.
    Array {
        /// An array in a firmware's format has none.
        uuid: Option<md::ArrayUuid>,
        /// Its name under `/dev/md`, or empty.
        name: String,
    },
    /// A logical volume.
    Logical {
        /// Its name and its group's.
        name: lvm::Name,
        /// Its group's ID.
        group_id: lvm::Id,
        /// Its own ID.
        id: lvm::Id,
    },
}

impl Identity {
    /// The array that has `superblock` on its members.
    pub(crate) fn of_array(superblock: Option<md::Superblock>) -> Self {
        let Some(md::Superblock { uuid, name, .. }) = superblock else {
            return Self::Array { uuid: None, name: String::new() };
        };
        let name = name.split_once(':').map_or(name.as_str(), |(_host, name)| name);
        Self::Array { uuid: Some(uuid), name: name.to_owned() }
    }

    /// Whether it is the logical volume `wanted`.
    pub fn is_logical(&self, wanted: &lvm::Name) -> bool {
        matches!(self, Self::Logical { name, .. } if name == wanted)
    }
}

/// Something on a disk that cannot be used. It is displayed with its cause and what to do.
#[derive(Clone, Debug)]
pub struct Refusal {
    /// The volume, as a message names it.
    pub subject: String,
    /// What the volume, or the array that it is a member of, would be called.
    pub identity: Identity,
    /// Why it cannot be used.
    pub reason: Reason,
}

/// Why a volume cannot be used.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Reason {
    /// A logical volume of this kind, such as `thin`, `cached`, `RAID`, `striped` or `snapshot`.
    Unsupported(String),
    /// LUKS or the like.
    Encrypted,
    /// A logical volume that is not all on the disk.
    Incomplete,
    /// A member of an array that nothing has assembled.
    ArrayNotRunning,
    /// LVM's metadata has this problem.
    Unreadable(String),
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        const ACTIVATE: &str = "activate it with lvm in an earlier action, and name its node";
        write!(f, "{} ", self.subject)?;
        match &self.reason {
            Reason::Unsupported(kind) => {
                write!(f, "is a {kind} volume, and only plain linear ones are opened; {ACTIVATE}")
            }
            Reason::Encrypted => f.write_str(
                "is encrypted; unlock it in an earlier action, and name the unlocked device",
            ),
            Reason::Incomplete => write!(
                f,
                "is incomplete: part of it is missing, or on another disk; if the machine has all \
                 of it, {ACTIVATE}"
            ),
            Reason::ArrayNotRunning => f.write_str(
                "is a member of an array that is not running; assemble the array in an earlier \
                 action",
            ),
            Reason::Unreadable(problem) => write!(
                f,
                "has LVM metadata that cannot be used: {problem}; repair it with lvm, or write \
                 the image again"
            ),
        }
    }
}

impl std::error::Error for Refusal {}
