//! The download and its hashing, each on a thread, seen by the decoder as one reader.

use std::io::{self, BufRead, Read};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::thread::{self, JoinHandle};

use anyhow::{Context, anyhow};
use tinplate_fetch::{Stream, Verifier};

use crate::lookahead::read_buffered;
use crate::meter::Meter;

const BLOCK_LEN: usize = 512 << 10;
const BLOCKS: usize = 12;

/// A buffer and how much of it is filled.
type Block = (Vec<u8>, usize);

/// Dropping this does not wait for its threads, which may be sleeping between retries.
pub struct Intake {
    filled: Receiver<Block>,
    free: Sender<Vec<u8>>,
    current: Block,
    consumed: usize,
    download: Option<JoinHandle<anyhow::Result<Option<u128>>>>,
    /// How the download ended, once it has: the stream's fingerprint, or why it failed.
    end: Option<anyhow::Result<Option<u128>>>,
    hashing: Option<JoinHandle<Vec<Verifier>>>,
    meter: Meter,
}

/// What is known once every byte has been taken in.
pub struct Receipt {
    pub fingerprint: Option<u128>,
    /// The verifiers that were given, fed with all the bytes.
    pub verifiers: Vec<Verifier>,
}

impl Intake {
    pub fn start(stream: Stream, verifiers: Vec<Verifier>, meter: &Meter) -> io::Result<Self> {
        let (free, empty) = channel();
        for _ in 0..BLOCKS {
            let _ = free.send(vec![0; BLOCK_LEN]);
        }
        let (downloaded, mut filled) = channel();
        let download = thread::Builder::new().spawn(move || download(stream, empty, downloaded))?;
        let mut hashing = None;
        if !verifiers.is_empty() {
            let (hashed, next) = channel();
            let (blocks, meter) = (std::mem::replace(&mut filled, next), meter.clone());
            hashing =
                Some(thread::Builder::new().spawn(move || hash(verifiers, blocks, hashed, meter))?);
        }
        let (download, current, meter) = (Some(download), Block::default(), meter.clone());
        Ok(Self { filled, free, current, consumed: 0, download, end: None, hashing, meter })
    }

    /// The source's own error, if that is why a read failed. Decoders blur it on the way up.
    pub fn take_failure(&mut self) -> Option<anyhow::Error> {
        self.end.take_if(|end| end.is_err())?.err()
    }

    /// To be called when a read has found the end.
    pub fn finish(self) -> anyhow::Result<Receipt> {
        let fingerprint = self.end.context("the source was not read to its end")??;
        let verifiers = self.hashing.map(JoinHandle::join).transpose();
        let verifiers = verifiers.map_err(|_| anyhow!("the hashing thread crashed"))?;
        Ok(Receipt { fingerprint, verifiers: verifiers.unwrap_or_default() })
    }
}

fn download(
    mut stream: Stream,
    empty: Receiver<Vec<u8>>,
    filled: Sender<Block>,
) -> anyhow::Result<Option<u128>> {
    let mut first = true;
    loop {
        let mut buffer = empty.recv()?;
        let len = stream.fill(&mut buffer)?;
        if len == 0 {
            return Ok(stream.fingerprint());
        }
        if std::mem::take(&mut first) && crate::codec::Codec::of(&buffer[..len]).is_some() {
            stream.rely_on_end_marker();
        }
        filled.send((buffer, len))?;
    }
}

fn hash(
    mut verifiers: Vec<Verifier>,
    blocks: Receiver<Block>,
    hashed: Sender<Block>,
    meter: Meter,
) -> Vec<Verifier> {
    for (buffer, len) in blocks {
        let update = || verifiers.iter_mut().for_each(|verifier| verifier.update(&buffer[..len]));
        meter.time(|counts| &mut counts.hashing, update);
        if hashed.send((buffer, len)).is_err() {
            break;
        }
    }
    verifiers
}

impl BufRead for Intake {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.consumed == self.current.1 {
            let (used, _) = std::mem::take(&mut self.current);
            self.consumed = 0;
            if !used.is_empty() {
                let _ = self.free.send(used);
            }
            match self.meter.time(|counts| &mut counts.waited_for_intake, || self.filled.recv()) {
                Ok(block) => {
                    let mut counts = self.meter.counts();
                    counts.read += block.1 as u64;
                    counts.read_in_all += block.1 as u64;
                    self.current = block;
                }
                Err(_) => {
                    if let Some(thread) = self.download.take() {
                        let crashed = |_| Err(anyhow!("the download thread crashed"));
                        self.end = Some(thread.join().unwrap_or_else(crashed));
                    }
                    if !matches!(self.end, Some(Ok(_))) {
                        return Err(io::Error::other("the source failed"));
                    }
                }
            }
        }
        Ok(&self.current.0[self.consumed..self.current.1])
    }

    fn consume(&mut self, count: usize) {
        self.consumed += count;
    }
}

impl Read for Intake {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        read_buffered(self, buffer)
    }
}
