//! gzip. The checksum is kept here and not by the inflater, because that of a run of zeros can be
//! calculated instead of read, which is a third of the work on a mostly empty disk.

use std::io::{self, BufRead};

use crc32fast::Hasher;
use flate2::{Decompress, FlushDecompress, Status};

use crate::error::{damaged, truncated};
use crate::lookahead::Lookahead;
use crate::member::MemberDecoder;
use crate::zeros::is_zero;

const HEADER_CHECKSUM: u8 = 0x02;
const EXTRA: u8 = 0x04;
const NAME: u8 = 0x08;
const COMMENT: u8 = 0x10;
const RESERVED: u8 = 0xe0;

pub struct GzipDecoder {
    inflater: Decompress,
    crc: u32,
    ended: bool,
}

impl GzipDecoder {
    pub fn open(input: &mut Lookahead) -> io::Result<Self> {
        let [_, _, _, flags, ..] = input.read_array::<10>()?;
        if flags & RESERVED != 0 {
            return Err(damaged("gzip", "unknown flags"));
        }
        if flags & EXTRA != 0 {
            let len = u16::from_le_bytes(input.read_array()?);
            input.skip(len.into())?;
        }
        for _ in 0..(flags & (NAME | COMMENT)).count_ones() {
            input.skip_until(0)?;
        }
        input.skip(if flags & HEADER_CHECKSUM != 0 { 2 } else { 0 })?;
        Ok(Self { inflater: Decompress::new(false), crc: 0, ended: false })
    }
}

impl MemberDecoder for GzipDecoder {
    fn read(&mut self, input: &mut Lookahead, output: &mut [u8]) -> io::Result<usize> {
        let inflater = &mut self.inflater;
        while !self.ended {
            let before = (inflater.total_in(), inflater.total_out());
            let status = inflater.decompress(input.fill_buf()?, output, FlushDecompress::None);
            self.ended = status.map_err(|error| damaged("gzip", error))? == Status::StreamEnd;
            let (read, written) = (inflater.total_in() - before.0, inflater.total_out() - before.1);
            input.consume(read as usize);
            if written > 0 {
                self.crc = extend(self.crc, &output[..written as usize]);
                return Ok(written as usize);
            }
            if read == 0 && !self.ended {
                return Err(truncated());
            }
        }
        let expected = [self.crc, inflater.total_out() as u32].map(u32::to_le_bytes);
        match [input.read_array()?, input.read_array()?] == expected {
            true => Ok(0),
            false => Err(damaged("gzip", "a wrong checksum or length")),
        }
    }
}

/// The CRC of what had `crc`, followed by `data`.
fn extend(crc: u32, data: &[u8]) -> u32 {
    if is_zero(data) {
        // Zeros only shift the register, and combining with an empty one does just that.
        let mut register = Hasher::new_with_initial(!crc);
        register.combine(&Hasher::new_with_initial_len(0, data.len() as u64));
        return !register.finalize();
    }
    let mut hasher = Hasher::new_with_initial(crc);
    hasher.update(data);
    hasher.finalize()
}

#[cfg(test)]
mod tests {
    use std::io::{Read, Write};

    use super::*;
    use crate::Decoder;

    #[test]
    fn the_shortcut_for_zeros_gives_the_plain_crc() {
        for len in [1, 31, 4096, 262_145] {
            let whole = [b"start", &vec![0; len][..]].concat();
            assert_eq!(extend(extend(0, b"start"), &whole[5..]), crc32fast::hash(&whole));
        }
    }

    #[test]
    fn optional_header_fields_are_skipped() {
        let header = flate2::GzBuilder::new().extra(*b"a\0b").filename("name").comment("comment");
        let mut file = header.write(Vec::new(), flate2::Compression::fast());
        file.write_all(b"content").unwrap();
        let (file, mut content) = (file.finish().unwrap(), String::new());
        Decoder::new(Lookahead::new(&file[..]), false).read_to_string(&mut content).unwrap();
        assert_eq!(content, "content");
    }
}
