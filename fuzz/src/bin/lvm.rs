//! LVM's metadata: as text, and as a physical volume whose checksums are mended so that damage gets
//! past them.
#![no_main]

use std::io::Cursor;
use std::ops::Range;

use tinplate_disk::bytes_at;
use tinplate_disk::lvm::{self, Label, Name, VolumeGroup, VolumeKind};

// Where lvm puts the label and the first metadata area by default.
const LABEL_AT: usize = 512;
const AREA_AT: usize = 4096;

/// Puts the checksum of the bytes `summed` at `offset`, if `device` has both.
fn mend(device: &mut [u8], offset: usize, summed: Range<usize>) -> Option<()> {
    let checksum = lvm::checksum(device.get(summed)?);
    device.get_mut(offset..offset + 4)?.copy_from_slice(&checksum.to_le_bytes());
    Some(())
}

fn mend_text(device: &mut [u8]) -> Option<()> {
    let start = AREA_AT.checked_add(usize::from_le_bytes(bytes_at(device, AREA_AT + 40)?))?;
    let end = start.checked_add(usize::from_le_bytes(bytes_at(device, AREA_AT + 48)?))?;
    mend(device, AREA_AT + 56, start..end)
}

/// A name is safe in a path, a linear volume is as large as its extents, and no two extents overlap.
fn check(group: &VolumeGroup) {
    let mut seen: Vec<&lvm::Extent> = Vec::new();
    for volume in &group.volumes {
        let name = Name::parse(&format!("{}/{}", group.name, volume.name)).unwrap();
        assert_eq!(Name::from_mapper_name(&name.mapper_name()), Some(name));
        let mut size = 0;
        for extent in volume.segments.iter().flat_map(|segment| &segment.extents) {
            for other in seen.iter().filter(|other| other.physical_volume == extent.physical_volume)
            {
                assert!(
                    other.range.end <= extent.range.start || extent.range.end <= other.range.start
                );
            }
            seen.push(extent);
            size += u128::from(extent.range.end - extent.range.start);
        }
        assert!(volume.kind != VolumeKind::Linear || size == volume.size.into());
    }
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    if let Ok(group) = VolumeGroup::parse(&String::from_utf8_lossy(input)) {
        check(&group);
    }

    let mut device = input.to_vec();
    mend(&mut device, LABEL_AT + 16, LABEL_AT + 20..LABEL_AT + 512);
    mend_text(&mut device);
    mend(&mut device, AREA_AT, AREA_AT + 4..AREA_AT + 512);
    let mut device = Cursor::new(device);
    if let Ok(Some(label)) = Label::read(&mut device)
        && let Ok(Some(group)) = label.read_group(&mut device)
    {
        check(&group);
    }
});
