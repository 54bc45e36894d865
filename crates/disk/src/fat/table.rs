//! The allocation table in memory. Each cluster's entry names the next cluster of its file.

use std::ops::Range;

use super::layout::{Layout, Width, little_endian};

const FREE: u32 = 0;

/// A set of clusters.
#[derive(Clone)]
pub struct ClusterSet(Vec<bool>);

impl ClusterSet {
    pub fn new(layout: &Layout) -> Self {
        Self(vec![false; layout.clusters.end as usize])
    }

    pub fn contains(&self, cluster: u32) -> bool {
        self.0[cluster as usize]
    }
}

/// Where an entry is in the table.
struct Field {
    bytes: Range<usize>,
    /// FAT12 packs two entries into three bytes, so every other one starts in mid-byte.
    shift: u32,
}

pub struct Table {
    bytes: Vec<u8>,
    width: Width,
    clusters: Range<u32>,
    /// The bytes that have changed since [`Table::take_changes`].
    changed: Option<Range<usize>>,
}

impl Table {
    /// `bytes` are the [`Layout::table_len`] bytes of one copy.
    pub fn new(layout: &Layout, bytes: Vec<u8>) -> Self {
        Self { bytes, width: layout.width, clusters: layout.clusters.clone(), changed: None }
    }

    /// Follows the chain from `first`, adds its clusters to `seen` and returns them. It stops
    /// before a cluster that was seen already, so it ends on a damaged filesystem too.
    pub fn follow(&self, first: u32, seen: &mut ClusterSet) -> Vec<u32> {
        let mut chain = Vec::new();
        let mut cluster = first;
        while self.clusters.contains(&cluster) && !seen.contains(cluster) {
            seen.0[cluster as usize] = true;
            chain.push(cluster);
            cluster = self.get(cluster);
        }
        chain
    }

    pub fn free_clusters(&self) -> impl Iterator<Item = u32> {
        self.clusters.clone().filter(|cluster| self.get(*cluster) == FREE)
    }

    /// Makes `chain` the clusters of one file.
    pub fn link(&mut self, chain: &[u32]) {
        for (index, cluster) in chain.iter().enumerate() {
            let next = chain.get(index + 1).copied().unwrap_or(self.end_of_chain());
            self.set(*cluster, next);
        }
    }

    /// Frees `clusters`, apart from any that are marked as bad.
    pub fn free(&mut self, clusters: &[u32]) {
        let bad = self.end_of_chain() - 8;
        for &cluster in clusters {
            if self.get(cluster) != bad {
                self.set(cluster, FREE);
            }
        }
    }

    /// The bytes that must be written to each copy, and their offset in it.
    pub fn take_changes(&mut self) -> Option<(u64, &[u8])> {
        let changed = self.changed.take()?;
        Some((changed.start as u64, &self.bytes[changed]))
    }

    /// An entry with all its bits set. FAT32's top four bits are reserved.
    fn end_of_chain(&self) -> u32 {
        match self.width {
            Width::Fat12 => 0x0fff,
            Width::Fat16 => 0xffff,
            Width::Fat32 => 0x0fff_ffff,
        }
    }

    fn field(&self, cluster: u32) -> Field {
        let index = cluster as usize;
        let (start, len, shift) = match self.width {
            Width::Fat12 => (index * 3 / 2, 2, cluster % 2 * 4),
            Width::Fat16 => (index * 2, 2, 0),
            Width::Fat32 => (index * 4, 4, 0),
        };
        Field { bytes: start..start + len, shift }
    }

    fn get(&self, cluster: u32) -> u32 {
        let field = self.field(cluster);
        (little_endian(&self.bytes[field.bytes]) >> field.shift) & self.end_of_chain()
    }

    fn set(&mut self, cluster: u32, value: u32) {
        let Field { bytes, shift } = self.field(cluster);
        let other_bits =
            little_endian(&self.bytes[bytes.clone()]) & !(self.end_of_chain() << shift);
        let new = (other_bits | value << shift).to_le_bytes();
        self.bytes[bytes.clone()].copy_from_slice(&new[..bytes.len()]);
        let changed = self.changed.get_or_insert(bytes.clone());
        *changed = changed.start.min(bytes.start)..changed.end.max(bytes.end);
    }
}
