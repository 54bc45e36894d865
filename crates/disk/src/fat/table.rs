//! The allocation table in memory. Each cluster's entry names the next cluster of its file.

use std::ops::Range;

use super::layout::{FatType, Layout, little_endian};

const FREE: u32 = 0;

/// A set of clusters, with one flag for each cluster number.
pub struct ClusterSet(Vec<bool>);

impl ClusterSet {
    pub fn new(layout: &Layout) -> Self {
        Self(vec![false; layout.clusters.end as usize])
    }

    pub fn contains(&self, cluster: u32) -> bool {
        self.0[cluster as usize]
    }

    fn insert(&mut self, cluster: u32) {
        self.0[cluster as usize] = true;
    }
}

/// Where an entry is in the table.
struct EntryPosition {
    bytes: Range<usize>,
    /// FAT12 packs two entries into three bytes, so every other one starts in mid-byte.
    shift: u32,
}

/// Bytes of the table that must be written to each of its copies.
pub struct TableChanges<'a> {
    /// From the start of a copy.
    pub offset: u64,
    pub bytes: &'a [u8],
}

/// One copy of the table, and which of its bytes have yet to be written back.
pub struct AllocationTable {
    bytes: Vec<u8>,
    fat_type: FatType,
    clusters: Range<u32>,
    /// The bytes that have changed since [`AllocationTable::take_changes`].
    changed: Option<Range<usize>>,
}

impl AllocationTable {
    /// `bytes` are the [`Layout::table_len`] bytes of one copy.
    pub fn new(layout: &Layout, bytes: Vec<u8>) -> Self {
        Self { bytes, fat_type: layout.fat_type, clusters: layout.clusters.clone(), changed: None }
    }

    /// Follows the chain from `first`, adds its clusters to `seen` and returns them. It stops
    /// before a cluster that was seen already, so it ends on a damaged filesystem too.
    pub fn follow(&self, first: u32, seen: &mut ClusterSet) -> Vec<u32> {
        let mut chain = Vec::new();
        let mut cluster = first;
        while self.clusters.contains(&cluster) && !seen.contains(cluster) {
            seen.insert(cluster);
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
        for &cluster in clusters {
            if self.get(cluster) != self.bad_cluster() {
                self.set(cluster, FREE);
            }
        }
    }

    /// One span that covers all that has changed since the last call.
    pub fn take_changes(&mut self) -> Option<TableChanges<'_>> {
        let changed = self.changed.take()?;
        Some(TableChanges { offset: changed.start as u64, bytes: &self.bytes[changed] })
    }

    /// The bits of an entry. FAT32's top four are reserved.
    fn entry_mask(&self) -> u32 {
        match self.fat_type {
            FatType::Fat12 => 0x0fff,
            FatType::Fat16 => 0xffff,
            FatType::Fat32 => 0x0fff_ffff,
        }
    }

    /// The entry of a file's last cluster.
    fn end_of_chain(&self) -> u32 {
        self.entry_mask()
    }

    /// The entry of a cluster that must not be used.
    fn bad_cluster(&self) -> u32 {
        0x0fff_fff7 & self.entry_mask()
    }

    fn position_of(&self, cluster: u32) -> EntryPosition {
        let index = cluster as usize;
        let at = |start: usize, len: usize| start..start + len;
        match self.fat_type {
            FatType::Fat12 => EntryPosition { bytes: at(index * 3 / 2, 2), shift: cluster % 2 * 4 },
            FatType::Fat16 => EntryPosition { bytes: at(index * 2, 2), shift: 0 },
            FatType::Fat32 => EntryPosition { bytes: at(index * 4, 4), shift: 0 },
        }
    }

    fn get(&self, cluster: u32) -> u32 {
        let EntryPosition { bytes, shift } = self.position_of(cluster);
        (little_endian(&self.bytes[bytes]) >> shift) & self.entry_mask()
    }

    fn set(&mut self, cluster: u32, value: u32) {
        let EntryPosition { bytes, shift } = self.position_of(cluster);
        // The same bytes may hold half a byte of the neighbouring entry, or reserved bits.
        let other_bits = little_endian(&self.bytes[bytes.clone()]) & !(self.entry_mask() << shift);
        let new = (other_bits | (value << shift)).to_le_bytes();
        self.bytes[bytes.clone()].copy_from_slice(&new[..bytes.len()]);

        let changed = self.changed.get_or_insert(bytes.clone());
        changed.start = changed.start.min(bytes.start);
        changed.end = changed.end.max(bytes.end);
    }
}
