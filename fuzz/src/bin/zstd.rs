//! A zstd file, against libzstd.
#![no_main]

use tinplate_fuzz::codec;

/// Whether `start` is that of a frame whose window may be 16 MiB or more. Up to 2 GiB are set aside
/// as a header asks, which the fuzzer would report as running out of memory.
fn may_have_large_window(start: &[u8]) -> bool {
    const WINDOW_OF_16_MIB: u8 = 0x70;
    /// The window is then as long as the content, whose size takes four bytes or eight.
    const SINGLE_SEGMENT_WITH_LONG_SIZE: u8 = 0xa0;
    let [0x28, 0xb5, 0x2f, 0xfd, flags, window] = *start else { return false };
    window >= WINDOW_OF_16_MIB
        || flags & SINGLE_SEGMENT_WITH_LONG_SIZE == SINGLE_SEGMENT_WITH_LONG_SIZE
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    // A later frame can start anywhere.
    if !input.windows(6).any(may_have_large_window) {
        codec::compare(input, zstd::Decoder::with_buffer(input).unwrap());
    }
});
