//! bzip2's canonical Huffman codes.

use super::bits::BitReader;

const MAX_CODE_LEN: usize = 20;
/// Codes of up to this many bits are decoded by one lookup.
const LOOKUP_BITS: usize = 10;

/// A symbol and the length of its code. They sort in the order in which codes are assigned.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Symbol {
    code_len: u8,
    value: u16,
}

/// The codes of one length, which are consecutive numbers.
#[derive(Clone, Copy, Default)]
struct CodeRange {
    first_code: usize,
    count: usize,
    /// The index in [`HuffmanTable::symbols`] of the first code's symbol.
    first_symbol: usize,
}

/// Decodes the symbols of one of a block's codes.
pub struct HuffmanTable {
    /// Indexed by the next [`LOOKUP_BITS`] bits. A length of 0 means that the code is longer.
    lookup: Box<[Symbol; 1 << LOOKUP_BITS]>,
    /// Indexed by the codes' length.
    ranges: [CodeRange; MAX_CODE_LEN + 1],
    /// In the order of their codes.
    symbols: Vec<Symbol>,
}

impl HuffmanTable {
    /// Reads the code lengths of `symbol_count` symbols. `None` if one is impossible.
    pub fn read(bits: &mut BitReader, symbol_count: usize) -> Option<Self> {
        let mut symbols = Vec::with_capacity(symbol_count);
        let mut len = bits.read(5);
        for value in 0..symbol_count as u16 {
            // Each length is a change to the one before: 10 adds one, 11 takes one off, 0 stops.
            loop {
                if !(1..=MAX_CODE_LEN).contains(&len) {
                    return None;
                }
                if !bits.read_bit() {
                    break;
                }
                len = if bits.read_bit() { len - 1 } else { len + 1 };
            }
            symbols.push(Symbol { code_len: len as u8, value });
        }
        Some(Self::assign_codes(symbols))
    }

    fn assign_codes(mut symbols: Vec<Symbol>) -> Self {
        symbols.sort_unstable();
        let mut lookup = Box::new([Symbol::default(); 1 << LOOKUP_BITS]);
        let mut ranges = [CodeRange::default(); MAX_CODE_LEN + 1];
        let mut code = 0;
        let mut previous_len = 0;
        for (index, symbol) in symbols.iter().enumerate() {
            let len = usize::from(symbol.code_len);
            if len != previous_len {
                code <<= len - previous_len;
                ranges[len] = CodeRange { first_code: code, count: 0, first_symbol: index };
                previous_len = len;
            }
            ranges[len].count += 1;
            // A short code fills every slot that starts with it. The slots may be out of range,
            // since a table that is never selected may have more codes than there is room for.
            if let Some(spare_bits) = LOOKUP_BITS.checked_sub(len)
                && let Some(slots) = lookup.get_mut(code << spare_bits..(code + 1) << spare_bits)
            {
                slots.fill(*symbol);
            }
            code += 1;
        }
        Self { lookup, ranges, symbols }
    }

    /// Reads one symbol. `None` if the next bits are no code.
    #[inline]
    pub fn decode(&self, bits: &mut BitReader) -> Option<usize> {
        let next_bits = bits.peek(MAX_CODE_LEN);
        let mut symbol = self.lookup[next_bits >> (MAX_CODE_LEN - LOOKUP_BITS)];
        if symbol.code_len == 0 {
            symbol = self.find_long_code(next_bits)?;
        }
        bits.skip(symbol.code_len.into());
        Some(symbol.value.into())
    }

    #[inline]
    fn find_long_code(&self, next_bits: usize) -> Option<Symbol> {
        for len in LOOKUP_BITS + 1..=MAX_CODE_LEN {
            let range = &self.ranges[len];
            let code = next_bits >> (MAX_CODE_LEN - len);
            // A code below the range wraps round to a rank far beyond it.
            let rank = code.wrapping_sub(range.first_code);
            if rank < range.count {
                return Some(self.symbols[range.first_symbol + rank]);
            }
        }
        None
    }
}
