//! kexec and bootargs on arrays, and on logical volumes that need device-mapper. `grub-emu` then
//! boots the disks that the machine leaves.

use tinplate_rig::judges::grub::Grub;
use tinplate_rig::needs;

use super::volumes::run_script;
use crate::fixture::Fixture;
use crate::kexec::disks::join_partitions;

#[test]
#[ignore = "slow; run `cargo xtask test --long`"]
fn arrays_and_split_volumes_boot_as_under_grub_and_bootargs_edits_both_halves() {
    if !needs::root() {
        return;
    }
    let fixture = &Fixture::new();
    fixture.sh("mkdir -p root boot/grub kernels/grub logical; touch kernels/{vmlinuz,initrd}
        for name in boot kernels logical; do mke2fs -q -t ext2 -L $name -d $name root/$name.fs 2M; done
        truncate -s 20M a b c; truncate -s 48M d
        for disk in a b; do sgdisk -n 1:1M:+3M -n 2:4M:+3M -n 3:7M:+10M $disk; done");
    join_partitions(fixture, &["root/kernels.fs"]);
    fixture.sh("mv disk root");
    let finished = run_script(fixture, include_str!("grub_on_volumes.sh"), &["a", "b", "c", "d"]);
    finished.assert_succeeded();
    finished
        .assert_logged(&["other boots with <on-member added=1>", "activated boots with <thin>"]);

    // GRUB gets one disk at a time, so each half of the mirrors must have the edit.
    let grub = Grub::new(fixture).unwrap();
    for (file, named_by, device) in [
        ("a", "vda", "md/boot"),
        ("a", "md1", "md/boot"),
        ("b", "vdb", "md/boot"),
        ("c", "vdc", "md/whole,gpt1"),
    ] {
        let boot = grub.boot(file, &format!("({device})/grub/grub.cfg"), "").unwrap();
        let line = boot.arguments.join(" ");
        assert!(line.ends_with("added=1"), "{line}");
        finished.assert_logged(&[&format!("{named_by} boots with <{line}>")]);
    }
}
