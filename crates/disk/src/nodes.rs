//! Bringing the kernel's partitions, and their nodes, in line with a disk's table.

use std::fs::File;
use std::path::Path;

use anyhow::{Context, bail};
use nix::errno::Errno;
use tinplate_action::log;

use crate::inventory::BlockDevice;
use crate::table::{Partition, Table};
use crate::{busy, ioctl, udev};

/// Asks the kernel to reread the table, then adds whatever it did not find: a loop device, or a
/// kernel without partition parsers, finds nothing.
pub fn refresh(file: &File, path: &Path) -> anyhow::Result<()> {
    let name = path.display();
    match while_busy(path, || ioctl::reread_partitions(file)) {
        Ok(()) => {}
        // The kernel does not scan this kind of device for partitions.
        Err(Errno::EINVAL | Errno::ENOTTY) => {}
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
    if disk.mapper_name().is_some() {
        log::warn(format_args!("{name} is a device-mapper volume, which has no partition nodes"));
        return Ok(());
    }

    let table = Table::read(file).with_context(|| format!("cannot read {name}"))?;
    let in_table = table.map(|table| table.partitions).unwrap_or_default();
    let mut up_to_date = Vec::new();
    for in_kernel in disk.partitions() {
        let number = in_kernel.partition_number().unwrap_or_default();
        match in_table.iter().find(|partition| partition.number == number) {
            Some(partition) if partition.range == in_kernel.range() => up_to_date.push(number),
            // It may come from a table format that only the kernel reads, so it is kept. A loop
            // device is different, since its old partitions can outlast a reread.
            None if disk.attribute("loop/partscan").is_none() => {}
            _ => while_busy(path, || ioctl::remove_partition(file, number))
                .with_context(|| format!("cannot remove the old partition {number} of {name}"))?,
        }
    }
    for partition in in_table.iter().filter(|partition| !up_to_date.contains(&partition.number)) {
        add_to_kernel(file, path, partition)?;
    }
    // Asking for a node creates it if it is missing.
    for partition in disk.partitions() {
        partition.node()?;
    }
    Ok(())
}

/// Tells the kernel of `partition`. One that overlaps another is skipped, with a warning.
fn add_to_kernel(file: &File, path: &Path, partition: &Partition) -> anyhow::Result<()> {
    let name = path.display();
    let number = partition.number;
    match ioctl::add_partition(file, number, partition.range.clone()) {
        Err(Errno::EBUSY) => {
            log::warn(format_args!(
                "partition {number} of {name} overlaps another and gets no device node"
            ));
            Ok(())
        }
        result => result
            .with_context(|| format!("cannot tell the kernel of partition {number} of {name}")),
    }
}

/// Repeats `request` while the disk is busy: udev opens partitions for a moment to probe them.
fn while_busy(disk: &Path, request: impl Fn() -> nix::Result<()>) -> nix::Result<()> {
    let result = udev::while_busy(disk, udev::TIMEOUT, || Ok(request()?));
    result.map_err(|error| Errno::from_raw(error.raw_os_error().unwrap_or_default()))
}
