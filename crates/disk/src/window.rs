//! Reading part of a device as if it were a device of its own.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;
use std::os::unix::fs::FileExt;

/// Byte ranges of a file, joined end to end: a partition, an array's data or a logical volume.
#[derive(Debug)]
pub struct Window<'a> {
    pieces: Vec<Piece<'a>>,
    size: u64,
    position: u64,
}

#[derive(Debug)]
struct Piece<'a> {
    file: &'a File,
    start_in_file: u64,
    in_window: Range<u64>,
}

impl<'a> Window<'a> {
    /// A window on `ranges` of `file`. It does not move the file's own position.
    pub fn new(file: &'a File, ranges: Vec<Range<u64>>) -> Self {
        let mut window = Self::empty();
        for range in ranges {
            window.push(file, range);
        }
        window
    }

    /// A window on one range of `file`.
    pub fn on(file: &'a File, range: Range<u64>) -> Self {
        Self::new(file, vec![range])
    }

    pub(crate) fn empty() -> Self {
        Self { pieces: Vec::new(), size: 0, position: 0 }
    }

    /// Adds `range` of `file` at the end.
    pub(crate) fn push(&mut self, file: &'a File, range: Range<u64>) {
        let end = self.size.saturating_add(range.end.saturating_sub(range.start));
        self.pieces.push(Piece { file, start_in_file: range.start, in_window: self.size..end });
        self.size = end;
    }
}

impl Read for Window<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let index = self.pieces.partition_point(|piece| piece.in_window.end <= self.position);
        let Some(piece) = self.pieces.get(index) else { return Ok(0) };
        let len = (piece.in_window.end - self.position).min(buffer.len() as u64);
        let offset = piece.start_in_file + (self.position - piece.in_window.start);
        let count = piece.file.read_at(&mut buffer[..len as usize], offset)?;
        self.position += count as u64;
        Ok(count)
    }
}

impl Seek for Window<'_> {
    fn seek(&mut self, target: SeekFrom) -> io::Result<u64> {
        let position = match target {
            SeekFrom::Start(offset) => Some(offset),
            SeekFrom::End(distance) => self.size.checked_add_signed(distance),
            SeekFrom::Current(distance) => self.position.checked_add_signed(distance),
        };
        self.position = position.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.position)
    }
}

/// `len` bytes of `source` from `offset`, or fewer at its end.
pub(crate) fn read_part(
    source: &mut (impl Read + Seek),
    offset: u64,
    len: u64,
) -> io::Result<Vec<u8>> {
    // A block device refuses to seek beyond its end.
    let size = source.seek(SeekFrom::End(0))?;
    let len = len.min(size.saturating_sub(offset));
    source.seek(SeekFrom::Start(offset.min(size)))?;
    let mut data = Vec::with_capacity(len as usize);
    source.take(len).read_to_end(&mut data)?;
    Ok(data)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranges_are_joined_in_the_order_given() {
        let file = tempfile::tempfile().unwrap();
        file.write_all_at(b"0123456789", 0).unwrap();
        let mut window = Window::new(&file, vec![7..9, 4..4, 0..3, 9..20]);
        assert_eq!(read_part(&mut window, 0, 99).unwrap(), b"780129");
        assert_eq!(read_part(&mut window, 1, 3).unwrap(), b"801");
        assert_eq!(read_part(&mut window, u64::MAX, 3).unwrap(), b"");
    }
}
