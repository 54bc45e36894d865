//! A record of what was written, small enough to keep, for reading it back.

use std::ops::Range;

use anyhow::{Context, ensure};
use tinplate_action::Advise;
use tinplate_disk::AlignedBuffer;
use xxhash_rust::xxh3::Xxh3;

use super::{CHECK_DISK, Medium};
use tinplate_codec::is_zero;

const READ_LEN: u64 = 4 << 20;

/// Ranges with the hash of their data, or `None` for zeros.
#[derive(Default)]
pub struct Ledger(Vec<(Range<u64>, Option<u64>)>);

impl Ledger {
    pub fn data(&mut self, offset: u64, data: &[u8]) {
        self.0.push((offset..offset + data.len() as u64, Some(xxhash_rust::xxh3::xxh3_64(data))));
    }

    pub fn zeros(&mut self, range: Range<u64>) {
        self.0.push((range, None));
    }

    /// Reads back, and then forgets, all that is recorded.
    pub fn verify(&mut self, medium: &mut impl Medium) -> anyhow::Result<()> {
        let mut buffer = AlignedBuffer::new(READ_LEN as usize)?;
        self.0.sort_by_key(|(range, _)| range.start);
        for (range, expected) in self.0.drain(..) {
            let (mut hash, mut zeros) = (Xxh3::new(), true);
            for at in range.clone().step_by(READ_LEN as usize) {
                let piece = &mut buffer[..READ_LEN.min(range.end - at) as usize];
                let read = medium.read_at(at, piece);
                read.with_context(|| format!("reading back byte {at} failed"))
                    .advise(CHECK_DISK)?;
                match expected {
                    Some(_) => hash.update(piece),
                    None => zeros &= is_zero(piece),
                }
            }
            ensure!(
                expected.map_or(zeros, |expected| expected == hash.digest()),
                "bytes {} to {} read back differently from what was written; replace the disk",
                range.start,
                range.end
            );
        }
        Ok(())
    }
}
