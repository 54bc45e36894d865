//! A block's last stage: expanding its runs, and checking the result.
//!
//! It is done as the content is read, since 900 kB of runs can expand to 46 MB.

use std::io;

use crc::{CRC_32_BZIP2, Crc, Digest, Table};

use super::block::Block;
use crate::error::damaged;

static CRC: Crc<u32, Table<16>> = Crc::<u32, Table<16>>::new(&CRC_32_BZIP2);

pub struct Runs {
    block: Block,
    at: usize,
    /// Where the plain bytes that are being copied end, and a run's count lies.
    plain_end: usize,
    /// The rest of the run that is being written.
    run: (u8, usize),
    digest: Digest<'static, u32, Table<16>>,
}

impl Runs {
    pub fn new(block: Block) -> Self {
        let plain_end = plain_len(&block.content);
        Self { block, at: 0, plain_end, run: (0, 0), digest: CRC.digest() }
    }

    /// Gives 0 only at the end of a sound block.
    pub fn read(&mut self, output: &mut [u8]) -> io::Result<usize> {
        let content = &self.block.content;
        let mut filled = 0;
        while let room @ [_, ..] = &mut output[filled..] {
            if self.run.1 > 0 {
                let count = self.run.1.min(room.len());
                room[..count].fill(self.run.0);
                (self.run.1, filled) = (self.run.1 - count, filled + count);
            } else if self.at < self.plain_end {
                let count = (self.plain_end - self.at).min(room.len());
                room[..count].copy_from_slice(&content[self.at..][..count]);
                (self.at, filled) = (self.at + count, filled + count);
            } else if let Some(count) = content.get(self.at) {
                self.run = (content[self.at - 1], usize::from(*count));
                self.at += 1;
                self.plain_end = self.at + plain_len(&content[self.at..]);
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

/// How far `content` goes up to the end of its first four equal bytes.
fn plain_len(content: &[u8]) -> usize {
    let mut at = 0;
    // Five starting places are ruled out at a time.
    while let Some(word) = content[at..].first_chunk().copied().map(u64::from_le_bytes) {
        let changes = word ^ word >> 8;
        let within_four = changes | changes >> 8 | changes >> 16;
        if within_four.wrapping_sub(0x01_0101_0101) & !within_four & 0x80_8080_8080 != 0 {
            break;
        }
        at += 5;
    }
    let found = content[at..].windows(4).position(|four| four[1..] == four[..3]);
    found.map_or(content.len(), |start| at + start + 4)
}
