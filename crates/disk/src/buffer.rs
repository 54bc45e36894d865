//! Memory that direct I/O accepts.

use std::io;
use std::ops::{Deref, DerefMut};

use memmap2::{Advice, MmapMut};

/// A page-aligned buffer that starts as zeros.
#[derive(Debug)]
pub struct AlignedBuffer(MmapMut);

impl AlignedBuffer {
    /// Maps `len` bytes. Pages become resident only when they are touched.
    pub fn new(len: usize) -> io::Result<Self> {
        let memory = MmapMut::map_anon(len)?;
        // A huge page reaches the device as one segment instead of 512. It is only a hint.
        let _ = memory.advise(Advice::HugePage);
        Ok(Self(memory))
    }
}

impl Deref for AlignedBuffer {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.0
    }
}

impl DerefMut for AlignedBuffer {
    fn deref_mut(&mut self) -> &mut [u8] {
        &mut self.0
    }
}
