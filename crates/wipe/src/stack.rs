//! The arrays and volumes that the kernel runs on top of some disks, and stopping them.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use tinplate_action::log;
use tinplate_disk::inventory::{self, BlockDevice};
use tinplate_disk::{Storage, exclusive, lvm, mapper};

use crate::active_groups;
use crate::ioctl;

/// The running arrays and device-mapper volumes on some disks, all of which may be stopped.
#[derive(Default)]
pub struct Stack {
    /// The disks, the holders, and the partitions of both.
    devices: BTreeSet<BlockDevice>,
    /// Each comes before those that it is built on.
    holders: Vec<BlockDevice>,
}

impl Stack {
    /// Finds what is built on the disks, partitions or files at `paths`. Changes nothing.
    ///
    /// Fails if any of it is mounted or otherwise in use, or reaches onto another disk.
    pub fn inspect(paths: &[PathBuf]) -> anyhow::Result<Self> {
        for device in paths.iter().filter_map(|path| BlockDevice::of(path)) {
            ensure!(
                !device.is_read_only(),
                "{device} is read-only; remove its write protection or leave it out"
            );
        }
        let stack = Self::on(paths);
        for holder in &stack.holders {
            stack.ensure_can_stop(holder)?;
        }
        active_groups::ensure_none_reaches_beyond(&stack.devices)?;
        for device in &stack.devices {
            stack.ensure_unused(device)?;
        }
        for holder in &stack.holders {
            ensure_no_loop_device(holder)?;
        }
        Ok(stack)
    }

    /// The one check of [`Stack::inspect`] that claiming the disks does not make: fails if an
    /// active volume group has physical volumes both at `paths` and elsewhere.
    pub fn ensure_breaks_no_active_group(paths: &[PathBuf]) -> anyhow::Result<()> {
        active_groups::ensure_none_reaches_beyond(&Self::on(paths).devices)
    }

    fn on(paths: &[PathBuf]) -> Self {
        let mut stack = Self::default();
        for path in paths {
            let aliases = Storage::of(path).map(|storage| views_of(&storage)).unwrap_or_default();
            for device in BlockDevice::of(path).into_iter().chain(aliases) {
                stack.add(device);
            }
        }
        stack
    }

    fn add(&mut self, device: BlockDevice) {
        if !self.devices.insert(device.clone()) {
            return;
        }
        for above in device.holders().into_iter().chain(device.partitions()) {
            let is_new_holder =
                above.partition_number().is_none() && !self.holders.contains(&above);
            self.add(above.clone());
            if is_new_holder {
                self.holders.push(above);
            }
        }
    }

    fn ensure_can_stop(&self, holder: &BlockDevice) -> anyhow::Result<()> {
        let name = describe(holder);
        ensure!(
            holder.mapper_name().is_some() || is_array(holder),
            "{name} is built on a disk to be erased, and is neither an md array nor a \
             device-mapper volume; stop it in an earlier action"
        );
        let mut foreign = holder.slaves();
        // LVM stands a volume with nothing under it in for a disk that is missing.
        let is_filler =
            |member: &BlockDevice| member.mapper_name().is_some() && member.slaves().is_empty();
        foreign.retain(|member| !self.devices.contains(member) && !is_filler(member));
        if !foreign.is_empty() {
            bail!(
                "{name} reaches onto a disk that was not chosen: {}; choose all of its disks, or none",
                inventory::list(&foreign)
            );
        }
        Ok(())
    }

    /// A mount or swap claims its device exclusively, in whichever namespace it was made. So does a
    /// holder, and therefore a device that has one can have no other user.
    fn ensure_unused(&self, device: &BlockDevice) -> anyhow::Result<()> {
        let mut related = device.partitions();
        related.extend(device.parent().filter(|disk| self.devices.contains(disk)));
        related.push(device.clone());
        let is_held = |device: &BlockDevice| !device.holders().is_empty();
        // A claim on a disk collides with one on any of its partitions.
        if related.iter().any(is_held) {
            return Ok(());
        }
        let result = exclusive::ensure_free(&device.node()?);
        match device.mapper_name() {
            Some(_) => result.with_context(|| format!("cannot stop {}", describe(device))),
            None => result,
        }
    }

    /// Whether there is nothing to stop.
    pub fn is_empty(&self) -> bool {
        self.holders.is_empty()
    }

    /// What [`Stack::stop`] would stop, in its order.
    pub fn names(&self) -> Vec<String> {
        self.holders.iter().map(describe).collect()
    }

    /// Stops it all, from the top. Their metadata stays, so they could be started again.
    pub fn stop(&self) -> anyhow::Result<()> {
        for holder in &self.holders {
            let name = describe(holder);
            stop(holder).with_context(|| format!("cannot stop {name}"))?;
            log::info(format_args!("stopped {name}"));
        }
        Ok(())
    }
}

/// The whole devices that show bytes of `storage`: each path to a disk, and loop devices.
fn views_of(storage: &Storage) -> Vec<BlockDevice> {
    let mut devices = inventory::disks();
    devices.retain(|device| Storage::of_device(device).lies_within(storage));
    devices
}

/// A loop device claims nothing, even while it is mounted, but it keeps what is under it open.
fn ensure_no_loop_device(holder: &BlockDevice) -> anyhow::Result<()> {
    let views = views_of(&Storage::of_device(holder));
    let Some(view) = views.iter().find(|view| *view != holder) else { return Ok(()) };
    bail!(
        "{} is in use: the loop device /dev/{} is attached to it; unmount and detach that in an \
         earlier action",
        describe(holder),
        view.name()
    )
}

/// An array that was assembled but never started has no level yet, but it has a state.
fn is_array(device: &BlockDevice) -> bool {
    device.attribute("md/array_state").is_some()
}

fn describe(holder: &BlockDevice) -> String {
    match holder.mapper_name() {
        Some(name) => format!("the volume {name}"),
        None if is_array(holder) => format!("the array /dev/{}", holder.name()),
        None => format!("/dev/{}", holder.name()),
    }
}

/// udev opens a device for a moment to probe it, so each request is repeated while that lasts.
fn stop(holder: &BlockDevice) -> anyhow::Result<()> {
    let node = holder.node()?;
    match holder.mapper_name() {
        Some(name) => {
            exclusive::when_free(&node, || mapper::remove(&name))?;
            remove_nodes_of_lvm(&name);
            Ok(())
        }
        None => exclusive::when_free(&node, || Ok(ioctl::stop_array(&File::open(&node)?)?)),
    }
}

/// Where no udev does it, LVM makes a volume's node and link itself. Left behind, they would lead
/// to whichever volume gets the same number next. They hold no data, so a failure is let pass.
fn remove_nodes_of_lvm(mapper_name: &str) {
    let node = Path::new("/dev/mapper").join(mapper_name);
    // udev's is a link, which it removes itself.
    if node.is_symlink() || fs::remove_file(&node).is_err() {
        return;
    }
    let Some(name) = lvm::Name::from_path(&node) else { return };
    let directory = Path::new("/dev").join(name.group);
    let link = directory.join(name.volume);
    if fs::read_link(&link).is_ok_and(|target| target == node) {
        let _ = fs::remove_file(link);
        // This fails until the group's last link has gone.
        let _ = fs::remove_dir(directory);
    }
}
