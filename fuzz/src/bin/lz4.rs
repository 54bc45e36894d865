//! An lz4 file, against lz4_flex's own frame reader.
#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    tinplate_fuzz::codec::compare(input, lz4_flex::frame::FrameDecoder::new(input));
});
