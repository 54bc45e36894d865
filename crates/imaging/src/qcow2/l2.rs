//! The entries of an L2 table, which say where each cluster of the disk is in the file.

use tinplate_disk::bytes_at;

use super::header::{Header, OFFSET_MASK};

const COMPRESSED_BIT_INDEX: u32 = 62;
const COMPRESSED: u64 = 1 << COMPRESSED_BIT_INDEX;
const READS_AS_ZERO: u64 = 1;
const SUBCLUSTERS_PER_CLUSTER: u64 = 32;
/// The length of a compressed cluster is counted in these.
const SECTOR_LEN: u64 = 512;

/// Where a cluster or subcluster of the disk comes from.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mapping {
    Zeros,
    Plain {
        offset: u64,
    },
    /// `len` is rounded up, so it may run on into other data, or past the end of the file.
    Compressed {
        offset: u64,
        len: u64,
    },
}

/// A cluster or subcluster of the disk.
pub struct Extent {
    pub disk_len: u64,
    pub mapping: Mapping,
}

/// The extents that `table` maps, which follow each other on the disk.
pub fn extents(header: Header, table: &[u8]) -> impl Iterator<Item = Extent> {
    let entries = table.chunks(header.l2_entry_len() as usize).map(Entry::parse);
    entries.flat_map(move |entry| entry.extents(header))
}

#[derive(Clone, Copy)]
struct Entry {
    descriptor: u64,
    /// Bit N says whether subcluster N is stored. Only an extended entry has them.
    subcluster_bits: u64,
}

impl Entry {
    fn parse(bytes: &[u8]) -> Self {
        let u64_at = |offset| bytes_at(bytes, offset).map_or(0, u64::from_be_bytes);
        Self { descriptor: u64_at(0), subcluster_bits: u64_at(8) }
    }

    fn is_compressed(self) -> bool {
        self.descriptor & COMPRESSED != 0
    }

    fn extents(self, header: Header) -> impl Iterator<Item = Extent> {
        // A compressed cluster is never divided.
        let is_divided = header.has_subclusters && !self.is_compressed();
        let count = if is_divided { SUBCLUSTERS_PER_CLUSTER } else { 1 };
        let disk_len = header.cluster_len() / count;
        (0..count).map(move |index| {
            let mapping = self.mapping(&header, index, disk_len);
            Extent { disk_len, mapping }
        })
    }

    /// The mapping of part number `index` of the cluster, whose parts are `part_len` bytes long.
    fn mapping(self, header: &Header, index: u64, part_len: u64) -> Mapping {
        if self.is_compressed() {
            return self.compressed_mapping(header);
        }
        let is_stored = if header.has_subclusters {
            (self.subcluster_bits >> index) & 1 == 1
        } else {
            self.descriptor & READS_AS_ZERO == 0
        };
        let cluster_offset = self.descriptor & OFFSET_MASK;
        // With no backing file, whatever is not stored reads as zeros.
        if !is_stored || cluster_offset == 0 {
            return Mapping::Zeros;
        }
        Mapping::Plain { offset: cluster_offset + index * part_len }
    }

    /// Below its flags, the descriptor holds a count of further sectors, and then a byte offset.
    /// Larger clusters give more of the bits to the count.
    fn compressed_mapping(self, header: &Header) -> Mapping {
        let count_bits = header.cluster_bits - 8;
        let offset_bits = COMPRESSED_BIT_INDEX - count_bits;
        let offset = self.descriptor & ((1 << offset_bits) - 1);
        let further_sectors = (self.descriptor >> offset_bits) & ((1 << count_bits) - 1);
        let len = (further_sectors + 1) * SECTOR_LEN - offset % SECTOR_LEN;
        Mapping::Compressed { offset, len }
    }
}
