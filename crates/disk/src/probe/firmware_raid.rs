//! The metadata that the RAID firmware of mainboards and cheap controllers leaves at a disk's end.

use super::format::Format;
use super::sample::DeviceSample;
use crate::bytes::{bytes_at, has_at};

type Detector = fn(&DeviceSample) -> bool;

/// In order of rank.
const VENDORS: [(Format, Detector); 9] = [
    (Format("isw_raid_member"), is_intel),
    (Format("lsi_mega_raid_member"), is_lsi),
    (Format("via_raid_member"), is_via),
    (Format("silicon_medley_raid_member"), is_silicon_image),
    (Format("nvidia_raid_member"), is_nvidia),
    (Format("promise_fasttrack_raid_member"), is_promise),
    (Format("hpt45x_raid_member"), is_highpoint),
    (Format("adaptec_raid_member"), is_adaptec),
    (Format("jmicron_raid_member"), is_jmicron),
];

/// The kind of firmware array that the whole disk `disk` is a member of.
pub fn detect(disk: &DeviceSample) -> Option<Format> {
    VENDORS.iter().find(|(_, is_present)| is_present(disk)).map(|(format, _)| *format)
}

/// Unlike the others, Intel counts in the disk's own sectors.
fn is_intel(disk: &DeviceSample) -> bool {
    disk.block_from_end(2, disk.sector_size).starts_with(b"Intel Raid ISM Cfg Sig. ")
}

fn is_lsi(disk: &DeviceSample) -> bool {
    disk.sector_from_end(1).starts_with(b"$XIDE$")
}

/// Other data could have so short a magic number by chance, so the checksum counts too.
fn is_via(disk: &DeviceSample) -> bool {
    const METADATA_LEN: usize = 51;
    let Some(metadata) = bytes_at::<METADATA_LEN>(disk.sector_from_end(1), 0) else { return false };
    let [fields @ .., checksum] = metadata;
    let has_magic_and_version = matches!(fields, [0x55, 0xaa, 0..=2, ..]);
    let sum = fields.iter().fold(0_u8, |sum, byte| sum.wrapping_add(*byte));
    has_magic_and_version && sum == checksum
}

fn is_silicon_image(disk: &DeviceSample) -> bool {
    const MAGIC_AT: usize = 96;
    const CHECKSUMMED_WORDS: usize = 160;
    let sector = disk.sector_from_end(1);
    has_at(sector, MAGIC_AT, b"\0\0\0\x2f") && word_sum(sector, CHECKSUMMED_WORDS) == 0
}

fn is_nvidia(disk: &DeviceSample) -> bool {
    disk.sector_from_end(2).starts_with(b"NVIDIA  ")
}

fn is_promise(disk: &DeviceSample) -> bool {
    const SECTORS_FROM_END: [u64; 13] =
        [16, 63, 255, 256, 399, 591, 675, 735, 911, 951, 974, 991, 3087];
    SECTORS_FROM_END
        .iter()
        .any(|count| disk.sector_from_end(*count).starts_with(b"Promise Technology, Inc."))
}

fn is_highpoint(disk: &DeviceSample) -> bool {
    const MAGIC_HEALTHY: u32 = 0x5a78_16f3;
    const MAGIC_BROKEN: u32 = 0x5a78_16fd;
    let magic = bytes_at(disk.sector_from_end(11), 0).map(u32::from_le_bytes);
    matches!(magic, Some(MAGIC_HEALTHY | MAGIC_BROKEN))
}

fn is_adaptec(disk: &DeviceSample) -> bool {
    const SECOND_MAGIC_AT: usize = 256;
    let sector = disk.sector_from_end(1);
    sector.starts_with(b"\x37\xfc\x4d\x1e") && has_at(sector, SECOND_MAGIC_AT, b"DPTM")
}

fn is_jmicron(disk: &DeviceSample) -> bool {
    const CHECKSUMMED_WORDS: usize = 64;
    let sector = disk.sector_from_end(1);
    sector.starts_with(b"JM") && matches!(word_sum(sector, CHECKSUMMED_WORDS), 0 | 1)
}

/// The sum of the first `count` 16-bit words.
fn word_sum(sector: &[u8], count: usize) -> u16 {
    let (words, _) = sector.as_chunks();
    words.iter().take(count).fold(0, |sum, word| sum.wrapping_add(u16::from_le_bytes(*word)))
}
