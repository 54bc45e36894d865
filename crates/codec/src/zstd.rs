//! zstd, with long runs of zeros taken past the decoder.
//!
//! A disk image is mostly blocks that say "128 KiB of zeros". Once the decoder's window holds
//! nothing else, more of them change nothing in it, so they are left out of what it is fed. It is
//! given a header without a size or checksum, and both are checked here.

use std::io::{self, BufRead};
use std::thread::JoinHandle;

use tinplate_action::units;
use xxhash_rust::xxh64::Xxh64;
use zstd::stream::raw::{Decoder, Operation};
use zstd::zstd_safe::DParameter;

use crate::error::{damaged, truncated};
use crate::lookahead::Lookahead;
use crate::member::MemberDecoder;
use crate::zeros::is_zero;

const MAX_WINDOW_LOG: u32 = 31;
const MAX_HEADER_LEN: usize = 18;
const MAX_BLOCK_LEN: u64 = 128 << 10;
const SINGLE_SEGMENT: u8 = 0x20;
const RESERVED: u8 = 0x08;
const CHECKSUM: u8 = 0x04;

struct Header {
    len: usize,
    /// As an exponent and a mantissa.
    window_code: u8,
    content_size: Option<u64>,
    has_checksum: bool,
}

impl Header {
    fn parse(start: &[u8]) -> io::Result<Self> {
        let flags = *start.get(4).ok_or_else(truncated)?;
        let single = flags & SINGLE_SEGMENT != 0;
        let mut len = 5;
        let mut field = |width: usize| {
            len += width;
            let bytes = start.get(len - width..len).ok_or_else(truncated)?;
            io::Result::Ok(bytes.iter().rev().fold(0, |value, byte| value << 8 | u64::from(*byte)))
        };
        let mut window_code = field(usize::from(!single))? as u8;
        if field([0, 1, 2, 4][usize::from(flags & 3)])? != 0 || flags & RESERVED != 0 {
            return Err(damaged("zstd", "it needs a dictionary, or has unknown flags"));
        }
        let width = [usize::from(single), 2, 4, 8][usize::from(flags >> 6)];
        let size = field(width)? + if width == 2 { 256 } else { 0 };
        if single {
            window_code = (0..u8::MAX).find(|code| window_len(*code) >= size).unwrap_or(u8::MAX);
        }
        let content_size = (width > 0).then_some(size);
        Ok(Self { len, window_code, content_size, has_checksum: flags & CHECKSUM != 0 })
    }
}

fn window_len(code: u8) -> u64 {
    (8 + u64::from(code & 7)) << (7 + (code >> 3))
}

/// How long the content of the zstd frame at `start` is, if its header says.
pub fn content_size(start: &[u8]) -> Option<u64> {
    (crate::Codec::detect(start)? == crate::Codec::Zstd).then_some(())?;
    Header::parse(start).ok()?.content_size
}

/// A block's three-byte header.
struct Block {
    is_last: bool,
    is_run: bool,
    size: u64,
}

impl Block {
    fn parse([low, middle, high]: [u8; 3]) -> Self {
        let size = (u32::from_le_bytes([low, middle, high, 0]) >> 3).into();
        Self { is_last: low & 1 == 1, is_run: low >> 1 & 3 == 1, size }
    }
}

pub struct ZstdDecoder {
    header: Header,
    decoder: Decoder<'static>,
    /// The bytes of the current block that the decoder has yet to get.
    unfed: usize,
    in_last_block: bool,
    /// How many of the latest bytes from the decoder are known to be zeros.
    trailing_zeros: u64,
    /// Zeros that have been taken past the decoder and not yet handed out.
    skipped: u64,
    total: u64,
    hash: Xxh64,
    /// Has the hash while it adds those zeros to it.
    hashing: Option<JoinHandle<Xxh64>>,
}

impl ZstdDecoder {
    pub fn open(input: &mut Lookahead) -> io::Result<Self> {
        let header = Header::parse(input.peek(MAX_HEADER_LEN)?)?;
        input.consume(header.len);
        let window = window_len(header.window_code);
        let used = window.min(header.content_size.unwrap_or(u64::MAX));
        // Small frames can come by the thousand, and are not worth a look at the memory.
        if window > 1 << MAX_WINDOW_LOG
            || used > 16 << 20 && used > crate::resources::available_memory()
        {
            return Err(io::Error::other(format!(
                "the zstd window needs {} of memory, more than there is to spare; compress the \
                 image again without --long",
                units::bytes(window)
            )));
        }
        let mut decoder = Decoder::new()?;
        decoder.set_parameter(DParameter::WindowLogMax(MAX_WINDOW_LOG))?;
        decoder.run_on_buffers(&[0x28, 0xb5, 0x2f, 0xfd, 0, header.window_code], &mut [])?;
        let (unfed, in_last_block, trailing_zeros, skipped, total, hashing) = Default::default();
        let hash = Xxh64::new(0);
        Ok(Self {
            header,
            decoder,
            unfed,
            in_last_block,
            trailing_zeros,
            skipped,
            total,
            hash,
            hashing,
        })
    }

    fn hash(&mut self) -> io::Result<&mut Xxh64> {
        if let Some(thread) = self.hashing.take() {
            self.hash = thread.join().map_err(|_| io::Error::other("a hashing thread crashed"))?;
        }
        Ok(&mut self.hash)
    }

    /// Moves on to the next block, or past all the blocks of zeros that are at hand.
    fn next_block(&mut self, input: &mut Lookahead) -> io::Result<()> {
        let window = window_len(self.header.window_code);
        let block = Block::parse(*input.peek(3)?.first_chunk().ok_or_else(truncated)?);
        if block.is_run && self.trailing_zeros >= window {
            let runs = input.fill_buf()?.as_chunks().0.iter().map_while(
                |[header @ .., value]: &[u8; 4]| {
                    let Block { is_last, is_run, size } = Block::parse(*header);
                    let is_sound = (1..=MAX_BLOCK_LEN.min(window)).contains(&size);
                    (is_run && *value == 0 && is_sound && !is_last).then_some(size)
                },
            );
            // A bound on one step, so that a failure elsewhere does not wait for the hash.
            let (count, len) =
                runs.take(8192).fold((0, 0), |(count, len), size| (count + 1, len + size));
            if count > 0 {
                input.consume(count * 4);
                return self.skip(len);
            }
        }
        self.unfed = 3 + if block.is_run { 1 } else { block.size as usize };
        self.in_last_block = block.is_last;
        Ok(())
    }

    fn skip(&mut self, len: u64) -> io::Result<()> {
        static ZEROS: [u8; 4096] = [0; 4096];
        self.skipped = len;
        self.total += len;
        if self.header.has_checksum {
            let mut hash = self.hash()?.clone();
            self.hashing = Some(std::thread::Builder::new().spawn(move || {
                (0..len / 4096).for_each(|_| hash.update(&ZEROS));
                hash.update(&ZEROS[..(len % 4096) as usize]);
                hash
            })?);
        }
        Ok(())
    }

    fn finish(&mut self, input: &mut Lookahead) -> io::Result<usize> {
        let checksum = (self.hash()?.digest() as u32).to_le_bytes();
        let is_sound = self.header.content_size.is_none_or(|size| size == self.total)
            && (!self.header.has_checksum || input.read_array()? == checksum);
        if is_sound { Ok(0) } else { Err(damaged("zstd", "a wrong checksum or length")) }
    }
}

impl MemberDecoder for ZstdDecoder {
    fn read(&mut self, input: &mut Lookahead, output: &mut [u8]) -> io::Result<usize> {
        while self.skipped == 0 {
            let packed = if self.unfed == 0 { &[] } else { input.fill_buf()? };
            let packed = &packed[..packed.len().min(self.unfed)];
            let step = self
                .decoder
                .run_on_buffers(packed, output)
                .map_err(|error| damaged("zstd", error))?;
            input.consume(step.bytes_read);
            self.unfed -= step.bytes_read;
            let (content, len) = (&output[..step.bytes_written], step.bytes_written as u64);
            if len > 0 {
                self.total += len;
                self.trailing_zeros = if is_zero(content) { self.trailing_zeros + len } else { 0 };
                if self.header.has_checksum {
                    self.hash()?.update(content);
                }
                return Ok(content.len());
            }
            match (self.unfed, step.bytes_read) {
                (0, _) if self.in_last_block => return self.finish(input),
                (0, _) => self.next_block(input)?,
                (_, 0) => return Err(truncated()),
                _ => {}
            }
        }
        let count = self.skipped.min(output.len() as u64) as usize;
        output[..count].fill(0);
        self.skipped -= count as u64;
        Ok(count)
    }
}

#[cfg(test)]
mod tests {
    use std::io::{BufReader, Read, Write};

    use tinplate_rig::data::noise;

    use super::*;

    fn decode(file: &[u8], input_len: usize) -> io::Result<Vec<u8>> {
        let input = Lookahead::new(BufReader::with_capacity(input_len, file));
        let mut content = Vec::new();
        crate::Decoder::new(input, false).read_to_end(&mut content).map(|_| content)
    }

    /// The same noise recurs on both sides of each run, so that matches reach across short ones.
    #[test]
    fn runs_around_the_windows_length_decode_as_libzstd_decodes_them() {
        let mut random = fastrand::Rng::with_seed(6);
        for round in 0..40 {
            let mut content = Vec::new();
            for _ in 0..random.usize(..5) {
                content.extend(noise(1, random.usize(..9000)));
                content.extend_from_slice(&vec![
                    [0, 0, 0, 7][random.usize(..4)];
                    random.usize(..1_500_000)
                ]);
            }
            let mut encoder = zstd::Encoder::new(Vec::new(), 3).unwrap();
            encoder.window_log(random.u32(10..22)).unwrap();
            encoder.include_checksum(round % 2 == 0).unwrap();
            encoder.set_pledged_src_size((round % 3 > 0).then_some(content.len() as u64)).unwrap();
            encoder.write_all(&content).unwrap();
            let file = encoder.finish().unwrap();
            assert!(
                decode(&file, [5, 1 << 20][round % 4 / 2]).unwrap() == content,
                "round {round}"
            );
        }
    }

    #[test]
    fn a_missing_block_of_zeros_is_noticed() {
        for (checksum, size) in [(true, None), (false, Some(4 << 20))] {
            let mut encoder = zstd::Encoder::new(Vec::new(), 1).unwrap();
            encoder.include_checksum(checksum).unwrap();
            encoder.set_pledged_src_size(size).unwrap();
            encoder.write_all(&vec![0; 4 << 20]).unwrap();
            let mut file = encoder.finish().unwrap();
            let at = file.windows(4).rposition(|block| block == [2, 0, 0x10, 0]).unwrap();
            file.drain(at..at + 4);
            assert!(
                decode(&file, 4096).unwrap_err().to_string().contains("wrong checksum or length")
            );
        }
    }
}
