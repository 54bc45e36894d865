//! The machine's other disks, where an old install can take over the boot.

use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use tinplate_action::log;
use tinplate_action::retry::Policy;
use tinplate_disk::inventory::{self, BlockDevice};
use tinplate_disk::os::OperatingSystem;
use tinplate_disk::table::{Partition, Table};
use tinplate_disk::{Disk, DiskKind, DiskList, Storage};
use tinplate_wipe::{Signatures, Stack};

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

/// The disks of `list`, each once and without `target`, however they are named. A template may
/// well list every disk, the target among them.
pub fn find(list: &DiskList, target: &Path, retry: Policy) -> anyhow::Result<Vec<PathBuf>> {
    let mut known = vec![NamedDisk::at(target.to_owned())?];
    for listed in list.find(retry)? {
        let disk = NamedDisk::at(listed.path)?;
        // `all` means the others, also where the target is a partition or an array.
        let target = &known[0];
        let is_on_target = disk.storage.surely_overlaps(&target.storage);
        ensure!(
            is_on_target || !disk.storage.overlaps(&target.storage),
            "{} has the WWN and the size of the disk of {}, so it may or may not be the same \
             disk; take it off the list, and clear it in an earlier action",
            disk.path.display(),
            target.path.display()
        );
        let is_under_target = is_on_target && !listed.is_named;
        if !is_under_target && !is_duplicate(&disk, &known)? {
            known.push(disk);
        }
    }
    let without_target = known.into_iter().skip(1);
    Ok(without_target.map(|disk| disk.path).collect())
}

/// Whether `disk` is one of `known`. Fails if it only overlaps one of them.
fn is_duplicate(disk: &NamedDisk, known: &[NamedDisk]) -> anyhow::Result<bool> {
    let name = disk.path.display();
    // Two disks that merely look alike are both cleared, which is right even if they are one.
    let overlapping: Vec<_> =
        known.iter().filter(|other| other.storage.surely_overlaps(&disk.storage)).collect();
    if let Some(same) = overlapping.iter().find(|other| other.storage.has_same_start(&disk.storage))
    {
        if same.path != disk.path {
            log::info(format_args!("skipping {name}, which is also {}", same.path.display()));
        }
        return Ok(true);
    }
    if let Some(other) = overlapping.first() {
        bail!(
            "{name} shares its storage with {}, which clearing it would damage; take it off the list",
            other.path.display()
        );
    }
    Ok(false)
}

/// The disks of `WIPE_DISKS`, claimed, and what is to be cleared on them.
pub struct Wipe {
    disks: Vec<Disk>,
    signatures: Signatures,
}

impl Wipe {
    /// Claims and reads the disks at `paths`. `target` is read too, before the image replaces it,
    /// since their arrays and volume groups may have a member there.
    pub fn prepare(paths: &[PathBuf], target: &Path) -> anyhow::Result<Self> {
        let mut disks = Vec::new();
        for path in paths {
            disks.push(Disk::claim(path)?);
        }
        // A claim succeeds on a physical volume that holds none of its group's active volumes.
        Stack::ensure_breaks_no_active_group(paths)?;
        let to_read = match paths {
            [] => Vec::new(),
            _ => [paths, &[target.to_owned()]].concat(),
        };
        Ok(Self { disks, signatures: Signatures::find_or_assume_ends(&to_read)? })
    }

    /// Clears them, once the image is on its disk.
    pub fn run(mut self) -> anyhow::Result<()> {
        const CONTEXT: &str = "the image is on its disk, but wiping the others failed";
        self.signatures.warn_of_absent_members();
        self.signatures.warn_of_doubts();
        self.signatures.clear(&mut self.disks).context(CONTEXT)?;
        for (index, disk) in self.disks.iter_mut().enumerate() {
            let name = disk.path().display().to_string();
            let read_back = self.signatures.read_back(index, disk);
            let read_back = read_back.with_context(|| format!("{CONTEXT}: {name}"))?;
            disk.refresh_partitions().context(CONTEXT)?;
            log::info(format_args!("cleared the partition table of {name}"));
            log::info(format_args!("read back from {name}: {read_back}"));
        }
        Ok(())
    }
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
