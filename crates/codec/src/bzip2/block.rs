//! Decoding one block, up to its last stage of run lengths.

use super::bits::BitReader;
use super::bwt;
use super::huffman::HuffmanTable;

const MAX_BLOCK_LEN: usize = 900_000;
const MIN_TABLES: usize = 2;
const MAX_TABLES: usize = 6;
/// How many symbols are decoded with one selector's table.
const SYMBOLS_PER_SELECTOR: usize = 50;
/// The symbols RUNA (0) and RUNB (1) spell the length of a run.
const RUNB: usize = 1;

/// Why some bits are not a block.
#[derive(Debug, PartialEq)]
pub enum BlockError {
    /// It needs more bits than were given.
    Incomplete,
    Damaged,
    /// A variant that bzip2 stopped writing in 1999.
    Randomised,
}

pub struct Block {
    /// Still run-length encoded: each four equal bytes are followed by a count of further ones.
    pub content: Vec<u8>,
    /// The checksum of the content once its runs are expanded.
    pub crc: u32,
}

/// Decodes the block that lies from bit `start`, just after its mark, exactly to bit `end`.
pub fn decode(data: &[u8], start: usize, end: usize) -> Result<Block, BlockError> {
    let mut bits = BitReader::new(data, start);
    let crc = bits.read(32) as u32;
    let is_randomised = bits.read_bit();
    let origin = bits.read(24);
    let last_column = read_last_column(&mut bits);

    // Whatever was made of the bits beyond `end` means nothing, so this comes first.
    if bits.position() > end {
        return Err(BlockError::Incomplete);
    }
    let last_column = last_column.ok_or(BlockError::Damaged)?;
    if is_randomised {
        return Err(BlockError::Randomised);
    }
    if bits.position() < end || origin >= last_column.len() {
        return Err(BlockError::Damaged);
    }
    Ok(Block { content: bwt::invert(last_column, origin), crc })
}

/// Reads the output of the Burrows-Wheeler transform. `None` if the bits are damaged.
fn read_last_column(bits: &mut BitReader) -> Option<Vec<u8>> {
    let used_bytes = read_used_bytes(bits);
    let table_count = bits.read(3);
    let selector_count = bits.read(15);
    if used_bytes.is_empty() || !(MIN_TABLES..=MAX_TABLES).contains(&table_count) {
        return None;
    }
    let selectors = read_selectors(bits, selector_count, table_count)?;

    // The symbols are RUNA and RUNB, each move-to-front rank but 0, and the end of the block.
    let symbol_count = used_bytes.len() + 2;
    let mut tables = Vec::with_capacity(table_count);
    for _ in 0..table_count {
        tables.push(HuffmanTable::read(bits, symbol_count)?);
    }
    decode_symbols(bits, &tables, &selectors, &used_bytes)
}

/// The byte values that occur in the block, in order. A map of 16 bits says which rows of 16 values
/// have any, and each such row has a map of its own.
fn read_used_bytes(bits: &mut BitReader) -> Vec<u8> {
    let set_bits = |map: usize| (0..16_u8).filter(move |index| map >> (15 - index) & 1 == 1);
    let mut used = Vec::with_capacity(256);
    for row in set_bits(bits.read(16)) {
        for column in set_bits(bits.read(16)) {
            used.push(row * 16 + column);
        }
    }
    used
}

/// Which table each group of symbols uses. Each is stored as a move-to-front rank, in unary.
fn read_selectors(bits: &mut BitReader, count: usize, table_count: usize) -> Option<Vec<usize>> {
    let mut recent: [usize; MAX_TABLES] = std::array::from_fn(|table| table);
    let mut selectors = Vec::with_capacity(count);
    for _ in 0..count {
        let rank = (0..table_count).find(|_| !bits.read_bit())?;
        recent[..=rank].rotate_right(1);
        selectors.push(recent[0]);
    }
    Some(selectors)
}

/// Undoes the Huffman coding, the runs of repeats and the move-to-front coding.
fn decode_symbols(
    bits: &mut BitReader,
    tables: &[HuffmanTable],
    selectors: &[usize],
    used_bytes: &[u8],
) -> Option<Vec<u8>> {
    let end_of_block = used_bytes.len() + 1;
    let mut recent = [0; 256];
    recent[..used_bytes.len()].copy_from_slice(used_bytes);

    let mut column = Vec::with_capacity(MAX_BLOCK_LEN);
    let mut run_len = 0;
    let mut digit_weight = 1;
    for selector in selectors {
        let table = &tables[*selector];
        for _ in 0..SYMBOLS_PER_SELECTOR {
            let symbol = table.decode(bits)?;
            if symbol <= RUNB {
                // A run's length is in base 2 with the digits 1 and 2, least significant first.
                run_len += digit_weight << symbol;
                digit_weight *= 2;
                if run_len > MAX_BLOCK_LEN {
                    return None;
                }
                continue;
            }
            if run_len > 0 {
                column.resize(column.len() + run_len, recent[0]);
                run_len = 0;
                digit_weight = 1;
            }
            if column.len() > MAX_BLOCK_LEN {
                return None;
            }
            if symbol == end_of_block {
                return Some(column);
            }
            // The rank is below 256 anyway. Saying so spares the bounds checks.
            let rank = (symbol - 1) % 256;
            column.push(move_to_front(&mut recent, rank));
        }
    }
    None
}

/// Moves the byte at `rank` to the front of `recent`, and returns it.
#[inline]
fn move_to_front(recent: &mut [u8; 256], rank: usize) -> u8 {
    let byte = recent[rank];
    match recent.first_chunk_mut::<16>() {
        // Most ranks are small, and then the move is a shift of one integer.
        Some(front) if rank < 16 => {
            let old = u128::from_le_bytes(*front);
            let up_to_rank = u128::MAX >> (8 * (15 - rank));
            let unmoved = old & !up_to_rank;
            let moved_back = (old << 8) & up_to_rank;
            *front = (unmoved | moved_back | u128::from(byte)).to_le_bytes();
        }
        _ => {
            recent.copy_within(..rank, 1);
            recent[0] = byte;
        }
    }
    byte
}
