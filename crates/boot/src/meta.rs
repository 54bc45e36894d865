//! Talos's META partition: two copies of a list of tagged records.
//!
//! A copy starts with a magic number. Each record is a tag, a length and a value, and tag 0 ends
//! the list. All numbers are big-endian, of 32 bits.

use std::fs::File;
use std::os::unix::fs::FileExt;

use tinplate_disk::{Volume, bytes_at};

const COPY_LEN: usize = 256 << 10;
const MAGIC: u32 = 0x5a4b_3c2d;
const NUMBER_LEN: usize = size_of::<u32>();
const END_TAG: u32 = 0;
/// The record that says which boot loaders the image was built with.
const LOADER_TAG: u32 = 0x11;

/// Whether the image still has both boot loaders. Talos reads the second copy if the first is
/// damaged, so either one counts.
pub fn is_dual_boot(meta: &Volume) -> bool {
    let Ok(device) = File::open(&meta.device) else { return false };
    let mut copies = vec![0; 2 * COPY_LEN];
    if device.read_exact_at(&mut copies, meta.range.start).is_err() {
        return false;
    }
    copies.chunks(COPY_LEN).any(|copy| find_record(copy, LOADER_TAG) == Some(b"dual-boot"))
}

/// The value of the first record in `copy` that has `wanted_tag`.
pub fn find_record(copy: &[u8], wanted_tag: u32) -> Option<&[u8]> {
    let number_at = |at| bytes_at(copy, at).map(u32::from_be_bytes);
    if number_at(0)? != MAGIC {
        return None;
    }
    let mut record_start = NUMBER_LEN;
    loop {
        let tag = number_at(record_start)?;
        if tag == END_TAG {
            return None;
        }
        let value_len = number_at(record_start + NUMBER_LEN)? as usize;
        let value_start = record_start + 2 * NUMBER_LEN;
        let value_end = value_start + value_len;
        if tag == wanted_tag {
            return copy.get(value_start..value_end);
        }
        record_start = value_end;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const COPY: &[u8] =
        b"\x5a\x4b\x3c\x2d\0\0\0\x0a\0\0\0\x03net\0\0\0\x11\0\0\0\x09dual-boot\0\0\0\0\0\0\0\0";

    #[test]
    fn a_record_is_found_after_others() {
        assert_eq!(find_record(COPY, LOADER_TAG), Some(&b"dual-boot"[..]));
    }

    #[test]
    fn a_missing_or_damaged_record_is_not_found() {
        assert_eq!(find_record(COPY, 0x12), None, "no such tag");
        assert_eq!(find_record(&COPY[..25], LOADER_TAG), None, "a truncated value");
        assert_eq!(find_record(&COPY[1..], LOADER_TAG), None, "no magic number");
    }
}
