//! Active volume groups that have one foot on the chosen disks.
//!
//! The kernel shows only which disks each active volume lies on. A group can be in use while its
//! physical volume on a chosen disk holds no active volume, and erasing that would still break it.

use std::collections::BTreeSet;
use std::fs::File;

use anyhow::bail;
use tinplate_disk::inventory::{self, BlockDevice};
use tinplate_disk::lvm::{self, Label, VolumeGroup};

struct PhysicalVolume {
    device: BlockDevice,
    id: lvm::Id,
    group: Option<VolumeGroup>,
}

/// Fails if a group with an active volume has physical volumes both on `chosen` and elsewhere.
pub fn ensure_none_reaches_beyond(chosen: &BTreeSet<BlockDevice>) -> anyhow::Result<()> {
    if chosen.is_empty() {
        return Ok(());
    }
    let disks = inventory::disks();
    // LVM gives each mapping a UUID that starts with `LVM-` and the ID of its group.
    let mut active: Vec<_> = disks.iter().filter_map(|disk| disk.attribute("dm/uuid")).collect();
    active.retain(|uuid| uuid.starts_with("LVM-"));
    if active.is_empty() {
        return Ok(());
    }
    let partitions = disks.iter().flat_map(BlockDevice::partitions);
    let devices = partitions.chain(disks.iter().cloned());
    let found: Vec<_> = devices.filter_map(read_physical_volume).collect();
    let on_chosen = found.iter().filter(|volume| chosen.contains(&volume.device));
    let chosen_ids: BTreeSet<_> = on_chosen.map(|volume| &volume.id).collect();

    for group in found.iter().filter_map(|volume| volume.group.as_ref()) {
        let prefix = format!("LVM-{}", group.id.compact());
        let is_active = active.iter().any(|uuid| uuid.starts_with(&prefix));
        if !is_active || !group.physical_volumes.iter().any(|id| chosen_ids.contains(id)) {
            continue;
        }
        // A clone of a chosen disk has the same IDs, and loses nothing when that is erased.
        let is_foreign = |volume: &&PhysicalVolume| {
            group.physical_volumes.contains(&volume.id) && !chosen_ids.contains(&volume.id)
        };
        if let Some(foreign) = found.iter().find(is_foreign) {
            bail!(
                "the active volume group {} reaches onto a disk that was not chosen: {}; choose all \
                 of its disks, or none",
                group.name,
                foreign.device
            );
        }
    }
    Ok(())
}

/// `None` also for a device that cannot be read, since LVM cannot be using that either.
fn read_physical_volume(device: BlockDevice) -> Option<PhysicalVolume> {
    let mut file = File::open(device.node().ok()?).ok()?;
    let label = Label::read(&mut file).ok()??;
    let group = label.read_group(&mut file).ok().flatten();
    Some(PhysicalVolume { device, id: label.id, group })
}
