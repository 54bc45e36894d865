//! A tar, whose header checksums are mended so that damage gets past them.
#![no_main]

use std::io::Read;

use tinplate_untar::tarfile::{BLOCK_LEN, Member, Next, TarReader};

/// Where a header has `ustar`.
const MAGIC_AT: usize = 257;
/// A sparse file can have any length, and only so much of it is read.
const MAX_CONTENT_LEN: u64 = 16 << 10;

/// Any block with the first letter of the magic number is taken for a header.
fn mend_checksums(archive: &mut [u8]) {
    for block in archive.as_chunks_mut::<BLOCK_LEN>().0 {
        if block[MAGIC_AT] == b'u' {
            let mut header = tar::Header::from_byte_slice(block).clone();
            header.set_cksum();
            *block = *header.as_bytes();
        }
    }
}

fn assert_extents_are_in_order_and_within_the_file(member: &Member) {
    let bounds = member.extents.iter().flat_map(|extent| [extent.start, extent.end]);
    assert!(bounds.chain([member.len]).is_sorted(), "{:?}", member.extents);
}

/// `content` is the start of the member's. Once its extents are blanked, only holes are left.
fn assert_holes_are_zeros(member: &Member, mut content: Vec<u8>) {
    let len = content.len() as u64;
    for extent in &member.extents {
        content[extent.start.min(len) as usize..extent.end.min(len) as usize].fill(0);
    }
    assert!(content.iter().all(|byte| *byte == 0), "a hole holds data");
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let mut archive = input.to_vec();
    mend_checksums(&mut archive);
    let mut reader = TarReader::new(&archive[..]);
    while let Ok(Next::Member(member)) = reader.advance() {
        assert_extents_are_in_order_and_within_the_file(&member);
        let mut content = Vec::new();
        if reader.content(&member).take(MAX_CONTENT_LEN).read_to_end(&mut content).is_err() {
            break;
        }
        assert_eq!(content.len() as u64, member.len.min(MAX_CONTENT_LEN));
        assert_holes_are_zeros(&member, content);
    }
});
