//! bzip2, with its blocks decoded in parallel.
//!
//! Blocks are independent but carry no length, so the input is searched for their marks. The bits
//! between two marks go to a thread. If they turn out not to be a whole block, the second mark was
//! chance, and the block is tried again up to the next one.

mod block;
mod huffman;
pub mod marks;
mod runs;

use std::collections::VecDeque;
use std::io::{self, BufRead};
use std::thread::JoinHandle;

use self::block::{Block, Fault};
use self::marks::{Kind, MARK_BITS};
use self::runs::Runs;
use crate::error::{damaged, truncated};
use crate::lookahead::Lookahead;
use crate::magic::Codec;
use crate::member::MemberDecoder;

/// No block of 900 kB packs into more than this.
const MAX_BLOCK_BITS: u64 = 8 * (3 << 20);
/// Each mark inside a block costs one more attempt to decode it. By chance there is hardly ever one.
const MAX_FALSE_MARKS: usize = 64;
const READ_STEP: usize = 128 << 10;

struct Mark {
    /// In bits from the start of the input.
    at: u64,
    kind: Kind,
    decoding: Option<JoinHandle<Result<Block, Fault>>>,
    /// How many later marks have turned out to lie inside its block.
    false_marks: usize,
}

/// Reads all the streams that follow each other directly, since pbzip2 makes one of every block.
/// Input is consumed only up to the first mark; the rest is looked at in place.
pub struct Bzip2Decoder {
    marks: VecDeque<Mark>,
    /// The bit from which to search for further marks.
    searched: u64,
    blocks_ahead: usize,
    /// Whether a stream header is next.
    between_streams: bool,
    stream_crc: u32,
    current: Option<Runs>,
}

impl Bzip2Decoder {
    pub fn new() -> Self {
        let (marks, searched, stream_crc, current) = Default::default();
        let blocks_ahead = crate::decoder_threads() + 1;
        Self { marks, searched, blocks_ahead, between_streams: true, stream_crc, current }
    }

    /// Finds one more mark, unless the input ends or a block's length goes by without one.
    fn find_mark(&mut self, input: &mut Lookahead) -> io::Result<bool> {
        let base = input.position() * 8;
        let limit = self.marks.back().map_or(base, |mark| mark.at) + MAX_BLOCK_BITS;
        self.searched = self.searched.max(base);
        while self.searched < limit {
            let wanted = ((self.searched - base) / 8) as usize + READ_STEP;
            let window = input.peek(wanted)?;
            if let Some((at, kind)) = marks::find(window, self.searched - base) {
                self.marks.push_back(Mark { at: base + at, kind, decoding: None, false_marks: 0 });
                self.searched = base + at + 1;
                return Ok(true);
            }
            let end = base + window.len() as u64 * 8;
            self.searched = self.searched.max(end.saturating_sub(MARK_BITS));
            if window.len() < wanted {
                break;
            }
        }
        Ok(false)
    }

    /// Finds marks and starts a thread for each block whose end is known.
    fn look_ahead(&mut self, input: &mut Lookahead) -> io::Result<()> {
        let blocks = |all: &VecDeque<Mark>| all.iter().filter(|it| it.kind == Kind::Block).count();
        while blocks(&self.marks) <= self.blocks_ahead
            && self.marks.len() <= 3 * self.blocks_ahead
            && self.find_mark(input)?
        {}
        let base = input.position() * 8;
        for index in 1..self.marks.len() {
            let end = (self.marks[index].at - base) as usize;
            let mark = &mut self.marks[index - 1];
            if mark.kind == Kind::Block && mark.decoding.is_none() {
                // The next mark comes along, so that a block that runs into it is read truly.
                let (start, len) = ((mark.at - base) as usize, end / 8 + 6);
                let data = input.peek_exact(len)?[start / 8..].to_vec();
                let (start, end) = (start % 8 + MARK_BITS as usize, end - start / 8 * 8);
                mark.decoding = Some(
                    std::thread::Builder::new().spawn(move || block::decode(&data, start, end))?,
                );
            }
        }
        Ok(())
    }

    /// Reads a stream's header. `false` means that there is no further stream.
    fn start_stream(&mut self, input: &mut Lookahead) -> io::Result<bool> {
        if Codec::detect(input.peek(4)?) != Some(Codec::Bzip2) {
            return Ok(false);
        }
        input.peek_exact(10)?;
        input.consume(4);
        (self.between_streams, self.stream_crc) = (false, 0);
        self.marks.retain(|mark| mark.at >= input.position() * 8);
        self.look_ahead(input)?;
        if self.marks.front().is_none_or(|mark| mark.at != input.position() * 8) {
            return Err(damaged("bzip2", "no block follows the header"));
        }
        Ok(true)
    }

    /// Deals with the first mark.
    fn advance(&mut self, input: &mut Lookahead) -> io::Result<()> {
        let mark = self.marks.front_mut().ok_or_else(truncated)?;
        if mark.kind == Kind::End {
            let crc_at = mark.at - input.position() * 8 + MARK_BITS;
            let len = (crc_at + 32).div_ceil(8) as usize;
            if marks::bits(input.peek_exact(len)?, crc_at, 32) != Some(self.stream_crc.into()) {
                return Err(damaged("bzip2", "a wrong stream checksum"));
            }
            input.consume(len);
            self.between_streams = true;
            return Ok(());
        }
        let decoded = mark.decoding.take().ok_or_else(truncated)?.join();
        match decoded.map_err(|_| io::Error::other("a decoding thread crashed"))? {
            Ok(block) => {
                self.stream_crc = self.stream_crc.rotate_left(1) ^ block.crc;
                self.current = Some(Runs::new(block));
                input.skip(self.marks[1].at / 8 - input.position())?;
                self.marks.pop_front();
            }
            Err(Fault::Incomplete)
                if self.marks[1].at - self.marks[0].at < MAX_BLOCK_BITS
                    && self.marks[0].false_marks < MAX_FALSE_MARKS =>
            {
                self.marks[0].false_marks += 1;
                self.marks.remove(1);
            }
            Err(Fault::Incomplete | Fault::Damaged) => return Err(damaged("bzip2", "a bad block")),
            Err(Fault::Randomised) => {
                return Err(io::Error::other(
                    "the bzip2 file has randomised blocks, which are obsolete; compress it again",
                ));
            }
        }
        self.look_ahead(input)
    }
}

impl MemberDecoder for Bzip2Decoder {
    fn read(&mut self, input: &mut Lookahead, output: &mut [u8]) -> io::Result<usize> {
        loop {
            match self.current.as_mut().map_or(Ok(0), |block| block.read(output))? {
                0 => self.current = None,
                count => return Ok(count),
            }
            if self.between_streams && !self.start_stream(input)? {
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
        Decoder::new(Lookahead::new(packed), false).read_to_end(&mut content).map(|_| content)
    }

    /// Noise over a few or all byte values, with runs of every awkward length, repeated or not.
    fn sample(random: &mut fastrand::Rng) -> Vec<u8> {
        let (top, mut data) = (random.u8(..) >> random.u8(..8), Vec::new());
        for _ in 0..random.usize(..4000) >> random.u8(..12) {
            let len = [1, 1, 1, 1, 2, 3, 4, 5, 255, 259, 260][random.usize(..11)];
            data.extend(std::iter::repeat_n(random.u8(..=top), len));
        }
        data.repeat(if data.len() < 300 { random.usize(1..900) } else { 1 })
    }

    #[test]
    fn what_libbz2_packs_comes_back() {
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
    fn a_mark_inside_a_block_is_seen_through() {
        for mark in [0x3141_5926_5359_u64, 0x1772_4538_5090] {
            let values: Vec<u8> = (0..48).filter(|value| mark >> (47 - value) & 1 == 1).collect();
            let mut random = fastrand::Rng::with_seed(mark);
            let mut data: Vec<u8> =
                (0..400_000).map(|_| values[random.usize(..values.len())]).collect();
            data.dedup();
            let packed = compress(&data);
            let (second, _) = marks::find(&packed, 33).unwrap();
            assert!(second < 200, "the first block holds no false mark");

            assert!(decode(&packed).unwrap() == data);
        }
    }

    /// The marks stand in for coded symbols, so each attempt runs out of bits at the next one.
    #[test]
    fn a_block_full_of_marks_is_given_up() {
        let mut random = fastrand::Rng::with_seed(1);
        let data: Vec<u8> = std::iter::repeat_with(|| random.u8(..)).take(90_000).collect();
        let packed = compress(&data);
        let with_marks = |count| [&packed[..9000], &packed[4..10].repeat(count)].concat();
        let error = |count| decode(&with_marks(count)).unwrap_err().to_string();
        assert!(error(MAX_FALSE_MARKS).contains("truncated"));
        assert!(error(MAX_FALSE_MARKS + 1).contains("a bad block"));
    }
}
