//! The qcow2 header and table entries.

use anyhow::{Context, bail, ensure};
use tinplate_disk::bytes_at;

use tinplate_codec::damaged;

const FLATTEN: &str = "make a plain copy with `qemu-img convert -O qcow2 FILE plain.qcow2`";
/// The bits of an entry that hold a cluster's place in the file.
pub const OFFSET: u64 = 0x00ff_ffff_ffff_fe00;
const COMPRESSED: u64 = 1 << 62;
const READS_AS_ZERO: u64 = 1;

#[derive(Clone, Copy)]
pub struct Header {
    /// The size of the disk inside.
    pub size: u64,
    pub cluster_bits: u32,
    pub l1_offset: u64,
    pub zstd: bool,
    /// Entries are twice as long, and divide each cluster into 32 parts.
    subclusters: bool,
}

/// Where a stretch of the disk comes from.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Source {
    Zeros,
    Plain {
        offset: u64,
    },
    /// `len` may run on into the next cluster's data, or past the end of the file.
    Compressed {
        offset: u64,
        len: u64,
    },
}

impl Header {
    pub fn parse(start: &[u8]) -> anyhow::Result<Self> {
        let short = "the qcow2 header is truncated; copy or upload the file again";
        let word = |at| bytes_at(start, at).map(u32::from_be_bytes).context(short);
        let long = |at| bytes_at(start, at).map(u64::from_be_bytes).context(short);
        let features = match word(4)? {
            2 => 0,
            3 => long(72)?,
            version => bail!("qcow2 version {version} is not known; {FLATTEN}"),
        };
        ensure!(long(8)? == 0, "the qcow2 image needs a backing file; {FLATTEN}");
        ensure!(word(32)? == 0, "the qcow2 image is encrypted; {FLATTEN}");
        ensure!(
            features & 2 == 0,
            "the qcow2 image is marked corrupt; run `qemu-img check -r all`"
        );
        ensure!(features & 4 == 0, "the qcow2 image keeps its data in another file; {FLATTEN}");
        let compression = if features & 8 == 0 { 0 } else { word(104)? >> 24 };
        ensure!(
            features < 32 && compression <= 1,
            "the qcow2 image has unknown features; {FLATTEN}"
        );
        let header = Self {
            size: long(24)?,
            cluster_bits: word(20)?,
            l1_offset: long(40)?,
            zstd: compression == 1,
            subclusters: features & 16 != 0,
        };
        let least_bits = if header.subclusters { 14 } else { 9 };
        let sane = (least_bits..=21).contains(&header.cluster_bits)
            && header.size < 1 << 62
            && header.l1_offset <= OFFSET
            && header.l1_entries() <= word(36)?.into();
        ensure!(sane, damaged("qcow2", "an impossible header"));
        ensure!(header.size > 0, "the qcow2 image holds an empty disk; check the URL");
        Ok(header)
    }

    pub fn cluster_len(&self) -> u64 {
        1 << self.cluster_bits
    }

    fn entry_len(&self) -> u64 {
        if self.subclusters { 16 } else { 8 }
    }

    /// How much of the disk one L2 table maps.
    pub fn table_span(&self) -> u64 {
        self.cluster_len() / self.entry_len() * self.cluster_len()
    }

    pub fn l1_entries(&self) -> u64 {
        self.size.div_ceil(self.table_span())
    }

    /// The stretches that an L2 table maps, in order, each with its length.
    pub fn stretches<'a>(&'a self, table: &'a [u8]) -> impl Iterator<Item = (Source, u64)> + 'a {
        table.chunks(self.entry_len() as usize).flat_map(move |entry| {
            let long = |at| bytes_at(entry, at).map_or(0, u64::from_be_bytes);
            let (entry, allocated) = (long(0), long(8));
            let parts = if self.subclusters && entry & COMPRESSED == 0 { 32 } else { 1 };
            let len = self.cluster_len() / parts;
            (0..parts).map(move |part| {
                let stored = match self.subclusters {
                    true => allocated >> part & 1 == 1,
                    false => entry & READS_AS_ZERO == 0,
                };
                let source = if entry & COMPRESSED != 0 {
                    self.compressed(entry)
                } else if stored && entry & OFFSET != 0 {
                    Source::Plain { offset: (entry & OFFSET) + part * len }
                } else {
                    Source::Zeros
                };
                (source, len)
            })
        })
    }

    fn compressed(&self, entry: u64) -> Source {
        let offset_bits = 62 - (self.cluster_bits - 8);
        let offset = entry & ((1 << offset_bits) - 1);
        let sectors = ((entry & (COMPRESSED - 1)) >> offset_bits) + 1;
        Source::Compressed { offset, len: sectors * 512 - offset % 512 }
    }
}
