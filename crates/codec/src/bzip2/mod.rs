//! bzip2, with its blocks decoded in parallel.
//!
//! Blocks are independent but carry no length, so the input is searched for their marks. The bits
//! between two marks go to a thread. If they turn out not to be a whole block, the second mark was
//! a chance pattern in the data, and the block is tried again up to the next one.

mod bits;
mod block;
mod bwt;
mod huffman;
pub mod marks;
mod runs;

use std::collections::VecDeque;
use std::io::{self, BufRead};
use std::thread::JoinHandle;

use self::block::{Block, BlockError};
use self::marks::{MARK_BITS, MarkKind};
use self::runs::RunExpander;
use crate::error::{damaged, truncated};
use crate::lookahead::Lookahead;
use crate::magic::Codec;
use crate::member::MemberDecoder;
use crate::resources::decoder_threads;

/// `BZh` and a digit.
const STREAM_HEADER_LEN: usize = 4;
const MARK_LEN: usize = MARK_BITS as usize / 8;
const CRC_BITS: u64 = 32;
/// No block of 900 kB is compressed to more than this.
const MAX_BLOCK_BITS: u64 = 8 * (3 << 20);
/// Each mark inside a block costs one more attempt to decode it. By chance there is hardly ever one.
const MAX_FALSE_MARKS: usize = 64;
/// How many more bytes to look at in each step of the search for a mark.
const SEARCH_STEP: usize = 128 << 10;

type BlockThread = JoinHandle<Result<Block, BlockError>>;

/// A mark that has been found and not yet passed.
struct PendingMark {
    /// In bits from the start of the input.
    position: u64,
    kind: MarkKind,
    /// Decodes its block. It is started once the next mark is known.
    thread: Option<BlockThread>,
    /// How many later marks have turned out to lie inside its block.
    false_marks: usize,
}

/// Decodes all the streams that follow each other directly. pbzip2 makes a stream of every block,
/// and one at a time they would leave all threads but one idle.
///
/// The input is consumed only up to the first pending mark, and peeked at beyond.
pub struct Bzip2Decoder {
    marks: VecDeque<PendingMark>,
    /// The bit from which to search for further marks.
    search_from: u64,
    /// How many blocks to decode at once.
    parallel_blocks: usize,
    /// Whether a stream header is next.
    is_between_streams: bool,
    /// The checksums of the current stream's blocks so far, combined.
    stream_crc: u32,
    /// The block that is being handed out.
    current: Option<RunExpander>,
}

impl Bzip2Decoder {
    pub fn new() -> Self {
        Self {
            marks: VecDeque::new(),
            search_from: 0,
            parallel_blocks: decoder_threads() + 1,
            is_between_streams: true,
            stream_crc: 0,
            current: None,
        }
    }

    /// Reads a stream's header. `false` means that there is no further stream.
    fn start_stream(&mut self, input: &mut Lookahead) -> io::Result<bool> {
        if Codec::detect(input.peek(STREAM_HEADER_LEN)?) != Some(Codec::Bzip2) {
            return Ok(false);
        }
        // A file that ends before the first mark is truncated, not damaged.
        input.peek_exact(STREAM_HEADER_LEN + MARK_LEN)?;
        input.consume(STREAM_HEADER_LEN);
        self.is_between_streams = false;
        self.stream_crc = 0;

        let stream_start = bit_position(input);
        self.marks.retain(|mark| mark.position >= stream_start);
        self.decode_ahead(input)?;
        if self.marks.front().is_none_or(|mark| mark.position != stream_start) {
            return Err(damaged("bzip2", "no block follows the header"));
        }
        Ok(true)
    }

    /// Finds more marks, and starts a thread for each block whose end is known.
    fn decode_ahead(&mut self, input: &mut Lookahead) -> io::Result<()> {
        while self.needs_more_marks() {
            if !self.find_next_mark(input)? {
                break;
            }
        }
        for index in 1..self.marks.len() {
            let end = self.marks[index].position;
            let mark = &mut self.marks[index - 1];
            if mark.kind == MarkKind::BlockStart && mark.thread.is_none() {
                mark.thread = Some(spawn_block_thread(input, mark.position, end)?);
            }
        }
        Ok(())
    }

    fn needs_more_marks(&self) -> bool {
        let blocks = self.marks.iter().filter(|mark| mark.kind == MarkKind::BlockStart).count();
        // The second limit ends the search in a series of streams that hold no block.
        blocks <= self.parallel_blocks && self.marks.len() <= 3 * self.parallel_blocks
    }

    /// Finds one more mark, unless the input ends or the longest block goes by without one.
    fn find_next_mark(&mut self, input: &mut Lookahead) -> io::Result<bool> {
        let base = bit_position(input);
        let last_mark = self.marks.back().map_or(base, |mark| mark.position);
        self.search_from = self.search_from.max(base);
        while self.search_from < last_mark + MAX_BLOCK_BITS {
            let wanted = ((self.search_from - base) / 8) as usize + SEARCH_STEP;
            let window = input.peek(wanted)?;
            if let Some(found) = marks::find(window, self.search_from - base) {
                let position = base + found.position;
                let kind = found.kind;
                self.marks.push_back(PendingMark { position, kind, thread: None, false_marks: 0 });
                self.search_from = position + 1;
                return Ok(true);
            }
            // A mark may straddle the end of the window.
            let window_end = base + window.len() as u64 * 8;
            self.search_from = self.search_from.max(window_end.saturating_sub(MARK_BITS));
            if window.len() < wanted {
                break;
            }
        }
        Ok(false)
    }

    /// Deals with the first pending mark: ends its stream, or waits for its block.
    fn advance(&mut self, input: &mut Lookahead) -> io::Result<()> {
        let mark = self.marks.front_mut().ok_or_else(truncated)?;
        if mark.kind == MarkKind::StreamEnd {
            let position = mark.position;
            return self.end_stream(input, position);
        }
        // A block has no thread if no mark was found to end it.
        let thread = mark.thread.take().ok_or_else(truncated)?;
        let decoded = thread.join().map_err(|_| io::Error::other("a decoding thread crashed"))?;
        match decoded {
            Ok(block) => {
                self.stream_crc = self.stream_crc.rotate_left(1) ^ block.crc;
                self.current = Some(RunExpander::new(block));
                let next_mark = self.marks[1].position;
                input.skip(next_mark / 8 - input.position())?;
                self.marks.pop_front();
            }
            Err(BlockError::Incomplete) if self.may_extend_first_block() => {
                self.marks[0].false_marks += 1;
                self.marks.remove(1);
            }
            Err(BlockError::Incomplete | BlockError::Damaged) => {
                return Err(damaged("bzip2", "a bad block"));
            }
            Err(BlockError::Randomised) => {
                return Err(io::Error::other(
                    "the bzip2 file has randomised blocks, which are obsolete; compress it again",
                ));
            }
        }
        self.decode_ahead(input)
    }

    /// Whether the second mark may be taken for a false one, and the first block for a longer one.
    fn may_extend_first_block(&self) -> bool {
        let bits_so_far = self.marks[1].position - self.marks[0].position;
        bits_so_far < MAX_BLOCK_BITS && self.marks[0].false_marks < MAX_FALSE_MARKS
    }

    /// Checks the checksum after the end mark at `mark_position`, and consumes the stream's end.
    fn end_stream(&mut self, input: &mut Lookahead, mark_position: u64) -> io::Result<()> {
        let crc_start = mark_position - bit_position(input) + MARK_BITS;
        // A stream is padded to whole bytes.
        let len = (crc_start + CRC_BITS).div_ceil(8) as usize;
        let stored_crc = marks::bits_at(input.peek_exact(len)?, crc_start, CRC_BITS);
        if stored_crc != Some(self.stream_crc.into()) {
            return Err(damaged("bzip2", "a wrong stream checksum"));
        }
        input.consume(len);
        self.is_between_streams = true;
        Ok(())
    }
}

fn bit_position(input: &Lookahead) -> u64 {
    input.position() * 8
}

/// Starts decoding the block between the marks at the bits `mark` and `next_mark` of the input.
fn spawn_block_thread(input: &mut Lookahead, mark: u64, next_mark: u64) -> io::Result<BlockThread> {
    let mark = (mark - bit_position(input)) as usize;
    let next_mark = (next_mark - bit_position(input)) as usize;
    // The next mark is copied too. If it is a false one, the block reads on into it, and must find
    // the real bits there to be reported as incomplete and not as damaged.
    let first_byte = mark / 8;
    let data = input.peek_exact(next_mark / 8 + MARK_LEN)?[first_byte..].to_vec();
    let start = mark + MARK_BITS as usize - first_byte * 8;
    let end = next_mark - first_byte * 8;
    std::thread::Builder::new().spawn(move || block::decode(&data, start, end))
}

impl MemberDecoder for Bzip2Decoder {
    fn read(&mut self, input: &mut Lookahead, output: &mut [u8]) -> io::Result<usize> {
        loop {
            if let Some(block) = &mut self.current {
                let count = block.read(output)?;
                if count > 0 {
                    return Ok(count);
                }
                self.current = None;
            }
            if self.is_between_streams && !self.start_stream(input)? {
                return Ok(0);
            }
            self.advance(input)?;
        }
    }
}

#[cfg(test)]
mod tests {
    use std::io::Read;

    use super::*;
    use crate::Decoder;

    fn compress(data: &[u8]) -> Vec<u8> {
        let mut packed = Vec::new();
        bzip2::read::BzEncoder::new(data, bzip2::Compression::new(1))
            .read_to_end(&mut packed)
            .unwrap();
        packed
    }

    fn decode(packed: &[u8]) -> io::Result<Vec<u8>> {
        let mut content = Vec::new();
        Decoder::new(Lookahead::new(packed), false).read_to_end(&mut content)?;
        Ok(content)
    }

    /// Noise over a few or all byte values, with runs of every awkward length, repeated or not.
    fn sample(random: &mut fastrand::Rng) -> Vec<u8> {
        let highest_value = random.u8(..) >> random.u8(..8);
        let mut data = Vec::new();
        for _ in 0..random.usize(..4000) >> random.u8(..12) {
            let len = [1, 1, 1, 1, 2, 3, 4, 5, 255, 259, 260][random.usize(..11)];
            data.extend(std::iter::repeat_n(random.u8(..=highest_value), len));
        }
        data.repeat(if data.len() < 300 { random.usize(1..900) } else { 1 })
    }

    #[test]
    fn decodes_what_libbz2_compresses() {
        for seed in 0..200 {
            let data = sample(&mut fastrand::Rng::with_seed(seed));
            assert!(decode(&compress(&data)).unwrap() == data, "seed {seed}");
        }
    }

    #[test]
    fn a_changed_bit_gives_an_error_or_the_same_content() {
        let mut errors = 0;
        for seed in 0..600 {
            let mut random = fastrand::Rng::with_seed(seed);
            let data = sample(&mut random);
            let mut packed = compress(&data);
            let at = random.usize(..packed.len()) >> random.u8(..4);
            packed[at] ^= 1 << random.u8(..8);
            match decode(&packed) {
                Ok(content) => assert!(content == data, "seed {seed}"),
                Err(_) => errors += 1,
            }
        }
        assert!(errors > 400, "{errors}");
    }

    /// A block's header has a 16-bit map for each row of byte values in use. Data with just the
    /// right values makes three of those maps spell a mark.
    #[test]
    fn a_false_mark_inside_a_block_is_ignored() {
        for mark in [marks::BLOCK_MARK, marks::END_MARK] {
            let values: Vec<u8> = (0..48).filter(|value| mark >> (47 - value) & 1 == 1).collect();
            let mut random = fastrand::Rng::with_seed(mark);
            let mut data: Vec<u8> =
                (0..400_000).map(|_| values[random.usize(..values.len())]).collect();
            data.dedup();
            let packed = compress(&data);
            // The true first mark is at bit 32.
            let second = marks::find(&packed, 33).unwrap();
            assert!(second.position < 200, "the first block holds no false mark");

            assert!(decode(&packed).unwrap() == data);
        }
    }

    /// The marks stand in for coded symbols, so each attempt runs out of bits at the next one.
    #[test]
    fn a_block_with_too_many_false_marks_is_an_error() {
        let mut random = fastrand::Rng::with_seed(1);
        let data: Vec<u8> = std::iter::repeat_with(|| random.u8(..)).take(90_000).collect();
        let packed = compress(&data);
        let mark = &packed[STREAM_HEADER_LEN..][..MARK_LEN];
        let with_marks = |count| [&packed[..9000], &mark.repeat(count)].concat();
        let error = |count| decode(&with_marks(count)).unwrap_err().to_string();
        assert!(error(MAX_FALSE_MARKS).contains("truncated"));
        assert!(error(MAX_FALSE_MARKS + 1).contains("a bad block"));
    }
}
