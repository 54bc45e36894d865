//! Finding bzip2's block and end marks, which are 48 bits long and start at any bit.

pub const MARK_BITS: u64 = 48;
const BLOCK: u64 = 0x3141_5926_5359;
const END: u64 = 0x1772_4538_5090;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Block,
    End,
}

/// One bit for each pair of bytes that can lie wholly inside a mark.
static PAIRS: [u64; 1024] = {
    let mut pairs = [0; 1024];
    let mut shift = 0;
    while shift <= 32 {
        let (block, end) = ((BLOCK >> shift) as u16 as usize, (END >> shift) as u16 as usize);
        pairs[block / 64] |= 1 << (block % 64);
        pairs[end / 64] |= 1 << (end % 64);
        shift += 1;
    }
    pairs
};

/// `count` bits, at most 56, from bit `at` of `data`, most significant first.
pub fn bits(data: &[u8], at: u64, count: u64) -> Option<u64> {
    let bytes = data.get((at / 8) as usize..(at + count).div_ceil(8) as usize)?;
    let value = bytes.iter().fold(0, |value, byte| value << 8 | u64::from(*byte));
    Some(value >> (bytes.len() as u64 * 8 - at % 8 - count) & ((1 << count) - 1))
}

/// The first mark that starts at or after bit `from`. Compressed data can look like one by chance.
pub fn find(data: &[u8], from: u64) -> Option<(u64, Kind)> {
    // A mark covers five whole bytes, so one of every fourth pair lies inside it.
    let first = (from / 8) as usize;
    let pairs = data.get(first..)?.windows(2).step_by(4).enumerate();
    let mut hits = pairs.filter(|(_, pair)| {
        let pair = usize::from(pair[0]) << 8 | usize::from(pair[1]);
        PAIRS[pair / 64] >> (pair % 64) & 1 == 1
    });
    hits.find_map(|(index, _)| {
        let pair_at = (first + index * 4) as u64 * 8;
        (pair_at.saturating_sub(32).max(from)..=pair_at).find_map(|at| {
            match bits(data, at, MARK_BITS)? {
                BLOCK => Some((at, Kind::Block)),
                END => Some((at, Kind::End)),
                _ => None,
            }
        })
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_a_mark_at_every_bit() {
        for (mark, kind) in [(BLOCK, Kind::Block), (END, Kind::End)] {
            for at in 0..=80 {
                let data = (u128::from(mark) << (80 - at)).to_be_bytes();
                for from in [0, at / 2, at] {
                    assert_eq!(find(&data, from), Some((at, kind)));
                }
                assert_eq!(find(&data, at + 1), None);
            }
        }
    }
}
