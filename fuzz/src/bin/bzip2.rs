//! Bytes as a bzip2 file, as something to search for marks, and as content to pack.
#![no_main]

use std::io::Read;

use bzip2::Compression;
use bzip2::read::{BzEncoder, MultiBzDecoder};
use tinplate_fuzz::codec;
use tinplate_codec::internals::find_bzip2_mark;

/// Where marks start, found one bit at a time.
fn marks(input: &[u8]) -> impl Iterator<Item = u64> {
    let mut window = 0;
    (0..input.len() * 8).filter_map(move |at| {
        window = (window << 1 | u64::from(input[at / 8] >> (7 - at % 8) & 1)) & 0xffff_ffff_ffff;
        (at >= 47 && matches!(window, 0x3141_5926_5359 | 0x1772_4538_5090)).then(|| at as u64 - 47)
    })
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let next = |from| find_bzip2_mark(input, from).map(|(at, _)| at);
    assert!(std::iter::successors(next(0), |at| next(at + 1)).eq(marks(input)));

    if input.starts_with(b"BZh") {
        let refusal = codec::compare(input, MultiBzDecoder::new(input));
        assert!(refusal.as_ref().is_none_or(|it| it.to_string().contains("random")), "{refusal:?}");
    } else {
        let mut packed = Vec::new();
        BzEncoder::new(input, Compression::fast()).read_to_end(&mut packed).unwrap();
        assert!(codec::decode(&packed).unwrap() == input);
    }
});
