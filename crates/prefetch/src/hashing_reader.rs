//! Hashing on the reader's own thread, for bytes that only exist after decoding.

use std::io::{self, Read};

use tinplate_fetch::Verifier;

/// A reader that feeds a verifier with all that is read through it.
pub struct HashingReader<'a, R> {
    inner: R,
    verifier: Option<&'a mut Verifier>,
}

impl<'a, R> HashingReader<'a, R> {
    /// Without a verifier it only passes the bytes on.
    pub fn new(inner: R, verifier: Option<&'a mut Verifier>) -> Self {
        Self { inner, verifier }
    }

    /// A copy of the verifier, fed with the bytes that have been read so far.
    pub fn snapshot(&self) -> Option<Verifier> {
        self.verifier.as_deref().cloned()
    }
}

impl<R: Read> Read for HashingReader<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.inner.read(buffer)?;
        if let Some(verifier) = &mut self.verifier {
            verifier.update(&buffer[..count]);
        }
        Ok(count)
    }
}
