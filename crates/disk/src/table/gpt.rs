//! The GUID partition table, and moving its backup to the end of a larger disk.

use std::io::Cursor;
use std::ops::Range;

use gpt::disk::LogicalBlockSize;
use gpt::header::{Header, read_header_from_arbitrary_device};
use uuid::Uuid;

use super::mbr;
use super::partition::Partition;
use crate::bytes::has_at;

const SIGNATURE: &[u8] = b"EFI PART";
const HEADER_LEN: usize = 92;
const ENTRY_LEN: usize = 128;
/// The primary header's sector (its LBA). The protective MBR comes before it.
const PRIMARY_LBA: u64 = 1;

// Offsets of the header's fields.
const HEADER_CRC_AT: usize = 16;
const OWN_LBA_AT: usize = 24;
const OTHER_HEADER_LBA_AT: usize = 32;
const LAST_USABLE_LBA_AT: usize = 48;
const ENTRIES_LBA_AT: usize = 72;
const ENTRIES_CRC_AT: usize = 88;
const CRC_LEN: usize = 4;

/// A primary GPT whose checksums hold.
#[derive(Clone, Debug)]
pub struct Gpt {
    header: Header,
    sector_size: u64,
    /// Where the entries are in the head that was parsed.
    entries: Range<usize>,
}

/// The copy of a GPT that belongs at the end of the disk.
#[derive(Clone, Debug)]
pub struct BackupGpt {
    /// Where on the disk it goes, in bytes.
    pub offset: u64,
    /// The entries, and then the header's sector.
    pub bytes: Vec<u8>,
}

/// A GPT, and the partitions in its entries.
pub(super) struct ParsedGpt {
    pub gpt: Gpt,
    pub partitions: Vec<Partition>,
}

/// The sector sizes for which `head` has a GPT signature in the second sector.
pub fn gpt_sector_sizes(head: &[u8]) -> Vec<u64> {
    [512, 4096].into_iter().filter(|size| has_at(head, *size as usize, SIGNATURE)).collect()
}

/// The primary GPT in `head`. `None` if it is damaged, or its entries reach beyond `head`.
pub(super) fn parse(head: &[u8], sector_size: u64) -> Option<ParsedGpt> {
    let block_size = LogicalBlockSize::try_from(sector_size).ok()?;
    let header = read_header_from_arbitrary_device(&mut Cursor::new(head), block_size).ok()?;
    // The gpt crate panics on any other entry size.
    if header.part_size as usize != ENTRY_LEN {
        return None;
    }
    // Entries that lie over the header or the MBR would change when those do.
    if header.part_start <= PRIMARY_LBA {
        return None;
    }
    let entries_start = usize::try_from(header.part_start.checked_mul(sector_size)?).ok()?;
    let entries_end = entries_start.checked_add(header.num_parts as usize * ENTRY_LEN)?;
    if entries_end > head.len() {
        return None;
    }

    let entries =
        gpt::partition::file_read_partitions(&mut Cursor::new(head), &header, block_size).ok()?;
    let mut partitions = Vec::new();
    for (number, entry) in entries.into_iter().filter(|(_, entry)| entry.is_used()) {
        if entry.first_lba > entry.last_lba {
            return None;
        }
        // If the end does not overflow, the start cannot.
        let end = entry.last_lba.checked_add(1)?.checked_mul(sector_size)?;
        partitions.push(Partition {
            number,
            range: entry.first_lba * sector_size..end,
            name: entry.name,
            type_guid: entry.part_type_guid.guid,
            uuid: entry.part_guid.to_string(),
        });
    }
    let gpt = Gpt { header, sector_size, entries: entries_start..entries_end };
    Some(ParsedGpt { gpt, partitions })
}

impl Gpt {
    /// The sector size that the table was made for.
    pub fn sector_size(&self) -> u64 {
        self.sector_size
    }

    /// The size of the disk that the table was made for, whose last sector has the backup header.
    pub fn disk_size(&self) -> u64 {
        self.header.backup_lba.saturating_add(1).saturating_mul(self.sector_size)
    }

    /// The room that the backup entries and header take.
    pub fn backup_len(&self) -> u64 {
        (self.entries.len() as u64).next_multiple_of(self.sector_size) + self.sector_size
    }

    /// How much of the disk's start the protective MBR, the header and the entries take.
    pub(crate) fn primary_len(&self) -> usize {
        self.entries.end.next_multiple_of(self.sector_size as usize)
    }

    /// Puts `partition` in its entry of `head`, which this was parsed from. The header's own
    /// checksum is left to [`Gpt::resize`]. `None` if the table has no such entry.
    pub(crate) fn set_entry(&self, head: &mut [u8], partition: &Partition) -> Option<()> {
        let entries = head.get_mut(self.entries.clone())?;
        let index = partition.number.checked_sub(1)? as usize;
        let entry = entries.chunks_exact_mut(ENTRY_LEN).nth(index)?;
        entry.copy_from_slice(&self.encode_entry(partition)?);

        let checksum = crc32fast::hash(entries);
        let header = self.primary_header(head)?;
        header[ENTRIES_CRC_AT..][..CRC_LEN].copy_from_slice(&checksum.to_le_bytes());
        Some(())
    }

    fn encode_entry(&self, partition: &Partition) -> Option<Vec<u8>> {
        let guid: Uuid = partition.uuid.parse().ok()?;
        let first_lba = partition.range.start / self.sector_size;
        let last_lba = partition.range.end / self.sector_size - 1;
        let attributes = 0_u64;

        let mut entry = Vec::new();
        entry.extend_from_slice(&partition.type_guid.to_bytes_le());
        entry.extend_from_slice(&guid.to_bytes_le());
        entry.extend_from_slice(&first_lba.to_le_bytes());
        entry.extend_from_slice(&last_lba.to_le_bytes());
        entry.extend_from_slice(&attributes.to_le_bytes());
        entry.extend(partition.name.encode_utf16().flat_map(u16::to_le_bytes));
        entry.resize(ENTRY_LEN, 0);
        Some(entry)
    }

    /// Rewrites `head`, which this was parsed from, for a disk of `disk_size` bytes, and returns
    /// the backup for that disk. Entries are copied byte for byte, so no GUID, name or attribute
    /// can change. `None` if the disk cannot hold even the two tables.
    pub fn resize(&self, head: &mut [u8], disk_size: u64) -> Option<BackupGpt> {
        let disk_sectors = disk_size / self.sector_size;
        let last_lba = disk_sectors.checked_sub(1)?;
        let backup_entries_lba = disk_sectors.checked_sub(self.backup_len() / self.sector_size)?;
        let last_usable_lba = backup_entries_lba.checked_sub(1)?;

        let mut backup = head.get(self.entries.clone())?.to_vec();
        backup.resize(self.backup_len() as usize, 0);

        let primary_header = self.primary_header(head)?;
        set_field(primary_header, OTHER_HEADER_LBA_AT, last_lba);
        set_field(primary_header, LAST_USABLE_LBA_AT, last_usable_lba);
        update_checksum(primary_header);

        let last_sector_at = backup.len() - self.sector_size as usize;
        let backup_header = &mut backup[last_sector_at..][..HEADER_LEN];
        backup_header.copy_from_slice(primary_header);
        set_field(backup_header, OWN_LBA_AT, last_lba);
        set_field(backup_header, OTHER_HEADER_LBA_AT, PRIMARY_LBA);
        set_field(backup_header, ENTRIES_LBA_AT, backup_entries_lba);
        update_checksum(backup_header);

        mbr::resize_protective_entry(head, last_lba);
        Some(BackupGpt { offset: backup_entries_lba * self.sector_size, bytes: backup })
    }

    fn primary_header<'a>(&self, head: &'a mut [u8]) -> Option<&'a mut [u8]> {
        let start = (PRIMARY_LBA * self.sector_size) as usize;
        head.get_mut(start..start + HEADER_LEN)
    }
}

fn set_field(header: &mut [u8], offset: usize, value: u64) {
    header[offset..][..size_of::<u64>()].copy_from_slice(&value.to_le_bytes());
}

/// The checksum covers the whole header, with its own field taken as zero.
fn update_checksum(header: &mut [u8]) {
    header[HEADER_CRC_AT..][..CRC_LEN].fill(0);
    let checksum = crc32fast::hash(header);
    header[HEADER_CRC_AT..][..CRC_LEN].copy_from_slice(&checksum.to_le_bytes());
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::table::Table;

    const ENTRY_COUNT_AT: usize = 80;

    fn image(sector: LogicalBlockSize) -> Vec<u8> {
        let config = gpt::GptConfig::new().writable(true).logical_block_size(sector);
        let mut disk = config.create_from_device(Cursor::new(vec![0; 4 << 20]), None).unwrap();
        disk.add_partition("BOOT", 1 << 20, gpt::partition_types::LINUX_FS, 1 << 60, None).unwrap();
        let mut image = disk.write().unwrap();
        gpt::mbr::ProtectiveMBR::new().overwrite_lba0(&mut image).unwrap();
        image.into_inner()
    }

    #[test]
    fn a_moved_backup_is_valid_and_keeps_the_partitions() {
        for sector in [LogicalBlockSize::Lb512, LogicalBlockSize::Lb4096] {
            let mut disk = image(sector);
            let before = Table::parse(&disk, 512).unwrap();
            let gpt = before.gpt.unwrap();
            assert_eq!((gpt.sector_size(), gpt.disk_size()), (sector.as_u64(), 4 << 20));

            let backup = gpt.resize(&mut disk, 8 << 20).unwrap();
            disk.resize(backup.offset as usize, 0);
            disk.extend(backup.bytes);
            let after = Table::parse(&disk, 512).unwrap();
            assert_eq!(after.partitions, before.partitions);
            assert_eq!(after.gpt.unwrap().disk_size(), 8 << 20);
            let config = gpt::GptConfig::new().only_valid_headers(true).logical_block_size(sector);
            let opened = config.open_from_device(Cursor::new(disk)).unwrap();
            assert_eq!(opened.backup_header().unwrap().part_start * sector.as_u64(), backup.offset);
        }
    }

    #[test]
    fn entries_that_overlap_the_header_are_no_table() {
        for (entries_lba, is_table) in [(2, true), (1, false), (0, false)] {
            let mut head = image(LogicalBlockSize::Lb512);
            let header = &mut head[512..][..HEADER_LEN];
            // No entries, and the checksum of none.
            header[ENTRY_COUNT_AT..][..4].fill(0);
            header[ENTRIES_CRC_AT..][..CRC_LEN].fill(0);
            set_field(header, ENTRIES_LBA_AT, entries_lba);
            update_checksum(header);
            assert_eq!(parse(&head, 512).is_some(), is_table, "{entries_lba}");
        }
    }

    #[test]
    fn hostile_headers_with_good_checksums_do_not_panic() {
        let good = image(LogicalBlockSize::Lb512)[..32 << 10].to_vec();
        let mut random = fastrand::Rng::with_seed(2);
        let mut refused = 0;
        for _ in 0..300 {
            let mut head = good.clone();
            let header = &mut head[512..][..HEADER_LEN];
            let offset = random.usize(3..11) * 8;
            set_field(header, offset, random.u64(..) >> random.u32(..64));
            update_checksum(header);
            match Table::parse(&head, 512).and_then(|table| table.gpt) {
                Some(gpt) => drop(gpt.resize(&mut head, random.u64(..) >> random.u32(..64))),
                None => refused += 1,
            }
        }
        assert!(refused > 0);
    }
}
