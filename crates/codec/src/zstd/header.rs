//! The headers of a zstd frame and of its blocks, as RFC 8878 describes them.

use std::io;

use crate::error::{damaged, truncated};

const MAGIC: [u8; 4] = [0x28, 0xb5, 0x2f, 0xfd];

// The frame descriptor's fields. Its top two bits give the width of the content size.
const SINGLE_SEGMENT: u8 = 0x20;
const RESERVED: u8 = 0x08;
const HAS_CHECKSUM: u8 = 0x04;
const DICTIONARY_ID_WIDTH_MASK: u8 = 0x03;

/// How far back a match can reach, in the header's encoding: five bits of exponent and three of
/// mantissa.
#[derive(Clone, Copy)]
struct WindowDescriptor(u8);

impl WindowDescriptor {
    /// The smallest window of at least `len` bytes, or the largest that there is.
    fn at_least(len: u64) -> Self {
        let mut ascending = (0..=u8::MAX).map(Self);
        ascending.find(|window| window.len() >= len).unwrap_or(Self(u8::MAX))
    }

    fn len(self) -> u64 {
        let base: u64 = 1 << (10 + (self.0 >> 3));
        let eighths = u64::from(self.0 & 7);
        base + base / 8 * eighths
    }
}

pub struct FrameHeader {
    /// How many bytes of the file it takes.
    pub len: usize,
    window: WindowDescriptor,
    pub content_size: Option<u64>,
    pub has_checksum: bool,
}

impl FrameHeader {
    pub const MAX_LEN: usize = 18;

    /// Parses the header at `start`, which begins with the magic number.
    pub fn parse(start: &[u8]) -> io::Result<Self> {
        let mut rest = start.get(MAGIC.len()..).ok_or_else(truncated)?;
        let descriptor = take_number(&mut rest, 1)? as u8;

        // A single segment has no window descriptor, since its window is all of its content.
        let is_single_segment = descriptor & SINGLE_SEGMENT != 0;
        let mut declared_window = None;
        if !is_single_segment {
            declared_window = Some(WindowDescriptor(take_number(&mut rest, 1)? as u8));
        }

        let dictionary_id_width = [0, 1, 2, 4][usize::from(descriptor & DICTIONARY_ID_WIDTH_MASK)];
        let dictionary_id = take_number(&mut rest, dictionary_id_width)?;
        if dictionary_id != 0 || descriptor & RESERVED != 0 {
            return Err(damaged("zstd", "it needs a dictionary, or has unknown flags"));
        }

        let content_size = match descriptor >> 6 {
            0 if is_single_segment => Some(take_number(&mut rest, 1)?),
            0 => None,
            // Two bytes count on from where one byte stops.
            1 => Some(take_number(&mut rest, 2)? + 256),
            2 => Some(take_number(&mut rest, 4)?),
            _ => Some(take_number(&mut rest, 8)?),
        };
        let whole_content = || WindowDescriptor::at_least(content_size.unwrap_or(0));
        Ok(Self {
            len: start.len() - rest.len(),
            window: declared_window.unwrap_or_else(whole_content),
            content_size,
            has_checksum: descriptor & HAS_CHECKSUM != 0,
        })
    }

    /// How far back a match can reach.
    pub fn window_len(&self) -> u64 {
        self.window.len()
    }

    /// The bytes of a header with the same window, but with no content size and no checksum.
    pub fn without_checks(&self) -> Vec<u8> {
        let descriptor = 0;
        [&MAGIC[..], &[descriptor, self.window.0]].concat()
    }
}

/// Takes a little-endian number of `width` bytes, at most 8, off the front of `bytes`.
fn take_number(bytes: &mut &[u8], width: usize) -> io::Result<u64> {
    let field = bytes.split_off(..width).ok_or_else(truncated)?;
    let mut padded = [0; 8];
    padded[..width].copy_from_slice(field);
    Ok(u64::from_le_bytes(padded))
}

/// How long the content of the zstd frame at `start` is, if there is one and its header says.
pub fn content_size(start: &[u8]) -> Option<u64> {
    if !start.starts_with(&MAGIC) {
        return None;
    }
    FrameHeader::parse(start).ok()?.content_size
}

pub struct BlockHeader {
    pub is_last: bool,
    /// Whether it is run-length encoded: one byte follows, which stands for `size` of its kind.
    pub is_rle: bool,
    pub size: u64,
}

impl BlockHeader {
    pub const LEN: usize = 3;

    /// From the lowest bit up: one for the last block, two for the type, and 21 for the size.
    pub fn parse([low, middle, high]: [u8; Self::LEN]) -> Self {
        const RLE_TYPE: u32 = 1;
        let bits = u32::from_le_bytes([low, middle, high, 0]);
        Self {
            is_last: bits & 1 == 1,
            is_rle: (bits >> 1) & 3 == RLE_TYPE,
            size: u64::from(bits >> 3),
        }
    }

    /// How many bytes of the file the block takes, with this header.
    pub fn stored_len(&self) -> usize {
        let data_len = if self.is_rle { 1 } else { self.size as usize };
        Self::LEN + data_len
    }
}
