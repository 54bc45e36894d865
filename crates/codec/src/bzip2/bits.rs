//! Reading a block bit by bit.

/// Reads bits, most significant first. Past the end of the data it gives zeros, which keeps checks
/// out of the decoding loop, so the caller must check the position afterwards.
pub struct BitReader<'a> {
    data: &'a [u8],
    position: usize,
}

impl<'a> BitReader<'a> {
    /// `position` is in bits.
    pub fn new(data: &'a [u8], position: usize) -> Self {
        Self { data, position }
    }

    pub fn position(&self) -> usize {
        self.position
    }

    /// The next `count` bits, from 1 to 32, without moving on.
    #[inline]
    pub fn peek(&self, count: usize) -> usize {
        let rest = self.data.get(self.position / 8..).unwrap_or_default();
        let word = rest.first_chunk().copied().unwrap_or_else(|| {
            let mut padded = [0; 8];
            padded[..rest.len()].copy_from_slice(rest);
            padded
        });
        let aligned = u64::from_be_bytes(word) << (self.position % 8);
        (aligned >> (64 - count)) as usize
    }

    #[inline]
    pub fn skip(&mut self, count: usize) {
        self.position += count;
    }

    /// Reads `count` bits, from 1 to 32.
    pub fn read(&mut self, count: usize) -> usize {
        let value = self.peek(count);
        self.skip(count);
        value
    }

    pub fn read_bit(&mut self) -> bool {
        self.read(1) == 1
    }
}
