//! Decoding one block, up to its last stage of run lengths.
//!
//! libbz2 undoes the sorting by following one chain of pointers through 3.6 MB, and waits for memory
//! at every step. That is most of its time, so here many stretches of the chain are followed at once.

use super::huffman::{Bits, Code};

const MAX_LEN: usize = 900_000;
/// The symbols that one choice of code lasts for.
const GROUP_LEN: usize = 50;
const LANES: usize = 12;
/// A stretch of the chain starts at each multiple of this.
const STRETCH: usize = 1024;

/// Why some bits are not a block.
#[derive(Debug, PartialEq)]
pub enum Fault {
    /// It needs more bits than were given.
    Incomplete,
    Damaged,
    /// A variant that bzip2 stopped writing in 1999.
    Randomised,
}

pub struct Block {
    /// Still with each four equal bytes followed by a count of further ones.
    pub content: Vec<u8>,
    pub crc: u32,
}

/// Decodes the block that lies from bit `start`, just after its mark, exactly to bit `end`.
pub fn decode(data: &[u8], start: usize, end: usize) -> Result<Block, Fault> {
    let mut bits = Bits::new(data, start);
    let (crc, randomised, origin) = (bits.take(32) as u32, bits.take(1) == 1, bits.take(24));
    match last_column(&mut bits) {
        _ if bits.position > end => Err(Fault::Incomplete),
        Some(_) if randomised => Err(Fault::Randomised),
        Some(column) if bits.position == end && origin < column.len() => {
            Ok(Block { content: unsort(column, origin), crc })
        }
        _ => Err(Fault::Damaged),
    }
}

/// Undoes the Huffman coding, the runs of repeats and the move-to-front coding.
fn last_column(bits: &mut Bits) -> Option<Vec<u8>> {
    let mut recent = Vec::with_capacity(256);
    let rows = bits.take(16);
    for row in (0..16).filter(|row| rows >> (15 - row) & 1 == 1) {
        let used = bits.take(16);
        recent.extend((0..16).filter(|at| used >> (15 - at) & 1 == 1).map(|at| row * 16 + at));
    }
    let end_of_block = recent.len() + 1;
    let (code_count, group_count) = (bits.take(3), bits.take(15));
    (end_of_block > 1 && (2..=6).contains(&code_count)).then_some(())?;
    let mut order = [0, 1, 2, 3, 4, 5];
    let choose = |_| {
        let rank = (0..code_count).find(|_| bits.take(1) == 0)?;
        order[..=rank].rotate_right(1);
        Some(order[0])
    };
    let groups: Vec<usize> = (0..group_count).map(choose).collect::<Option<_>>()?;
    let codes = (0..code_count).map(|_| Code::read(bits, end_of_block + 1));
    let codes: Vec<_> = codes.collect::<Option<_>>()?;

    recent.resize(256, 0);
    let recent: &mut [u8; 256] = recent.first_chunk_mut()?;
    let mut column = Vec::with_capacity(MAX_LEN);
    let (mut run, mut weight) = (0, 1);
    for code in groups.into_iter().map(|group| &codes[group]) {
        for _ in 0..GROUP_LEN {
            let symbol = code.decode(bits)?;
            if symbol < 2 {
                // The digits of a run's length, least first, are 1 and 2.
                (run, weight) = (run + (weight << symbol), weight * 2);
                (run <= MAX_LEN).then_some(())?;
                continue;
            }
            if run > 0 {
                column.resize(column.len() + run, recent[0]);
                (run, weight) = (0, 1);
            }
            (column.len() <= MAX_LEN).then_some(())?;
            if symbol == end_of_block {
                return Some(column);
            }
            column.push(move_to_front(recent, (symbol - 1) % 256));
        }
    }
    None
}

#[inline]
fn move_to_front(recent: &mut [u8; 256], rank: usize) -> u8 {
    let byte = recent[rank];
    match recent.first_chunk_mut() {
        // Most ranks are small, and then the move fits in a register.
        Some(front) if rank < 16 => {
            let (old, moved) = (u128::from_le_bytes(*front), u128::MAX >> (120 - 8 * rank));
            *front = (old & !moved | old << 8 & moved | u128::from(byte)).to_le_bytes();
        }
        _ => {
            recent.copy_within(..rank, 1);
            recent[0] = byte;
        }
    }
    byte
}

/// The inverse Burrows-Wheeler transform.
fn unsort(mut column: Vec<u8>, origin: usize) -> Vec<u8> {
    let len = column.len();
    let mut starts = [0_u32; 256];
    column.iter().for_each(|byte| starts[usize::from(*byte)] += 1);
    starts.iter_mut().fold(0, |sum, count| sum + std::mem::replace(count, sum));
    // Each link holds a byte of the text and the place of the next link.
    let mut links = vec![0_u32; len];
    for (index, byte) in column.iter().enumerate() {
        let place = &mut starts[usize::from(*byte)];
        links[*place as usize] = (index as u32) << 8 | u32::from(*byte);
        *place += 1;
    }

    // Stretch 0 starts at the origin, and stretch N + 1 at N × STRETCH.
    let count = len.div_ceil(STRETCH) + 1;
    let mut stretches = vec![(0, 0..0, 0); count];
    let mut texts: [Vec<u8>; LANES] = std::array::from_fn(|_| Vec::with_capacity(len / 8));
    let mut waiting =
        (0..count).map(|id| (id, id.checked_sub(1).map_or(origin, |n| n * STRETCH), 0));
    let mut lanes: [_; LANES] = std::array::from_fn(|_| waiting.next());
    while lanes.iter().any(Option::is_some) {
        for (number, (lane, text)) in lanes.iter_mut().zip(&mut texts).enumerate() {
            let Some((id, place, start)) = lane else { continue };
            let link = links[*place];
            text.push(link as u8);
            *place = (link >> 8) as usize;
            if *place % STRETCH == 0 || *place == origin {
                let next = if *place == origin { 0 } else { *place / STRETCH + 1 };
                stretches[*id] = (number, *start..text.len(), next);
                *lane = waiting.next().map(|(id, place, _)| (id, place, text.len()));
            }
        }
    }

    // A text that repeats itself has a short chain, which is then gone round several times.
    column.clear();
    let mut id = 0;
    while column.len() < len {
        let (lane, range, next) = stretches[id].clone();
        column.extend_from_slice(&texts[lane][range]);
        id = next;
    }
    column.truncate(len);
    column
}
