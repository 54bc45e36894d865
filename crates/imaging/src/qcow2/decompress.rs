//! Decompressing clusters in batches, on other threads.

use std::collections::VecDeque;
use std::io;
use std::ops::Range;
use std::thread::JoinHandle;

use anyhow::anyhow;
use flate2::{Decompress, FlushDecompress};
use tinplate_codec::{damaged, decoder_threads};
use zstd::stream::raw::Operation;

use super::header::{Compression, Header};
use crate::sink::Sink;

/// How much of the disk one thread decompresses.
const BATCH_LEN: usize = 1 << 20;
const MAX_RUNNING_BATCHES: usize = 6;
/// qcow2 stores bare deflate data.
const HAS_ZLIB_HEADER: bool = false;

/// Takes compressed clusters, and puts their content in the sink in the same order.
pub struct Decompressor {
    header: Header,
    filling: Batch,
    /// Oldest first.
    running: VecDeque<JoinHandle<io::Result<Batch>>>,
    max_running: usize,
}

impl Decompressor {
    pub fn new(header: Header) -> Self {
        let max_running = (decoder_threads() + 1).min(MAX_RUNNING_BATCHES);
        Self { header, filling: Batch::default(), running: VecDeque::new(), max_running }
    }

    /// Adds the cluster for `disk`. Earlier clusters may go to `sink` to make room.
    pub fn push(
        &mut self,
        compressed: &[u8],
        disk: Range<u64>,
        sink: &mut Sink,
    ) -> anyhow::Result<()> {
        self.filling.add(compressed, disk);
        if self.filling.clusters.len() * (self.header.cluster_len() as usize) < BATCH_LEN {
            return Ok(());
        }
        self.start_batch()?;
        if self.running.len() > self.max_running {
            self.filling = self.finish_oldest_batch(sink)?;
        }
        Ok(())
    }

    /// Puts every cluster pushed so far in `sink`.
    pub fn flush(&mut self, sink: &mut Sink) -> anyhow::Result<()> {
        if !self.filling.clusters.is_empty() {
            self.start_batch()?;
        }
        while !self.running.is_empty() {
            self.finish_oldest_batch(sink)?;
        }
        Ok(())
    }

    fn start_batch(&mut self) -> io::Result<()> {
        let batch = std::mem::take(&mut self.filling);
        let header = self.header;
        let thread = std::thread::Builder::new().spawn(move || batch.decompress(header))?;
        self.running.push_back(thread);
        Ok(())
    }

    /// Puts the oldest batch in `sink`, and returns it emptied, so that its memory is used again.
    fn finish_oldest_batch(&mut self, sink: &mut Sink) -> anyhow::Result<Batch> {
        let Some(thread) = self.running.pop_front() else { return Ok(Batch::default()) };
        let mut batch = thread.join().map_err(|_| anyhow!("a decoding thread crashed"))??;
        let contents = batch.content.chunks(self.header.cluster_len() as usize);
        for (cluster, content) in batch.clusters.drain(..).zip(contents) {
            // The disk may end inside its last cluster.
            let len = (cluster.disk.end - cluster.disk.start) as usize;
            sink.copy(cluster.disk.start, &content[..len])?;
        }
        batch.compressed.clear();
        Ok(batch)
    }
}

struct Cluster {
    /// Where it is in [`Batch::compressed`].
    compressed: Range<usize>,
    disk: Range<u64>,
}

/// The work of one thread.
#[derive(Default)]
struct Batch {
    clusters: Vec<Cluster>,
    compressed: Vec<u8>,
    /// The clusters' content, one after another, once they are decompressed.
    content: Vec<u8>,
}

impl Batch {
    fn add(&mut self, compressed: &[u8], disk: Range<u64>) {
        let start = self.compressed.len();
        self.compressed.extend_from_slice(compressed);
        self.clusters.push(Cluster { compressed: start..self.compressed.len(), disk });
    }

    fn decompress(mut self, header: Header) -> io::Result<Self> {
        let cluster_len = header.cluster_len() as usize;
        self.content.resize(self.clusters.len() * cluster_len, 0);
        let mut decoder = ClusterDecoder::new(header.compression)?;
        for (cluster, output) in self.clusters.iter().zip(self.content.chunks_mut(cluster_len)) {
            if !decoder.fills(output, &self.compressed[cluster.compressed.clone()])? {
                let problem = "a compressed cluster is truncated or does not decode";
                return Err(damaged("qcow2", problem));
            }
        }
        Ok(self)
    }
}

enum ClusterDecoder {
    Deflate(Decompress),
    Zstd(zstd::stream::raw::Decoder<'static>),
}

impl ClusterDecoder {
    fn new(compression: Compression) -> io::Result<Self> {
        Ok(match compression {
            Compression::Deflate => Self::Deflate(Decompress::new(HAS_ZLIB_HEADER)),
            Compression::Zstd => Self::Zstd(zstd::stream::raw::Decoder::new()?),
        })
    }

    /// Decompresses one cluster, and says whether that gave all of `output`. Bytes that are left
    /// over in `compressed` are no error, since its length is rounded up.
    fn fills(&mut self, output: &mut [u8], compressed: &[u8]) -> io::Result<bool> {
        let len = output.len();
        match self {
            Self::Deflate(decoder) => {
                decoder.reset(HAS_ZLIB_HEADER);
                let status = decoder.decompress(compressed, output, FlushDecompress::Finish);
                Ok(status.is_ok() && decoder.total_out() == len as u64)
            }
            Self::Zstd(decoder) => {
                decoder.reinit()?;
                let status = decoder.run_on_buffers(compressed, output);
                Ok(status.is_ok_and(|status| status.bytes_written == len))
            }
        }
    }
}
