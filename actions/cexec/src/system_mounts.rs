//! Mounting the other filesystems and subvolumes in the target's fstab.

use std::path::Path;

use tinplate_action::log;
use tinplate_disk::fstab::{self, Entry};
use tinplate_disk::system::{System, Target};

use crate::chroot::Chroot;
use crate::command::CommandLine;

/// The chroot gets the kernel's own filesystems here, whatever fstab says.
const KERNEL_DIRECTORIES: [&str; 4] = ["/dev", "/proc", "/run", "/sys"];

/// Which lines of fstab are wanted.
#[derive(Clone, Copy, PartialEq)]
pub enum Extent {
    /// Those that are [a part of the target](Target::includes).
    Target,
    /// Every local filesystem, which the programs in a chroot expect.
    AllLocal,
}

/// One that cannot be mounted is only a warning, since the command may not need it, or may be there
/// to create it.
pub fn mount_fstab(
    chroot: &mut Chroot,
    target: &Target,
    extent: Extent,
    command_line: &CommandLine,
) {
    let system = target.as_system(&chroot.root);
    for entry in fstab::read(&chroot.root) {
        let is_part_of_target = target.includes(&entry) && !is_volatile(&entry);
        let is_local = entry.is_on_a_disk() || entry.is_bind();
        let is_wanted = is_part_of_target || (extent == Extent::AllLocal && is_local);
        if !is_wanted {
            continue;
        }
        let point = entry.point.display();
        if command_line.seems_to_mount(&entry.point) {
            log::info(format_args!("leaving {point} for the command to mount"));
            continue;
        }
        match mount_entry(chroot, &system, &entry) {
            Ok(source) => log::info(format_args!("mounted {source} on {point}")),
            Err(error) => {
                log::warn(format_args!("{point} in fstab is not mounted: {error:#}"));
                if is_part_of_target {
                    protect(chroot, &entry.point);
                }
            }
        }
    }
}

/// Whether the system does not expect to find anything there that was written before it booted.
fn is_volatile(entry: &Entry) -> bool {
    matches!(entry.kind.as_str(), "tmpfs" | "ramfs")
        || KERNEL_DIRECTORIES.iter().any(|directory| entry.point.starts_with(directory))
}

/// Returns the name of what it has mounted, for the log.
fn mount_entry(chroot: &mut Chroot, system: &System, entry: &Entry) -> anyhow::Result<String> {
    let point = chroot.outside_path(&entry.point)?;
    if entry.is_bind() {
        let source = chroot.outside_path(&entry.source)?;
        chroot.mounts.bind(&source, &point)?;
        return Ok(entry.source.clone());
    }
    let volume = system.find_source(entry)?;
    chroot.mounts.mount_volume(&volume, &point, Some(&entry.kind), &entry.storage_options())?;
    Ok(volume.to_string())
}

/// Has a write below `point` fail, since the booted system's mount would hide it.
fn protect(chroot: &mut Chroot, point: &Path) {
    let result = chroot.outside_path(point).and_then(|path| chroot.mounts.make_read_only(&path));
    let point = point.display();
    match result {
        Ok(()) => log::info(format_args!(
            "{point} is read-only, since the booted system would not see what is written there"
        )),
        // That is so below another such point, where nothing can be written anyway.
        Err(error) => log::warn(format_args!("cannot make {point} read-only: {error:#}")),
    }
}
