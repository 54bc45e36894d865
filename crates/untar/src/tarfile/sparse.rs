//! Files with holes: GNU's old headers, and versions 0.0, 0.1 and 1.0 of its pax records.
//!
//! Every version has a *map*: a list of numbers that alternate between the offset and the length of
//! a stored extent.

use std::collections::VecDeque;
use std::io::{self, Read};
use std::ops::Range;

use tar::{GnuExtSparseHeader, GnuSparseHeader, Header};
use tinplate_codec::{damaged, truncated};

use super::blocks::{BLOCK_LEN, BlockReader};
use super::member::Member;
use super::pax::{PaxRecords, parse_decimal};

const MAX_EXTENTS: usize = 1 << 20;
const MAX_MAP_LEN: usize = 2 * MAX_EXTENTS;
/// As many as the largest `u64` has.
const MAX_DIGITS: usize = 20;

/// Where in a file its stored bytes belong.
pub struct Layout {
    /// The file's length, with its holes.
    pub len: u64,
    pub extents: Vec<Range<u64>>,
}

impl Layout {
    /// Fails unless the extents are in order and inside the file.
    fn from_map(len: u64, map: &[u64]) -> io::Result<Self> {
        let mut extents = Vec::new();
        let mut previous_end = 0;
        for &[start, extent_len] in map.as_chunks().0 {
            let end = start.checked_add(extent_len).ok_or_else(bad_map)?;
            if start < previous_end || end > len {
                return Err(bad_map());
            }
            extents.push(start..end);
            previous_end = end;
        }
        Ok(Self { len, extents })
    }

    fn stored_len(&self) -> u64 {
        self.extents.iter().map(|extent| extent.end - extent.start).sum()
    }
}

fn bad_map() -> io::Error {
    damaged("tar", "a bad sparse map")
}

/// Reads the layout of the member whose `header` has just been read, and which has `stored_len`
/// bytes of data. Leaves `blocks` at the first byte of the first extent.
pub fn read_layout(
    blocks: &mut BlockReader<impl Read>,
    header: &Header,
    records: &PaxRecords,
    stored_len: u64,
) -> io::Result<Layout> {
    // The blocks of an old map lie between the header and the data.
    let is_old_format = header.entry_type().is_gnu_sparse();
    let old_layout = if is_old_format { Some(read_old_layout(blocks, header)?) } else { None };
    blocks.start_data(stored_len);

    let sparse_len = records.number("GNU.sparse.realsize")?.or(records.number("GNU.sparse.size")?);
    let layout = match (old_layout, sparse_len) {
        (Some(layout), _) => layout,
        // A file that is not sparse is one extent.
        (None, None) => Layout::from_map(stored_len, &[0, stored_len])?,
        (None, Some(len)) => {
            let major_version = records.number("GNU.sparse.major")?.unwrap_or(0);
            let map = match major_version {
                0 => map_from_records(records)?,
                _ => read_map_from_data(blocks)?,
            };
            Layout::from_map(len, &map)?
        }
    };
    if layout.stored_len() > blocks.data_left() {
        return Err(bad_map());
    }
    Ok(layout)
}

/// The old format has the map in the header, and in further blocks if it does not fit.
fn read_old_layout(blocks: &mut BlockReader<impl Read>, header: &Header) -> io::Result<Layout> {
    let header = header.as_gnu().ok_or_else(bad_map)?;
    let mut map = Vec::new();
    append_slots(&mut map, &header.sparse)?;
    let mut is_continued = header.is_extended();
    while is_continued {
        let mut continuation = GnuExtSparseHeader::new();
        *continuation.as_mut_bytes() = blocks.next_block()?.ok_or_else(truncated)?;
        append_slots(&mut map, continuation.sparse())?;
        is_continued = continuation.is_extended();
        if map.len() > MAX_MAP_LEN {
            return Err(bad_map());
        }
    }
    Layout::from_map(header.real_size()?, &map)
}

fn append_slots(map: &mut Vec<u64>, slots: &[GnuSparseHeader]) -> io::Result<()> {
    for slot in slots.iter().filter(|slot| !slot.is_empty()) {
        map.push(slot.offset()?);
        map.push(slot.length()?);
    }
    Ok(())
}

/// Version 0.0 has an `offset` and a `numbytes` record for each extent, and version 0.1 has one
/// `map` record with commas between the numbers.
fn map_from_records(records: &PaxRecords) -> io::Result<Vec<u64>> {
    let mut map = Vec::new();
    for (key, value) in records.with_prefix("GNU.sparse.") {
        if !matches!(key, b"map" | b"offset" | b"numbytes") {
            continue;
        }
        for digits in value.split(|byte| *byte == b',') {
            if map.len() == MAX_MAP_LEN {
                return Err(bad_map());
            }
            map.push(parse_decimal(digits).ok_or_else(bad_map)?);
        }
    }
    Ok(map)
}

/// Version 1.0 starts the data with lines of decimal numbers, padded to whole blocks: the count of
/// extents, and then the map.
fn read_map_from_data(data: &mut impl Read) -> io::Result<Vec<u64>> {
    let mut numbers = Vec::new();
    let mut digits = Vec::new();
    while numbers.len() <= MAX_MAP_LEN && digits.len() <= MAX_DIGITS {
        let mut block = [0; BLOCK_LEN];
        data.read_exact(&mut block)?;
        for byte in block {
            if byte != b'\n' {
                digits.push(byte);
                continue;
            }
            numbers.push(parse_decimal(&digits).ok_or_else(bad_map)?);
            digits.clear();

            let extent_count = numbers[0];
            let map_len = numbers.len() as u64 - 1;
            if extent_count.checked_mul(2) == Some(map_len) {
                return Ok(numbers.split_off(1));
            }
        }
    }
    Err(bad_map())
}

/// Reads a member's content, with its holes put back as zeros.
pub struct ContentReader<R> {
    stored: R,
    /// The extents that have not been read to their end.
    extents: VecDeque<Range<u64>>,
    len: u64,
    position: u64,
}

impl<R> ContentReader<R> {
    pub fn new(stored: R, member: &Member) -> Self {
        Self { stored, extents: member.extents.clone().into(), len: member.len, position: 0 }
    }
}

impl<R: Read> Read for ContentReader<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.extents.front().is_some_and(|extent| extent.end <= self.position) {
            self.extents.pop_front();
        }
        // After the last extent, a hole runs to the end of the file.
        let extent = self.extents.front().cloned().unwrap_or(self.len..self.len);
        let is_in_hole = self.position < extent.start;
        let stop = if is_in_hole { extent.start } else { extent.end };

        let mut count = (stop - self.position).min(buffer.len() as u64) as usize;
        if is_in_hole {
            buffer[..count].fill(0);
        } else if count > 0 {
            count = self.stored.read(&mut buffer[..count])?;
            if count == 0 {
                return Err(truncated());
            }
        }
        self.position += count as u64;
        Ok(count)
    }
}
