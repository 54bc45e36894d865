//! Talos's META partition: two copies of a list of tagged records.

use std::os::unix::fs::FileExt;

use tinplate_disk::{Volume, bytes_at};

const COPY_LEN: usize = 256 << 10;
const MAGIC: u32 = 0x5a4b_3c2d;
const LOADER_TAG: u32 = 0x11;

/// Whether the image still has both boot loaders. Talos reads the second copy if the first is
/// damaged, so either one counts.
pub fn is_dual_boot(meta: &Volume) -> bool {
    let mut copies = vec![0; 2 * COPY_LEN];
    let read = std::fs::File::open(&meta.device)
        .and_then(|file| file.read_exact_at(&mut copies, meta.range.start));
    read.is_ok()
        && copies.chunks(COPY_LEN).any(|copy| record(copy, LOADER_TAG) == Some(b"dual-boot"))
}

/// One record of a copy: a magic number, then tags with lengths and values, ended by tag 0.
pub fn record(copy: &[u8], wanted: u32) -> Option<&[u8]> {
    let word = |at| bytes_at(copy, at).map(u32::from_be_bytes);
    (word(0)? == MAGIC).then_some(())?;
    let mut at = 4;
    loop {
        let (tag, len) = (word(at).filter(|tag| *tag != 0)?, word(at + 4)? as usize);
        if tag == wanted {
            return copy.get(at + 8..at + 8 + len);
        }
        at += 8 + len;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_record_is_found_after_others() {
        let copy =
            b"\x5a\x4b\x3c\x2d\0\0\0\x0a\0\0\0\x03net\0\0\0\x11\0\0\0\x09dual-boot\0\0\0\0\0\0\0\0";
        assert_eq!(record(copy, 0x11), Some(&b"dual-boot"[..]));
        assert_eq!(
            [record(copy, 0x12), record(&copy[..25], 0x11), record(&copy[1..], 0x11)],
            [None; 3]
        );
    }
}
