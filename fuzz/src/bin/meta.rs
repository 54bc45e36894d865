//! A copy of Talos's META as it comes, and one that is written from records.
#![no_main]

use tinplate_boot::internals::meta_record;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    if let Some(value) = meta_record(input, 0x11) {
        let start = value.as_ptr().addr() - input.as_ptr().addr();
        assert_eq!(input[start - 8..start], (0x11 << 32 | value.len() as u64).to_be_bytes());
    }

    let records: Vec<_> = input.split(|it| *it == 0xff).filter_map(<[u8]>::split_first).collect();
    let mut copy = 0x5a4b_3c2d_u32.to_be_bytes().to_vec();
    for (tag, value) in &records {
        copy.extend([u32::from(**tag), value.len() as u32].map(u32::to_be_bytes).concat());
        copy.extend(*value);
    }
    for wanted in 1..=0x12 {
        let mut before_end = records.iter().take_while(|(tag, _)| **tag != 0);
        let written = before_end.find(|(tag, _)| **tag == wanted).map(|(_, value)| *value);
        assert_eq!(meta_record(&copy, wanted.into()), written);
    }
});
