//! Bytes as a bzip2 file, as something to search for marks, and as content to compress.
#![no_main]

use std::io::Read;

use bzip2::Compression;
use bzip2::read::{BzEncoder, MultiBzDecoder};
use tinplate_codec::internals::find_bzip2_mark;
use tinplate_fuzz::codec;

const MARK_BITS: usize = 48;
const BLOCK_MARK: u64 = 0x3141_5926_5359;
const END_MARK: u64 = 0x1772_4538_5090;

/// The bits at which marks start, found by looking at every bit.
fn marks_by_slow_search(input: &[u8]) -> Vec<u64> {
    let mut positions = Vec::new();
    let mut latest_bits = 0;
    for index in 0..input.len() * 8 {
        let bit = (input[index / 8] >> (7 - index % 8)) & 1;
        latest_bits = ((latest_bits << 1) | u64::from(bit)) & ((1 << MARK_BITS) - 1);
        let bits_read = index + 1;
        if bits_read >= MARK_BITS && matches!(latest_bits, BLOCK_MARK | END_MARK) {
            positions.push((bits_read - MARK_BITS) as u64);
        }
    }
    positions
}

/// The bits at which marks start, as the decoder finds them.
fn marks_by_real_search(input: &[u8]) -> Vec<u64> {
    let mut positions = Vec::new();
    let mut from = 0;
    while let Some(mark) = find_bzip2_mark(input, from) {
        positions.push(mark.position);
        from = mark.position + 1;
    }
    positions
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    assert_eq!(marks_by_real_search(input), marks_by_slow_search(input));

    if input.starts_with(b"BZh") {
        // Randomised blocks are the one thing that libbz2 reads and we do not.
        if let Some(refusal) = codec::compare(input, MultiBzDecoder::new(input)) {
            assert!(refusal.to_string().contains("randomised"), "{refusal}");
        }
    } else {
        let mut compressed = Vec::new();
        BzEncoder::new(input, Compression::fast()).read_to_end(&mut compressed).unwrap();
        assert!(codec::decode(&compressed).unwrap() == input);
    }
});
