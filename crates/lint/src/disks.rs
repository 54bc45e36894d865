//! Rules on the devices that actions are given.

use crate::finding::Report;
use crate::pattern::pattern;
use crate::settings::FAILS;
use crate::step::{Step, Subject, is_known};
use crate::{Rule, Severity};

const DEVICES: [&str; 4] = ["DEST_DISK", "BLOCK_DEVICE", "GRUB_DISK", "SOURCE_DISK"];

pub fn check(subject: &Subject, report: &mut Report) {
    for (before, step, _) in
        subject.in_order().filter(|(_, step, _)| step.origin().name().is_some())
    {
        let read = super::catalog::settings(step.image()).unwrap_or_default();
        let variable = DEVICES.into_iter().find(|name| read.iter().any(|it| it.variable == *name));
        let Some((variable, device)) = variable.and_then(|name| Some((name, step.setting(name)?)))
        else {
            continue;
        };
        let before: Vec<_> =
            before.iter().filter(|it| it.task.worker == step.task.worker).collect();
        if !step.mounts("/dev") && !step.mounts(device) {
            let needs_new_nodes = !step.is_ours() || device.starts_with("/dev/disk/");
            report.add(if needs_new_nodes { Severity::Warning } else { Severity::Note }, Rule::DevVolume, step.line("image"), [
                &format!("{} works on a disk without the volume /dev:/dev", step.program()),
                "It sees only the devices that existed when it started, and no /dev/disk/by-* links.",
                "Add /dev:/dev to the task's volumes.",
            ]);
        }
        if is_known(device) {
            spelling(step, variable, device, report);
            kind(step, variable, device, &before, report);
            volume_group(step, variable, device, &before, report);
        }
    }
}

fn spelling(step: &Step, variable: &str, device: &str, report: &mut Report) {
    let fix = if pattern!(r"^(?:map)?\[").is_in(device) {
        "Give one disk, as in {{ index .Hardware.Disks 0 }}.".into()
    } else if pattern!(r"^(?:(?:[shv]|xv)d[a-z]+\d*|nvme\d\w*|mmcblk\d\w*)$").is_in(device) {
        format!("Write /dev/{device}.")
    } else if !step.is_ours() && pattern!(r"^\w+=").is_in(device) {
        "Give a path under /dev, or use tinplate's action, which takes such selectors.".into()
    } else {
        return;
    };
    let problem = format!("{variable} is {device:?}, which is not the path of a device");
    report.error(Rule::BadSetting, step.setting_line(variable), [&problem, FAILS, &fix]);
}

fn is_partition(device: &str) -> bool {
    pattern!(r"^/dev/(?:(?:[shv]|xv)d[a-z]+\d+|\w+\dp\d+|disk/.*-part\d+|disk/by-(?:part)?(?:label|uuid)/.*)$").is_in(device)
}

fn is_disk(device: &str) -> bool {
    !is_partition(device) && pattern!(r"^/dev/(?:(?:[shv]|xv)d[a-z]+|nvme\d+n\d+|mmcblk\d+|disk/by-(?:path/.*|id/(?:ata|nvme|scsi|virtio|wwn)-.*))$").is_in(device)
}

fn kind(step: &Step, variable: &str, device: &str, before: &[&Step], report: &mut Report) {
    let (line, program) = (step.setting_line(variable), step.program());
    // After such a step, a filesystem on a whole disk or an image in a partition may be meant.
    let lays_out = |it: &&Step| {
        it.is(&["rootio"]) || it.mentions(pattern!("mkfs|mke2fs|parted|[sc]?[fg]disk"))
    };
    let is_filesystem = |it: &Step| {
        it.setting("IMG_URL")
            .is_some_and(|url| pattern!(r"\.(?:ext[234]|xfs|btrfs|squashfs|erofs)\b").is_in(url))
    };
    if before.iter().any(|it| lays_out(it) || is_filesystem(it)) || is_filesystem(step) {
        return;
    }
    let mounts = step.is(&["writefile", "cexec", "archive2disk", "grub2disk"])
        || step.is(&["kexec"]) && !step.is_ours();
    if step.writes_image() && is_partition(device) && !before.iter().any(|it| it.writes_image()) {
        report.error(Rule::DiskVsPartition, line, [
            &format!("{program} writes a whole disk's image, and {device} is a partition"),
            "The partition may not exist. If it does, the image lands inside it and does not boot.",
            "Give the disk, as in {{ index .Hardware.Disks 0 }}.",
        ]);
    } else if mounts && is_disk(device) && !(step.is_ours() && step.setting("PARTITION").is_some())
    {
        let fix = if step.is_ours() {
            "Add PARTITION, with the partition's number or GPT name."
        } else {
            "Give the partition, as in {{ formatPartition (index .Hardware.Disks 0) 1 }}."
        };
        let problem = format!("{program} mounts {variable}, and {device} is a whole disk");
        report.error(
            Rule::DiskVsPartition,
            line,
            [&problem, "The mount fails on a disk with partitions.", fix],
        );
    }
}

fn volume_group(step: &Step, variable: &str, device: &str, before: &[&Step], report: &mut Report) {
    let is_mapped = pattern!(r"^/dev/[^/]+/[^/]+$").is_in(device)
        && !pattern!("^/dev/(?:md|cciss|block|shm)/").is_in(device);
    let activates = |it: &&Step| {
        it.is(&["rootio"])
            || it.mentions(pattern!("[vl][gv]change|lvcreate|cryptsetup|kpartx|dmsetup|multipath"))
    };
    if is_mapped && !before.iter().any(activates) {
        report.warning(
            Rule::InactiveLvm,
            step.setting_line(variable),
            [
                &format!(
                    "{device} looks like a logical volume, and no earlier action activates it"
                ),
                "The device does not exist in the installer, so the action fails.",
                "First run vgchange -ay in an image that has LVM, with /dev:/dev.",
            ],
        );
    }
}
