//! Finding logical volumes again, and finding them when no disk is named.

use std::path::Path;

use anyhow::{Context, bail};

use super::found::{Reason, Refusal};
use super::scan::{Logical, Scan};
use crate::allocation::Allocation;
use crate::inventory::{self, BlockDevice};
use crate::volume::Volume;
use crate::{hardware, lvm, mapper};

/// Where `volume` lies now, if it is a logical volume. Its metadata is read again.
pub fn allocation_of(volume: &Volume) -> anyhow::Result<Option<Allocation>> {
    let Some(name) = volume.logical_name() else { return Ok(None) };
    let disk = volume.named_device();
    let scan = Scan::of(disk)?;
    let found = scan.logical.into_iter().find(|logical| logical.name == name);
    let found = found.with_context(|| format!("{name} has gone from {}", disk.display()))?;
    Ok(Some(found.allocation))
}

/// The logical volumes of all the machine's disks.
#[derive(Default)]
pub struct MachineVolumes {
    /// Each once, although an array's volumes are found through each of its members.
    usable: Vec<Logical>,
    refusals: Vec<Refusal>,
}

impl MachineVolumes {
    pub fn read() -> Self {
        let mut all = Self::default();
        for disk in hardware::distinct_disks().iter().filter(|disk| may_hold_own_volumes(disk)) {
            let Ok(scan) = disk.node().and_then(|node| Scan::of(&node)) else { continue };
            let mut new = scan.logical;
            new.retain(|found| !all.usable.iter().any(|known| is_same(known, found)));
            all.usable.extend(new);
            all.refusals.extend(scan.refusals);
        }
        all
    }

    /// The volumes that are `wanted`, and that lvm has not activated.
    pub fn inactive(&self, wanted: impl Fn(&Volume) -> bool) -> Vec<Volume> {
        let matching = self.usable.iter().filter(|logical| wanted(&logical.volume));
        let inactive = matching.filter(|logical| logical.allocation.active_device().is_none());
        inactive.map(|logical| logical.volume.clone()).collect()
    }

    /// The one volume called `name`, which the user gave as `path`.
    pub fn named(&self, name: &lvm::Name, path: &Path) -> anyhow::Result<Option<Volume>> {
        if let Some(refusal) = self.refusal_of(name) {
            return Err(refusal.clone().into());
        }
        let matching = self.usable.iter().filter(|logical| logical.name == *name);
        let mut volumes: Vec<_> = matching.map(|logical| logical.volume.clone()).collect();
        if volumes.len() > 1 {
            bail!(
                "{} is ambiguous; name the disk, with PARTITION={name}: {}",
                path.display(),
                inventory::list(&volumes)
            );
        }
        Ok(volumes.pop())
    }

    fn refusal_of(&self, name: &lvm::Name) -> Option<&Refusal> {
        // Each disk of a group has all its metadata, and finds the other disks' volumes incomplete.
        let is_usable = self.usable.iter().any(|logical| logical.name == *name);
        let counts = |refusal: &&Refusal| !is_usable || refusal.reason != Reason::Incomplete;
        self.refusals.iter().filter(|refusal| refusal.identity.is_logical(name)).find(counts)
    }

    /// All that can be used, for a message.
    pub fn volumes(&self) -> Vec<Volume> {
        self.usable.iter().map(|logical| logical.volume.clone()).collect()
    }
}

/// A group inside a logical volume is a guest's. A disk under a multipath device or an array is
/// read through that, which is among the machine's disks too.
fn may_hold_own_volumes(disk: &BlockDevice) -> bool {
    !mapper::is_logical_volume(disk) && disk.holders().iter().all(mapper::is_logical_volume)
}

fn is_same(first: &Logical, second: &Logical) -> bool {
    if first.allocation.id != second.allocation.id {
        return false;
    }
    match (first.allocation.storage(), second.allocation.storage()) {
        (Some(first), Some(second)) => first.has_same_start(&second),
        _ => false,
    }
}
