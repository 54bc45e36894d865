//! Reading erased places from the medium, to see that the erasing has happened.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hasher};
use std::ops::Range;

use anyhow::{Context, ensure};
use tinplate_action::{Advise, units};
use tinplate_disk::{AlignedBuffer, Disk};

use crate::zero::CHECK_DISK;

const BLOCK_LEN: u64 = 4096;
const READ_LEN: u64 = 1 << 20;
/// A hard disk seeks to so many places in about ten seconds.
const SAMPLE_COUNT: u64 = 1024;

const DISTRUST: &str = "the disk does not do what it is told, so take it to still hold its data";

/// Blocks that are spread evenly over a disk of `size` bytes.
pub fn samples(size: u64) -> Vec<Range<u64>> {
    let step = (size / SAMPLE_COUNT).next_multiple_of(BLOCK_LEN).max(BLOCK_LEN);
    let starts = (0..size).step_by(step as usize);
    starts.map(|start| start..size.min(start + BLOCK_LEN)).collect()
}

/// Fails unless all of `places` reads as zeros. Returns what the log says of it.
pub fn ensure_zeros(disk: &mut Disk, places: &[Range<u64>]) -> anyhow::Result<String> {
    for_each_block(disk, places, |offset, block| {
        ensure!(
            block.iter().all(|byte| *byte == 0),
            "the block at byte {offset} does not read back as zeros; {DISTRUST}"
        );
        Ok(())
    })?;
    Ok(format!("{}, all zeros", describe(places)))
}

/// What some places held before a drive was told to erase itself. Afterwards they may read as
/// zeros, as ones or, under a new key, as noise, so all that can be asked is that they differ.
pub struct OldContent {
    places: Vec<Range<u64>>,
    /// By offset. A block of one repeated byte is left out, since it may rightly stay the same.
    hashes: BTreeMap<u64, u64>,
}

impl OldContent {
    pub fn read(disk: &mut Disk, places: Vec<Range<u64>>) -> Self {
        let mut hashes = BTreeMap::new();
        for place in &places {
            // A place that cannot be read must not keep a failing drive from being erased.
            let _ = for_each_block(disk, std::slice::from_ref(place), |offset, block| {
                if block.iter().any(|byte| *byte != block[0]) {
                    hashes.insert(offset, hash(block));
                }
                Ok(())
            });
        }
        Self { places, hashes }
    }

    /// Fails if a block still has its content. Returns what the log says of it.
    pub fn ensure_gone(&self, disk: &mut Disk) -> anyhow::Result<String> {
        for_each_block(disk, &self.places, |offset, block| {
            ensure!(
                self.hashes.get(&offset) != Some(&hash(block)),
                "the block at byte {offset} still has its old content; {DISTRUST}"
            );
            Ok(())
        })?;
        let count = self.hashes.len();
        Ok(format!(
            "{}, where all {count} blocks that held data have changed",
            describe(&self.places)
        ))
    }
}

fn hash(block: &[u8]) -> u64 {
    let mut hasher = DefaultHasher::new();
    hasher.write(block);
    hasher.finish()
}

fn describe(places: &[Range<u64>]) -> String {
    let len = places.iter().map(|place| place.end - place.start).sum();
    format!("{} in {} places", units::bytes(len), places.len())
}

/// Reads `places` past the page cache, and gives each block to `check` with its offset.
fn for_each_block(
    disk: &mut Disk,
    places: &[Range<u64>],
    mut check: impl FnMut(u64, &[u8]) -> anyhow::Result<()>,
) -> anyhow::Result<()> {
    let mut buffer = AlignedBuffer::new(READ_LEN as usize)?;
    for place in places {
        for start in place.clone().step_by(READ_LEN as usize) {
            let data = &mut buffer[..READ_LEN.min(place.end - start) as usize];
            disk.read_at(start, data)
                .with_context(|| format!("reading back byte {start} failed"))
                .advise(CHECK_DISK)?;
            for (index, block) in data.chunks(BLOCK_LEN as usize).enumerate() {
                check(start + index as u64 * BLOCK_LEN, block)?;
            }
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_block_that_survives_fails_either_check() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let content: Vec<u8> = (0..5 * BLOCK_LEN + 7).map(|offset| offset as u8).collect();
        std::fs::write(&file, &content).unwrap();
        let mut disk = Disk::claim(file.path()).unwrap();
        let places = samples(disk.size());
        let old = OldContent::read(&mut disk, places.clone());

        disk.zero(0..5 * BLOCK_LEN).unwrap();
        assert!(ensure_zeros(&mut disk, &places).unwrap_err().to_string().contains("byte 20480"));
        assert!(old.ensure_gone(&mut disk).unwrap_err().to_string().contains("byte 20480"));

        // Other content is enough for a format, but not for zeros.
        disk.write_at(5 * BLOCK_LEN, b"changed").unwrap();
        assert!(old.ensure_gone(&mut disk).unwrap().contains("all 6 blocks"));
        assert!(ensure_zeros(&mut disk, &places).is_err());
    }
}
