//! Leaving the container's cgroups. Runtimes kill whatever is in them when the action exits.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use nix::sched::{CloneFlags, setns};

/// The controllers by whose hierarchies a runtime finds a container's processes. The empty name
/// stands for the one hierarchy of cgroup v2.
const TRACKING_CONTROLLERS: [&str; 4] = ["", "devices", "freezer", "pids"];
/// The index of the mount point among the fields of a line of mountinfo.
const MOUNT_POINT_FIELD: usize = 4;

/// Moves this process to the top of every hierarchy that the host has mounted.
pub fn leave() -> anyhow::Result<()> {
    // From inside a cgroup namespace the kernel refuses moves out of it. If this fails, so will
    // the check below.
    if let Ok(host_namespace) = File::open("/proc/1/ns/cgroup") {
        let _ = setns(host_namespace, CloneFlags::CLONE_NEWCGROUP);
    }
    let before = own_cgroups();
    let mounts = fs::read_to_string("/proc/1/mountinfo").context("cannot see the host's mounts")?;
    for top in hierarchies(&mounts) {
        // Not every hierarchy matters, so only the check below decides what is a failure.
        let _ = move_to_top(&top);
    }
    let after = own_cgroups();
    let remaining = still_tracked_by(&before, &after);
    ensure!(remaining.is_empty(), "cannot leave the container's cgroup ({})", remaining.join(", "));
    Ok(())
}

/// A line `<id>:<controllers>:<path>` for each cgroup that this process is in.
fn own_cgroups() -> String {
    fs::read_to_string("/proc/self/cgroup").unwrap_or_default()
}

fn move_to_top(top: &Path) -> io::Result<()> {
    if join(top).is_ok() {
        return Ok(());
    }
    // A top that delegates its controllers takes no processes, but a leaf under it does.
    let leaf = top.join("tinplate");
    fs::create_dir_all(&leaf)?;
    join(&leaf)
}

fn join(cgroup: &Path) -> io::Result<()> {
    fs::write(cgroup.join("cgroup.procs"), std::process::id().to_string())
}

/// The host's cgroup mounts, as paths that work from this container.
fn hierarchies(mountinfo: &str) -> Vec<PathBuf> {
    let mut tops = Vec::new();
    for line in mountinfo.lines() {
        // The filesystem's type is the first field after a lone hyphen.
        let Some((mount_fields, filesystem_fields)) = line.split_once(" - ") else { continue };
        let fs_type = filesystem_fields.split(' ').next().unwrap_or_default();
        let mount_point = mount_fields.split(' ').nth(MOUNT_POINT_FIELD).unwrap_or_default();
        // Mounts elsewhere may be containers' views of their own cgroups.
        if matches!(fs_type, "cgroup" | "cgroup2") && mount_point.starts_with("/sys/fs/cgroup") {
            tops.push(PathBuf::from(format!("/proc/1/root{mount_point}")));
        }
    }
    tops
}

/// The lines of [`own_cgroups`] that have not changed, and by which a runtime can find this
/// process.
fn still_tracked_by<'a>(before: &str, after: &'a str) -> Vec<&'a str> {
    let is_unchanged = |line| before.lines().any(|old| old == line);
    after.lines().filter(|line| is_tracking_cgroup(line) && is_unchanged(*line)).collect()
}

fn is_tracking_cgroup(line: &str) -> bool {
    let fields: Vec<_> = line.splitn(3, ':').collect();
    let [_id, controllers, path] = fields[..] else { return false };
    let is_top = path == "/";
    !is_top && controllers.split(',').any(|controller| TRACKING_CONTROLLERS.contains(&controller))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hierarchies_of_both_versions_are_found() {
        let mountinfo = "20 1 0:2 / /sys/fs/cgroup rw - tmpfs tmpfs rw\n\
                         21 20 0:3 / /sys/fs/cgroup/freezer rw shared:4 - cgroup cgroup rw,freezer\n\
                         22 20 0:4 / /sys/fs/cgroup/unified rw - cgroup2 cgroup2 rw\n\
                         23 1 0:4 /docker/a /run/rootfs/sys/fs/cgroup rw - cgroup2 cgroup2 rw\n";
        let host = Path::new("/proc/1/root/sys/fs/cgroup");
        assert_eq!(hierarchies(mountinfo), [host.join("freezer"), host.join("unified")]);
    }

    #[test]
    fn only_a_hierarchy_that_runtimes_track_must_be_left() {
        let before = "3:cpuset:/docker/a\n2:freezer:/docker/a\n0::/\n";
        assert_eq!(still_tracked_by(before, before), ["2:freezer:/docker/a"]);
        assert!(still_tracked_by(before, "3:cpuset:/docker/a\n2:freezer:/\n0::/\n").is_empty());
        assert_eq!(still_tracked_by("0::/docker/a", "0::/docker/a"), ["0::/docker/a"]);
    }
}
