//! What kexec finds on real filesystems. Outside a virtual machine it is only ever a dry run.

mod command;
pub mod disks;
pub mod loaders;
mod volumes;

use serde_json::json;
use tinplate_rig::{ActionRun, LoopDevice, needs};

use crate::fixture::Fixture;

/// kexec, set to print its plan for `device` and do nothing.
fn dry_run(fixture: &Fixture, device: &str) -> ActionRun {
    fixture.action("kexec").set("DRY_RUN", "true").set("BLOCK_DEVICE", device)
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn a_whole_disk_gives_its_default_entry_and_is_left_as_it_was() {
    let fixture = &Fixture::new();
    if !needs::root() {
        return;
    }
    fixture.make_talos_disk("disk");
    let modified = || fixture.path("disk").metadata().unwrap().modified().unwrap();
    let before = modified();
    let disk = LoopDevice::attach(fixture, "disk", 512).unwrap();
    for (device, partition) in [("disk", ""), (&disk.path, ""), (&disk.path, "3"), ("disk", "BOOT")]
    {
        let run = dry_run(fixture, device).set("PARTITION", partition);
        let finished =
            run.set("CMD_LINE_APPEND", "talos.config=http://h/u?hunter2 pti=off").succeeds();
        let plan = finished.last_record();
        assert_eq!(plan["kernel"], "/A/vmlinuz");
        assert_eq!(plan["initrds"], json!(["/A/initramfs.xz"]));
        let cmdline = plan["cmdline"].as_str().unwrap();
        assert!(
            cmdline.starts_with("talos.platform=metal") && cmdline.ends_with("u?hunter2 pti=off"),
            "{cmdline}"
        );
        assert!(!cmdline.contains("pti=on") && !cmdline.contains("wipe"), "{cmdline}");
        // The plan itself holds the secret, and no log line does.
        assert_eq!(finished.log.matches("hunter2").count(), 1, "{}", finished.log);
    }
    assert_eq!(modified(), before);
    dry_run(fixture, "disk")
        .set("PARTITION", "ROOT")
        .fails_with(&["PARTITION=ROOT", "partition 3 (BOOT, xfs)"]);
    dry_run(fixture, "disk")
        .set("KERNEL_PATH", "/B/vmlinuz")
        .fails_with(&["/B/vmlinuz", "'A - Talos"]);
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn a_filesystem_is_found_by_node_label_or_uuid() {
    let fixture = &Fixture::new();
    if !needs::root() {
        return;
    }
    // The label is looked for on all of the host's disks, so it must be unique.
    let name = format!("tin{}", fastrand::u32(..));
    fixture.put("files/boot/grub/grub.cfg", "menuentry a {\n linux /boot/k root=x\n}");
    fixture.put("files/boot/k", "kernel");
    fixture.sh(&format!(
        "truncate -s 20M raw; sgdisk -n 1:1M:+16M -c 1:{name} raw; mke2fs -q -t ext4 -L {name} -d files -E offset=1048576 raw 16M"
    ));
    let disk = fixture.loop_device("disk", 20, 512);
    fixture.action("image2disk").set("IMG_URL", "raw").set("DEST_DISK", &disk.path).succeeds();
    fixture.sh("rm raw");
    let node = format!("{}p1", disk.path);
    let id = |tag| fixture.sh(&format!("blkid -p -o value -s {tag} {node}"));
    for device in [
        node.clone(),
        format!("LABEL={name}"),
        format!("PARTLABEL={name}"),
        format!("UUID={}", id("UUID")),
        format!("PARTUUID={}", id("PART_ENTRY_UUID").to_uppercase()),
    ] {
        let plan = dry_run(fixture, &device).set("FS_TYPE", "ext4").succeeds().last_record();
        assert_eq!(plan["kernel"], "/boot/k", "{device}");
        assert_eq!(plan["cmdline"], "root=x", "{device}");
    }
    assert!(!fixture.sh("cat /proc/mounts").contains(&node));
}
