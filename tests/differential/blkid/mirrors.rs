//! The members of a mirror, which each show the array's filesystem.

use fastrand::Rng;
use tinplate_rig::{LoopDevice, needs, paths, sandbox};

use super::{MIB, blkid, make_tree, sectors_written, signatures, writer};
use crate::fixture::Fixture;

/// Adds a MiB with md's metadata 1.0 to the file `name`.
fn make_member(fixture: &Fixture, name: &str) {
    let size: u64 =
        fixture.sh(&format!("truncate -s +1M {name}; stat -c %s {name}")).parse().unwrap();
    signatures::apply(fixture, name, 0, &signatures::synthetic("md 1.0", size, 512));
    assert_eq!(blkid(fixture, "TYPE", name), "linux_raid_member");
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn a_label_or_uuid_means_the_device_that_blkid_finds_it_on() {
    if !needs::root() {
        return;
    }
    let fixture = &Fixture::new();
    let random = &mut Rng::with_seed(1);
    for mkfs in ["mke2fs -q -t ext2", "mke2fs -q -t ext4", "mkfs.xfs -q", "mkfs.btrfs -q"] {
        let label: String = (0..random.usize(4..12)).map(|_| random.alphanumeric()).collect();
        let signature = random.choice(["md 0.90", "md 1.0"]).unwrap();
        // Each has the same bytes, and the array ends before the members' metadata.
        fixture.sh(&format!(
            "rm -f array first second; truncate -s 300M array; {mkfs} -L {label} array
             for member in first second; do cp --sparse=always array $member; truncate -s 301M $member; done"
        ));
        for member in ["first", "second"] {
            signatures::apply(
                fixture,
                member,
                0,
                &signatures::synthetic(signature, 301 * MIB, 512),
            );
        }
        let disks = ["first", "second", "array"];
        let disks = disks.map(|name| LoopDevice::attach(fixture, name, 512).unwrap());
        let context = format!("{mkfs}, {signature}");
        assert_eq!(blkid(fixture, "TYPE", &disks[0].path), "linux_raid_member", "{context}");
        for tag in ["LABEL", "UUID"] {
            let name = format!("{tag}={}", blkid(fixture, tag, &disks[2].path));
            writer(fixture, "writefile", &disks[..2], &name).fails_with(&["not running"]);
            writer(fixture, "writefile", &disks[..1], &name).fails_with(&["linux_raid_member"]);
            // With the array there, it alone is written.
            let before = disks.each_ref().map(sectors_written);
            writer(fixture, "writefile", &disks, &name).succeeds();
            let after = disks.each_ref().map(sectors_written);
            assert!(before[..2] == after[..2] && before[2] < after[2], "{context}: {name}");
        }
    }
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn kexec_reads_a_member_without_replaying_its_journal() {
    if !needs::root() {
        return;
    }
    let fixture = &Fixture::new();
    make_tree(fixture);
    // A copy that is taken while the filesystem is mounted is what a crash leaves.
    fixture.sh("mke2fs -q -t ext4 -d tree clean 16M; mkdir point
        unshare --mount sh -ec 'mount -o loop clean point; touch point/new; sync -f point; cp clean disk'
        debugfs -R 'stats -h' disk | grep needs_recovery");
    make_member(fixture, "disk");
    let disks = [LoopDevice::attach(fixture, "disk", 512).unwrap()];
    let before = fixture.get("disk");
    // The sandbox has no free loop device, so the two take different ways.
    let in_sandbox = sandbox::action(fixture, &paths::built("kexec").unwrap(), &disks);
    for (run, device) in [(in_sandbox, &*disks[0].path), (fixture.action("kexec"), "disk")] {
        let finished = run.set("BLOCK_DEVICE", device).set("DRY_RUN", "true").succeeds();
        finished.assert_logged(&["/boot/vmlinuz"]);
        assert!(fixture.get("disk") == before, "the member was changed through {device}");
    }
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn a_talos_seed_is_neither_added_to_a_member_nor_rewritten_on_it() {
    let fixture = &Fixture::new();
    fixture.put("config", "version: v1alpha1\nmachine: {}\n");
    let seed = |disk: &str| {
        fixture.action("userdata2disk").set("DEST_DISK", disk).set("USER_DATA_URL", "config")
    };
    fixture.sh("truncate -s 40M fresh; sgdisk -n 1:0:+1M -c 1:EFI -n 2:0:+1M -c 2:META fresh; cp fresh seeded");
    seed("seeded").succeeds();
    for disk in ["fresh", "seeded"] {
        make_member(fixture, disk);
        let before = fixture.get(disk);
        seed(disk).set("NODE_HOSTNAME", "other").fails_with(&["linux_raid_member"]);
        assert!(fixture.get(disk) == before, "{disk} was changed");
    }
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn a_line_of_fstab_means_the_array_and_not_its_member_on_the_roots_disk() {
    if !needs::root() {
        return;
    }
    let fixture = &Fixture::new();
    fixture.put("tree/etc/fstab", "LABEL=data /data ext4 defaults 0 2\n");
    fixture.sh("mke2fs -q -t ext4 -L data array 4M; cp array member");
    make_member(fixture, "member");
    fixture.sh("truncate -s 16M disk; sgdisk -n 1:1M:+8M -n 2:9M:+5M disk
        mke2fs -qF -t ext4 -d tree -E offset=1048576,nodiscard disk 8M
        dd if=member of=disk bs=1M seek=9 conv=notrunc");
    let disks = ["disk", "array"].map(|name| LoopDevice::attach(fixture, name, 512).unwrap());
    fixture.sh(&format!("partx --update {}", disks[0].path));
    let run = writer(fixture, "cexec", &disks, &format!("{}p1", disks[0].path)).set("CHROOT", "y");
    // There is no program to run, which shows only after the mounts have been made.
    let finished = run.set("CMD_LINE", "/missing").fails_with(&["/missing"]);
    finished.assert_logged(&[&format!("mounted {} (data, ext4) on /data", disks[1].path)]);
    fixture.sh("cmp -i 9M:0 -n 5M disk member");
}
