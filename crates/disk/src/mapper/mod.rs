//! Device-mapper: private mappings that cannot be left behind, and removing those of others.
//!
//! A private mapping is opened and then marked for deferred removal, so the kernel removes it with
//! its last user, however the action ends. A kill between its creation and that mark leaves it in
//! place, until the next mapping is made or [`remove_abandoned`] is called.

mod ioctl;

use std::fs::File;
use std::io;
use std::path::Path;

use anyhow::Context;
use tinplate_action::Advise;

use self::ioctl::Control;
pub(crate) use self::ioctl::LinearTarget;
use crate::access::{Access, HeldDevice};
use crate::inventory::BlockDevice;
use crate::udev;

/// Starts the name of each private mapping. lvm has no `:` in its names.
const PREFIX: &str = "tinplate:";

/// Removes the mapping `name` at once. That fails with `EBUSY` if it is open.
pub fn remove(name: &str) -> io::Result<()> {
    Control::open()?.remove(name)
}

/// Removes the private mappings that a killed action has left. Those in use go with their users.
pub fn remove_abandoned() {
    // Without the driver there are none, and opening the control device would load it.
    if Path::new("/sys/class/misc/device-mapper").exists()
        && let Ok(control) = Control::open()
        && control.lock().is_ok()
    {
        remove_unused(&control);
    }
}

fn remove_unused(control: &Control) {
    for name in control.names().unwrap_or_default() {
        if name.starts_with(PREFIX) {
            // The kernel may be removing it already.
            let _ = control.remove_when_unused(&name);
        }
    }
}

/// Whether `device` is a private mapping, of this action or another.
pub(crate) fn is_private(device: &BlockDevice) -> bool {
    device.mapper_name().is_some_and(|name| name.starts_with(PREFIX))
}

/// Whether `device` is a logical volume, which either lvm or an action has mapped.
pub(crate) fn is_logical_volume(device: &BlockDevice) -> bool {
    is_private(device) || device.attribute("dm/uuid").is_some_and(|uuid| uuid.starts_with("LVM-"))
}

/// A device that joins the lines of `table`. If the same `id` and table are mapped already, that
/// mapping is shared, since a filesystem that is mounted through two devices destroys itself.
pub(crate) fn map(id: &str, table: &[LinearTarget], access: Access) -> anyhow::Result<HeldDevice> {
    let control = Control::open().context("device-mapper is not available").advise(
        "a volume of several segments needs a privileged container, and a kernel with dm-mod",
    )?;
    control.lock()?;
    remove_unused(&control);

    // Clones share their IDs, but lie on different devices.
    let writable_name = format!("{PREFIX}{id}:{:08x}", crc32fast::hash(&ioctl::encode(table)));
    let name = match access {
        Access::ReadWrite => writable_name.clone(),
        Access::ReadOnly => format!("{writable_name}:ro"),
    };
    if let Ok(shared) = open(&control, &writable_name).or_else(|_| open(&control, &name)) {
        return Ok(shared);
    }

    // A mapping that the kernel is removing keeps its name for a moment.
    let path = Path::new("/dev/mapper").join(&name);
    udev::while_busy(&path, udev::TIMEOUT, || control.create(&name))
        .context("device-mapper cannot create a device")?;
    let device = start(&control, &name, table, access);
    // After a failure nothing has it open, so this removes it at once.
    control.remove_when_unused(&name).context("device-mapper cannot defer a removal")?;
    device
}

fn start(
    control: &Control,
    name: &str,
    table: &[LinearTarget],
    access: Access,
) -> anyhow::Result<HeldDevice> {
    control
        .load_table(name, table, access == Access::ReadOnly)
        .and_then(|()| control.resume(name))
        .context("device-mapper refuses the volume's segments")?;
    open(control, name)
}

fn open(control: &Control, name: &str) -> anyhow::Result<HeldDevice> {
    let number = control.device_number(name)?;
    let node = BlockDevice::numbered(number).context("sysfs is not mounted")?.node()?;
    let file = File::open(&node)?;
    Ok(HeldDevice::kept_by(file, node))
}
