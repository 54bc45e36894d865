//! Signatures at either end of a device that forbid writing to it, as `blkid -p` ranks them.
//!
//! Most arrays can keep their metadata at a member's end. The member then starts with the array's
//! own partition table or filesystem, and mounts like any other device.

use std::ops::{Range, RangeInclusive};

use super::firmware_raid;
use super::format::{Format, Usage};
use super::sample::{DeviceSample, KIB, MIB};
use super::start::{self, MD_MAGIC, is_md_version_1};
use crate::bytes::{bytes_at, has_at};

/// Why a filesystem on a device is not the device's own.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Conflict {
    /// The device belongs to an array, a volume group or the like, of this format.
    Outranked(Format),
    /// It has these signatures, and nothing tells which is the live one.
    Ambiguous(Vec<Format>),
}

/// What keeps a filesystem at the start of `device` from being written to.
pub fn conflict(device: &DeviceSample) -> Option<Conflict> {
    let found = all_signatures(device);
    let outranks = |format: &&Format| matches!(format.usage(), Usage::Member | Usage::Encrypted);
    if let Some(format) = found.iter().find(outranks) {
        return Some(Conflict::Outranked(*format));
    }
    match found[..] {
        [] => None,
        [only] if only.usage() == Usage::Filesystem => None,
        [only] => Some(Conflict::Outranked(only)),
        _ => Some(Conflict::Ambiguous(found)),
    }
}

/// The formats on `device`, with those that only a copy of their header shows.
pub fn all_signatures(device: &DeviceSample) -> Vec<Format> {
    let mut found = signatures(device, &[]);
    if has_second_luks_header(device) && !found.contains(&Format::LUKS) {
        found.push(Format::LUKS);
    }
    if is_zfs(device) {
        found.push(Format::ZFS);
    }
    found
}

/// The kind of array that all of `disk` is a member of, although its table lists `partitions`.
pub fn enclosing_array(disk: &DeviceSample, partitions: &[Range<u64>]) -> Option<Format> {
    // pvcreate clears the first sectors, so a table beside an LVM label is the newer of the two.
    let is_array = |format: &Format| format.usage() == Usage::Member && *format != Format::LVM;
    signatures(disk, partitions).into_iter().find(is_array)
}

/// The formats on `device`, in order of rank. The end of a disk is often the end of its last
/// partition too, so metadata that belongs to one of `partitions` is left out.
fn signatures(device: &DeviceSample, partitions: &[Range<u64>]) -> Vec<Format> {
    let is_in_no_partition = |bytes: Range<u64>| {
        let holds = |range: &Range<u64>| range.start <= bytes.start && bytes.end <= range.end;
        !partitions.iter().any(holds)
    };
    let mut found = Vec::new();
    if md_0_90_member(device).is_some_and(is_in_no_partition) || is_md_1_0(device) {
        found.push(Format::MD);
    }
    if is_ddf(device) {
        found.push(Format("ddf_raid_member"));
    }
    if device.is_whole_disk {
        found.extend(firmware_raid::detect(device));
    }
    if drbd_metadata(device).is_some_and(is_in_no_partition) {
        found.push(Format::DRBD);
    }
    found.extend(start::signatures(&device.head));
    found
}

/// The bytes that a member of an md array with metadata 0.90 covers: its data, and the superblock.
fn md_0_90_member(device: &DeviceSample) -> Option<Range<u64>> {
    const BLOCK_LEN: u64 = 64 * KIB;
    const DATA_KIB_AT: usize = 32;
    let offset = device.offset_from_end(1, BLOCK_LEN)?;
    let superblock = device.bytes_from(offset);
    // This version is in the byte order of the machine that made it.
    let magic = bytes_at(superblock, 0)?;
    let decode = if magic == MD_MAGIC.to_le_bytes() {
        u32::from_le_bytes
    } else if magic == MD_MAGIC.to_be_bytes() {
        u32::from_be_bytes
    } else {
        return None;
    };
    let data_len = u64::from(decode(bytes_at(superblock, DATA_KIB_AT)?)) * KIB;
    Some(offset.checked_sub(data_len)?..offset + BLOCK_LEN)
}

fn is_md_1_0(device: &DeviceSample) -> bool {
    let Some(offset) = device.offset_from_end(2, 4 * KIB) else { return false };
    is_md_version_1(device.bytes_from(offset), offset)
}

/// DDF is the standard format of RAID controllers.
fn is_ddf(device: &DeviceSample) -> bool {
    const MAGIC: &[u8] = b"\xde\x11\xde\x11";
    const SECTORS_FROM_END: [u64; 2] = [1, 257];
    SECTORS_FROM_END.iter().any(|count| device.sector_from_end(*count).starts_with(MAGIC))
}

/// Where DRBD's internal metadata is.
fn drbd_metadata(device: &DeviceSample) -> Option<Range<u64>> {
    const BLOCK_LEN: u64 = 4 * KIB;
    const MAGIC_AT: usize = 60;
    // Version 8, version 8 after a crash, and version 9.
    const MAGICS: RangeInclusive<u32> = 0x8374_026b..=0x8374_026d;
    let has_magic = |offset: &u64| {
        let magic = bytes_at(device.bytes_from(*offset), MAGIC_AT).map(u32::from_be_bytes);
        magic.is_some_and(|magic| MAGICS.contains(&magic))
    };
    // DRBD rounds the device's size down, and blkid does not.
    let offsets = [device.offset_from_end(1, BLOCK_LEN), device.size.checked_sub(BLOCK_LEN)];
    let offset = offsets.into_iter().flatten().find(has_magic)?;
    Some(offset..offset + BLOCK_LEN)
}

/// LUKS2 keeps a copy of its header at a power of two, and can be opened with that alone.
fn has_second_luks_header(device: &DeviceSample) -> bool {
    const MAGIC: &[u8] = b"SKUL\xba\xbe";
    const OWN_OFFSET_AT: usize = 256;
    // From 16 KiB to 4 MiB.
    let mut offsets = (14..=22).map(|power| 1_u64 << power);
    offsets.any(|offset| {
        let header = device.bytes_from(offset);
        header.starts_with(MAGIC) && has_at(header, OWN_OFFSET_AT, &offset.to_be_bytes())
    })
}

/// ZFS has two labels at each end. The second half of each is a ring of uberblocks.
fn is_zfs(device: &DeviceSample) -> bool {
    const LABEL_LEN: u64 = 256 * KIB;
    const UBERBLOCK_LEN: usize = KIB as usize;
    const UBERBLOCK_MAGIC: u64 = 0x00ba_b10c;
    const MIN_DEVICE_SIZE: u64 = 64 * MIB;
    const MIN_UBERBLOCKS: usize = 4;
    if device.size < MIN_DEVICE_SIZE {
        return false;
    }
    let mut labels = vec![0, LABEL_LEN];
    labels.extend(device.offset_from_end(2, LABEL_LEN));
    labels.extend(device.offset_from_end(1, LABEL_LEN));

    let is_uberblock = |offset: &u64| {
        let block = device.bytes_from(*offset);
        block.starts_with(&UBERBLOCK_MAGIC.to_le_bytes())
            || block.starts_with(&UBERBLOCK_MAGIC.to_be_bytes())
    };
    let mut uberblocks = 0;
    for label in labels {
        let ring = label + LABEL_LEN / 2..label + LABEL_LEN;
        uberblocks += ring.step_by(UBERBLOCK_LEN).filter(is_uberblock).count();
    }
    uberblocks >= MIN_UBERBLOCKS
}
