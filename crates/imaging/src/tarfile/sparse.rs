//! Files with holes: GNU's old headers, and versions 0.0, 0.1 and 1.0 of its pax records.

use std::collections::VecDeque;
use std::io::{self, Read};
use std::ops::Range;

use tar::{GnuExtSparseHeader, GnuSparseHeader, Header};

use super::pax::number;
use super::{BLOCK_LEN, Member, Reader, Records};
use crate::lookahead::{damaged, truncated};

const MAX_EXTENTS: usize = 1 << 20;

fn bad_map() -> io::Error {
    damaged("tar", "a bad sparse map")
}

/// A member's length and stored parts. Leaves `reader` at the first of those.
pub fn layout(
    reader: &mut Reader<impl Read>,
    header: &Header,
    records: &Records,
    stored: u64,
) -> io::Result<(u64, Vec<Range<u64>>)> {
    let old = header.entry_type().is_gnu_sparse().then(|| old_map(reader, header)).transpose()?;
    reader.expect(stored);
    let len = records.number("GNU.sparse.realsize")?.or(records.number("GNU.sparse.size")?);
    let (len, map) = match (old, len) {
        (Some(old), _) => old,
        (None, None) => (stored, vec![0, stored]),
        (None, Some(len)) if records.number("GNU.sparse.major")? > Some(0) => {
            (len, inline_map(reader)?)
        }
        (None, Some(len)) => {
            let is_map = |key: &[u8]| matches!(key, b"map" | b"offset" | b"numbytes");
            let lists = records.under("GNU.sparse.").filter(|(key, _)| is_map(key));
            let numbers = lists.flat_map(|(_, list)| list.split(|byte| *byte == b','));
            let map: Option<Vec<_>> = numbers.take(2 * MAX_EXTENTS + 1).map(number).collect();
            (len, map.filter(|map| map.len() <= 2 * MAX_EXTENTS).ok_or_else(bad_map)?)
        }
    };
    let mut extents: Vec<Range<u64>> = Vec::new();
    for [start, count] in map.as_chunks().0 {
        let in_order = extents.last().is_none_or(|last| last.end <= *start);
        let end = start.checked_add(*count).filter(|end| in_order && *end <= len);
        extents.push(*start..end.ok_or_else(bad_map)?);
    }
    let mapped: u64 = extents.iter().map(|extent| extent.end - extent.start).sum();
    if mapped > reader.left { Err(bad_map()) } else { Ok((len, extents)) }
}

/// The length, and offsets with lengths from the header and the blocks that continue it.
fn old_map(reader: &mut Reader<impl Read>, header: &Header) -> io::Result<(u64, Vec<u64>)> {
    let header = header.as_gnu().ok_or_else(bad_map)?;
    let numbers = |slots: &[GnuSparseHeader]| {
        let used = slots.iter().filter(|slot| !slot.is_empty());
        used.flat_map(|slot| [slot.offset(), slot.length()]).collect::<io::Result<Vec<_>>>()
    };
    let (mut map, mut continues) = (numbers(&header.sparse)?, header.is_extended());
    while continues {
        let mut more = GnuExtSparseHeader::new();
        *more.as_mut_bytes() = reader.block()?.ok_or_else(truncated)?;
        map.extend(numbers(more.sparse())?);
        continues = more.is_extended();
        if map.len() > 2 * MAX_EXTENTS {
            return Err(bad_map());
        }
    }
    Ok((header.real_size()?, map))
}

/// Lines of decimal numbers, in whole blocks: a count, then that many offsets with lengths.
fn inline_map(data: &mut impl Read) -> io::Result<Vec<u64>> {
    let (mut numbers, mut digits) = (Vec::new(), Vec::new());
    while numbers.len() <= 2 * MAX_EXTENTS && digits.len() <= 20 {
        let mut block = [0; BLOCK_LEN];
        data.read_exact(&mut block)?;
        for byte in block {
            if byte != b'\n' {
                digits.push(byte);
                continue;
            }
            numbers.push(number(&std::mem::take(&mut digits)).ok_or_else(bad_map)?);
            if numbers[0].checked_mul(2) == Some(numbers.len() as u64 - 1) {
                return Ok(numbers.split_off(1));
            }
        }
    }
    Err(bad_map())
}

/// A member's content, with its holes put back.
pub struct Content<R> {
    stored: R,
    extents: VecDeque<Range<u64>>,
    len: u64,
    position: u64,
}

impl<R> Content<R> {
    pub fn new(stored: R, member: &Member) -> Self {
        Self { stored, extents: member.extents.clone().into(), len: member.len, position: 0 }
    }
}

impl<R: Read> Read for Content<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.extents.pop_front_if(|extent| extent.end <= self.position).is_some() {}
        let next = self.extents.front().cloned().unwrap_or(self.len..self.len);
        let in_hole = self.position < next.start;
        let until = if in_hole { next.start } else { next.end };
        let mut count = (until - self.position).min(buffer.len() as u64) as usize;
        if in_hole {
            buffer[..count].fill(0);
        } else if count > 0 {
            let read = self.stored.read(&mut buffer[..count])?;
            count = Some(read).filter(|read| *read > 0).ok_or_else(truncated)?;
        }
        self.position += count as u64;
        Ok(count)
    }
}
