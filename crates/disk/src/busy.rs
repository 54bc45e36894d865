//! Finding out what keeps a disk in use, so that a refusal can name it.

use std::fs;
use std::path::Path;

use crate::inventory::BlockDevice;

/// What uses `path` or its partitions, as far as this container can see.
pub fn explain(path: &Path) -> String {
    let mut users = kernel_users(path);
    if users.is_empty() {
        users = processes_with_open(path);
    }
    if users.is_empty() {
        return "another process or container holds it (with `pid: host` it would be named)".into();
    }
    users.join(", ")
}

/// What to do about the users of `path`.
pub fn advice(path: &Path) -> &'static str {
    if related_devices(path).iter().any(|device| !device.holders().is_empty()) {
        "if its old arrays and volumes may go, set RELEASE_DISK=true where the image is written, or \
         run wipedisk first; otherwise name another disk"
    } else {
        "release it, or name another disk"
    }
}

/// The mounts, swap areas, arrays and volumes on `path`, its partitions or its disk.
pub fn kernel_users(path: &Path) -> Vec<String> {
    related_devices(path).iter().flat_map(users_of).collect()
}

/// `path`, its partitions and its disk.
fn related_devices(path: &Path) -> Vec<BlockDevice> {
    let Some(device) = BlockDevice::of(path) else { return Vec::new() };
    let mut related = device.partitions();
    related.push(device.clone());
    related.extend(device.parent());
    related
}

/// One sentence for each use of `device` itself.
fn users_of(device: &BlockDevice) -> Vec<String> {
    let name = device.name();
    let mut uses = Vec::new();
    uses.extend(describe_mount(device));
    let mapper_path = device.mapper_name().map(|volume| format!("mapper/{volume}"));
    if is_active_swap(&name) || mapper_path.is_some_and(|path| is_active_swap(&path)) {
        uses.push("active swap".to_owned());
    }
    for holder in device.holders() {
        uses.push(match holder.mapper_name() {
            Some(volume) => format!("part of the device-mapper (LVM) volume {volume}"),
            None => format!("part of the RAID array {}", holder.name()),
        });
    }
    uses.into_iter().map(|how| format!("/dev/{name} is {how}")).collect()
}

/// Where `device` is mounted, as the end of a sentence, if it is.
fn describe_mount(device: &BlockDevice) -> Option<String> {
    let name = device.name();
    let node = format!("/dev/{name}");
    let number = device.attribute("dev").unwrap_or_default();
    // With the host's PID namespace, process 1 has the host's mounts.
    for table in ["/proc/self/mountinfo", "/proc/1/mountinfo"] {
        let mountinfo = fs::read_to_string(table).unwrap_or_default();
        if let Some(point) = mount_point(&mountinfo, &number, &node) {
            return Some(format!("mounted at {point}"));
        }
    }
    // These drivers list their devices in sysfs, whichever namespace has mounted them.
    let has_mounted = |driver: &&str| Path::new("/sys/fs").join(driver).join(&name).exists();
    let is_in_btrfs = || {
        readable_entries(Path::new("/sys/fs/btrfs"))
            .any(|filesystem| filesystem.path().join("devices").join(&name).exists())
    };
    let driver = ["ext4", "xfs"].into_iter().find(has_mounted);
    let driver = driver.or_else(|| is_in_btrfs().then_some("btrfs"))?;
    Some(format!("mounted ({driver}) outside this container"))
}

/// Where `mountinfo` says that the device `number` (`major:minor`) is mounted. Its `node` is
/// matched too, because btrfs reports a device number of its own.
fn mount_point<'a>(mountinfo: &'a str, number: &str, node: &str) -> Option<&'a str> {
    mountinfo.lines().find_map(|line| {
        let (mount, filesystem) = line.split_once(" - ")?;
        let fields: Vec<_> = mount.split(' ').collect();
        let [_id, _parent_id, mounted_number, _root, point, ..] = fields[..] else { return None };
        // The filesystem's type comes first, and then its source.
        let source = filesystem.split(' ').nth(1);
        (mounted_number == number || source == Some(node)).then_some(point)
    })
}

fn is_active_swap(device_name: &str) -> bool {
    let swaps = fs::read_to_string("/proc/swaps").unwrap_or_default();
    let mut paths = swaps.lines().filter_map(|line| line.split_whitespace().next());
    // Seen from another mount namespace, a swap device's path loses its `/dev`.
    paths.any(|path| path.trim_start_matches("/dev").trim_start_matches('/') == device_name)
}

/// One sentence for each other process that has `path` open.
fn processes_with_open(path: &Path) -> Vec<String> {
    let Ok(path) = path.canonicalize() else { return Vec::new() };
    let mut users = Vec::new();
    for process in readable_entries(Path::new("/proc")) {
        let Ok(pid) = process.file_name().to_string_lossy().parse::<u32>() else { continue };
        if pid == std::process::id() || !has_open(&process.path(), &path) {
            continue;
        }
        // The process may have ended since.
        if let Ok(command) = fs::read_to_string(process.path().join("comm")) {
            users.push(format!("process {pid} ({}) has it open", command.trim()));
        }
    }
    users
}

/// Whether the process with the directory `process` under /proc has `path` open.
fn has_open(process: &Path, path: &Path) -> bool {
    readable_entries(&process.join("fd"))
        .any(|descriptor| fs::read_link(descriptor.path()).is_ok_and(|target| target == path))
}

fn readable_entries(directory: &Path) -> impl Iterator<Item = fs::DirEntry> {
    fs::read_dir(directory).into_iter().flatten().flatten()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_a_mount_by_number_or_source() {
        let table = "30 1 8:1 / /boot rw shared:2 - ext4 /dev/root rw\n\
                     31 1 0:44 / /data rw - btrfs /dev/sda2 rw\n";
        assert_eq!(mount_point(table, "8:1", "/dev/sda1"), Some("/boot"));
        assert_eq!(mount_point(table, "8:2", "/dev/sda2"), Some("/data"));
        assert_eq!(mount_point(table, "8:0", "/dev/sda"), None);
    }
}
