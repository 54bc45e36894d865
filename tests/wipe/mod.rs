//! wipedisk and `WIPE_DISKS` on files and loop devices. What needs md, device-mapper or NVMe is in
//! `long::wipe`.

pub mod kill;
mod old_server;

use tinplate_rig::data::{self, MIB, is_all};
use tinplate_rig::{ActionRun, LoopDevice, needs, paths, sandbox};

use crate::fixture::Fixture;

fn wipedisk(fixture: &Fixture, disks: &str) -> ActionRun {
    fixture.action("wipedisk").set("DISKS", disks)
}

/// wipedisk with a `/dev` that has only `devices`.
fn wipedisk_in_sandbox(fixture: &Fixture, devices: &[LoopDevice], disks: &str) -> ActionRun {
    sandbox::action(fixture, &paths::built("wipedisk").unwrap(), devices).set("DISKS", disks)
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn nothing_comes_back_when_the_same_layout_is_made_again() {
    if !needs::root() {
        return;
    }
    let fixture = &Fixture::new();
    old_server::make(fixture);
    let restore = || fixture.sh("cp --sparse=always saved/{a,b} .");
    fixture.sh("mkdir saved; cp --sparse=always a b saved");

    wipedisk(fixture, "a, b").set("DRY_RUN", "true").succeeds().assert_logged(&[
        "found gpt in a",
        "found crypto_LUKS in partition 2 of a",
        "found zfs_member in partition 7 of b",
        "found ext4 in the volume old/root",
        "found swap in partition 1 of the volume old/guest",
        "found ceph_bluestore in the volume old/osd",
        "dry run: would erase a (no serial number) by signatures",
    ]);
    old_server::assert_intact(fixture);

    let finished = wipedisk(fixture, "a, b").succeeds();
    assert!(!finished.log.contains("WARN"), "{}", finished.log);
    assert_eq!(finished.last_record()["method"], "signatures");
    assert!(finished.last_record()["readBack"].as_str().unwrap().ends_with("all zeros"));
    old_server::assert_no_signature(fixture);

    // Someone has tried dd already, which leaves only the backup GPT to go by.
    restore();
    fixture.sh("dd if=/dev/zero of=a bs=1M count=1 conv=notrunc");
    wipedisk(fixture, "b, a").succeeds();
    old_server::assert_no_signature(fixture);

    restore();
    fixture.make_image(1);
    fixture.image2disk("raw").set("WIPE_DISKS", "a, b").succeeds();
    old_server::assert_no_signature(fixture);

    // The volume group reaches onto a disk that must stay as it is.
    restore();
    wipedisk(fixture, "a, b").set("KEEP_DISKS", "b").succeeds().assert_logged(&[
        "keeping b",
        "the volume group old has members that are not among these disks",
    ]);
    fixture.sh("cmp b saved/b");
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn a_rerun_after_a_kill_at_any_write_finishes_the_job() {
    if !needs::root() {
        return;
    }
    let fixture = &Fixture::new();
    old_server::make(fixture);
    let kills = kill::assert_a_rerun_finishes(fixture, &["a", "b"]);
    assert!(kills > 20, "{kills}");
    old_server::assert_no_signature(fixture);
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn one_bad_entry_leaves_every_disk_untouched() {
    let fixture = &Fixture::new();
    data::write_used_disk(&fixture.path("disk"), 4).unwrap();
    wipedisk(fixture, "disk, ./missing").fails_with(&["DISKS", "missing does not exist"]);
    wipedisk(fixture, "disk, .").fails_with(&["not a block device or a file"]);
    wipedisk(fixture, "disk")
        .set("KEEP_DISKS", "./dsik")
        .fails_with(&["KEEP_DISKS", "does not exist"]);
    wipedisk(fixture, "disk").set("KEEP_DISKS", ",").fails_with(&["KEEP_DISKS"]);
    wipedisk(fixture, "disk").set("KEEP_DISKS", "./disk").fails_with(&["no disk is left"]);
    wipedisk(fixture, "disk").set("METHOD", "nvme-format").fails_with(&["not an NVMe disk"]);
    wipedisk(fixture, "disk").set("METHOD", "zero").set("DRY_RUN", "true").succeeds();
    fixture.assert_untouched();
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn loop_devices_are_erased_unless_something_on_them_is_mounted() {
    if !needs::root() {
        return;
    }
    let fixture = &Fixture::new();
    fixture.isolate().unwrap();
    let devices = [fixture.loop_device("disk", 20, 512), fixture.loop_device("large", 20, 4096)];
    let [plain, large] = [&devices[0].path, &devices[1].path];
    let both = format!("{plain}, {large}");
    fixture.sh(&format!(
        "printf 'label: gpt\\n4MiB,8MiB\\n' | sfdisk -q {large}; partx -u {large}
        mke2fs -qF -t ext4 {large}p1; mkdir mounted; mount {large}p1 mounted"
    ));
    wipedisk_in_sandbox(fixture, &devices, &both).fails_with(&["is in use", "p1 is mounted"]);
    // The file is the mounted disk by another name.
    wipedisk_in_sandbox(fixture, &devices, "disk, large").fails_with(&["is in use"]);
    fixture.assert_untouched();

    // A kept partition keeps its disk.
    let keeping =
        wipedisk_in_sandbox(fixture, &devices, &both).set("KEEP_DISKS", format!("{large}p1"));
    keeping.succeeds().assert_logged(&[&format!("keeping {large}"), &format!("erased {plain}")]);
    fixture.sh("umount mounted");

    let twice = format!("{large}p1, {large}");
    wipedisk_in_sandbox(fixture, &devices, &twice)
        .succeeds()
        .assert_logged(&["ext4 in partition 1"]);
    let partitions = large.replace("/dev/", "/sys/class/block/") + "p*";
    let left =
        format!("wipefs {large}; blkid -p -O 4M large || true; compgen -G '{partitions}' || true");
    assert_eq!(fixture.sh(&left), "");
    assert!(!is_all(&fixture.get("large"), 0));

    wipedisk_in_sandbox(fixture, &devices, &both).set("METHOD", "zero").succeeds();
    assert!(fixture.get("disk") == vec![0; 20 * MIB] && fixture.get("large") == vec![0; 20 * MIB]);
}
