//! The files `a` and `b`: two disks as their last owner left them, made by the real tools.

use std::fs::File;
use std::os::unix::fs::FileExt;

use tinplate_rig::LoopDevice;
use tinplate_vm::debian::SUITE;

use crate::fixture::Fixture;

const KIB: u64 = 1 << 10;
const MIB: u64 = 1 << 20;

/// Bytes of a disk.
#[derive(Clone, Copy)]
struct Extent {
    disk: &'static str,
    start: u64,
    len: u64,
}

const fn on(disk: &'static str, start_mib: u64, len_mib: u64) -> Extent {
    Extent { disk, start: start_mib * MIB, len: len_mib * MIB }
}

/// A partition or a volume, or the place of a copy inside one.
struct Place {
    /// The file that it is filled from, if it is not filled along with another place.
    content: Option<&'static str>,
    extents: &'static [Extent],
    /// What wipefs finds in it.
    format: &'static str,
}

/// Physical extents start 1 MiB into `a`'s partition 4 and `b`'s partition 6.
const PLACES: &[Place] = &[
    Place { content: Some("fat"), extents: &[on("a", 1, 4)], format: "vfat" },
    Place { content: Some("luks"), extents: &[on("a", 5, 12)], format: "crypto_LUKS" },
    Place { content: Some("btrfs"), extents: &[on("a", 17, 120)], format: "btrfs" },
    // Its second superblock, seen from where it would be the first.
    Place {
        content: None,
        extents: &[Extent { disk: "a", start: 81 * MIB - 64 * KIB, len: 2 * MIB }],
        format: "btrfs",
    },
    Place { content: None, extents: &[on("a", 137, 8)], format: "LVM2_member" },
    Place { content: Some("ext4"), extents: &[on("a", 142, 8)], format: "ext4" },
    // A virtual machine's disk in a volume of two segments, and its partition in the second.
    Place { content: Some("guest"), extents: &[on("b", 21, 4), on("a", 154, 8)], format: "gpt" },
    Place { content: None, extents: &[on("a", 156, 4)], format: "swap" },
    Place { content: Some("ceph"), extents: &[on("a", 162, 1)], format: "ceph_bluestore" },
    Place { content: Some("ceph"), extents: &[on("a", 162 + 1024, 1)], format: "ceph_bluestore" },
    Place { content: Some("swap"), extents: &[on("b", 2, 4)], format: "swap" },
    Place { content: Some("ext4"), extents: &[on("b", 7, 8)], format: "ext4" },
    Place { content: None, extents: &[on("b", 16, 14)], format: "LVM2_member" },
    Place { content: Some("zfs"), extents: &[on("b", 31, 65)], format: "zfs_member" },
];

const TOOLS: &[(&str, &[&str])] =
    &[("cryptsetup-bin", &["cryptsetup"]), ("util-linux", &["mkswap"])];

const CONTENTS: &str = "
truncate -s 4M fat swap; truncate -s 8M ext4; truncate -s 12M luks guest; truncate -s 120M btrfs
mkfs.fat fat; mkswap swap; mke2fs -qF -t ext4 -O ^has_journal ext4; mkfs.btrfs -q btrfs
echo hunter2 | cryptsetup luksFormat -q --disable-locks --type luks2 --pbkdf pbkdf2 \
    --pbkdf-force-iterations 1000 --luks2-metadata-size 4m --luks2-keyslots-size 1m \
    --offset 20480 luks -
sgdisk -n 1:6M:+4M guest; dd if=swap of=guest bs=1M seek=6 conv=notrunc,sparse
echo 'bluestore block device' >ceph; truncate -s 1M ceph

truncate -s 1200M a; truncate -s 100M b
sgdisk -n 1:1M:+4M -n 2:5M:+12M -n 3:17M:+120M -n 4:137M:+1060M a
printf '2M,4M\n6M,92M,5\n7M,8M\n16M,14M\n31M,65M\n' | sfdisk -q b";

pub fn make(fixture: &Fixture) {
    let tools = fixture.tools.clone().with("wipe-tools", SUITE, TOOLS).unwrap();
    tools.run(&fixture.path(""), CONTENTS).unwrap();
    make_zfs_labels(fixture);
    make_volume_group(fixture);
    for place in PLACES {
        let Some(content) = place.content else { continue };
        let mut done = 0;
        for Extent { disk, start, len } in place.extents {
            copy(fixture, &format!("if={content} skip={done} of={disk} seek={start} count={len}"));
            done += len;
        }
    }
}

fn copy(fixture: &Fixture, operands: &str) {
    fixture.sh(&format!(
        "dd {operands} bs=64K iflag=skip_bytes,count_bytes oflag=seek_bytes conv=notrunc,sparse status=none"
    ));
}

/// There is no ZFS to run here, so this writes the uberblocks by which blkid knows its four labels.
fn make_zfs_labels(fixture: &Fixture) {
    let file = File::create(fixture.path("zfs")).unwrap();
    file.set_len(65 * MIB).unwrap();
    for label in [0, 256 * KIB, 65 * MIB - 512 * KIB, 65 * MIB - 256 * KIB] {
        for uberblock in 128..132 {
            file.write_all_at(&0x00ba_b10c_u64.to_le_bytes(), label + uberblock * KIB).unwrap();
        }
    }
}

fn make_volume_group(fixture: &Fixture) {
    let first = LoopDevice::attach(fixture, "--offset 137M --sizelimit 1060M a", 512).unwrap();
    let second = LoopDevice::attach(fixture, "--offset 16M --sizelimit 14M b", 512).unwrap();
    let [a, b] = [&first.path, &second.path];
    // Its options keep lvm to these two devices, and away from the kernel's device-mapper.
    fixture.sh(&format!(
        "export LVM_SYSTEM_DIR=$PWD
        run() {{ lvm \"$@\" --devices {a},{b} --driverloaded n --nolocking \
            --config 'backup {{backup=0 archive=0}} global {{activation=0}}'; }}
        run pvcreate --pvmetadatacopies 2 {a}
        run vgcreate old {a} {b}
        run lvcreate -an -Zn -n root -l 2 old {a}:1-2
        run lvcreate -an -Zn -n guest -l 1 old {b}:1-1
        run lvextend -l +2 old/guest {a}:4-5
        run lvcreate -an -Zn -n osd -l 257 old {a}:6-262"
    ));
}

/// What wipefs finds on the disks, and in each place if the same layout were made again.
fn signatures(fixture: &Fixture) -> Vec<String> {
    let wipefs = |file: &str| fixture.sh(&format!("wipefs --noheadings --output TYPE {file}"));
    let mut found = vec![wipefs("a"), wipefs("b")];
    for place in PLACES {
        fixture.put("view", "");
        let mut done = 0;
        for Extent { disk, start, len } in place.extents {
            copy(fixture, &format!("if={disk} skip={start} of=view seek={done} count={len}"));
            done += len;
        }
        File::options().write(true).open(fixture.path("view")).unwrap().set_len(done).unwrap();
        found.push(wipefs("view"));
    }
    found
}

/// Asserts that wipefs finds all that [`make`] has put there.
#[track_caller]
pub fn assert_intact(fixture: &Fixture) {
    let formats = ["gpt", "dos"].into_iter().chain(PLACES.iter().map(|place| place.format));
    for (index, (found, format)) in signatures(fixture).iter().zip(formats).enumerate() {
        assert!(found.contains(format), "place {index} has {found:?} and not {format}");
    }
}

#[track_caller]
pub fn assert_no_signature(fixture: &Fixture) {
    let found = signatures(fixture);
    assert!(found.iter().all(String::is_empty), "{found:?}");
}
