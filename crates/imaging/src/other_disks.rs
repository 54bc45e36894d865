//! The machine's other disks, where an old install can capture the boot.

use std::fs::File;
use std::path::Path;

use anyhow::Context;
use tinplate_action::log;
use tinplate_action::retry::Policy;
use tinplate_disk::inventory::{self, BlockDevice};
use tinplate_disk::table::{Partition, Table};
use tinplate_disk::{Disk, DiskSelector, Kind};

use crate::same_file;
use crate::target::Target;

/// Claims the disks that `WIPE_DISKS` names, so that a wrong name fails before anything is written.
pub fn claim(
    selectors: &[DiskSelector],
    target: &Path,
    retry: Policy,
) -> anyhow::Result<Vec<Disk>> {
    let mut disks: Vec<Disk> = Vec::new();
    for selector in selectors {
        let path = selector.find(retry).context("WIPE_DISKS")?;
        // A template may list every disk, the target among them.
        if !disks.iter().map(Disk::path).chain([target]).any(|held| same_file(held, &path)) {
            disks.push(Disk::claim(&path).context("WIPE_DISKS")?);
        }
    }
    Ok(disks)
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
    // Two paths to one multipath disk share a WWN.
    let is_other =
        |disk: &BlockDevice| *disk != own && (own.wwn().is_none() || disk.wwn() != own.wwn());
    for disk in inventory::disks().into_iter().filter(is_other) {
        let theirs = disk.node().ok().and_then(|node| partitions(&node)).unwrap_or_default();
        if let Some(why) = rivalry(&ours, &theirs) {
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
