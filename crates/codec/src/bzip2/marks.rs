//! Finding bzip2's block and end marks, which are 48 bits long and start at any bit.

pub const MARK_BITS: u64 = 48;
pub const BLOCK_MARK: u64 = 0x3141_5926_5359;
pub const END_MARK: u64 = 0x1772_4538_5090;

/// The search tests pairs of bytes, and a pair can start this many bits into a mark.
const MAX_PAIR_OFFSET: u64 = MARK_BITS - 16;
/// A mark covers five whole bytes, so of the pairs at every fourth byte, one lies inside it.
const PAIR_STRIDE: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum MarkKind {
    BlockStart,
    StreamEnd,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Mark {
    /// Where it starts, in bits.
    pub position: u64,
    pub kind: MarkKind,
}

/// A set of 65,536 bits: one for each pair of bytes that can lie wholly inside a mark.
static PAIRS_IN_MARKS: [u64; 1024] = {
    let mut set = [0; 1024];
    let mut shift = 0;
    while shift <= MAX_PAIR_OFFSET {
        let in_block_mark = (BLOCK_MARK >> shift) as u16 as usize;
        let in_end_mark = (END_MARK >> shift) as u16 as usize;
        set[in_block_mark / 64] |= 1 << (in_block_mark % 64);
        set[in_end_mark / 64] |= 1 << (in_end_mark % 64);
        shift += 1;
    }
    set
};

fn may_be_in_a_mark(pair: [u8; 2]) -> bool {
    let pair = usize::from(u16::from_be_bytes(pair));
    PAIRS_IN_MARKS[pair / 64] >> (pair % 64) & 1 == 1
}

/// `count` bits, at most 56, from bit `start` of `data`, most significant first.
pub fn bits_at(data: &[u8], start: u64, count: u64) -> Option<u64> {
    let bytes = data.get((start / 8) as usize..(start + count).div_ceil(8) as usize)?;
    let value = bytes.iter().fold(0, |value, byte| value << 8 | u64::from(*byte));
    let bits_after = bytes.len() as u64 * 8 - start % 8 - count;
    Some((value >> bits_after) & ((1 << count) - 1))
}

/// The first mark that starts at or after bit `from`. Compressed data can look like one by chance.
pub fn find(data: &[u8], from: u64) -> Option<Mark> {
    let first_byte = (from / 8) as usize;
    let pairs = data.get(first_byte..)?.windows(2).step_by(PAIR_STRIDE);
    for (index, pair) in pairs.enumerate() {
        if !may_be_in_a_mark([pair[0], pair[1]]) {
            continue;
        }
        let pair_position = (first_byte + index * PAIR_STRIDE) as u64 * 8;
        let earliest = pair_position.saturating_sub(MAX_PAIR_OFFSET).max(from);
        for position in earliest..=pair_position {
            let kind = match bits_at(data, position, MARK_BITS) {
                Some(BLOCK_MARK) => MarkKind::BlockStart,
                Some(END_MARK) => MarkKind::StreamEnd,
                _ => continue,
            };
            return Some(Mark { position, kind });
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_a_mark_at_every_bit() {
        for (bits, kind) in [(BLOCK_MARK, MarkKind::BlockStart), (END_MARK, MarkKind::StreamEnd)] {
            for position in 0..=80 {
                let data = (u128::from(bits) << (80 - position)).to_be_bytes();
                for from in [0, position / 2, position] {
                    assert_eq!(find(&data, from), Some(Mark { position, kind }));
                }
                assert_eq!(find(&data, position + 1), None);
            }
        }
    }
}
