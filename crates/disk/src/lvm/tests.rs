//! Damaged and absurd metadata. What lvm itself writes is compared with lvm, in `tests/`.

use std::io::{Cursor, ErrorKind};

use super::*;

const TEXT: &str = r#"vg { id = "aaaaaa-aaaa-aaaa-aaaa-aaaa-aaaa-aaaaaa" seqno = 7 extent_size = 8
physical_volumes { pv0 { id = "pppppppppppppppppppppppppppppppp" pe_start = 2048 pe_count = 10 } }
logical_volumes {
root { id = "rrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrr" status = ["WRITE", "VISIBLE"] segment_count = 2
segment1 { start_extent = 0 extent_count = 2 type = "striped" stripe_count = 1 stripes = ["pv0", 8] }
segment2 { start_extent = 2 extent_count = 3 type = "striped" stripe_count = 1 stripes = ["pv0", 0] }
} } } # a comment with a " and a {
description = "a \" and a \\""#;

const AREA_LEN: usize = 2048;
const AREAS_AT: [usize; 2] = [4096, 8192];

fn put(bytes: &mut [u8], offset: usize, field: &[u8]) {
    bytes[offset..][..field.len()].copy_from_slice(field);
}

/// A metadata area for `area_at`, with `text` from `text_at` on.
fn area(area_at: usize, text: &str, text_at: usize) -> Vec<u8> {
    let mut area = vec![0; AREA_LEN];
    let places = (text_at..AREA_LEN).chain(512..text_at);
    for (place, byte) in places.zip(text.bytes()) {
        area[place] = byte;
    }
    put(&mut area, 4, b" LVM2 x[5A%r0N*>\x01");
    let numbers = [area_at, AREA_LEN, text_at, text.len()];
    put(&mut area, 24, numbers.map(usize::to_le_bytes).as_flattened());
    put(&mut area, 56, &checksum(text.as_bytes()).to_le_bytes());
    let header_checksum = checksum(&area[4..512]);
    put(&mut area, 0, &header_checksum.to_le_bytes());
    area
}

fn read_areas(areas: [Vec<u8>; 2]) -> std::io::Result<Option<VolumeGroup>> {
    let mut device = vec![0; 16384];
    for (offset, area) in AREAS_AT.iter().zip(areas) {
        put(&mut device, *offset, &area);
    }
    let label = Label {
        id: Id::parse(&"p".repeat(32)).unwrap(),
        offset: 512,
        metadata_areas: AREAS_AT.map(|start| start as u64..(start + AREA_LEN) as u64).to_vec(),
    };
    label.read_group(&mut Cursor::new(device))
}

#[test]
fn segments_are_given_in_bytes_of_their_physical_volume() {
    let [root] = VolumeGroup::parse(TEXT).unwrap().volumes.try_into().unwrap();
    let ranges: Vec<_> = root.segments.iter().map(|segment| &segment.extents[0].range).collect();
    assert_eq!(ranges, [&(0x10_8000..0x10_a000), &(0x10_0000..0x10_3000)]);
    assert_eq!((root.size, root.kind), (0x5000, VolumeKind::Linear));
}

#[test]
fn a_text_is_read_from_any_place_in_the_ring() {
    let expected = VolumeGroup::parse(TEXT).ok();
    for text_at in 512..AREA_LEN {
        let areas = [area(AREAS_AT[0], TEXT, text_at), Vec::new()];
        assert_eq!(read_areas(areas).unwrap(), expected, "{text_at}");
    }
}

#[test]
fn the_newest_whole_copy_wins() {
    let newer = TEXT.replace("seqno = 7", "seqno = 8");
    for texts in [[TEXT, &newer], [&newer, TEXT]] {
        let mut areas = [0, 1].map(|index| area(AREAS_AT[index], texts[index], 512));
        assert_eq!(read_areas(areas.clone()).unwrap().unwrap().seqno, 8);
        let copies = texts.map(|text| VolumeGroup::parse(text).unwrap());
        assert_eq!(newest(copies.to_vec()), [VolumeGroup::parse(&newer).unwrap()]);

        areas[0][600] ^= 1;
        assert_eq!(read_areas(areas.clone()).unwrap().as_ref(), Some(&copies[1]));
        areas[1][100] ^= 1;
        assert_eq!(read_areas(areas).unwrap_err().kind(), ErrorKind::InvalidData);
    }
}

#[test]
fn metadata_that_cannot_be_right_is_refused() {
    for (good, bad, cause) in [
        ("extent_size = 8", "extent_size = 0", "extent_size is 0"),
        ("extent_size = 8", "extent_size = 18014398509481984", "larger than any device"),
        ("pe_count = 10", "pe_count = 9", "beyond the end"),
        ("pe_count = 10", "pe_count = -1", "no number"),
        ("\"pv0\", 8", "\"pv0\", 2", "share an extent"),
        ("start_extent = 2", "start_extent = 3", "do not follow"),
        ("segment_count = 2", "segment_count = 3", "that it counts"),
        ("extent_count = 2", "extent_count = 0", "is empty"),
        ("stripe_count = 1", "stripe_count = 0", "do not add up"),
        ("root {", "../root {", "does not allow"),
        ("} } }", "} }", "lacks a }"),
        ("} } }", "} } } }", "not open"),
    ] {
        let error = VolumeGroup::parse(&TEXT.replace(good, bad)).unwrap_err();
        assert!(error.to_string().contains(cause), "{bad}: {error}");
    }
}

#[test]
fn a_segment_that_is_not_understood_is_not_linear() {
    for (good, other) in [("\"striped\"", "\"striped+NEW\""), ("\"pv0\", 8", "\"pvmove0\", 8")] {
        let group = VolumeGroup::parse(&TEXT.replace(good, other)).unwrap();
        assert_ne!(group.volumes[0].kind, VolumeKind::Linear, "{other}");
    }
}
