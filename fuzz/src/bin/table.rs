//! A disk's start, whose GPT checksums are mended so that damage gets past them.
#![no_main]

use std::ops::Range;

use tinplate_disk::table::{Table, mbr_extent};
use tinplate_disk::{bytes_at, probe};

const SECTOR_LEN: usize = 512;
const GPT_ENTRY_LEN: usize = 128;
// The GPT's header is in the second sector.
const GPT_HEADER: Range<usize> = SECTOR_LEN..SECTOR_LEN + 92;
const HEADER_CRC: Range<usize> = SECTOR_LEN + 16..SECTOR_LEN + 20;
const ENTRIES_LBA_AT: usize = SECTOR_LEN + 72;
const ENTRY_COUNT_AT: usize = SECTOR_LEN + 80;
const ENTRIES_CRC: Range<usize> = SECTOR_LEN + 88..SECTOR_LEN + 92;

/// `None` if the header or the entries are not within `head`.
fn mend_gpt_checksums(head: &mut [u8]) -> Option<()> {
    let entries_lba = usize::from_le_bytes(bytes_at(head, ENTRIES_LBA_AT)?);
    let entry_count = u32::from_le_bytes(bytes_at(head, ENTRY_COUNT_AT)?) as usize;
    let from_entries = head.get(entries_lba.checked_mul(SECTOR_LEN)?..)?;
    let entries_crc = crc32fast::hash(from_entries.get(..entry_count * GPT_ENTRY_LEN)?);
    head.get_mut(ENTRIES_CRC)?.copy_from_slice(&entries_crc.to_le_bytes());

    // The header's checksum is calculated with zeros in its own place.
    head[HEADER_CRC].fill(0);
    let header_crc = crc32fast::hash(&head[GPT_HEADER]);
    head[HEADER_CRC].copy_from_slice(&header_crc.to_le_bytes());
    Some(())
}

/// Following an MBR's logical partitions never gives less than its own table does.
fn check_mbr_extent(head: &[u8]) {
    // Small sectors bring the records of logical partitions within reach of a short input.
    const TINY_SECTOR_LEN: u64 = 16;
    let read_record = |offset: u64| head.get(offset as usize..).map(Vec::from);
    if let Some(extent) = mbr_extent(head, TINY_SECTOR_LEN, read_record) {
        assert!(extent >= Table::parse(head, TINY_SECTOR_LEN).unwrap().end());
    }
}

/// A GPT that is moved to a larger disk keeps its partitions.
fn check_gpt_resize(head: &mut [u8], table: Table) {
    const DISK_SIZE: u64 = 1 << 40;
    let Some(gpt) = table.gpt else { return };
    let Some(backup) = gpt.resize(head, DISK_SIZE) else { return };
    assert_eq!(backup.offset + backup.bytes.len() as u64, DISK_SIZE);
    let resized = Table::parse(head, SECTOR_LEN as u64).unwrap();
    assert_eq!(resized.partitions, table.partitions);
    assert_eq!(resized.gpt.unwrap().disk_size(), DISK_SIZE);
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let mut head = input.to_vec();
    mend_gpt_checksums(&mut head);
    // Any result will do, as long as there is no panic.
    probe::identify(&head);
    check_mbr_extent(&head);

    let Some(table) = Table::parse(&head, SECTOR_LEN as u64) else { return };
    assert!(table.partitions.iter().all(|partition| !partition.range.is_empty()));
    check_gpt_resize(&mut head, table);
});
