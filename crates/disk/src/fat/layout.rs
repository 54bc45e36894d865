//! Where the parts of a FAT filesystem are, by its boot sector.

use std::io;
use std::ops::Range;

/// The number of the first cluster. The table's two entries before it are reserved.
pub const FIRST_CLUSTER: u32 = 2;
/// The length of a directory entry.
pub const ENTRY_LEN: usize = 32;

/// The size of an entry in the allocation table.
#[derive(Clone, Copy, PartialEq)]
pub enum Width {
    Fat12,
    Fat16,
    Fat32,
}

/// The top directory, which only FAT32 keeps in clusters.
pub enum TopDirectory {
    Region(Range<u64>),
    Chain(u32),
}

/// Places are in bytes from the start of the volume.
pub struct Layout {
    pub width: Width,
    /// The start of each copy of the allocation table that is in use. Readers go by the first.
    pub tables: Vec<u64>,
    /// The bytes of one table that hold entries.
    pub table_len: usize,
    pub top: TopDirectory,
    /// The valid cluster numbers.
    pub clusters: Range<u32>,
    pub cluster_len: usize,
    /// Where FAT32 caches its count of free clusters.
    pub free_count_at: Option<u64>,
    data_start: u64,
}

impl Layout {
    /// Reads the boot sector of a volume of `volume_len` bytes.
    pub fn parse(boot_sector: &[u8; 512], volume_len: u64) -> io::Result<Self> {
        let field = |at: usize, len: usize| little_endian(&boot_sector[at..at + len]);
        // Two sizes have a 16-bit field, and a 32-bit one that counts when the first is zero.
        let size = |short, long| match field(short, 2) {
            0 => u64::from(field(long, 4)),
            sectors => u64::from(sectors),
        };
        let sector_len = u64::from(field(11, 2));
        let cluster_len = sector_len * u64::from(field(13, 1));
        let first_table = sector_len * u64::from(field(14, 2));
        let copies = u64::from(field(16, 1));
        let top_len = u64::from(field(17, 2)) * ENTRY_LEN as u64;
        let total_len = sector_len * size(19, 32);
        let table_room = sector_len * size(22, 36);
        if cluster_len == 0 || copies == 0 {
            return Err(damaged("its boot sector is not valid"));
        }

        let top_start = first_table + copies * table_room;
        let data_start = top_start + top_len.next_multiple_of(sector_len);
        let count_within = |len: u64| len.saturating_sub(data_start) / cluster_len;
        // The count of clusters alone decides the width.
        let (width, entry_bits) = match count_within(total_len) {
            0..4085 => (Width::Fat12, 12),
            4085..65525 => (Width::Fat16, 16),
            _ => (Width::Fat32, 32),
        };
        // Some formatters declare more clusters than the table or the partition has room for.
        let entries = count_within(total_len.min(volume_len)) + u64::from(FIRST_CLUSTER);
        let entries = entries.min(table_room * 8 / entry_bits).min(0x0fff_fff7);

        let mut layout = Self {
            width,
            tables: (0..copies).map(|copy| first_table + copy * table_room).collect(),
            table_len: (entries * entry_bits).div_ceil(8) as usize,
            top: TopDirectory::Region(top_start..top_start + top_len),
            clusters: FIRST_CLUSTER..entries as u32,
            cluster_len: cluster_len as usize,
            free_count_at: None,
            data_start,
        };
        if width == Width::Fat32 {
            layout.top = TopDirectory::Chain(field(44, 4));
            let info_sector = sector_len * u64::from(field(48, 2));
            layout.free_count_at =
                (1..first_table).contains(&info_sector).then_some(info_sector + 488);
            // With mirroring off, the low bits name the one table that counts.
            let flags = field(40, 2);
            if flags & 0x80 != 0 {
                let active = layout.tables.get(flags as usize & 0x0f);
                layout.tables = vec![*active.ok_or_else(|| damaged("it names no active table"))?];
            }
        }
        Ok(layout)
    }

    /// Where `cluster`, which is one of [`Layout::clusters`], starts.
    pub fn start_of(&self, cluster: u32) -> u64 {
        self.data_start + u64::from(cluster - FIRST_CLUSTER) * self.cluster_len as u64
    }
}

/// The number in up to four bytes.
pub fn little_endian(bytes: &[u8]) -> u32 {
    bytes.iter().rev().fold(0, |number, byte| number << 8 | u32::from(*byte))
}

pub fn damaged(why: &str) -> io::Error {
    io::Error::other(format!("the FAT filesystem is damaged: {why}; repair it with fsck.fat"))
}
