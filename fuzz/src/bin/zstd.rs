//! A zstd file, against libzstd.
#![no_main]

use tinplate_fuzz::codec;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    // A window of up to 2 GiB is set aside as the header asks, if the machine has the memory.
    let has_large_window = |start: &[u8]| match start {
        [0x28, 0xb5, 0x2f, 0xfd, flags, window] => *window >= 0x70 || flags & 0xa0 == 0xa0,
        _ => false,
    };
    if !input.windows(6).any(has_large_window) {
        codec::compare(input, zstd::Decoder::with_buffer(input).unwrap());
    }
});
