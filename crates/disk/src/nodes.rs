//! Bringing the kernel's partitions, and their nodes, in line with a disk's table.

use std::fs::File;
use std::path::Path;

use anyhow::{Context, bail};
use nix::errno::Errno;
use tinplate_action::log;

use crate::inventory::BlockDevice;
use crate::table::Table;
use crate::{busy, ioctl, udev};

/// Asks the kernel to reread the table, then adds whatever it did not find: a loop device, or a
/// kernel without partition parsers, finds nothing.
pub fn refresh(file: &File, path: &Path) -> anyhow::Result<()> {
    let name = path.display();
    match while_busy(path, || ioctl::reread_partitions(file)) {
        Ok(()) | Err(Errno::EINVAL | Errno::ENOTTY) => {}
        Err(Errno::EBUSY) => bail!(
            "the kernel still has the old partitions of {name} open: {}; release them, or reboot",
            busy::explain(path)
        ),
        // Without CAP_SYS_ADMIN nothing can be mounted either, so no later step is misled.
        Err(Errno::EACCES | Errno::EPERM) => {
            log::warn(format_args!("not privileged to make the kernel reread {name}"));
            return Ok(());
        }
        Err(error) => return Err(error).with_context(|| format!("cannot reread {name}")),
    }
    reconcile(file, path)
}

/// Changes only the partitions that differ from the table, so the others keep their nodes.
pub fn reconcile(file: &File, path: &Path) -> anyhow::Result<()> {
    let name = path.display();
    let Some(disk) = BlockDevice::of(path) else { return Ok(()) };
    if disk.attribute("dm/name").is_some() {
        log::warn(format_args!("{name} is a device-mapper volume, which has no partition nodes"));
        return Ok(());
    }

    let table = Table::read(file).with_context(|| format!("cannot read {name}"))?;
    let wanted = table.map(|table| table.partitions).unwrap_or_default();
    let mut present = Vec::new();
    for known in disk.partitions() {
        let number = known.partition_number().unwrap_or_default();
        let current = wanted.iter().find(|partition| partition.number == number);
        if current.is_some_and(|partition| partition.range == known.range()) {
            present.push(number);
        } else if current.is_some() || disk.attribute("loop/partscan").is_some() {
            // Others come from a table format that only the kernel reads, and are kept.
            while_busy(path, || ioctl::set_partition(file, number, None))
                .with_context(|| format!("cannot remove the old partition {number} of {name}"))?;
        }
    }
    for partition in wanted.iter().filter(|partition| !present.contains(&partition.number)) {
        let (number, range) = (partition.number, partition.range.clone());
        match ioctl::set_partition(file, number, Some(range)) {
            Ok(()) => {}
            Err(Errno::EBUSY) => log::warn(format_args!(
                "partition {number} of {name} overlaps another and gets no device node"
            )),
            Err(error) => Err(error).with_context(|| {
                format!("cannot tell the kernel of partition {number} of {name}")
            })?,
        }
    }
    disk.partitions().iter().try_for_each(|partition| partition.node().map(drop))
}

/// udev opens partitions for a moment when it probes them.
fn while_busy(disk: &Path, request: impl Fn() -> nix::Result<()>) -> nix::Result<()> {
    let result = udev::while_busy(disk, udev::TIMEOUT, || Ok(request()?));
    result.map_err(|error| Errno::from_raw(error.raw_os_error().unwrap_or_default()))
}
