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

/// The mounts, swap areas, arrays and volumes on `path`, its partitions or its disk.
pub fn kernel_users(path: &Path) -> Vec<String> {
    let device = BlockDevice::of(path);
    let family = device
        .iter()
        .flat_map(|disk| disk.partitions().into_iter().chain([disk.clone()]).chain(disk.parent()));
    family.flat_map(|device| users_of(&device)).collect()
}

fn users_of(device: &BlockDevice) -> Vec<String> {
    let name = device.name();
    let mut uses = Vec::new();
    let id = device.attribute("dev").unwrap_or_default();
    let node = format!("/dev/{name}");
    let mounts = ["/proc/self/mountinfo", "/proc/1/mountinfo"].map(fs::read_to_string);
    if let Some(at) = mounts.iter().flatten().find_map(|table| mount_point(table, &id, &node)) {
        uses.push(format!("mounted at {at}"));
    } else if let Some(kind) =
        ["ext4", "xfs"].iter().find(|kind| Path::new("/sys/fs").join(kind).join(&name).exists())
    {
        uses.push(format!("mounted ({kind}) outside this container"));
    }
    let swaps = fs::read_to_string("/proc/swaps").unwrap_or_default();
    // Seen from another mount namespace, a swap device's path loses its `/dev`.
    let is_swap = |path: &str| path.trim_start_matches("/dev").trim_start_matches('/') == name;
    if swaps.lines().filter_map(|line| line.split_whitespace().next()).any(is_swap) {
        uses.push("active swap".to_owned());
    }
    uses.extend(device.holders().iter().map(|holder| match holder.attribute("dm/name") {
        Some(volume) => format!("part of the device-mapper (LVM) volume {volume}"),
        None => format!("part of the RAID array {}", holder.name()),
    }));
    uses.into_iter().map(|how| format!("{node} is {how}")).collect()
}

/// Matches the source too, because btrfs reports a device number of its own.
fn mount_point<'a>(mountinfo: &'a str, id: &str, node: &str) -> Option<&'a str> {
    mountinfo.lines().find_map(|line| {
        let (mount, filesystem) = line.split_once(" - ")?;
        let fields: Vec<_> = mount.split(' ').collect();
        let ours = *fields.get(2)? == id || filesystem.split(' ').nth(1) == Some(node);
        fields.get(4).copied().filter(|_| ours)
    })
}

fn processes_with_open(path: &Path) -> Vec<String> {
    let Ok(path) = path.canonicalize() else { return Vec::new() };
    let entries = |directory: &Path| fs::read_dir(directory).into_iter().flatten().flatten();
    let holder = |process: fs::DirEntry| {
        let pid: u32 = process.file_name().to_str()?.parse().ok()?;
        let mut files = entries(&process.path().join("fd"));
        let holds = files.any(|file| fs::read_link(file.path()).is_ok_and(|to| to == path));
        let name = fs::read_to_string(process.path().join("comm")).ok()?;
        (holds && pid != std::process::id())
            .then(|| format!("process {pid} ({}) has it open", name.trim()))
    };
    entries(Path::new("/proc")).filter_map(holder).collect()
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
