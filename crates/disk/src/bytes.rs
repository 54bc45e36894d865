//! Reading fields out of on-disk structures that may be cut short.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

/// `N` bytes of `data` from `offset`, if it has them.
pub fn bytes_at<const N: usize>(data: &[u8], offset: usize) -> Option<[u8; N]> {
    data.get(offset..)?.first_chunk().copied()
}

/// Whether `data` has `expected` at `offset`.
pub fn has_at(data: &[u8], offset: usize, expected: &[u8]) -> bool {
    data.get(offset..).is_some_and(|rest| rest.starts_with(expected))
}

/// `len` bytes from `offset`, or fewer at the end of the file.
pub fn read_up_to(file: &File, offset: u64, len: usize) -> io::Result<Vec<u8>> {
    let mut data = vec![0; len];
    let mut filled = 0;
    while filled < len {
        match file.read_at(&mut data[filled..], offset + filled as u64)? {
            0 => break,
            count => filled += count,
        }
    }
    data.truncate(filled);
    Ok(data)
}
