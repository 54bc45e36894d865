//! Decoding compressed clusters in batches, on other threads.

use std::collections::VecDeque;
use std::io;
use std::ops::Range;
use std::thread::JoinHandle;

use anyhow::anyhow;
use flate2::{Decompress, FlushDecompress};
use zstd::stream::raw::Operation;

use super::header::Header;
use crate::sink::Sink;
use tinplate_codec::damaged;

const BATCH_LEN: usize = 1 << 20;

#[derive(Default)]
struct Batch {
    packed: Vec<u8>,
    /// For each cluster, its place in `packed` and on the disk.
    clusters: Vec<(Range<usize>, Range<u64>)>,
    unpacked: Vec<u8>,
}

pub struct Inflater {
    header: Header,
    filling: Batch,
    running: VecDeque<JoinHandle<io::Result<Batch>>>,
    most_running: usize,
}

impl Inflater {
    pub fn new(header: Header) -> Self {
        let most_running = (tinplate_codec::decoder_threads() + 1).min(6);
        Self { header, filling: Batch::default(), running: VecDeque::new(), most_running }
    }

    pub fn push(&mut self, packed: &[u8], disk: Range<u64>, sink: &mut Sink) -> anyhow::Result<()> {
        let batch = &mut self.filling;
        batch.clusters.push((batch.packed.len()..batch.packed.len() + packed.len(), disk));
        batch.packed.extend_from_slice(packed);
        if batch.clusters.len() << self.header.cluster_bits >= BATCH_LEN {
            self.launch()?;
            if self.running.len() > self.most_running {
                self.filling = self.deliver(sink)?;
            }
        }
        Ok(())
    }

    /// Puts every cluster pushed so far in `sink`.
    pub fn flush(&mut self, sink: &mut Sink) -> anyhow::Result<()> {
        if !self.filling.clusters.is_empty() {
            self.launch()?;
        }
        while !self.running.is_empty() {
            self.deliver(sink)?;
        }
        Ok(())
    }

    fn launch(&mut self) -> io::Result<()> {
        let (batch, header) = (std::mem::take(&mut self.filling), self.header);
        self.running.push_back(std::thread::Builder::new().spawn(move || batch.decode(header))?);
        Ok(())
    }

    /// Puts the oldest batch in `sink`, and returns it emptied for another use.
    fn deliver(&mut self, sink: &mut Sink) -> anyhow::Result<Batch> {
        let Some(thread) = self.running.pop_front() else { return Ok(Batch::default()) };
        let mut batch = thread.join().map_err(|_| anyhow!("a decoding thread crashed"))??;
        let contents = batch.unpacked.chunks(self.header.cluster_len() as usize);
        for ((_, disk), content) in batch.clusters.drain(..).zip(contents) {
            sink.copy(disk.start, &content[..(disk.end - disk.start) as usize])?;
        }
        batch.packed.clear();
        Ok(batch)
    }
}

impl Batch {
    fn decode(mut self, header: Header) -> io::Result<Self> {
        let cluster_len = header.cluster_len() as usize;
        self.unpacked.resize(self.clusters.len() * cluster_len, 0);
        let mut deflate = Decompress::new(false);
        let mut zstd = header.zstd.then(zstd::stream::raw::Decoder::new).transpose()?;
        for ((place, _), output) in self.clusters.iter().zip(self.unpacked.chunks_mut(cluster_len))
        {
            let packed = &self.packed[place.clone()];
            let written = match &mut zstd {
                Some(zstd) => {
                    zstd.reinit()?;
                    zstd.run_on_buffers(packed, output).ok().map(|status| status.bytes_written)
                }
                None => {
                    deflate.reset(false);
                    let status = deflate.decompress(packed, output, FlushDecompress::Finish);
                    status.ok().map(|_| deflate.total_out() as usize)
                }
            };
            if written != Some(cluster_len) {
                return Err(damaged(
                    "qcow2",
                    "a compressed cluster is truncated or does not decode",
                ));
            }
        }
        Ok(self)
    }
}
