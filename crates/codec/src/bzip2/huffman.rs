//! Reading bits, and bzip2's Huffman codes.

const MAX_CODE_LEN: usize = 20;
const TABLE_BITS: usize = 10;

/// Bits, most significant first. Past the end there are zeros, so callers check the position.
pub struct Bits<'a> {
    data: &'a [u8],
    pub position: usize,
}

impl<'a> Bits<'a> {
    pub fn new(data: &'a [u8], position: usize) -> Self {
        Self { data, position }
    }

    /// The next `count` bits, from 1 to 32.
    #[inline]
    fn peek(&self, count: usize) -> usize {
        let rest = self.data.get(self.position / 8..).unwrap_or_default();
        let word = rest.first_chunk().copied().unwrap_or_else(|| {
            let mut padded = [0; 8];
            padded[..rest.len()].copy_from_slice(rest);
            padded
        });
        (u64::from_be_bytes(word) << (self.position % 8) >> (64 - count)) as usize
    }

    pub fn take(&mut self, count: usize) -> usize {
        let value = self.peek(count);
        self.position += count;
        value
    }
}

/// A canonical code.
pub struct Code {
    /// By the next bits: a symbol and its length, or length 0 for a longer code.
    short: Box<[(u16, u8); 1 << TABLE_BITS]>,
    /// For each length: its first code, how many it has, and where its symbols start.
    lengths: [(usize, usize, usize); MAX_CODE_LEN + 1],
    symbols: Vec<u16>,
}

impl Code {
    /// Reads the lengths of `count` symbols, each given as steps up or down from the one before.
    pub fn read(bits: &mut Bits, count: usize) -> Option<Self> {
        let mut len = bits.take(5);
        let mut by_length = Vec::with_capacity(count);
        for symbol in 0..count as u16 {
            while (1..=MAX_CODE_LEN).contains(&len).then(|| bits.take(1))? == 1 {
                len = len + 1 - 2 * bits.take(1);
            }
            by_length.push((len, symbol));
        }
        by_length.sort_unstable();

        let symbols = by_length.iter().map(|(_, symbol)| *symbol).collect();
        let mut code = Self { short: Box::new([(0, 0); _]), lengths: [(0, 0, 0); _], symbols };
        let (mut next, mut previous_len) = (0, 0);
        for (index, (len, symbol)) in by_length.into_iter().enumerate() {
            if len != previous_len {
                next <<= len - previous_len;
                (code.lengths[len], previous_len) = ((next, 0, index), len);
            }
            code.lengths[len].1 += 1;
            // A table that is never selected may have more codes than there is room for.
            if let Some(spare) = TABLE_BITS.checked_sub(len)
                && let Some(slots) = code.short.get_mut(next << spare..(next + 1) << spare)
            {
                slots.fill((symbol, len as u8));
            }
            next += 1;
        }
        Some(code)
    }

    #[inline]
    pub fn decode(&self, bits: &mut Bits) -> Option<usize> {
        let window = bits.peek(MAX_CODE_LEN);
        let (mut symbol, mut len) = self.short[window >> (MAX_CODE_LEN - TABLE_BITS)];
        if len == 0 {
            (symbol, len) = (TABLE_BITS + 1..=MAX_CODE_LEN).find_map(|len| {
                let (first, count, start) = self.lengths[len];
                let rank = (window >> (MAX_CODE_LEN - len)).wrapping_sub(first);
                (rank < count).then(|| (self.symbols[start + rank], len as u8))
            })?;
        }
        bits.position += usize::from(len);
        Some(symbol.into())
    }
}
