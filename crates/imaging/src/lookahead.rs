//! A reader that can look ahead by any amount, and knows its position.

use std::io::{self, BufRead, BufReader, Read};

/// One layer of the input: the download, or what a decoder makes of the layer below.
pub struct Lookahead<'a> {
    /// Bytes taken from `inner` and not yet consumed, from `ahead[at]` on.
    ahead: Vec<u8>,
    at: usize,
    inner: Box<dyn BufRead + 'a>,
    position: u64,
}

impl<'a> Lookahead<'a> {
    pub fn new(inner: impl BufRead + 'a) -> Self {
        Self { ahead: Vec::new(), at: 0, inner: Box::new(inner), position: 0 }
    }

    /// The buffer is smaller than the sink's reads, which therefore pass it by without a copy.
    pub fn unbuffered(inner: impl Read + 'a) -> Self {
        Self::new(BufReader::with_capacity(32 << 10, inner))
    }

    /// How many bytes have been consumed.
    pub fn position(&self) -> u64 {
        self.position
    }

    /// The next `len` bytes, or fewer at the end, without consuming them.
    pub fn peek(&mut self, len: usize) -> io::Result<&[u8]> {
        let held = self.ahead.len() - self.at;
        if held == 0 && self.inner.fill_buf()?.len() >= len {
            return Ok(&self.inner.fill_buf()?[..len]);
        }
        if held < len {
            // Moving the bytes down only when half are spent keeps the cost linear.
            if self.at >= held {
                self.ahead.drain(..std::mem::take(&mut self.at));
            }
            self.ahead.reserve(len - held);
            (&mut self.inner).take((len - held) as u64).read_to_end(&mut self.ahead)?;
        }
        Ok(&self.ahead[self.at..self.ahead.len().min(self.at + len)])
    }

    /// The next `len` bytes, which must be there, without consuming them.
    pub fn peek_exact(&mut self, len: usize) -> io::Result<&[u8]> {
        Some(self.peek(len)?).filter(|bytes| bytes.len() == len).ok_or_else(truncated)
    }

    /// Consumes and returns the next `N` bytes, which must be there.
    pub fn array<const N: usize>(&mut self) -> io::Result<[u8; N]> {
        let bytes = *self.peek(N)?.first_chunk().ok_or_else(truncated)?;
        self.consume(N);
        Ok(bytes)
    }

    /// Consumes `len` bytes, which must be there.
    pub fn skip(&mut self, len: u64) -> io::Result<()> {
        if self.skip_up_to(len)? < len { Err(truncated()) } else { Ok(()) }
    }

    /// Consumes all that is left, which makes the layers below check their trailers.
    pub fn drain(&mut self) -> io::Result<()> {
        self.skip_up_to(u64::MAX).map(drop)
    }

    fn skip_up_to(&mut self, len: u64) -> io::Result<u64> {
        let mut done = 0;
        while done < len {
            let count = (self.fill_buf()?.len() as u64).min(len - done);
            if count == 0 {
                break;
            }
            self.consume(count as usize);
            done += count;
        }
        Ok(done)
    }
}

impl BufRead for Lookahead<'_> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.at < self.ahead.len() { Ok(&self.ahead[self.at..]) } else { self.inner.fill_buf() }
    }

    fn consume(&mut self, count: usize) {
        self.position += count as u64;
        if self.at < self.ahead.len() { self.at += count } else { self.inner.consume(count) }
    }
}

impl Read for Lookahead<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.at < self.ahead.len() {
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

/// The input ended where its format says that there is more.
pub fn truncated() -> io::Error {
    io::Error::other("the data ends early, so the file is truncated; copy or upload it again")
}

/// The input breaks its format's rules.
pub fn damaged(format: &str, problem: impl std::fmt::Display) -> io::Error {
    io::Error::other(format!("the {format} data is damaged ({problem}); copy or upload it again"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn peeks_skips_and_reads_agree_with_the_plain_bytes() {
        let mut random = fastrand::Rng::with_seed(3);
        let data: Vec<u8> = std::iter::repeat_with(|| random.u8(..)).take(20_000).collect();
        let mut input = Lookahead::new(BufReader::with_capacity(7, &data[..]));
        while let Some(rest) = data.get(input.position() as usize..).filter(|rest| rest.len() > 99)
        {
            let len = random.usize(..99);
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
        assert!(input.peek_exact(100).is_err() && input.skip(100).is_err());
    }
}
