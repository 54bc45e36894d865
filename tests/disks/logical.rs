//! Logical volumes in an image file, on a machine that need not have device-mapper.

use std::os::unix::fs::FileExt;

use tinplate_disk::{Access, Layout, lvm};
use tinplate_rig::{ActionRun, LoopDevice, needs};

use crate::fixture::Fixture;
use crate::lvm::Lvm;

/// Where in the image the first extent is: 1 MiB into the second partition.
const DATA_AT: u64 = 3 << 20;
const EXTENT_LEN: u64 = 1024;

/// Makes the image `disk`, with the group `vg` in its second partition.
///
/// `root`, `fixed` and `split` hold ext4. The first segment of `split` ends just before the
/// superblock, and lies after the second.
fn make_image(fixture: &Fixture) {
    fixture.sh("truncate -s 64M disk; sgdisk -n 1:1M:+1M -n 2:2M:+60M disk");
    fixture.sh("truncate -s 8M other");
    let disk = LoopDevice::attach(fixture, "disk", 512).unwrap();
    let other = LoopDevice::attach(fixture, "other", 512).unwrap();
    fixture.sh(&format!("partx --update {}", disk.path));
    let own = &format!("{}p2", disk.path);
    let lvm = Lvm::on(fixture, &[own, &other.path]);
    lvm.run(&format!("vgcreate -s 1k vg {own} {}", other.path));
    lvm.run(&format!("lvcreate -an -Zn -L 8M -n root vg {own}:10240-18431"));
    lvm.run(&format!("lvcreate -an -Zn -L 8M -n fixed -p r vg {own}:20480-28671"));
    lvm.run(&format!("lvcreate -an -Zn -l 1 -n split vg {own}:9000-9000"));
    lvm.run(&format!("lvextend -L 8M vg/split {own}:0-8190"));
    lvm.run(&format!("lvcreate -an -Zn -L 1M -n elsewhere vg {}", other.path));
    lvm.run("lvcreate -an -Zn -L 1M -n stripes -i 2 vg");
    lvm.run(&format!("lvcreate -an -Zn -L 1M -n origin vg {own}"));
    lvm.run(&format!("lvcreate -an -Zn -L 1M -n copy vg {own}"));
    lvm.run("lvconvert -Zn --type snapshot vg/origin vg/copy");
    drop(disk);

    let image = std::fs::File::options().write(true).open(fixture.path("disk")).unwrap();
    let write_at = |extent, bytes: &[u8]| image.write_all_at(bytes, DATA_AT + extent * EXTENT_LEN);
    fixture.sh("for name in root fixed split; do mke2fs -q -t ext4 -L $name $name 8M; done");
    write_at(10240, &fixture.get("root")).unwrap();
    write_at(20480, &fixture.get("fixed")).unwrap();
    write_at(0, &fixture.get("split")[EXTENT_LEN as usize..]).unwrap();
}

fn writefile(fixture: &Fixture, partition: &str) -> ActionRun {
    let run = fixture.action("writefile").set("DEST_DISK", "disk").set("PARTITION", partition);
    run.set("DEST_PATH", "/new").set("CONTENTS", "written")
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn a_volume_of_one_segment_is_written_and_others_are_refused_by_name() {
    if !needs::root() {
        return;
    }
    let fixture = &Fixture::new();
    make_image(fixture);
    let before = fixture.sha256("disk");
    for (partition, words) in [
        ("vg/stripes", ["vg/stripes on disk is a striped volume", "earlier action"]),
        ("vg/origin", ["vg/origin on disk is a snapshot origin volume", "earlier action"]),
        ("vg/copy", ["vg/copy on disk is a snapshot volume", "earlier action"]),
        ("vg/elsewhere", ["vg/elsewhere on disk is incomplete", "another disk"]),
        ("vg/fixed", ["vg/fixed", "read-only"]),
        ("vg/none", ["disk volume vg/root (root, ext4)", "disk volume vg/split (split, ext4)"]),
        ("2", ["PARTITION=vg/lv", "disk volume vg/root"]),
    ] {
        writefile(fixture, partition).fails_with(&words);
    }
    assert_eq!(fixture.sha256("disk"), before);

    writefile(fixture, "vg/root").succeeds();
    let offset = DATA_AT + 10240 * EXTENT_LEN;
    assert_eq!(fixture.sh(&format!("debugfs -R 'cat /new' 'disk?offset={offset}'")), "written");
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn a_volume_that_is_mounted_twice_is_one_filesystem() {
    if !needs::root() {
        return;
    }
    let fixture = &Fixture::new();
    make_image(fixture);
    let layout = Layout::of(&fixture.path("disk")).unwrap();
    let volume = layout.logical(&lvm::Name::parse("vg/root").unwrap()).unwrap().unwrap();
    let first = volume.mount(None, Access::ReadWrite).unwrap();
    let second = volume.mount(None, Access::ReadWrite).unwrap();
    assert!(!second.has("/new"));
    first.create("/new").unwrap();
    assert!(second.has("/new"));
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn a_volume_beyond_the_end_of_a_cut_image_is_incomplete() {
    if !needs::root() {
        return;
    }
    let fixture = &Fixture::new();
    make_image(fixture);
    fixture.sh("truncate -s 16M disk");
    writefile(fixture, "vg/root").fails_with(&["vg/root on disk is incomplete"]);
}
