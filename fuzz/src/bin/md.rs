//! A superblock of md, in each place where a member can have one. Its checksum is mended so that
//! damage gets past that.
#![no_main]

use std::io::Cursor;

use tinplate_disk::bytes_at;
use tinplate_disk::md::Superblock;

const BLOCK_LEN: usize = 4096;
const MEMBER_LEN: usize = 256 << 10;
/// For the versions 0.90, 1.0, 1.1 and 1.2.
const PLACES: [usize; 4] = [MEMBER_LEN - (64 << 10), MEMBER_LEN - 2 * BLOCK_LEN, 0, BLOCK_LEN];

fn u32_at(block: &[u8], offset: usize) -> u32 {
    bytes_at(block, offset).map_or(0, u32::from_le_bytes)
}

fn mend_checksum(block: &mut [u8]) {
    // Version 1 sums only as far as its list of roles goes.
    let is_version_1 = u32_at(block, 4) == 1;
    let len = if is_version_1 { 256 + 2 * u32_at(block, 220) as usize } else { BLOCK_LEN };
    let checksum_at = if is_version_1 { 216 } else { 152 };
    block[checksum_at..][..4].fill(0);
    let offsets = (0..len.min(BLOCK_LEN)).step_by(4);
    let sum: u64 = offsets.map(|offset| u64::from(u32_at(block, offset))).sum();
    let checksum = (sum as u32).wrapping_add((sum >> 32) as u32);
    block[checksum_at..][..4].copy_from_slice(&checksum.to_le_bytes());
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    // As a member of its own, the input may be of any size.
    Superblock::read(&mut Cursor::new(input)).unwrap();

    let mut block = input.to_vec();
    block.resize(BLOCK_LEN, 0);
    mend_checksum(&mut block);
    let mut member = vec![0; MEMBER_LEN];
    for place in PLACES {
        member[place..][..BLOCK_LEN].copy_from_slice(&block);
    }
    // A superblock knows its own place, so only one of the copies can count.
    let found = Superblock::read_all(&mut Cursor::new(member)).unwrap();
    assert!(found.len() <= 1);
    for superblock in found {
        assert!(superblock.data.start <= superblock.data.end);
        assert!(superblock.data.end <= MEMBER_LEN as u64);
        assert_eq!(superblock.uuid.hex().len(), 32);
    }
});
