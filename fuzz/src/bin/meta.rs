//! A copy of Talos's META as it comes, and one that is written from records.
#![no_main]

use tinplate_boot::internals::meta_record;

const MAGIC: u32 = 0x5a4b_3c2d;
const END_TAG: u32 = 0;
/// Any tag would do. The tags up to it are looked for.
const SOUGHT_TAG: u32 = 0x11;

struct Record<'a> {
    tag: u32,
    value: &'a [u8],
}

impl Record<'_> {
    /// What precedes the value: the tag and the value's length, both big-endian.
    fn header(&self) -> Vec<u8> {
        [self.tag.to_be_bytes(), (self.value.len() as u32).to_be_bytes()].concat()
    }
}

/// A value that is found in arbitrary bytes must have its header just before it.
fn check_found_value_has_its_header(copy: &[u8]) {
    let Some(value) = meta_record(copy, SOUGHT_TAG) else { return };
    let value_start = value.as_ptr().addr() - copy.as_ptr().addr();
    assert!(copy[..value_start].ends_with(&Record { tag: SOUGHT_TAG, value }.header()));
}

/// Each tag gives the first value that was written for it, unless the end tag came before.
fn check_written_records_are_found(records: &[Record]) {
    let mut copy = MAGIC.to_be_bytes().to_vec();
    for record in records {
        copy.extend(record.header());
        copy.extend(record.value);
    }
    for tag in 1..=SOUGHT_TAG {
        let mut before_end = records.iter().take_while(|record| record.tag != END_TAG);
        let written = before_end.find(|record| record.tag == tag);
        assert_eq!(meta_record(&copy, tag), written.map(|record| record.value));
    }
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    check_found_value_has_its_header(input);

    // 0xff separates the records, and the first byte of each is its tag.
    let mut records = Vec::new();
    for field in input.split(|byte| *byte == 0xff) {
        if let [tag, value @ ..] = field {
            records.push(Record { tag: u32::from(*tag), value });
        }
    }
    check_written_records_are_found(&records);
});
