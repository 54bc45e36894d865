//! The machine's other disks, where an old install can capture the boot.

use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use tinplate_action::log;
use tinplate_action::retry::Policy;
use tinplate_disk::inventory::{self, BlockDevice};
use tinplate_disk::table::{Partition, Table};
use tinplate_disk::{Disk, DiskSelector, Kind, Storage};

use crate::target::Target;

/// The disks that `selectors` name, each once and without `target`, by whichever way they name it.
pub fn find(
    selectors: &[DiskSelector],
    target: &Path,
    retry: Policy,
) -> anyhow::Result<Vec<PathBuf>> {
    let storage_of = |path: &Path| {
        Storage::of(path).with_context(|| format!("{} does not exist", path.display()))
    };
    let mut taken = vec![(target.to_owned(), storage_of(target)?)];
    for selector in selectors {
        let path = selector.find(retry)?;
        let storage = storage_of(&path)?;
        let name = path.display();
        // A template may list every disk, the target among them.
        if let Some((same, _)) = taken.iter().find(|(_, other)| other.has_same_start(&storage)) {
            ensure!(
                !have_different_serials(same, &path),
                "{name} has the WWN and the size of {} but another serial number, so it may or may \
                 not be the same disk; take it off the list, and clear it in an earlier action",
                same.display()
            );
            if *same != path {
                log::info(format_args!("skipping {name}, which is also {}", same.display()));
            }
        } else if let Some((other, _)) = taken.iter().find(|(_, other)| other.overlaps(&storage)) {
            bail!(
                "{name} shares its storage with {}, which clearing it would damage; take it off \
                 the list",
                other.display()
            );
        } else {
            taken.push((path, storage));
        }
    }
    Ok(taken.into_iter().skip(1).map(|(path, _)| path).collect())
}

fn have_different_serials(one: &Path, other: &Path) -> bool {
    let serial = |path| BlockDevice::of(path)?.serial();
    serial(one).zip(serial(other)).is_some_and(|(one, other)| one != other)
}

/// Clears both ends of `disk`.
pub fn wipe(mut disk: Disk) -> anyhow::Result<()> {
    let name = disk.path().display().to_string();
    let blanked = Target::new(&mut disk, false)?.blank();
    (blanked.and_then(|()| disk.refresh_partitions()))
        .with_context(|| format!("the image is on its disk, but wiping {name} failed"))?;
    log::info(format_args!("cleared the partition table of {name}"));
    Ok(())
}

/// Warns of each other disk that the new system could mistake for its own.
pub fn warn_of_rivals(target: &Disk) {
    let partitions = |path: &Path| Some(Table::read(&File::open(path).ok()?).ok()??.partitions);
    let Some(own) = BlockDevice::of(target.path()).filter(|_| target.kind() == Kind::Whole) else {
        return;
    };
    let ours = partitions(target.path()).unwrap_or_default();
    let own_storage = Storage::of_device(&own);
    for disk in inventory::disks().into_iter().filter(|disk| *disk != own) {
        let theirs = disk.node().ok().and_then(|node| partitions(&node)).unwrap_or_default();
        // A mirror's members, and a second path to the disk, show the new table too.
        if let Some(why) = rivalry(&ours, &theirs)
            && !Storage::of_device(&disk).overlaps(&own_storage)
        {
            log::warn(format_args!(
                "{disk} {why}, so it may capture the boot; add it to WIPE_DISKS to clear it"
            ));
        }
    }
}

fn rivalry(ours: &[Partition], theirs: &[Partition]) -> Option<String> {
    if let Some(twin) = theirs.iter().find(|other| ours.iter().any(|own| own.uuid == other.uuid)) {
        return Some(format!("has a partition with the same GUID as the image ({})", twin.uuid));
    }
    let talos =
        theirs.iter().map(|other| &*other.name).filter(|name| ["META", "STATE"].contains(name));
    let talos: Vec<_> = talos.collect();
    (!talos.is_empty()).then(|| format!("holds an old Talos install ({})", talos.join(" and ")))
}
