//! bzip2, with its blocks decoded in parallel.
//!
//! Blocks are independent but carry no length, so the input is searched for their marks. The bits
//! between two marks go to a thread. If they turn out not to be a whole block, the second mark was
//! chance, and the block is tried again up to the next one.

mod marks;

use std::collections::VecDeque;
use std::io::{self, BufRead, Cursor, Read};
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};

use self::marks::{Kind, MARK_BITS};
use super::Member;
use crate::lookahead::{Lookahead, damaged, truncated};
use crate::sink::is_zero;

/// No block of 900 kB packs into more than this.
const MAX_BLOCK_BITS: u64 = 8 * (3 << 20);
const READ_STEP: usize = 128 << 10;
const PIECE_LEN: usize = 256 << 10;
/// Enough for an ordinary block to finish before its turn. One of long runs can unpack to 46 MB.
const PIECES_AHEAD: usize = 8;

/// What a block's thread sends.
enum Piece {
    Data(Vec<u8>),
    Zeros(u64),
    Done,
    /// The bits ran out before the block did. Nothing else has been sent.
    Incomplete,
    Damaged,
}

struct Mark {
    /// In bits from the start of the input.
    at: u64,
    kind: Kind,
    pieces: Option<Receiver<Piece>>,
}

/// Reads all the streams that follow each other directly, since pbzip2 makes one of every block.
/// Input is consumed only up to the first mark; the rest is looked at in place.
pub struct Bzip2 {
    marks: VecDeque<Mark>,
    /// The bit from which to search for further marks.
    searched: u64,
    blocks_ahead: usize,
    /// Whether a stream header is next.
    between_streams: bool,
    stream_crc: u32,
    data: Cursor<Vec<u8>>,
    zeros: u64,
}

impl Bzip2 {
    pub fn new() -> Self {
        Self {
            marks: VecDeque::new(),
            searched: 0,
            blocks_ahead: super::threads() + 2,
            between_streams: true,
            stream_crc: 0,
            data: Cursor::default(),
            zeros: 0,
        }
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
                self.marks.push_back(Mark { at: base + at, kind, pieces: None });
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
        let blocks = |all: &VecDeque<Mark>| all.iter().filter(|m| m.kind == Kind::Block).count();
        while blocks(&self.marks) <= self.blocks_ahead
            && self.marks.len() <= 3 * self.blocks_ahead
            && self.find_mark(input)?
        {}
        let base = input.position() * 8;
        for index in 1..self.marks.len() {
            // Part of the next mark comes along, so that no bit of the block is rounded away.
            let end = self.marks[index].at + 8 - base;
            let mark = &mut self.marks[index - 1];
            if mark.kind == Kind::Block && mark.pieces.is_none() {
                let window = input.peek((end / 8) as usize + 2)?;
                let mut stream = b"BZh9".to_vec();
                stream.extend(marks::realign(window, mark.at - base..end));
                let (sender, pieces) = sync_channel(PIECES_AHEAD);
                std::thread::Builder::new().spawn(move || decode_block(&stream, &sender))?;
                mark.pieces = Some(pieces);
            }
        }
        Ok(())
    }

    /// Takes one step. `false` means that there is no further stream.
    fn advance(&mut self, input: &mut Lookahead) -> io::Result<bool> {
        if self.between_streams {
            if super::Codec::of(input.peek(4)?) != Some(super::Codec::Bzip2) {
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
        }
        let mark = self.marks.front().ok_or_else(truncated)?;
        let bit = mark.at - input.position() * 8;
        let crc_end = (bit + MARK_BITS + 32).div_ceil(8) as usize;
        let crc = marks::bits(input.peek(crc_end)?, bit + MARK_BITS, 32).ok_or_else(truncated)?;
        if mark.kind == Kind::End {
            input.consume(crc_end);
            self.between_streams = true;
            return match crc == u64::from(self.stream_crc) {
                true => Ok(true),
                false => Err(damaged("bzip2", "a wrong stream checksum")),
            };
        }
        match mark.pieces.as_ref().ok_or_else(truncated)?.recv().unwrap_or(Piece::Damaged) {
            Piece::Data(data) => self.data = Cursor::new(data),
            Piece::Zeros(count) => self.zeros = count,
            Piece::Done => {
                self.stream_crc = self.stream_crc.rotate_left(1) ^ crc as u32;
                self.marks.pop_front();
                let next = self.marks.front().ok_or_else(truncated)?;
                input.skip(next.at / 8 - input.position())?;
                self.look_ahead(input)?;
            }
            Piece::Incomplete if self.marks[1].at - mark.at < MAX_BLOCK_BITS => {
                self.marks.remove(1);
                self.marks[0].pieces = None;
                self.look_ahead(input)?;
            }
            Piece::Incomplete | Piece::Damaged => return Err(damaged("bzip2", "a bad block")),
        }
        Ok(true)
    }
}

impl Member for Bzip2 {
    fn read(&mut self, input: &mut Lookahead, output: &mut [u8]) -> io::Result<usize> {
        loop {
            let zeros = self.zeros.min(output.len() as u64) as usize;
            output[..zeros].fill(0);
            self.zeros -= zeros as u64;
            let count = if zeros > 0 { zeros } else { self.data.read(output)? };
            if count > 0 || !self.advance(input)? {
                return Ok(count);
            }
        }
    }
}

/// Gives up as soon as nobody is listening.
fn decode_block(stream: &[u8], pieces: &SyncSender<Piece>) -> Option<()> {
    let mut state = bzip2::Decompress::new(false);
    let mut zeros = 0;
    let mut data = Vec::new();
    loop {
        data.clear();
        data.reserve_exact(PIECE_LEN);
        if state.decompress_vec(&stream[state.total_in() as usize..], &mut data).is_err() {
            return pieces.send(Piece::Damaged).ok();
        }
        if !data.is_empty() && is_zero(&data) {
            zeros += data.len() as u64;
            continue;
        }
        if zeros > 0 {
            pieces.send(Piece::Zeros(std::mem::take(&mut zeros))).ok()?;
        }
        if data.is_empty() {
            let whole = state.total_out() > 0;
            return pieces.send(if whole { Piece::Done } else { Piece::Incomplete }).ok();
        }
        pieces.send(Piece::Data(std::mem::take(&mut data))).ok()?;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::codec::Decoder;

    fn compress(data: &[u8]) -> Vec<u8> {
        let mut packed = Vec::new();
        bzip2::read::BzEncoder::new(data, bzip2::Compression::new(1))
            .read_to_end(&mut packed)
            .unwrap();
        packed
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

            let mut unpacked = Vec::new();
            Decoder::new(Lookahead::new(&packed[..]), false).read_to_end(&mut unpacked).unwrap();
            assert!(unpacked == data);
        }
    }
}
