//! What no GRUB here can judge: SUSE's and Fedora's paths on btrfs, settings, and refusals.

use tinplate_rig::{ActionRun, Tools, needs};
use tinplate_vm::debian::SUITE;

use super::disks::{LVM, entry, join_partitions, make_btrfs, put_system};
use super::loaders::{Firmware, assert_needs_firmware, bootargs};
use crate::fixture::Fixture;

fn kexec(fixture: &Fixture) -> ActionRun {
    super::dry_run(fixture, "disk")
}

/// Asserts that `run` plans to boot `kernel` with `cmdline`, and passes nothing over.
#[track_caller]
fn assert_boots(run: ActionRun, kernel: &str, cmdline: &str) {
    let finished = run.succeeds();
    assert_eq!(finished.last_record()["kernel"], kernel, "{}", finished.log);
    assert_eq!(finished.last_record()["cmdline"], cmdline, "{}", finished.log);
    assert!(!finished.log.contains("WARN"), "{}", finished.log);
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn opensuse_boots_from_its_default_snapshot_and_leaves_the_others_alone() {
    if !needs::root() {
        return;
    }
    let fixture = &Firmware::Bios.fixture();
    let [old, current] = ["@/.snapshots/1/snapshot", "@/.snapshots/2/snapshot"];
    let start = "set btrfs_relative_path=\"y\"\nexport btrfs_relative_path\nload_env\n";
    let snapper = "btrfs-mount-subvol ($root) /.snapshots @/.snapshots
        if [ -f /.snapshots/grub-snapshot.cfg ]; then source /.snapshots/grub-snapshot.cfg; fi\n";
    let in_other_subvolume = entry("btrfs_subvol=/@/.snapshots/1/snapshot", "/boot", "chosen");
    let mounted = entry("btrfs-mount-subvol ($root) /spare @/kernels", "/spare", "mounted");
    let by_number = entry("btrfs_subvolid=260", "/boot", "");
    for (subvolume, age) in [(old, "old"), (current, "current")] {
        let root = format!("top/{subvolume}");
        put_system(fixture, &root, "LABEL=system / btrfs defaults 0 0\n");
        let first = entry("", "/boot", "$age $prefix");
        let config = format!("{start}{first}{in_other_subvolume}{mounted}{by_number}{snapper}");
        fixture.put(&format!("{root}/boot/grub2/grub.cfg"), config);
        fixture.put(&format!("{root}/boot/grub2/grubenv"), format!("age={age}\n"));
    }
    fixture.put("top/@/.snapshots/grub-snapshot.cfg", entry("", "/boot", "snapper"));
    fixture.sh("mkdir top/@/kernels; touch top/@/kernels/{vmlinuz,initrd}");
    make_btrfs(fixture, &["@", "@/kernels", "@/.snapshots", old, current], current);
    join_partitions(fixture, &["part"]);

    bootargs(fixture, "a=1").succeeds().assert_logged(&["edited /@/.snapshots/2/snapshot/boot"]);
    let line = "current (hd0,gpt1)/boot/grub2 a=1";
    assert_boots(kexec(fixture), "/boot/vmlinuz", line);
    assert_boots(kexec(fixture).set("KERNEL_PATH", "/boot/vmlinuz"), "/boot/vmlinuz", line);
    let choose = |index| kexec(fixture).set("BOOT_ENTRY", index);
    choose("1").succeeds().assert_logged(&["in the subvolume /@/.snapshots/1/snapshot of"]);
    choose("2").succeeds().assert_logged(&["/vmlinuz in the subvolume /@/kernels of"]);
    choose("3").fails_with(&["btrfs_subvolid"]);
    choose("4").fails_with(&["names no Linux entry"]);
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn fedoras_entries_are_found_in_its_root_subvolume_and_so_are_the_operators_paths() {
    if !needs::root() {
        return;
    }
    let fixture = &Firmware::Bios.fixture();
    put_system(fixture, "top/root", "LABEL=system / btrfs subvol=root 0 0\n");
    fixture.put("top/root/boot/grub2/grub.cfg", "load_env\nblscfg\n");
    fixture.put("top/root/boot/grub2/grubenv", "blsdir=/root/boot/loader/entries\n");
    let bls = "linux /root/boot/vmlinuz\ninitrd /root/boot/initrd\noptions rootflags=subvol=root\n";
    fixture.put("top/root/boot/loader/entries/os.conf", bls);
    make_btrfs(fixture, &["root", "home"], "");
    join_partitions(fixture, &["part"]);

    bootargs(fixture, "a=1").succeeds();
    let line = "rootflags=subvol=root a=1";
    assert_boots(kexec(fixture), "/root/boot/vmlinuz", line);
    // As the system has it, and from the top level.
    for boot in ["/boot", "/root/boot"] {
        let run = || {
            kexec(fixture)
                .set("GRUBCFG_PATH", format!("{boot}/grub2/grub.cfg"))
                .set("KERNEL_PATH", format!("{boot}/vmlinuz"))
                .set("INITRD_PATH", format!("{boot}/initrd"))
        };
        assert_boots(run(), "/root/boot/vmlinuz", line);
        assert_eq!(run().set("FALLBACK", "always").succeeds().last_record()["jump"], "reboot");
    }
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn a_logical_volume_or_its_partition_can_be_named_and_nothing_stays_attached() {
    if !needs::root() {
        return;
    }
    let fixture = &Firmware::Bios.fixture();
    for name in ["blue", "green"] {
        put_system(fixture, name, "");
        fixture.put(&format!("{name}/boot/grub/grub.cfg"), entry("", "/boot", name));
    }
    fixture.sh(&format!(
        "{LVM}truncate -s 1M blank; truncate -s 4M part; make_group vg
        for name in blue green; do mke2fs -q -t ext2 -d $name $name.fs 1M; add_volume $name $name.fs; done"
    ));
    join_partitions(fixture, &["blank", "part"]);
    for (partition, booted) in [("", "blue"), ("2", "blue"), ("vg/green", "green")] {
        assert_boots(kexec(fixture).set("PARTITION", partition), "/boot/vmlinuz", booted);
    }
    kexec(fixture).set("PARTITION", "1").fails_with(&["holds no filesystem"]);
    assert_eq!(fixture.sh("losetup --associated disk"), "");
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn an_incomplete_or_encrypted_volume_is_named_when_it_is_why_nothing_boots() {
    if !needs::root() {
        return;
    }
    let cryptsetup =
        Tools::default().with("cryptsetup", SUITE, &[("cryptsetup-bin", &["cryptsetup"])]);
    let cryptsetup = cryptsetup.unwrap().program("cryptsetup").unwrap();
    let fixture = &Firmware::Bios.fixture();
    fixture.sh(&format!(
        "{LVM}truncate -s 4M part elsewhere; more_parts=elsewhere; make_group vg
        on_part lvcreate --activate n --zero n --size 5M --name root vg
        truncate -s 4M luks
        echo key | {cryptsetup:?} luksFormat --type luks1 --pbkdf-force-iterations 1000 luks -"
    ));
    fixture.sh("mkdir boot; touch boot/vmlinuz boot/initrd");
    let with_boot_partition = |commands: &str, hidden: &str| {
        fixture.put("boot/grub/grub.cfg", entry(commands, "", "ro"));
        fixture.sh("mke2fs -q -F -t ext2 -d boot boot.fs 1M");
        join_partitions(fixture, &["boot.fs", hidden]);
    };
    for (hidden, device, cause) in
        [("part", "lvm/vg-root", "incomplete"), ("luks", "cryptouuid/0a1b", "encrypted")]
    {
        join_partitions(fixture, &[hidden]);
        assert_needs_firmware(fixture, &format!("is {cause}"));
        // The kernel beside the config is not the one that GRUB would load.
        with_boot_partition(&format!("set root={device}"), hidden);
        assert_needs_firmware(fixture, &format!("({cause}"));
        // Only the initrd has to open the root.
        with_boot_partition("", hidden);
        assert_boots(kexec(fixture), "/vmlinuz", "ro");
    }
    join_partitions(fixture, &["part"]);
    fixture.sh("head -c 440 /dev/zero | dd of=disk conv=notrunc");
    kexec(fixture).fails_with(&["found nothing to boot", "vg/root on disk is incomplete"]);
    bootargs(fixture, "a=1").fails_with(&["vg/root on disk is incomplete"]);
}
