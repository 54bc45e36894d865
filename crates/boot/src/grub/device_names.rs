//! GRUB's names for partitions, arrays and logical volumes.

use tinplate_disk::table::Partition;
use tinplate_disk::{Identity, Reason, Refusal};

use crate::disk::{BootDisk, VolumeId};

/// The length of an MBR partition's `PARTUUID`, such as `0a1b2c3d-01`.
const MBR_UUID_LEN: usize = 11;

/// All the names of a volume, if its disk is the first. The one that `search` gives comes first.
pub fn of_volume(disk: &BootDisk, id: VolumeId) -> Vec<String> {
    let known = disk.known_as(id);
    let mut names = Vec::new();
    if known.is_partition {
        names.extend(with_partition("hd0", known.volume.partition.as_ref()));
    }
    for device in of_identity(&known.identity) {
        names.extend(with_partition(&device, known.source().partition.as_ref()));
    }
    names
}

/// The names of an array or a logical volume: the one for people, and the one by ID.
fn of_identity(identity: &Identity) -> Vec<String> {
    match identity {
        Identity::Plain => Vec::new(),
        Identity::Array { uuid, name } => {
            let by_name = (!name.is_empty()).then(|| format!("md/{name}"));
            let by_uuid = uuid.as_ref().map(|uuid| format!("mduuid/{}", uuid.hex()));
            by_name.into_iter().chain(by_uuid).collect()
        }
        Identity::Logical { name, group_id, id } => {
            vec![format!("lvm/{}", name.mapper_name()), format!("lvmid/{group_id}/{id}")]
        }
    }
}

/// Such as `hd0,gpt2` and `hd0,2`, or just `device` if no partition of it is meant.
fn with_partition(device: &str, partition: Option<&Partition>) -> Vec<String> {
    let Some(Partition { number, uuid, .. }) = partition else { return vec![device.to_owned()] };
    let table = if uuid.len() == MBR_UUID_LEN { "msdos" } else { "gpt" };
    vec![format!("{device},{table}{number}"), format!("{device},{number}")]
}

/// The volume that `device` stands for, in words, if it is one of the disk's that cannot be read.
pub fn describe_refused(disk: &BootDisk, device: &str) -> Option<String> {
    let whole_device = device.split(',').next().unwrap_or_default();
    let is_meant = |refusal: &&Refusal| {
        // GRUB calls an opened LUKS volume `crypto0` or `cryptouuid/…`.
        let both_are_encrypted =
            device.starts_with("crypto") && matches!(refusal.reason, Reason::Encrypted);
        both_are_encrypted || of_identity(&refusal.identity).iter().any(|name| name == whole_device)
    };
    let Refusal { subject, reason, .. } = disk.refusals().iter().find(is_meant)?;
    let state = match reason {
        Reason::Unsupported(kind) => format!("a {kind} volume"),
        Reason::Encrypted => "encrypted".to_owned(),
        Reason::Incomplete => "incomplete on this disk".to_owned(),
        Reason::ArrayNotRunning => "not running".to_owned(),
        _ => "unreadable".to_owned(),
    };
    Some(format!("{subject} ({state})"))
}
