//! From `DISKS` and `KEEP_DISKS` to the disks that are erased.

use std::fmt;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use tinplate_action::log;
use tinplate_action::retry::{ErrorClass, Policy};
use tinplate_disk::inventory::BlockDevice;
use tinplate_disk::{DiskList, ListedDisk, Storage};

/// A disk, partition or file, with the facts that identify it in the log.
pub struct ChosenDisk {
    pub path: PathBuf,
    pub serial: Option<String>,
    storage: Storage,
}

impl ChosenDisk {
    fn at(path: PathBuf) -> anyhow::Result<Self> {
        let name = path.display();
        let file_type = path.metadata().with_context(|| format!("cannot use {name}"))?.file_type();
        ensure!(
            file_type.is_file() || file_type.is_block_device(),
            "{name} is not a block device or a file; name a disk, such as /dev/nvme0n1"
        );
        let storage = Storage::of(&path).with_context(|| format!("{name} has gone"))?;
        Ok(Self { serial: serial_of(&path), path, storage })
    }

    /// Whether erasing this erases all of `other`.
    fn covers(&self, other: &Self) -> bool {
        other.storage.lies_within(&self.storage)
    }
}

impl fmt::Display for ChosenDisk {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match &self.serial {
            Some(serial) => write!(f, "{} (serial {serial})", self.path.display()),
            None => write!(f, "{} (no serial number)", self.path.display()),
        }
    }
}

/// The disks of `wanted` that share no byte with one of `kept`, each once.
pub fn choose(wanted: &DiskList, kept: Option<&DiskList>) -> anyhow::Result<Vec<ChosenDisk>> {
    // A disk that is missing is not waited for, but a link that udev has yet to make is.
    let retry = Policy {
        retries: Some(ErrorClass::Transient),
        budget: Some(Duration::ZERO),
        first_delay: Duration::from_millis(100),
    };
    let listed = wanted.find(retry).context("DISKS")?;
    for reason in wanted.left_out_by_all(&listed) {
        log::warn(format_args!("{reason}, so all leaves it out; to erase it, add it to DISKS"));
    }
    let wanted = describe(listed).context("DISKS")?;
    let kept = match kept {
        Some(list) if list.is_empty() => bail!("KEEP_DISKS names no disk; name one, or remove it"),
        Some(list) => list.find_to_keep(retry).and_then(describe).context("KEEP_DISKS")?,
        None => Vec::new(),
    };
    let mut chosen = Vec::new();
    for disk in wanted {
        if is_kept(&disk, &kept)? {
            log::info(format_args!("keeping {disk}"));
        } else {
            add_once(&mut chosen, disk).context("DISKS")?;
        }
    }
    ensure!(!chosen.is_empty(), "no disk is left to erase; check DISKS and KEEP_DISKS");
    Ok(chosen)
}

fn describe(disks: Vec<ListedDisk>) -> anyhow::Result<Vec<ChosenDisk>> {
    disks.into_iter().map(|disk| ChosenDisk::at(disk.path)).collect()
}

/// A kept partition keeps its disk, and a kept array or volume all the disks under it.
fn is_kept(disk: &ChosenDisk, kept: &[ChosenDisk]) -> anyhow::Result<bool> {
    let overlapping: Vec<_> =
        kept.iter().filter(|other| other.storage.overlaps(&disk.storage)).collect();
    let Some(first) = overlapping.first() else { return Ok(false) };
    ensure!(
        overlapping.iter().any(|other| other.storage.surely_overlaps(&disk.storage)),
        "{disk} has the WWN and the size of the kept {first}, so it may or may not be the same \
         disk; name the disks to erase one by one, without KEEP_DISKS"
    );
    Ok(true)
}

/// Adds `disk` unless one of `chosen` covers it, and drops those that it covers.
fn add_once(chosen: &mut Vec<ChosenDisk>, disk: ChosenDisk) -> anyhow::Result<()> {
    if chosen.iter().any(|other| other.covers(&disk)) {
        return Ok(());
    }
    chosen.retain(|other| !disk.covers(other));
    // Cheap drives share a WWN. Erasing both is right, whether they are one disk or two.
    let overlaps = |other: &&ChosenDisk| other.storage.surely_overlaps(&disk.storage);
    if let Some(other) = chosen.iter().find(overlaps) {
        bail!("{disk} shares its storage with {other}; name only the disks underneath");
    }
    chosen.push(disk);
    Ok(())
}

/// The serial number of the disk that `path` is, or is a partition of.
fn serial_of(path: &Path) -> Option<String> {
    let device = BlockDevice::of(path)?;
    let disk = device.parent().unwrap_or(device);
    // multipathd's device has none of its own.
    disk.serial().or_else(|| disk.other_paths().first()?.serial())
}
