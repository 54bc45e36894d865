//! A tar, whose header checksums are mended so that damage gets past them.
#![no_main]

use std::io::Read;

use tinplate_untar::tarfile::{Next, TarReader};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let mut archive = input.to_vec();
    for block in archive.as_chunks_mut::<512>().0.iter_mut().filter(|it| it[257] == b'u') {
        let mut header = tar::Header::from_byte_slice(block).clone();
        header.set_cksum();
        *block = *header.as_bytes();
    }
    let mut reader = TarReader::new(&archive[..]);
    while let Ok(Next::Member(member)) = reader.advance() {
        let bounds = member.extents.iter().flat_map(|extent| [extent.start, extent.end]);
        assert!(bounds.chain([member.len]).is_sorted(), "{:?}", member.extents);
        let mut content = Vec::new();
        let Ok(len) = reader.content(&member).take(1 << 14).read_to_end(&mut content) else {
            break;
        };
        assert_eq!(len as u64, member.len.min(1 << 14));
        for extent in &member.extents {
            let [start, end] = [extent.start, extent.end].map(|at| at.min(len as u64) as usize);
            content[start..end].fill(0);
        }
        assert!(content.iter().all(|byte| *byte == 0), "a hole holds data");
    }
});
