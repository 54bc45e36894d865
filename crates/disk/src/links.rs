//! udev's links under `/dev/disk`, which lag behind the disks.
//!
//! Just after imaging, a link that names a label or a UUID may be missing, or may still lead to
//! whatever had that name before. So those are checked against the disks themselves.

use std::path::{Path, PathBuf};

use crate::inventory::BlockDevice;
use crate::{FilesystemSelector, FilesystemType, Volume, udev};

const DIRECTORY: &str = "/dev/disk";

/// Whether `path` is one that a running udev may be about to make.
pub fn is_expected(path: &Path) -> bool {
    path.starts_with(DIRECTORY) && Path::new(DIRECTORY).is_dir()
}

/// What `path` stands for, if it is a link that is named after a device's content.
pub fn selector(path: &Path) -> Option<FilesystemSelector> {
    let (directory, name) = path.strip_prefix(DIRECTORY).ok()?.to_str()?.split_once('/')?;
    let name = unescape(name);
    match directory {
        "by-label" => Some(FilesystemSelector::Label(name)),
        "by-partlabel" => Some(FilesystemSelector::PartLabel(name)),
        "by-uuid" => Some(FilesystemSelector::Uuid(name)),
        "by-partuuid" => Some(FilesystemSelector::PartUuid(name)),
        _ => None,
    }
}

/// The device or file that `path` means, if that exists. One of udev's links gives its node, which
/// outlasts the link.
pub fn resolve(path: &Path) -> Option<PathBuf> {
    if !path.starts_with(DIRECTORY) {
        let _partitions = udev::keep_node(path);
        return path.exists().then(|| path.to_owned());
    }
    let linked = path.canonicalize().ok();
    let Some(selector) = selector(path) else { return linked };
    let found = || {
        let volume = selector.choose(Volume::all()).ok()?;
        let _partitions = udev::keep_partitions_of(&volume);
        volume.node()
    };
    match linked.as_deref().map(|node| check(node, &selector)) {
        Some(Link::Right) => linked,
        Some(Link::Doubtful) => found().or(linked),
        Some(Link::Stale) | None => found(),
    }
}

/// How a link compares with the device that it leads to.
enum Link {
    Right,
    /// The device is one member of an array, or has a format that udev reads and this does not.
    Doubtful,
    Stale,
}

fn check(node: &Path, selector: &FilesystemSelector) -> Link {
    let _partitions = udev::keep_node(node);
    let Some(device) = BlockDevice::of(node) else { return Link::Stale };
    let disk = device.parent().and_then(|disk| disk.node().ok());
    let volumes = Volume::all_on(disk.as_deref().unwrap_or(node)).unwrap_or_default();
    let number = device.partition_number();
    let is_node = |volume: &&Volume| volume.partition.as_ref().map(|entry| entry.number) == number;
    let Some(volume) = volumes.iter().find(is_node) else { return Link::Doubtful };
    if selector.matches(volume) {
        return if volume.is_member() { Link::Doubtful } else { Link::Right };
    }
    let is_readable = match selector {
        // FAT keeps a second label in its top directory, which is the one that udev reads.
        FilesystemSelector::Label(_) if volume.filesystem_type() == Some(FilesystemType::Vfat) => {
            false
        }
        FilesystemSelector::Label(_) | FilesystemSelector::Uuid(_) => !volume.uuid().is_empty(),
        _ => volume.partition.is_some(),
    };
    if is_readable { Link::Stale } else { Link::Doubtful }
}

/// udev writes a byte that is unsafe in a file's name as `\x` and two hex digits.
fn unescape(name: &str) -> String {
    let mut parts = name.split("\\x");
    let mut bytes = Vec::from(parts.next().unwrap_or_default());
    for part in parts {
        match part.get(..2).and_then(|digits| u8::from_str_radix(digits, 16).ok()) {
            Some(byte) => bytes.extend([byte].into_iter().chain(part.bytes().skip(2))),
            None => bytes.extend("\\x".bytes().chain(part.bytes())),
        }
    }
    String::from_utf8_lossy(&bytes).into_owned()
}
