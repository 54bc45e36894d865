//! A disk's start, whose GPT checksums are mended so that damage gets past them.
#![no_main]

use tinplate_disk::table::{Table, mbr_extent};
use tinplate_disk::{bytes_at, probe};

fn mend(head: &mut [u8]) -> Option<()> {
    let start = usize::from_le_bytes(bytes_at(head, 584)?).checked_mul(512)?;
    let count = u32::from_le_bytes(bytes_at(head, 592)?) as usize;
    let entries = crc32fast::hash(head.get(start..)?.get(..count * 128)?);
    head.get_mut(600..604)?.copy_from_slice(&entries.to_le_bytes());
    head[528..532].fill(0);
    let header = crc32fast::hash(&head[512..604]);
    head[528..532].copy_from_slice(&header.to_le_bytes());
    Some(())
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let mut head = input.to_vec();
    mend(&mut head);
    probe::identify(&head);
    // Small sectors bring the records of logical partitions within reach of a short input.
    let record = |at: u64| Some(head.get(usize::try_from(at).ok()?..)?.to_vec());
    if let Some(extent) = mbr_extent(&head, 16, record) {
        assert!(extent >= Table::parse(&head, 16).unwrap().end());
    }
    let Some(Table { partitions, gpt }) = Table::parse(&head, 512) else { return };
    assert!(partitions.iter().all(|partition| !partition.range.is_empty()));
    if let Some((at, backup)) = gpt.and_then(|gpt| gpt.relocate(&mut head, 1 << 40)) {
        assert_eq!(at + backup.len() as u64, 1 << 40);
        let moved = Table::parse(&head, 512).unwrap();
        assert_eq!((moved.partitions, moved.gpt.unwrap().disk_size()), (partitions, 1 << 40));
    }
});
