//! Loop devices over part of a disk or a file, which go away with their last user.

use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use anyhow::{Context, bail};
use nix::errno::Errno;
use nix::fcntl::OFlag;

use crate::access::{Access, HeldDevice};
use crate::inventory::{self, BlockDevice};
use crate::storage::Storage;
use crate::{ioctl, udev};

/// How many free loop devices are tried. Another process may take one before it is attached.
const ATTEMPTS: usize = 64;

/// A loop device over `range` of `backing`. One that is mounted or mapped already is shared, since
/// a filesystem that is mounted through two devices destroys itself.
pub fn share_or_attach(
    backing: &Path,
    range: Range<u64>,
    access: Access,
) -> anyhow::Result<HeldDevice> {
    let mut candidates = inventory::disks();
    candidates.retain(|device| access == Access::ReadOnly || !device.is_read_only());
    match candidates.iter().find_map(|device| hold_if_in_use(device, backing, &range)) {
        Some(shared) => Ok(shared),
        None => attach(backing, range, access),
    }
}

/// Holds `device` if it is a loop device over `range` of `backing`, and is mounted or mapped. An
/// idle one may have cached bytes that have changed since.
fn hold_if_in_use(device: &BlockDevice, backing: &Path, range: &Range<u64>) -> Option<HeldDevice> {
    let len = range.end - range.start;
    // sysfs rules out most devices without their being opened.
    if device.attribute("loop/offset")?.parse() != Ok(range.start) || device.size() != len {
        return None;
    }
    let node = device.node().ok()?;
    // While it is open it cannot be detached, and attached to something else.
    let file = File::open(&node).ok()?;
    let wanted = Storage::of(backing)?.part(range.start, len);
    if !Storage::of_device(device).has_same_start(&wanted) {
        return None;
    }
    let claim = File::options().read(true).custom_flags(OFlag::O_EXCL.bits()).open(&node);
    claim.is_err_and(|error| udev::is_busy(&error)).then(|| HeldDevice::kept_by(file, node))
}

/// A new loop device over `range` of `backing`.
pub fn attach(backing: &Path, range: Range<u64>, access: Access) -> anyhow::Result<HeldDevice> {
    let backing = File::options().read(true).write(access == Access::ReadWrite).open(backing)?;
    let control = File::open("/dev/loop-control")
        .context("the kernel has no node for it, and loop devices are not available")?;
    for _ in 0..ATTEMPTS {
        let name = format!("loop{}", ioctl::free_loop_number(&control)?);
        let node = BlockDevice::named(&name).context("sysfs is not mounted")?.node()?;
        let device = File::options().read(true).write(true).open(&node)?;
        match ioctl::attach_loop(&device, &backing, range.clone()) {
            Ok(()) => return Ok(HeldDevice::kept_by(device, node)),
            Err(Errno::EBUSY) => {}
            Err(error) => return Err(error).context("cannot attach a loop device"),
        }
    }
    bail!("no loop device is free")
}
