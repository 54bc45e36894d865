//! Where the parts of a FAT filesystem are, by its boot sector.

use std::io;
use std::ops::Range;

/// The number of the first cluster. The table's two entries before it are reserved.
pub const FIRST_CLUSTER: u32 = 2;
/// The length of a directory entry.
pub const ENTRY_LEN: usize = 32;
pub const BOOT_SECTOR_LEN: usize = 512;

// The fields of the boot sector.
const BYTES_PER_SECTOR: Range<usize> = 11..13;
const SECTORS_PER_CLUSTER: Range<usize> = 13..14;
const RESERVED_SECTORS: Range<usize> = 14..16;
const TABLE_COUNT: Range<usize> = 16..17;
const ROOT_ENTRY_COUNT: Range<usize> = 17..19;
const TOTAL_SECTORS_16: Range<usize> = 19..21;
const SECTORS_PER_TABLE_16: Range<usize> = 22..24;
const TOTAL_SECTORS_32: Range<usize> = 32..36;
// Those that only FAT32 has.
const SECTORS_PER_TABLE_32: Range<usize> = 36..40;
const MIRROR_FLAGS: Range<usize> = 40..42;
const ROOT_CLUSTER: Range<usize> = 44..48;
const INFO_SECTOR: Range<usize> = 48..50;

/// The flag that says that only one table is in use, and the bits that then give its number.
const MIRRORING_OFF: u32 = 0x80;
const ACTIVE_TABLE_MASK: u32 = 0x0f;
/// Where in FAT32's information sector the count of free clusters is.
const FREE_COUNT_AT: u64 = 488;
/// In a table's entries, the numbers from here on are markers and not clusters.
const MAX_TABLE_ENTRIES: u64 = 0x0fff_fff7;

/// The variants of FAT, which differ in the size of an entry in the allocation table.
#[derive(Clone, Copy, PartialEq)]
pub enum FatType {
    Fat12,
    Fat16,
    Fat32,
}

impl FatType {
    /// The count of clusters alone decides the type, whatever the boot sector calls it.
    fn for_cluster_count(count: u64) -> Self {
        const MIN_FAT16_CLUSTERS: u64 = 4085;
        const MIN_FAT32_CLUSTERS: u64 = 65525;
        match count {
            0..MIN_FAT16_CLUSTERS => Self::Fat12,
            MIN_FAT16_CLUSTERS..MIN_FAT32_CLUSTERS => Self::Fat16,
            MIN_FAT32_CLUSTERS.. => Self::Fat32,
        }
    }

    fn entry_bits(self) -> u64 {
        match self {
            Self::Fat12 => 12,
            Self::Fat16 => 16,
            Self::Fat32 => 32,
        }
    }
}

/// Where the root directory is.
pub enum RootDirectory {
    /// In these bytes, between the tables and the clusters.
    Region(Range<u64>),
    /// In the chain that starts at this cluster, as on FAT32.
    Chain(u32),
}

/// Places are in bytes from the start of the volume.
pub struct Layout {
    pub fat_type: FatType,
    /// The start of each copy of the allocation table that is in use. Readers go by the first.
    pub tables: Vec<u64>,
    /// The bytes of one table that hold entries.
    pub table_len: usize,
    pub root: RootDirectory,
    /// The valid cluster numbers.
    pub clusters: Range<u32>,
    pub cluster_len: usize,
    /// Where FAT32 caches its count of free clusters.
    pub free_count_at: Option<u64>,
    data_start: u64,
}

impl Layout {
    /// Reads the boot sector of a volume of `volume_len` bytes. The volume has, in this order:
    /// reserved sectors, the copies of the table, the root directory's region, and the clusters.
    pub fn parse(boot_sector: &[u8; BOOT_SECTOR_LEN], volume_len: u64) -> io::Result<Self> {
        let field = |bytes: Range<usize>| little_endian(&boot_sector[bytes]);
        // Two sizes have a 16-bit field, and a 32-bit one that counts when the first is zero.
        let either_field = |short, long| match field(short) {
            0 => field(long),
            sectors => sectors,
        };
        let sector_len = u64::from(field(BYTES_PER_SECTOR));
        let in_bytes = |sectors: u32| sector_len * u64::from(sectors);

        let cluster_len = in_bytes(field(SECTORS_PER_CLUSTER));
        let first_table = in_bytes(field(RESERVED_SECTORS));
        let table_count = u64::from(field(TABLE_COUNT));
        let table_room = in_bytes(either_field(SECTORS_PER_TABLE_16, SECTORS_PER_TABLE_32));
        let root_len = u64::from(field(ROOT_ENTRY_COUNT)) * ENTRY_LEN as u64;
        let total_len = in_bytes(either_field(TOTAL_SECTORS_16, TOTAL_SECTORS_32));
        if cluster_len == 0 || table_count == 0 {
            return Err(damaged("its boot sector is not valid"));
        }

        let root_start = first_table + table_count * table_room;
        let data_start = root_start + root_len.next_multiple_of(sector_len);
        let clusters_within = |len: u64| len.saturating_sub(data_start) / cluster_len;
        let fat_type = FatType::for_cluster_count(clusters_within(total_len));
        // Some formatters declare more clusters than the table or the partition has room for.
        let entries_needed = clusters_within(total_len.min(volume_len)) + u64::from(FIRST_CLUSTER);
        let entries_that_fit = table_room * 8 / fat_type.entry_bits();
        let entries = entries_needed.min(entries_that_fit).min(MAX_TABLE_ENTRIES);

        let mut layout = Self {
            fat_type,
            tables: (0..table_count).map(|index| first_table + index * table_room).collect(),
            table_len: (entries * fat_type.entry_bits()).div_ceil(8) as usize,
            root: RootDirectory::Region(root_start..root_start + root_len),
            clusters: FIRST_CLUSTER..entries as u32,
            cluster_len: cluster_len as usize,
            free_count_at: None,
            data_start,
        };
        if fat_type != FatType::Fat32 {
            return Ok(layout);
        }

        layout.root = RootDirectory::Chain(field(ROOT_CLUSTER));
        // If there is an information sector, it is one of the reserved ones after the boot sector.
        let info_start = in_bytes(field(INFO_SECTOR));
        if (1..first_table).contains(&info_start) {
            layout.free_count_at = Some(info_start + FREE_COUNT_AT);
        }
        let flags = field(MIRROR_FLAGS);
        if flags & MIRRORING_OFF != 0 {
            let Some(&active) = layout.tables.get((flags & ACTIVE_TABLE_MASK) as usize) else {
                return Err(damaged("it names no active table"));
            };
            layout.tables = vec![active];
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

/// The error for a filesystem that is not safe to edit.
pub fn damaged(why: &str) -> io::Error {
    io::Error::other(format!("the FAT filesystem is damaged: {why}; repair it with fsck.fat"))
}
