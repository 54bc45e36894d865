//! udev's links under `/dev/disk`, which lag behind the disks.
//!
//! Just after imaging, a link that names a label or a UUID may be missing, or may still lead to
//! whatever had that name before. So those are checked against the disks themselves.

use std::path::{Path, PathBuf};

use crate::inventory::BlockDevice;
use crate::tag::Tag;
use crate::{FilesystemType, Volume, escape, udev};

const DIRECTORY: &str = "/dev/disk";

/// Whether `path` is one that a running udev may be about to make.
pub fn is_expected(path: &Path) -> bool {
    path.starts_with(DIRECTORY) && Path::new(DIRECTORY).is_dir()
}

/// What `path` stands for, if it is a link that is named after a device's content.
pub fn tag_of(path: &Path) -> Option<Tag> {
    let relative = path.strip_prefix(DIRECTORY).ok()?.to_str()?;
    let (directory, name) = relative.split_once('/')?;
    let value = String::from_utf8_lossy(&escape::decode_hex(name)).into_owned();
    match directory {
        "by-label" => Some(Tag::Label(value)),
        "by-partlabel" => Some(Tag::PartLabel(value)),
        "by-uuid" => Some(Tag::Uuid(value)),
        "by-partuuid" => Some(Tag::PartUuid(value)),
        _ => None,
    }
}

/// The device or file that `path` means, if that exists. One of udev's links gives its node, which
/// outlasts the link.
pub fn resolve(path: &Path) -> Option<PathBuf> {
    if !path.starts_with(DIRECTORY) {
        let _guard = udev::keep_node(path);
        return path.exists().then(|| path.to_owned());
    }
    let target = path.canonicalize().ok();
    // Links such as those under by-id name the hardware, which imaging does not change.
    let Some(tag) = tag_of(path) else { return target };
    let Some(target) = target else { return search_disks(&tag) };
    match check_link(&target, &tag) {
        LinkState::Current => Some(target),
        LinkState::Unconfirmed => search_disks(&tag).or(Some(target)),
        LinkState::Stale => search_disks(&tag),
    }
}

/// The node of the one volume that has `tag`, found without udev.
fn search_disks(tag: &Tag) -> Option<PathBuf> {
    let volume = tag.find().ok()?;
    let _guard = volume.keep_nodes();
    volume.node()
}

/// How a link compares with the device that it leads to.
enum LinkState {
    /// The device has the link's tag.
    Current,
    /// The device is one member of an array, or has a format that udev reads and this does not.
    Unconfirmed,
    /// The device does not have the tag any more.
    Stale,
}

/// Checks a link for `tag` that leads to `node`.
fn check_link(node: &Path, tag: &Tag) -> LinkState {
    let _guard = udev::keep_node(node);
    let Some(device) = BlockDevice::of(node) else { return LinkState::Stale };
    let Some(volume) = volume_of(&device, node) else { return LinkState::Unconfirmed };
    if tag.matches(&volume) {
        return if volume.is_member() { LinkState::Unconfirmed } else { LinkState::Current };
    }
    let can_read_tag = match tag {
        // FAT keeps a second label in its top directory, which is the one that udev reads.
        Tag::Label(_) if volume.filesystem_type() == Some(FilesystemType::Vfat) => false,
        Tag::Label(_) | Tag::Uuid(_) => !volume.uuid().is_empty(),
        Tag::PartLabel(_) | Tag::PartUuid(_) => volume.partition.is_some(),
    };
    if can_read_tag { LinkState::Stale } else { LinkState::Unconfirmed }
}

/// The volume of `device`, whose node is `node`. A partition is read through its disk, since its
/// name and GUID are in the table.
fn volume_of(device: &BlockDevice, node: &Path) -> Option<Volume> {
    let disk = device.parent().and_then(|disk| disk.node().ok());
    let volumes = Volume::all_on(disk.as_deref().unwrap_or(node)).ok()?;
    let number = device.partition_number();
    volumes.into_iter().find(|volume| volume.partition.as_ref().map(|entry| entry.number) == number)
}
