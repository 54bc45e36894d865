//! LVM's metadata, against `pvs` and `lvs`.
//!
//! Without device-mapper, lvm makes only linear, striped and empty volumes, and snapshots. The
//! other kinds are made and compared in `long::volumes`.

use std::os::unix::fs::FileExt;

use fastrand::Rng;
use tinplate_disk::lvm::{Label, VolumeKind};
use tinplate_rig::{LoopDevice, needs};

use crate::fixture::Fixture;
use crate::lvm::Lvm;
use crate::random::{chosen_seed, pick};

const GROUP: &str = "my-group";

/// Makes physical volumes that differ in where their label, metadata and data lie.
fn make_group(lvm: &Lvm, devices: &[&str], random: &mut Rng) {
    for (index, device) in devices.iter().enumerate() {
        // The group needs one copy of its metadata.
        let copies = random.u8(u8::from(index == 0)..=2);
        let label_sector = random.u8(..4);
        // The small area has its ring wrap after a few changes.
        let size = pick(random, &["32k", "32k", "1m"]);
        let alignment = pick(random, &["4k", "64k", "1m"]);
        lvm.run(&format!(
            "pvcreate --pvmetadatacopies {copies} --labelsector {label_sector} \
             --metadatasize {size} --dataalignment {alignment} {device}"
        ));
    }
    let extent_size = pick(random, &["4k", "128k", "384k", "1m"]);
    lvm.run(&format!("vgcreate -s {extent_size} {GROUP} {}", devices.join(" ")));
}

/// A command that changes the group, unless lvm refuses it.
fn random_change(devices: &[&str], random: &mut Rng) -> String {
    let names = ["root", "var-log", "a.b+c", "0"];
    let name = pick(random, &names);
    let other = pick(random, &names);
    let device = pick(random, devices);
    let count = random.u8(1..6);
    match random.u8(..12) {
        0..=2 => format!("lvcreate -an -Zn -l {count} -n {name} {GROUP} {device}"),
        3 => format!("lvcreate -an -Zn -l {count} -i 2 -n {name} {GROUP}"),
        4 => format!("lvcreate -an --type zero -l {count} -n {name} {GROUP}"),
        5..=8 => format!("lvextend -l +{count} -i 1 {GROUP}/{name} {device}"),
        9 => format!("lvremove {GROUP}/{name}"),
        10 => format!("lvconvert -Zn --type snapshot {GROUP}/{name} {GROUP}/{other}"),
        _ => format!("pvchange --metadataignore y {device}"),
    }
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn generated_groups_are_read_as_lvm_reads_them() {
    if !needs::root() {
        return;
    }
    let mut volumes = Vec::new();
    for seed in chosen_seed().map_or(0..6, |seed| seed..seed + 6) {
        let fixture = &Fixture::new();
        let random = &mut Rng::with_seed(seed);
        let mut disks = Vec::new();
        for index in 0..random.u8(1..=3) {
            fixture.sh(&format!("truncate -s {}K disk{index}", 4 * random.u32(8000..12000)));
            let sector_size = if seed % 3 == 0 { 4096 } else { 512 };
            disks.push(LoopDevice::attach(fixture, &format!("disk{index}"), sector_size).unwrap());
        }
        let devices: Vec<_> = disks.iter().map(|disk| disk.path.as_str()).collect();
        let lvm = Lvm::on(fixture, &devices);
        make_group(&lvm, &devices, random);
        for round in 0..2 {
            for _ in 0..10 {
                lvm.attempt(&random_change(&devices, random));
            }
            volumes.extend(lvm.assert_read_alike(&format!("seed {seed}, round {round}")).volumes);
        }
    }
    assert!(volumes.iter().any(|volume| volume.segments.len() > 1));
    assert!(volumes.iter().any(|volume| volume.kind != VolumeKind::Linear));
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn a_text_that_lvm_has_wrapped_around_its_ring_is_read() {
    if !needs::root() {
        return;
    }
    let fixture = &Fixture::new();
    fixture.sh("truncate -s 32M disk");
    let disk = LoopDevice::attach(fixture, "disk", 512).unwrap();
    let lvm = Lvm::on(fixture, &[&disk.path]);
    lvm.run(&format!("vgcreate --metadatasize 32k --dataalignment 4k {GROUP} {}", disk.path));

    // Long tags make each text about a fifth of the ring.
    let tags: String = (0..6).map(|index| format!(" --addtag {index:a<1000}")).collect();
    lvm.run(&format!("lvcreate -an -Zn -l 1 -n root {GROUP}{tags}"));
    let is_wrapped = || {
        let mut file = std::fs::File::open(&disk.file).unwrap();
        let area = Label::read(&mut file).unwrap().unwrap().metadata_areas.remove(0);
        let number_at = |offset| {
            let mut bytes = [0; 8];
            file.read_exact_at(&mut bytes, area.start + offset).unwrap();
            u64::from_le_bytes(bytes)
        };
        // The area's header has the text's offset and length there.
        number_at(40) + number_at(48) > area.end - area.start
    };
    let has_wrapped = (0..20).any(|round| {
        lvm.run(&format!("vgchange --addtag {round} {GROUP}"));
        is_wrapped()
    });
    assert!(has_wrapped);
    lvm.assert_read_alike("wrapped");
}
