//! gzip, as RFC 1952 describes it: a header, deflate data, and a trailer with a checksum.
//!
//! Runs of zeros get no special treatment. Calculating their CRC without reading them saves 1% at
//! most, even on an image that is 95% zeros; docs/performance.md has the measurements.

use std::io::{self, BufRead};

use flate2::{Decompress, FlushDecompress, Status};

use crate::error::{damaged, truncated};
use crate::lookahead::Lookahead;
use crate::member::MemberDecoder;

/// The magic number, the method, the flags, a time, and two more bytes that change nothing.
const FIXED_HEADER_LEN: usize = 10;
const FLAGS_AT: usize = 3;
const HEADER_CHECKSUM_LEN: u64 = 2;

// The flags, which say what follows the fixed header.
const HAS_HEADER_CHECKSUM: u8 = 0x02;
const HAS_EXTRA_FIELD: u8 = 0x04;
const HAS_NAME: u8 = 0x08;
const HAS_COMMENT: u8 = 0x10;
const RESERVED: u8 = 0xe0;

/// Decodes one gzip member.
pub struct GzipDecoder {
    inflater: Decompress,
    content_crc: crc32fast::Hasher,
    /// Whether the deflate data has ended, and the trailer is next.
    is_at_trailer: bool,
}

impl GzipDecoder {
    /// Reads the member's header.
    pub fn open(input: &mut Lookahead) -> io::Result<Self> {
        skip_header(input)?;
        let has_zlib_header = false;
        Ok(Self {
            inflater: Decompress::new(has_zlib_header),
            content_crc: crc32fast::Hasher::new(),
            is_at_trailer: false,
        })
    }

    /// Inflates the input that is at hand, and returns how many bytes that put in `output`.
    fn inflate_some(&mut self, input: &mut Lookahead, output: &mut [u8]) -> io::Result<usize> {
        let in_before = self.inflater.total_in();
        let out_before = self.inflater.total_out();
        let result = self.inflater.decompress(input.fill_buf()?, output, FlushDecompress::None);
        let status = result.map_err(|error| damaged("gzip", error))?;
        let consumed = (self.inflater.total_in() - in_before) as usize;
        let produced = (self.inflater.total_out() - out_before) as usize;
        input.consume(consumed);
        self.content_crc.update(&output[..produced]);

        if status == Status::StreamEnd {
            self.is_at_trailer = true;
        } else if consumed == 0 && produced == 0 {
            return Err(truncated());
        }
        Ok(produced)
    }

    fn check_trailer(&self, input: &mut Lookahead) -> io::Result<()> {
        let stored_crc = u32::from_le_bytes(input.read_array()?);
        let stored_len = u32::from_le_bytes(input.read_array()?);
        // Only the low 32 bits of the length are stored.
        let len = self.inflater.total_out() as u32;
        if stored_crc != self.content_crc.clone().finalize() || stored_len != len {
            return Err(damaged("gzip", "a wrong checksum or length"));
        }
        Ok(())
    }
}

/// Consumes the header, none of which is needed to decode the content.
fn skip_header(input: &mut Lookahead) -> io::Result<()> {
    let flags = input.read_array::<FIXED_HEADER_LEN>()?[FLAGS_AT];
    if flags & RESERVED != 0 {
        return Err(damaged("gzip", "unknown flags"));
    }
    if flags & HAS_EXTRA_FIELD != 0 {
        let len = u16::from_le_bytes(input.read_array()?);
        input.skip(len.into())?;
    }
    // The name and the comment each end in a NUL.
    if flags & HAS_NAME != 0 {
        input.skip_until(0)?;
    }
    if flags & HAS_COMMENT != 0 {
        input.skip_until(0)?;
    }
    if flags & HAS_HEADER_CHECKSUM != 0 {
        input.skip(HEADER_CHECKSUM_LEN)?;
    }
    Ok(())
}

impl MemberDecoder for GzipDecoder {
    fn read(&mut self, input: &mut Lookahead, output: &mut [u8]) -> io::Result<usize> {
        while !self.is_at_trailer {
            let count = self.inflate_some(input, output)?;
            if count > 0 {
                return Ok(count);
            }
        }
        self.check_trailer(input)?;
        Ok(0)
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use flate2::{Compression, GzBuilder};

    use super::*;
    use crate::Decoder;

    fn compress(header: GzBuilder, content: &str) -> Vec<u8> {
        let mut encoder = header.write(Vec::new(), Compression::fast());
        encoder.write_all(content.as_bytes()).unwrap();
        encoder.finish().unwrap()
    }

    fn decode(file: &[u8]) -> io::Result<String> {
        io::read_to_string(Decoder::new(Lookahead::new(file), false))
    }

    #[test]
    fn optional_header_fields_are_skipped() {
        let header = GzBuilder::new().extra(*b"a\0b").filename("name").comment("comment");
        assert_eq!(decode(&compress(header, "content")).unwrap(), "content");
    }

    #[test]
    fn a_change_to_any_byte_of_the_trailer_is_noticed() {
        let file = compress(GzBuilder::new(), "content");
        for position in file.len() - 8..file.len() {
            let mut changed = file.clone();
            changed[position] ^= 1;
            let error = decode(&changed).unwrap_err();
            assert!(error.to_string().contains("wrong checksum or length"), "{error}");
        }
    }
}
