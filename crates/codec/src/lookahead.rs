//! A reader that can look ahead by any amount, and knows its position.

use std::io::{self, BufRead, BufReader, Read};

use crate::error::truncated;

/// Smaller than the reads of the imaging pipeline, which therefore bypass it without a copy.
const SMALL_BUFFER_LEN: usize = 32 << 10;

/// One layer of the input: the download, or what a decoder makes of the layer below.
pub struct Lookahead<'a> {
    inner: Box<dyn BufRead + 'a>,
    /// Bytes that a peek has taken from `inner`. Those from `peeked_start` on are not consumed yet.
    peeked: Vec<u8>,
    peeked_start: usize,
    position: u64,
}

impl<'a> Lookahead<'a> {
    /// Looks ahead in a reader that has a buffer of its own.
    pub fn new(inner: impl BufRead + 'a) -> Self {
        Self { inner: Box::new(inner), peeked: Vec::new(), peeked_start: 0, position: 0 }
    }

    /// Looks ahead in a reader that has no buffer, by giving it a small one.
    pub fn from_unbuffered(inner: impl Read + 'a) -> Self {
        Self::new(BufReader::with_capacity(SMALL_BUFFER_LEN, inner))
    }

    /// How many bytes have been consumed.
    pub fn position(&self) -> u64 {
        self.position
    }

    /// The next `len` bytes, or fewer at the end, without consuming them.
    pub fn peek(&mut self, len: usize) -> io::Result<&[u8]> {
        let held = self.peeked_len();
        // No copy is needed if the inner reader's buffer has them all.
        if held == 0 && self.inner.fill_buf()?.len() >= len {
            return Ok(&self.inner.fill_buf()?[..len]);
        }
        if held < len {
            // Moving the bytes down only when half are consumed keeps the cost linear.
            if self.peeked_start >= held {
                self.peeked.drain(..self.peeked_start);
                self.peeked_start = 0;
            }
            let missing = len - held;
            self.peeked.reserve(missing);
            self.inner.by_ref().take(missing as u64).read_to_end(&mut self.peeked)?;
        }
        let end = self.peeked.len().min(self.peeked_start + len);
        Ok(&self.peeked[self.peeked_start..end])
    }

    /// The next `len` bytes, which must be there, without consuming them.
    pub fn peek_exact(&mut self, len: usize) -> io::Result<&[u8]> {
        let bytes = self.peek(len)?;
        if bytes.len() < len {
            return Err(truncated());
        }
        Ok(bytes)
    }

    /// The next `N` bytes, which must be there, without consuming them.
    pub fn peek_array<const N: usize>(&mut self) -> io::Result<[u8; N]> {
        self.peek(N)?.first_chunk().copied().ok_or_else(truncated)
    }

    /// Consumes and returns the next `N` bytes, which must be there.
    pub fn read_array<const N: usize>(&mut self) -> io::Result<[u8; N]> {
        let bytes = self.peek_array()?;
        self.consume(N);
        Ok(bytes)
    }

    /// Consumes `len` bytes, which must be there.
    pub fn skip(&mut self, len: u64) -> io::Result<()> {
        if self.skip_up_to(len)? < len {
            return Err(truncated());
        }
        Ok(())
    }

    /// Consumes all that is left, which makes the layers below check their trailers.
    pub fn drain(&mut self) -> io::Result<()> {
        self.skip_up_to(u64::MAX)?;
        Ok(())
    }

    /// Consumes `len` bytes, or fewer at the end, and returns how many.
    fn skip_up_to(&mut self, len: u64) -> io::Result<u64> {
        let mut skipped = 0;
        while skipped < len {
            let available = self.fill_buf()?.len() as u64;
            if available == 0 {
                break;
            }
            let count = available.min(len - skipped);
            self.consume(count as usize);
            skipped += count;
        }
        Ok(skipped)
    }

    fn peeked_len(&self) -> usize {
        self.peeked.len() - self.peeked_start
    }
}

impl BufRead for Lookahead<'_> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.peeked_len() > 0 {
            return Ok(&self.peeked[self.peeked_start..]);
        }
        self.inner.fill_buf()
    }

    fn consume(&mut self, count: usize) {
        self.position += count as u64;
        if self.peeked_len() > 0 {
            self.peeked_start += count;
        } else {
            self.inner.consume(count);
        }
    }
}

impl Read for Lookahead<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.peeked_len() > 0 {
            return read_buffered(self, buffer);
        }
        let count = self.inner.read(buffer)?;
        self.position += count as u64;
        Ok(count)
    }
}

/// [`Read::read`] in terms of [`BufRead`].
pub fn read_buffered(reader: &mut impl BufRead, buffer: &mut [u8]) -> io::Result<usize> {
    let count = reader.fill_buf()?.read(buffer)?;
    reader.consume(count);
    Ok(count)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn peeks_skips_and_reads_agree_with_the_plain_bytes() {
        const MAX_STEP: usize = 99;
        let mut random = fastrand::Rng::with_seed(3);
        let data: Vec<u8> = std::iter::repeat_with(|| random.u8(..)).take(20_000).collect();
        let mut input = Lookahead::new(BufReader::with_capacity(7, &data[..]));
        loop {
            let rest = &data[input.position() as usize..];
            if rest.len() <= MAX_STEP {
                break;
            }
            let len = random.usize(..MAX_STEP);
            match random.u8(..3) {
                0 => assert_eq!(input.peek(len).unwrap(), &rest[..len]),
                1 => input.skip(len as u64).unwrap(),
                _ => {
                    let mut buffer = vec![0; len];
                    input.read_exact(&mut buffer).unwrap();
                    assert_eq!(buffer, rest[..len]);
                }
            }
        }
        assert!(input.peek_exact(MAX_STEP + 1).is_err());
        assert!(input.skip(MAX_STEP as u64 + 1).is_err());
    }
}
