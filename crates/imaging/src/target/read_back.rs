//! A record of what was written, small enough to keep, for reading it back.

use std::ops::Range;

use anyhow::ensure;
use tinplate_codec::is_zero;
use tinplate_disk::AlignedBuffer;
use xxhash_rust::xxh3::{Xxh3, xxh3_64};

use super::medium::{self, Medium};

const READ_LEN: usize = 4 << 20;

#[derive(Clone, Copy)]
enum Content {
    Zeros,
    Data { hash: u64 },
}

struct Written {
    range: Range<u64>,
    content: Content,
}

/// The writes that have not been verified yet.
#[derive(Default)]
pub struct WriteLog(Vec<Written>);

impl WriteLog {
    pub fn record_data(&mut self, offset: u64, data: &[u8]) {
        let range = offset..offset + data.len() as u64;
        self.0.push(Written { range, content: Content::Data { hash: xxh3_64(data) } });
    }

    pub fn record_zeros(&mut self, range: Range<u64>) {
        self.0.push(Written { range, content: Content::Zeros });
    }

    /// Reads back, and then forgets, all that is recorded.
    pub fn verify(&mut self, medium: &mut impl Medium) -> anyhow::Result<()> {
        let mut buffer = AlignedBuffer::new(READ_LEN)?;
        // qcow2 can be written in any order, but a disk is fastest read from front to back.
        self.0.sort_by_key(|written| written.range.start);
        for written in self.0.drain(..) {
            ensure!(
                written.is_on(medium, &mut buffer)?,
                "bytes {} to {} read back differently from what was written; replace the disk",
                written.range.start,
                written.range.end
            );
        }
        Ok(())
    }
}

impl Written {
    /// Whether the medium holds this, read through `buffer`.
    fn is_on(&self, medium: &mut impl Medium, buffer: &mut [u8]) -> anyhow::Result<bool> {
        let mut hasher = Xxh3::new();
        let mut is_all_zeros = true;
        for offset in self.range.clone().step_by(READ_LEN) {
            let len = (self.range.end - offset).min(READ_LEN as u64) as usize;
            let piece = &mut buffer[..len];
            medium::read_back(medium, offset, piece)?;
            match self.content {
                Content::Zeros => is_all_zeros &= is_zero(piece),
                Content::Data { .. } => hasher.update(piece),
            }
        }
        Ok(match self.content {
            Content::Zeros => is_all_zeros,
            Content::Data { hash } => hasher.digest() == hash,
        })
    }
}
