//! A part of the disk that is kept in memory until the image is complete.

use std::io;
use std::ops::Range;

use tinplate_disk::AlignedBuffer;

/// The bytes for `range` of the disk. They are zeros until the image fills them.
pub struct HeldRegion {
    pub range: Range<u64>,
    bytes: AlignedBuffer,
}

impl HeldRegion {
    pub fn zeroed(range: Range<u64>) -> io::Result<Self> {
        // The range may be empty, but a buffer may not.
        let bytes = AlignedBuffer::new((range.end - range.start).max(1) as usize)?;
        Ok(Self { range, bytes })
    }

    pub fn len(&self) -> u64 {
        self.range.end - self.range.start
    }

    pub fn content(&self) -> &[u8] {
        &self.bytes[..self.len() as usize]
    }

    pub fn content_mut(&mut self) -> &mut [u8] {
        let len = self.len() as usize;
        &mut self.bytes[..len]
    }

    /// Takes whatever part of `data`, which belongs at `offset` of the disk, lies in this region.
    pub fn store(&mut self, offset: u64, data: &[u8]) {
        if let Some((offset, part)) = part_within(&self.range, offset, data) {
            let start = (offset - self.range.start) as usize;
            self.bytes[start..start + part.len()].copy_from_slice(part);
        }
    }
}

/// The range that both cover, which may be empty.
pub fn overlap(one: &Range<u64>, other: &Range<u64>) -> Range<u64> {
    one.start.max(other.start)..one.end.min(other.end)
}

/// Of `data`, which belongs at `offset`, the part that lies in `range`, and that part's offset.
pub fn part_within<'a>(range: &Range<u64>, offset: u64, data: &'a [u8]) -> Option<(u64, &'a [u8])> {
    let shared = overlap(range, &(offset..offset + data.len() as u64));
    if shared.is_empty() {
        return None;
    }
    let start = (shared.start - offset) as usize;
    let end = (shared.end - offset) as usize;
    Some((shared.start, &data[start..end]))
}
