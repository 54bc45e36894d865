//! Leaving the container's cgroups. Runtimes kill whatever is in them when the action exits.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use nix::sched::{CloneFlags, setns};

/// The hierarchies by which a runtime finds a container's processes. The unified one has no name.
const DECISIVE: [&str; 4] = ["", "devices", "freezer", "pids"];

/// Moves this process to the top of every hierarchy that the host has mounted.
pub fn leave() -> anyhow::Result<()> {
    // From inside a cgroup namespace the kernel refuses moves out of it. If this fails, so will
    // the check below.
    if let Ok(host) = File::open("/proc/1/ns/cgroup") {
        let _ = setns(host, CloneFlags::CLONE_NEWCGROUP);
    }
    let before = fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
    let mounts = fs::read_to_string("/proc/1/mountinfo").context("cannot see the host's mounts")?;
    for top in hierarchies(&mounts) {
        // A top that delegates its controllers takes no processes, but a leaf under it does.
        let leaf = top.join("tinplate");
        let _ = join(&top).or_else(|_| fs::create_dir_all(&leaf).and_then(|()| join(&leaf)));
    }
    let stuck = stuck(&before, &fs::read_to_string("/proc/self/cgroup").unwrap_or_default());
    ensure!(stuck.is_empty(), "cannot leave the container's cgroup ({})", stuck.join(", "));
    Ok(())
}

fn join(cgroup: &Path) -> std::io::Result<()> {
    fs::write(cgroup.join("cgroup.procs"), std::process::id().to_string())
}

/// The host's cgroup mounts, as paths that work from this container.
fn hierarchies(mountinfo: &str) -> Vec<PathBuf> {
    let top = |line: &str| {
        let (mount, filesystem) = line.split_once(" - ")?;
        let is_cgroup = matches!(filesystem.split(' ').next(), Some("cgroup" | "cgroup2"));
        let point = mount.split(' ').nth(4).filter(|point| point.starts_with("/sys/fs/cgroup"))?;
        is_cgroup.then(|| format!("/proc/1/root{point}").into())
    };
    mountinfo.lines().filter_map(top).collect()
}

/// The lines of `/proc/self/cgroup` that matter and have not changed.
fn stuck(before: &str, after: &str) -> Vec<String> {
    let matters = |line: &&str| match line.splitn(3, ':').collect::<Vec<_>>()[..] {
        [_, controllers, path] => {
            path != "/" && controllers.split(',').any(|it| DECISIVE.contains(&it))
        }
        _ => false,
    };
    let unchanged = |line: &&str| before.lines().any(|old| old == *line);
    after.lines().filter(matters).filter(unchanged).map(Into::into).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_both_versions_of_hierarchy() {
        let mountinfo = "20 1 0:2 / /sys/fs/cgroup rw - tmpfs tmpfs rw\n\
                         21 20 0:3 / /sys/fs/cgroup/freezer rw shared:4 - cgroup cgroup rw,freezer\n\
                         22 20 0:4 / /sys/fs/cgroup/unified rw - cgroup2 cgroup2 rw\n\
                         23 1 0:4 /docker/a /run/rootfs/sys/fs/cgroup rw - cgroup2 cgroup2 rw\n";
        let expected =
            ["freezer", "unified"].map(|it| Path::new("/proc/1/root/sys/fs/cgroup").join(it));
        assert_eq!(hierarchies(mountinfo), expected);
    }

    #[test]
    fn only_a_decisive_hierarchy_can_hold_the_process_back() {
        let before = "3:cpuset:/docker/a\n2:freezer:/docker/a\n0::/\n";
        assert_eq!(stuck(before, before), ["2:freezer:/docker/a"]);
        assert!(stuck(before, "3:cpuset:/docker/a\n2:freezer:/\n0::/\n").is_empty());
        assert_eq!(stuck("0::/docker/a", "0::/docker/a"), ["0::/docker/a"]);
    }
}
