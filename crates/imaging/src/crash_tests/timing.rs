//! Seeded choices in the place of the timing of threads.

use std::io::{self, BufReader, Read};
use std::sync::Mutex;
use std::sync::mpsc::{Receiver, TryRecvError};

use fastrand::Rng;
use tinplate_codec::Lookahead;
use tinplate_prefetch::Prefetcher;

use crate::sink::WriteRequest;
use crate::timing::Timing;

pub struct SeededTiming {
    /// How often the writer finds its queue empty. A fast network makes it rare.
    idle_percent: u8,
    /// The length of the pieces in which the download arrives.
    piece_len: usize,
    /// Only the writing thread draws from it.
    random: Mutex<Rng>,
}

impl SeededTiming {
    pub fn new(seed: u64) -> Self {
        let mut random = Rng::with_seed(seed);
        Self {
            idle_percent: random.choice([0, 30, 60, 90]).unwrap(),
            piece_len: random.usize(1 << 10..=512 << 10),
            random: Mutex::new(random),
        }
    }
}

impl Timing for SeededTiming {
    fn poll_queue(&self, requests: &Receiver<WriteRequest>) -> Result<WriteRequest, TryRecvError> {
        let is_idle = self.random.lock().unwrap().u8(..100) < self.idle_percent;
        if is_idle {
            return Err(TryRecvError::Empty);
        }
        // This waits, so that it makes no difference how far the decoding thread has got.
        requests.recv().map_err(|_| TryRecvError::Disconnected)
    }

    fn read_download<'a>(&self, download: &'a mut Prefetcher) -> Lookahead<'a> {
        Lookahead::new(BufReader::with_capacity(self.piece_len, WholeReads(download)))
    }
}

/// Fills each buffer completely, however the network has divided the bytes.
struct WholeReads<'a>(&'a mut Prefetcher);

impl Read for WholeReads<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut filled = 0;
        while filled < buffer.len() {
            match self.0.read(&mut buffer[filled..]) {
                Ok(0) => break,
                Ok(count) => filled += count,
                // The bytes so far go first. The prefetcher repeats its error on the next read.
                Err(_) if filled > 0 => break,
                Err(error) => return Err(error),
            }
        }
        Ok(filled)
    }
}

impl Drop for WholeReads<'_> {
    /// Lets an abandoned download run to its end. Its thread would otherwise outlive the schedule,
    /// and its retries could reach the server of a later one that was given the same port.
    fn drop(&mut self) {
        let _ = io::copy(self.0, &mut io::sink());
    }
}
