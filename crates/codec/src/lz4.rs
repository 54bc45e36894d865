//! The lz4 frame formats, current and legacy.
//!
//! lz4_flex decodes the blocks. Its own frame reader is not used, because it takes a file that is
//! cut between two blocks for a whole one.

use std::io::{self, BufRead, Read};
use std::ops::Range;

use lz4_flex::block::{decompress_into, decompress_into_with_dict};
use xxhash_rust::xxh32::{Xxh32, xxh32};

use crate::error::{damaged, truncated};
use crate::lookahead::Lookahead;
use crate::member::MemberDecoder;

const LEGACY_MAGIC: [u8; 4] = [0x02, 0x21, 0x4c, 0x18];
const LEGACY_BLOCK_LEN: usize = 8 << 20;
/// lz4's worst case for a block of that length.
const MAX_LEGACY_COMPRESSED_LEN: usize = LEGACY_BLOCK_LEN + LEGACY_BLOCK_LEN / 255 + 16;
/// How far back a match can reach.
const HISTORY_LEN: usize = 64 << 10;
/// Set in a block's header if its data is stored as it is. The other bits are the data's length.
const UNCOMPRESSED_BIT: u32 = 1 << 31;

// The frame descriptor's flags.
const VERSION_MASK: u8 = 0xc0;
const VERSION_1: u8 = 0x40;
const INDEPENDENT_BLOCKS: u8 = 0x20;
const HAS_BLOCK_CHECKSUMS: u8 = 0x10;
const HAS_CONTENT_SIZE: u8 = 0x08;
const HAS_CONTENT_CHECKSUM: u8 = 0x04;
const HAS_DICTIONARY: u8 = 0x01;

fn check(is_valid: bool, problem: &str) -> io::Result<()> {
    if is_valid { Ok(()) } else { Err(damaged("lz4", problem)) }
}

struct FrameHeader {
    is_legacy: bool,
    flags: u8,
    max_block_len: usize,
    content_size: Option<u64>,
}

impl FrameHeader {
    /// A legacy frame has nothing but its magic number for a header.
    const LEGACY: Self = Self {
        is_legacy: true,
        flags: INDEPENDENT_BLOCKS,
        max_block_len: LEGACY_BLOCK_LEN,
        content_size: None,
    };

    fn read(input: &mut Lookahead) -> io::Result<Self> {
        if input.read_array()? == LEGACY_MAGIC {
            return Ok(Self::LEGACY);
        }
        let [flags, block_descriptor] = input.read_array()?;
        check(
            flags & VERSION_MASK == VERSION_1 && flags & HAS_DICTIONARY == 0,
            "an unknown version or a dictionary",
        )?;
        let max_block_len = match block_descriptor >> 4 {
            4 => 64 << 10,
            5 => 256 << 10,
            6 => 1 << 20,
            7 => 4 << 20,
            _ => return Err(damaged("lz4", "an unknown block size")),
        };

        let mut descriptor = vec![flags, block_descriptor];
        let mut content_size = None;
        if flags & HAS_CONTENT_SIZE != 0 {
            let field = input.read_array()?;
            descriptor.extend(field);
            // liblz4 takes 0 to mean unknown.
            content_size = Some(u64::from_le_bytes(field)).filter(|size| *size > 0);
        }
        // The header's checksum is the second byte of the descriptor's hash.
        let [checksum] = input.read_array()?;
        check(checksum == xxh32(&descriptor, 0).to_le_bytes()[1], "a wrong header checksum")?;
        Ok(Self { is_legacy: false, flags, max_block_len, content_size })
    }

    fn has(&self, flag: u8) -> bool {
        self.flags & flag != 0
    }
}

/// Decodes one lz4 frame.
pub struct Lz4Decoder {
    header: FrameHeader,
    /// How many bytes the header says are still to come.
    content_left: Option<u64>,
    content_hash: Xxh32,
    /// The latest block's content, and the part of it that has not been handed out.
    block: Vec<u8>,
    unread: Range<usize>,
    /// The content just before the next block, which that may refer to unless it is independent.
    history: Vec<u8>,
}

impl Lz4Decoder {
    pub fn open(input: &mut Lookahead) -> io::Result<Self> {
        let header = FrameHeader::read(input)?;
        Ok(Self {
            content_left: header.content_size,
            content_hash: Xxh32::new(0),
            block: vec![0; header.max_block_len],
            unread: 0..0,
            history: Vec::new(),
            header,
        })
    }

    /// Reads the next block's header. At the end of the frame it checks the frame and gives `None`.
    fn next_block_header(&mut self, input: &mut Lookahead) -> io::Result<Option<u32>> {
        if self.header.is_legacy && is_at_end_of_legacy_frame(input)? {
            return Ok(None);
        }
        let block_header = u32::from_le_bytes(input.read_array()?);
        if block_header != 0 {
            return Ok(Some(block_header));
        }
        check(self.content_left.is_none_or(|left| left == 0), "less content than declared")?;
        if self.header.has(HAS_CONTENT_CHECKSUM) {
            let checksum = u32::from_le_bytes(input.read_array()?);
            check(checksum == self.content_hash.digest(), "a wrong checksum")?;
        }
        Ok(None)
    }

    /// Decodes the block that follows `block_header` into `self.block`.
    fn decode_block(&mut self, input: &mut Lookahead, block_header: u32) -> io::Result<()> {
        let data_len = (block_header & !UNCOMPRESSED_BIT) as usize;
        // A legacy block is always compressed, and may have grown by it.
        check(self.header.is_legacy || data_len <= self.block.len(), "an oversized block")?;
        let data = input.peek_exact(data_len)?;
        let len = if block_header & UNCOMPRESSED_BIT != 0 {
            self.block[..data_len].copy_from_slice(data);
            data_len
        } else {
            self.decompress(data)?
        };

        let data_hash = self.header.has(HAS_BLOCK_CHECKSUMS).then(|| xxh32(data, 0));
        input.consume(data_len);
        if let Some(data_hash) = data_hash {
            let checksum = u32::from_le_bytes(input.read_array()?);
            check(checksum == data_hash, "a wrong block checksum")?;
        }
        if let Some(left) = &mut self.content_left {
            check(*left >= len as u64, "more content than declared")?;
            *left -= len as u64;
        }
        if !self.header.has(INDEPENDENT_BLOCKS) {
            self.history.extend(&self.block[len.saturating_sub(HISTORY_LEN)..len]);
            let excess = self.history.len().saturating_sub(HISTORY_LEN);
            self.history.drain(..excess);
        }
        self.unread = 0..len;
        Ok(())
    }

    fn decompress(&mut self, data: &[u8]) -> io::Result<usize> {
        let result = if self.history.is_empty() {
            decompress_into(data, &mut self.block)
        } else {
            decompress_into_with_dict(data, &mut self.block, &self.history)
        };
        result.map_err(|error| damaged("lz4", error))
    }
}

/// A legacy frame has no end mark. It stops where the input does, or at four bytes that cannot be
/// a block's length, such as padding or the next frame's magic number.
fn is_at_end_of_legacy_frame(input: &mut Lookahead) -> io::Result<bool> {
    let next = input.peek(size_of::<u32>())?;
    if next.is_empty() {
        return Ok(true);
    }
    let len = u32::from_le_bytes(*next.first_chunk().ok_or_else(truncated)?) as usize;
    Ok(len == 0 || len > MAX_LEGACY_COMPRESSED_LEN)
}

impl MemberDecoder for Lz4Decoder {
    fn read(&mut self, input: &mut Lookahead, output: &mut [u8]) -> io::Result<usize> {
        while self.unread.is_empty() {
            let Some(block_header) = self.next_block_header(input)? else { return Ok(0) };
            self.decode_block(input, block_header)?;
        }
        let mut unread = &self.block[self.unread.clone()];
        let count = unread.read(output)?;
        self.unread.start += count;
        if self.header.has(HAS_CONTENT_CHECKSUM) {
            self.content_hash.update(&output[..count]);
        }
        Ok(count)
    }
}
