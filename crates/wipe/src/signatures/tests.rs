//! Layouts that no tool would make, and arrays that have lost a member.

use std::fs::File;
use std::os::unix::fs::FileExt;

use tempfile::NamedTempFile;

use super::geometry::{Geometry, Rotation};
use super::layer::{Segment, Source};
use super::*;

const MIB: u64 = 1 << 20;

fn sparse_file(size: u64) -> NamedTempFile {
    let file = NamedTempFile::new().unwrap();
    file.as_file().set_len(size).unwrap();
    file
}

/// Writes an MBR at `offset`, with one partition in the sectors from `first` on.
fn put_mbr(file: &File, offset: u64, first: u32, count: u32) {
    let entry = [[0; 4], [0x83, 0, 0, 0], first.to_le_bytes(), count.to_le_bytes()].concat();
    file.write_all_at(&entry, offset + 446).unwrap();
    file.write_all_at(b"\x55\xaa", offset + 510).unwrap();
}

fn cleared_len(signatures: &Signatures) -> u64 {
    signatures.places(0).iter().map(|place| place.end - place.start).sum()
}

#[test]
fn a_huge_disk_takes_no_more_writing_than_its_signatures() {
    let disk = sparse_file(2 << 40);
    let copies = [1, 10, 100, 1000].map(|gib| MIB + (gib << 30));
    put_mbr(disk.as_file(), 0, 2048, 0xf000_0000);
    for offset in copies {
        disk.as_file().write_all_at(b"bluestore block device", offset).unwrap();
    }
    let signatures = Signatures::find(&[disk.path().to_owned()]).unwrap();
    assert!(signatures.findings()[1].starts_with("ceph_bluestore in partition 1 of"));
    assert_eq!(cleared_len(&signatures), 4 * MIB + 4 * (64 << 10));

    signatures.clear(&mut [Disk::claim(disk.path()).unwrap()]).unwrap();
    for offset in copies {
        let mut label = [1; 22];
        disk.as_file().read_exact_at(&mut label, offset).unwrap();
        assert_eq!(label, [0; 22]);
    }
}

#[test]
fn partitions_that_hold_their_own_table_or_lie_outside_the_disk_do_no_harm() {
    for (first, count) in [(0, 16384), (4096, u32::MAX), (u32::MAX, u32::MAX)] {
        let disk = sparse_file(8 * MIB + 100);
        put_mbr(disk.as_file(), 0, first, count);
        let signatures = Signatures::find(&[disk.path().to_owned()]).unwrap();
        signatures.clear(&mut [Disk::claim(disk.path()).unwrap()]).unwrap();
        assert!(std::fs::read(&disk).unwrap() == vec![0; 8 * MIB as usize + 100]);
    }
}

#[test]
fn endless_nesting_is_refused_and_leaves_the_ends_for_other_methods() {
    let disk = sparse_file(8 * MIB);
    for sector in 0..100 {
        put_mbr(disk.as_file(), sector * 512, 1, 16000);
    }
    let paths = [disk.path().to_owned()];
    let error = Signatures::find(&paths).err().unwrap();
    assert!(error.to_string().contains("METHOD=zero"), "{error}");
    assert_eq!(cleared_len(&Signatures::find_or_assume_ends(&paths).unwrap()), 2 * MIB);
}

#[test]
fn the_chunk_of_a_missing_member_is_read_from_parity_and_cleared_there() {
    // The first row of a RAID 5, without its first member. Its chunks are 1, 2 and their parity.
    let files = [2, 1 ^ 2].map(|byte| {
        let file = NamedTempFile::new().unwrap();
        std::fs::write(&file, [byte; 512]).unwrap();
        file
    });
    let mut members = vec![Vec::new()];
    for disk in open(&files.each_ref().map(|file| file.path().to_owned())).unwrap() {
        members.push(vec![Source { layer: disk, start: 0 }]);
    }
    let geometry =
        Geometry::Parity { chunk_len: 512, parity_count: 1, rotation: Rotation::LeftSymmetric };
    let array =
        Layer::of_segments("md0".into(), vec![Segment { range: 0..1024, geometry, members }]);
    assert_eq!(array.read(510..514).unwrap(), [1, 1, 2, 2]);

    let mut traces = Vec::new();
    let mut note = |trace: layer::DiskRange| {
        traces.push((trace.disk, trace.range));
        anyhow::Ok(())
    };
    array.trace(8..16, &mut note).unwrap();
    assert_eq!(traces, [(0, 8..16), (1, 8..16)]);
}

#[test]
fn a_disk_that_cannot_be_read_or_understood_costs_the_others_nothing() {
    let files = [(); 3].map(|()| sparse_file(16 * MIB));
    let [failing, absurd, sound] = files.each_ref().map(NamedTempFile::as_file);
    for sector in 0..100 {
        put_mbr(absurd, sector * 512, 1, 16000);
    }
    put_mbr(sound, 0, 8192, 8192);
    let disks = open(&files.each_ref().map(|file| file.path().to_owned())).unwrap();
    failing.set_len(0).unwrap();

    let signatures = Signatures::from(survey_what_can_be_read(&disks).unwrap());
    let ends = [0..MIB, 15 * MIB..16 * MIB];
    assert_eq!(signatures.places(0), ends);
    assert_eq!(signatures.places(1), ends);
    assert!(signatures.places(2).contains(&(4 * MIB..5 * MIB)));
}
