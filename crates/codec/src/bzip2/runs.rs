//! A block's last stage: expanding its runs, and checking the result.
//!
//! It is done as the content is read, since 900 kB of runs can expand to 46 MB.

use std::io;

use crc::{CRC_32_BZIP2, Crc, Digest, Table};

use super::block::Block;
use crate::error::damaged;

static CRC: Crc<u32, Table<16>> = Crc::<u32, Table<16>>::new(&CRC_32_BZIP2);

/// Reads a block's content, which alternates between literal bytes that end in four equal ones,
/// and a byte that counts how many more of those follow.
pub struct RunExpander {
    block: Block,
    position: usize,
    /// Where the current literal bytes end, and a count lies.
    literals_end: usize,
    /// The run that is being written, and how much of it is left.
    run_byte: u8,
    run_left: usize,
    digest: Digest<'static, u32, Table<16>>,
}

impl RunExpander {
    pub fn new(block: Block) -> Self {
        let literals_end = literals_len(&block.content);
        Self { block, position: 0, literals_end, run_byte: 0, run_left: 0, digest: CRC.digest() }
    }

    /// Returns 0 only at the end of a block whose checksum is right.
    pub fn read(&mut self, output: &mut [u8]) -> io::Result<usize> {
        let content = &self.block.content;
        let mut filled = 0;
        while filled < output.len() {
            let room = &mut output[filled..];
            if self.run_left > 0 {
                let count = self.run_left.min(room.len());
                room[..count].fill(self.run_byte);
                self.run_left -= count;
                filled += count;
            } else if self.position < self.literals_end {
                let count = (self.literals_end - self.position).min(room.len());
                room[..count].copy_from_slice(&content[self.position..][..count]);
                self.position += count;
                filled += count;
            } else if let Some(run_len) = content.get(self.position) {
                self.run_byte = content[self.position - 1];
                self.run_left = usize::from(*run_len);
                self.position += 1;
                self.literals_end = self.position + literals_len(&content[self.position..]);
            } else {
                break;
            }
        }
        self.digest.update(&output[..filled]);
        if filled == 0 && self.digest.clone().finalize() != self.block.crc {
            return Err(damaged("bzip2", "a wrong block checksum"));
        }
        Ok(filled)
    }
}

/// The length of `content` up to the end of its first four equal bytes, or all of it.
fn literals_len(content: &[u8]) -> usize {
    // Eight bytes hold five groups of four, which are ruled out together.
    let mut start = 0;
    while let Some(eight) = content[start..].first_chunk() {
        if has_four_equal_bytes(*eight) {
            break;
        }
        start += 5;
    }
    let found = content[start..].windows(4).position(|four| four[1..] == four[..3]);
    found.map_or(content.len(), |offset| start + offset + 4)
}

#[inline]
fn has_four_equal_bytes(eight: [u8; 8]) -> bool {
    const FIVE_LOW_BITS: u64 = 0x01_0101_0101;
    const FIVE_HIGH_BITS: u64 = 0x80_8080_8080;
    let word = u64::from_le_bytes(eight);
    // Byte N is zero if bytes N and N + 1 are equal.
    let pairs = word ^ (word >> 8);
    // Byte N is zero if bytes N to N + 3 are equal.
    let fours = pairs | (pairs >> 8) | (pairs >> 16);
    // The usual test for a zero byte: subtracting 1 sets a high bit that was not set before.
    fours.wrapping_sub(FIVE_LOW_BITS) & !fours & FIVE_HIGH_BITS != 0
}
