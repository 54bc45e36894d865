//! A system on arrays, LVM, btrfs and FAT at once, which only a virtual machine's kernel can mount.

use tinplate_rig::paths;

use super::volumes::run_script;
use crate::fixture::Fixture;

const FSTAB: &str = "/dev/mapper/my--vg-root / btrfs subvol=@ 0 0
    /dev/my-vg/root /home btrfs subvol=@home 0 0
    /dev/my-vg/var /var ext4 defaults 0 2
    /dev/md0 /boot ext4 defaults 0 2
    /dev/md/data /srv ext4 defaults 0 2
    UUID=1234-ABCD /boot/efi vfat umask=0077 0 1
    /dev/my-vg/stripes /opt ext4 defaults 0 2";

#[test]
#[ignore = "slow; run `cargo xtask test --long`"]
fn a_whole_disk_is_followed_through_arrays_lvm_btrfs_and_fat() {
    let fixture = &Fixture::new();
    fixture.put("root/fstab", FSTAB);
    let dist = paths::tested();
    fixture.sh(&format!(
        "cp {dist:?}/{{archive2disk,cexec,userdata2disk}} root
         truncate -s 32M root/btrfs; mkfs.btrfs -q --mixed root/btrfs; gzip root/btrfs
         mke2fs -q -t ext4 root/ext4 4M
         for disk in a b; do
             truncate -s 100M $disk
             sgdisk -n 1:1M:+8M -n 2:0:+8M -n 3:0:+8M -n 4:0:+60M -n 5:0:+4M $disk
         done
         mkfs.fat -i 1234abcd --offset 2048 a 8192"
    ));
    let finished = run_script(fixture, include_str!("installed_system.sh"), &["a", "b"]);
    finished.assert_succeeded();
    finished.assert_logged(&["the booted system has every file"]);
}
