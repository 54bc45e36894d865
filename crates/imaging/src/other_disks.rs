//! The machine's other disks, where an old install can take over the boot.

use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use tinplate_action::log;
use tinplate_action::retry::Policy;
use tinplate_disk::inventory::{self, BlockDevice};
use tinplate_disk::os::OperatingSystem;
use tinplate_disk::table::{Partition, Table};
use tinplate_disk::{Disk, DiskKind, DiskSelector, Storage};

use crate::target::Target;

/// A disk by one of its names, and the storage that all of its names share.
struct NamedDisk {
    path: PathBuf,
    storage: Storage,
}

impl NamedDisk {
    fn at(path: PathBuf) -> anyhow::Result<Self> {
        let storage =
            Storage::of(&path).with_context(|| format!("{} does not exist", path.display()))?;
        Ok(Self { path, storage })
    }
}

/// The disks that `selectors` name, each once and without `target`, however they are named. A
/// template may well list every disk, the target among them.
pub fn find(
    selectors: &[DiskSelector],
    target: &Path,
    retry: Policy,
) -> anyhow::Result<Vec<PathBuf>> {
    let mut known = vec![NamedDisk::at(target.to_owned())?];
    for selector in selectors {
        let disk = NamedDisk::at(selector.find(retry)?)?;
        if !is_duplicate(&disk, &known)? {
            known.push(disk);
        }
    }
    let without_target = known.into_iter().skip(1);
    Ok(without_target.map(|disk| disk.path).collect())
}

/// Whether `disk` is one of `known`. Fails if that is in doubt, or if it overlaps one of them.
fn is_duplicate(disk: &NamedDisk, known: &[NamedDisk]) -> anyhow::Result<bool> {
    let name = disk.path.display();
    if let Some(same) = known.iter().find(|other| other.storage.has_same_start(&disk.storage)) {
        ensure!(
            !have_different_serials(&same.path, &disk.path),
            "{name} has the WWN and the size of {} but another serial number, so it may or may not \
             be the same disk; take it off the list, and clear it in an earlier action",
            same.path.display()
        );
        if same.path != disk.path {
            log::info(format_args!("skipping {name}, which is also {}", same.path.display()));
        }
        return Ok(true);
    }
    if let Some(other) = known.iter().find(|other| other.storage.overlaps(&disk.storage)) {
        bail!(
            "{name} shares its storage with {}, which clearing it would damage; take it off the list",
            other.path.display()
        );
    }
    Ok(false)
}

/// `false` if either has no serial number.
fn have_different_serials(one: &Path, other: &Path) -> bool {
    let serial = |path| BlockDevice::of(path)?.serial();
    match (serial(one), serial(other)) {
        (Some(one), Some(other)) => one != other,
        _ => false,
    }
}

/// Clears both ends of `disk`.
pub fn wipe(mut disk: Disk) -> anyhow::Result<()> {
    let name = disk.path().display().to_string();
    let context = || format!("the image is on its disk, but wiping {name} failed");
    let verify_write = false;
    Target::new(&mut disk, verify_write)?.blank().with_context(context)?;
    disk.refresh_partitions().with_context(context)?;
    log::info(format_args!("cleared the partition table of {name}"));
    Ok(())
}

/// Warns of each other disk that the new system could mistake for its own.
pub fn warn_of_boot_conflicts(target: &Disk) {
    if target.kind() != DiskKind::Whole {
        return;
    }
    let Some(target_device) = BlockDevice::of(target.path()) else { return };
    let target_partitions = read_partitions(target.path()).unwrap_or_default();
    let target_storage = Storage::of_device(&target_device);
    for disk in inventory::disks() {
        if disk == target_device {
            continue;
        }
        let Ok(node) = disk.node() else { continue };
        let partitions = read_partitions(&node).unwrap_or_default();
        let Some(conflict) = describe_conflict(&target_partitions, &partitions) else { continue };
        // A mirror's members, and a second path to the disk, show the new table too.
        if !Storage::of_device(&disk).overlaps(&target_storage) {
            log::warn(format_args!(
                "{disk} {conflict}, so it may capture the boot; add it to WIPE_DISKS to clear it"
            ));
        }
    }
}

/// `None` if the disk cannot be read or has no table.
fn read_partitions(path: &Path) -> Option<Vec<Partition>> {
    let file = File::open(path).ok()?;
    let table = Table::read(&file).ok().flatten()?;
    Some(table.partitions)
}

/// Why the system on the image could use a disk with the `other` partitions instead of its own.
fn describe_conflict(image: &[Partition], other: &[Partition]) -> Option<String> {
    let is_in_image = |partition: &&Partition| image.iter().any(|own| own.uuid == partition.uuid);
    if let Some(shared) = other.iter().find(is_in_image) {
        return Some(format!("has a partition with the same GUID as the image ({})", shared.uuid));
    }
    let names = other.iter().map(|partition| partition.name.as_str());
    let talos_names: Vec<_> =
        names.filter(|name| OperatingSystem::TALOS_IDENTITY_PARTITIONS.contains(name)).collect();
    if talos_names.is_empty() {
        return None;
    }
    Some(format!("holds an old Talos install ({})", talos_names.join(" and ")))
}
