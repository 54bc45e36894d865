//! The lz4 frame formats, current and legacy.
//!
//! lz4_flex decodes the blocks. Its own frame reader is not used, because it takes a file that is
//! cut between two blocks for a whole one.

use std::io::{self, BufRead, Read};
use std::ops::Range;

use xxhash_rust::xxh32::{Xxh32, xxh32};

use crate::error::{damaged, truncated};
use crate::lookahead::Lookahead;
use crate::member::MemberDecoder;

const LEGACY_MAGIC: [u8; 4] = [0x02, 0x21, 0x4c, 0x18];
const LEGACY_BLOCK_LEN: usize = 8 << 20;
const HISTORY_LEN: usize = 64 << 10;
const STORED: u32 = 1 << 31;

const INDEPENDENT: u8 = 0x20;
const BLOCK_CHECKSUMS: u8 = 0x10;
const CONTENT_SIZE: u8 = 0x08;
const CONTENT_CHECKSUM: u8 = 0x04;
const DICTIONARY: u8 = 0x01;

pub struct Lz4Decoder {
    legacy: bool,
    flags: u8,
    /// How many bytes the header says are still to come.
    left: Option<u64>,
    hash: Xxh32,
    block: Vec<u8>,
    unread: Range<usize>,
    /// The content just before the next block, which a linked block may refer to.
    history: Vec<u8>,
}

fn check(holds: bool, problem: &str) -> io::Result<()> {
    if holds { Ok(()) } else { Err(damaged("lz4", problem)) }
}

impl Lz4Decoder {
    pub fn open(input: &mut Lookahead) -> io::Result<Self> {
        let legacy = input.read_array()? == LEGACY_MAGIC;
        let (mut flags, mut block_len, mut left) = (INDEPENDENT, LEGACY_BLOCK_LEN, None);
        if !legacy {
            let mut header = input.read_array::<2>()?.to_vec();
            flags = header[0];
            check(
                flags >> 6 == 1 && flags & DICTIONARY == 0,
                "an unknown version or a dictionary",
            )?;
            check(matches!(header[1] >> 4, 4..=7), "an unknown block size")?;
            block_len = 1 << (8 + 2 * (header[1] >> 4));
            if flags & CONTENT_SIZE != 0 {
                let size = input.read_array()?;
                header.extend(size);
                left = Some(u64::from_le_bytes(size)).filter(|size| *size > 0);
            }
            check(
                input.read_array()? == [(xxh32(&header, 0) >> 8) as u8],
                "a wrong header checksum",
            )?;
        }
        let (hash, block) = (Xxh32::new(0), vec![0; block_len]);
        Ok(Self { legacy, flags, left, hash, block, unread: 0..0, history: Vec::new() })
    }

    /// The next block's length word, or `None` at the end of the frame.
    fn next_block(&mut self, input: &mut Lookahead) -> io::Result<Option<u32>> {
        if self.legacy {
            // A legacy frame has no end mark. It stops at the end or at a word that is no length.
            let word = match input.peek(4)? {
                [] => return Ok(None),
                word => u32::from_le_bytes(*word.first_chunk().ok_or_else(truncated)?),
            };
            if word == 0 || word as usize > LEGACY_BLOCK_LEN + LEGACY_BLOCK_LEN / 255 + 16 {
                return Ok(None);
            }
        }
        let word = u32::from_le_bytes(input.read_array()?);
        if word != 0 {
            return Ok(Some(word));
        }
        check(self.left.is_none_or(|left| left == 0), "less content than declared")?;
        if self.flags & CONTENT_CHECKSUM != 0 {
            check(input.read_array()? == self.hash.digest().to_le_bytes(), "a wrong checksum")?;
        }
        Ok(None)
    }

    fn decode(&mut self, input: &mut Lookahead, word: u32) -> io::Result<()> {
        let packed_len = (word & !STORED) as usize;
        check(self.legacy || packed_len <= self.block.len(), "an oversized block")?;
        let packed = input.peek_exact(packed_len)?;
        let len = if word & STORED != 0 {
            self.block[..packed_len].copy_from_slice(packed);
            packed_len
        } else {
            match self.history.is_empty() {
                true => lz4_flex::decompress_into(packed, &mut self.block),
                false => lz4_flex::block::decompress_into_with_dict(
                    packed,
                    &mut self.block,
                    &self.history,
                ),
            }
            .map_err(|error| damaged("lz4", error))?
        };
        let checksum = (self.flags & BLOCK_CHECKSUMS != 0).then(|| xxh32(packed, 0));
        input.consume(packed_len);
        if let Some(checksum) = checksum {
            check(input.read_array()? == checksum.to_le_bytes(), "a wrong block checksum")?;
        }
        check(self.left.is_none_or(|left| left >= len as u64), "more content than declared")?;
        self.left = self.left.map(|left| left - len as u64);
        if self.flags & INDEPENDENT == 0 {
            self.history.extend(&self.block[len.saturating_sub(HISTORY_LEN)..len]);
            self.history.drain(..self.history.len().saturating_sub(HISTORY_LEN));
        }
        self.unread = 0..len;
        Ok(())
    }
}

impl MemberDecoder for Lz4Decoder {
    fn read(&mut self, input: &mut Lookahead, output: &mut [u8]) -> io::Result<usize> {
        while self.unread.is_empty() {
            let Some(word) = self.next_block(input)? else { return Ok(0) };
            self.decode(input, word)?;
        }
        let count = (&self.block[self.unread.clone()]).read(output)?;
        self.unread.start += count;
        if self.flags & CONTENT_CHECKSUM != 0 {
            self.hash.update(&output[..count]);
        }
        Ok(count)
    }
}
