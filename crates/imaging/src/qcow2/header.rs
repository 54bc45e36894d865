//! The qcow2 header.

use anyhow::{Context, bail, ensure};
use tinplate_codec::damaged;
use tinplate_disk::bytes_at;

const FLATTEN: &str = "make a plain copy with `qemu-img convert -O qcow2 FILE plain.qcow2`";
const TRUNCATED: &str = "the qcow2 header is truncated; copy or upload the file again";

// Where the header's fields are. All are big-endian.
const VERSION_AT: usize = 4;
const BACKING_FILE_OFFSET_AT: usize = 8;
const CLUSTER_BITS_AT: usize = 20;
const SIZE_AT: usize = 24;
const CRYPT_METHOD_AT: usize = 32;
const L1_SIZE_AT: usize = 36;
const L1_TABLE_OFFSET_AT: usize = 40;
const INCOMPATIBLE_FEATURES_AT: usize = 72;
const COMPRESSION_TYPE_AT: usize = 104;

// The incompatible features.
/// The reference counts may be wrong. They are not read here.
const DIRTY: u64 = 1 << 0;
const CORRUPT: u64 = 1 << 1;
const EXTERNAL_DATA_FILE: u64 = 1 << 2;
const HAS_COMPRESSION_TYPE: u64 = 1 << 3;
const EXTENDED_L2: u64 = 1 << 4;
const KNOWN_FEATURES: u64 =
    DIRTY | CORRUPT | EXTERNAL_DATA_FILE | HAS_COMPRESSION_TYPE | EXTENDED_L2;

const MIN_CLUSTER_BITS: u32 = 9;
const MIN_CLUSTER_BITS_WITH_SUBCLUSTERS: u32 = 14;
const MAX_CLUSTER_BITS: u32 = 21;
/// Far beyond any disk, and low enough for sums of offsets not to overflow.
const SIZE_LIMIT: u64 = 1 << 62;

/// The bits of a table's entry that hold an offset in the file.
pub const OFFSET_MASK: u64 = 0x00ff_ffff_ffff_fe00;

/// How compressed clusters are compressed.
#[derive(Clone, Copy, PartialEq)]
pub enum Compression {
    Deflate,
    Zstd,
}

#[derive(Clone, Copy)]
pub struct Header {
    /// The size of the disk inside.
    pub disk_size: u64,
    pub cluster_bits: u32,
    pub l1_offset: u64,
    pub compression: Compression,
    /// L2 entries are twice as long, and divide each cluster into 32 parts.
    pub has_subclusters: bool,
}

impl Header {
    /// Refuses an image that is not whole and readable by itself.
    pub fn parse(start: &[u8]) -> anyhow::Result<Self> {
        let u32_at = |offset| bytes_at(start, offset).map(u32::from_be_bytes).context(TRUNCATED);
        let u64_at = |offset| bytes_at(start, offset).map(u64::from_be_bytes).context(TRUNCATED);
        let features = match u32_at(VERSION_AT)? {
            2 => 0,
            3 => u64_at(INCOMPATIBLE_FEATURES_AT)?,
            version => bail!("qcow2 version {version} is not known; {FLATTEN}"),
        };
        let has = |feature| features & feature != 0;

        let has_backing_file = u64_at(BACKING_FILE_OFFSET_AT)? != 0;
        ensure!(!has_backing_file, "the qcow2 image needs a backing file; {FLATTEN}");
        ensure!(u32_at(CRYPT_METHOD_AT)? == 0, "the qcow2 image is encrypted; {FLATTEN}");
        ensure!(!has(CORRUPT), "the qcow2 image is marked corrupt; run `qemu-img check -r all`");
        ensure!(
            !has(EXTERNAL_DATA_FILE),
            "the qcow2 image keeps its data in another file; {FLATTEN}"
        );

        // The type is one byte, which padding follows.
        let compression_type =
            if has(HAS_COMPRESSION_TYPE) { u32_at(COMPRESSION_TYPE_AT)? >> 24 } else { 0 };
        let has_unknown_features = has(!KNOWN_FEATURES);
        let compression = match compression_type {
            0 if !has_unknown_features => Compression::Deflate,
            1 if !has_unknown_features => Compression::Zstd,
            _ => bail!("the qcow2 image has unknown features; {FLATTEN}"),
        };

        let header = Self {
            disk_size: u64_at(SIZE_AT)?,
            cluster_bits: u32_at(CLUSTER_BITS_AT)?,
            l1_offset: u64_at(L1_TABLE_OFFSET_AT)?,
            compression,
            has_subclusters: has(EXTENDED_L2),
        };
        ensure!(header.is_possible(u32_at(L1_SIZE_AT)?), damaged("qcow2", "an impossible header"));
        ensure!(header.disk_size > 0, "the qcow2 image holds an empty disk; check the URL");
        Ok(header)
    }

    /// `l1_size` is how many entries the header says that the L1 table has.
    fn is_possible(&self, l1_size: u32) -> bool {
        let min_cluster_bits =
            if self.has_subclusters { MIN_CLUSTER_BITS_WITH_SUBCLUSTERS } else { MIN_CLUSTER_BITS };
        // The cluster size is checked first, since the count of entries is calculated from it.
        (min_cluster_bits..=MAX_CLUSTER_BITS).contains(&self.cluster_bits)
            && self.disk_size < SIZE_LIMIT
            && self.l1_offset <= OFFSET_MASK
            && self.l1_entries() <= l1_size.into()
    }

    pub fn cluster_len(&self) -> u64 {
        1 << self.cluster_bits
    }

    pub fn l2_entry_len(&self) -> u64 {
        if self.has_subclusters { 16 } else { 8 }
    }

    /// How much of the disk one L2 table maps. A table fills one cluster.
    pub fn l2_span(&self) -> u64 {
        let entries = self.cluster_len() / self.l2_entry_len();
        entries * self.cluster_len()
    }

    /// How many L1 entries it takes to map the whole disk.
    pub fn l1_entries(&self) -> u64 {
        self.disk_size.div_ceil(self.l2_span())
    }
}
