//! The GUID partition table, and moving its backup to the end of a larger disk.

use std::io::Cursor;
use std::ops::Range;

use gpt::disk::LogicalBlockSize;
use gpt::header::{Header, read_header_from_arbitrary_device};

use super::{Partition, Table, mbr};

const HEADER_LEN: usize = 92;
const ENTRY_LEN: u32 = 128;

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

/// The sector sizes for which `head` has a GPT signature in the second sector.
pub fn gpt_sector_sizes(head: &[u8]) -> Vec<u64> {
    let signed = |size: &u64| crate::bytes_at(head, *size as usize) == Some(*b"EFI PART");
    [512, 4096].into_iter().filter(signed).collect()
}

pub(super) fn parse(head: &[u8], sector_size: u64) -> Option<Table> {
    let block_size = LogicalBlockSize::try_from(sector_size).ok()?;
    let header = read_header_from_arbitrary_device(&mut Cursor::new(head), block_size).ok()?;
    let start = usize::try_from(header.part_start.checked_mul(sector_size)?).ok()?;
    let entries = start..start.checked_add(header.num_parts as usize * ENTRY_LEN as usize)?;
    // The gpt crate panics on any other entry size.
    (header.part_size == ENTRY_LEN && entries.end <= head.len()).then_some(())?;
    // Entries that lie over the header or the MBR would change when those do.
    (header.part_start >= 2).then_some(())?;
    let found = gpt::partition::file_read_partitions(&mut Cursor::new(head), &header, block_size);
    let mut partitions = Vec::new();
    for (number, entry) in found.ok()?.into_iter().filter(|(_, entry)| entry.is_used()) {
        let end = entry.last_lba.checked_add(1)?.checked_mul(sector_size)?;
        (entry.first_lba <= entry.last_lba).then_some(())?;
        partitions.push(Partition {
            number,
            range: entry.first_lba * sector_size..end,
            name: entry.name,
            type_guid: entry.part_type_guid.guid,
            uuid: entry.part_guid.to_string(),
        });
    }
    Some(Table { partitions, gpt: Some(Gpt { header, sector_size, entries }) })
}

impl Gpt {
    /// The sector size that the table was made for.
    pub fn sector_size(&self) -> u64 {
        self.sector_size
    }

    /// The size of the disk that the table was made for.
    pub fn disk_size(&self) -> u64 {
        self.header.backup_lba.saturating_add(1).saturating_mul(self.sector_size)
    }

    /// The room that the backup entries and header take.
    pub fn backup_len(&self) -> u64 {
        (self.entries.len() as u64).next_multiple_of(self.sector_size) + self.sector_size
    }

    /// Puts `partition` in its entry of `head`, which this was parsed from. The header's own
    /// checksum is left to [`Gpt::resize`]. `None` if the table has no such entry.
    pub(crate) fn set_entry(&self, head: &mut [u8], partition: &Partition) -> Option<()> {
        let entries = head.get_mut(self.entries.clone())?;
        let index = partition.number.checked_sub(1)? as usize;
        let entry = entries.chunks_exact_mut(ENTRY_LEN as usize).nth(index)?;
        let Range { start, end } = partition.range;
        let fields = [
            &partition.type_guid.to_bytes_le()[..],
            &partition.uuid.parse::<uuid::Uuid>().ok()?.to_bytes_le(),
            &(start / self.sector_size).to_le_bytes(),
            &(end / self.sector_size - 1).to_le_bytes(),
            &[0; 8],
        ];
        let mut bytes = fields.concat();
        bytes.extend(partition.name.encode_utf16().flat_map(u16::to_le_bytes));
        bytes.resize(entry.len(), 0);
        entry.copy_from_slice(&bytes);
        let checksum = crc32fast::hash(entries).to_le_bytes();
        head.get_mut(self.sector_size as usize + 88..)?.get_mut(..4)?.copy_from_slice(&checksum);
        Some(())
    }

    /// How much of the disk's start the protective MBR, the header and the entries take.
    pub(crate) fn primary_len(&self) -> usize {
        self.entries.end.next_multiple_of(self.sector_size as usize)
    }

    /// Rewrites `head`, which this was parsed from, for a disk of `disk_size` bytes, and returns
    /// the backup with its offset. Entries are copied byte for byte, so no GUID, name or
    /// attribute can change. `None` if the disk cannot hold even the two tables.
    pub fn resize(&self, head: &mut [u8], disk_size: u64) -> Option<BackupGpt> {
        let sector = self.sector_size as usize;
        let last = (disk_size / self.sector_size).checked_sub(1)?;
        let entries_lba = (last + 1).checked_sub(self.backup_len() / self.sector_size)?;
        let last_usable = entries_lba.checked_sub(1)?;

        let mut backup = head.get(self.entries.clone())?.to_vec();
        backup.resize(self.backup_len() as usize, 0);
        let primary = head.get_mut(sector..sector + HEADER_LEN)?;
        set_fields(primary, &[(32, last), (48, last_usable)]);
        let header_at = backup.len() - sector;
        let header = &mut backup[header_at..][..HEADER_LEN];
        header.copy_from_slice(primary);
        set_fields(header, &[(24, last), (32, 1), (72, entries_lba)]);

        // A hybrid MBR has other entries beside the protective one, and is left as it is.
        if let Some([entry]) = mbr::entries(head).as_deref()
            && (entry.kind, entry.first) == (mbr::PROTECTIVE, 1)
        {
            let at = mbr::ENTRIES + entry.slot * 16 + 12;
            head[at..at + 4]
                .copy_from_slice(&u32::try_from(last).unwrap_or(u32::MAX).to_le_bytes());
        }
        Some(BackupGpt { offset: entries_lba * self.sector_size, bytes: backup })
    }
}

/// Sets the 64-bit fields at the given offsets, and then the header's checksum.
fn set_fields(header: &mut [u8], fields: &[(usize, u64)]) {
    for (at, value) in fields {
        header[*at..at + 8].copy_from_slice(&value.to_le_bytes());
    }
    header[16..20].fill(0);
    let checksum = crc32fast::hash(header);
    header[16..20].copy_from_slice(&checksum.to_le_bytes());
}

#[cfg(test)]
mod tests {
    use super::*;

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

            let BackupGpt { offset: at, bytes: backup } = gpt.resize(&mut disk, 8 << 20).unwrap();
            disk.resize(at as usize, 0);
            disk.extend(backup);
            let after = Table::parse(&disk, 512).unwrap();
            assert_eq!(after.partitions, before.partitions);
            assert_eq!(after.gpt.unwrap().disk_size(), 8 << 20);
            let config = gpt::GptConfig::new().only_valid_headers(true).logical_block_size(sector);
            let opened = config.open_from_device(Cursor::new(disk)).unwrap();
            assert_eq!(opened.backup_header().unwrap().part_start * sector.as_u64(), at);
        }
    }

    #[test]
    fn entries_that_overlap_the_header_are_no_table() {
        for (entries_lba, is_table) in [(2, true), (1, false), (0, false)] {
            let mut head = image(LogicalBlockSize::Lb512);
            // No entries, and the checksum of none.
            head[512 + 80..][..4].fill(0);
            head[512 + 88..][..4].fill(0);
            set_fields(&mut head[512..512 + HEADER_LEN], &[(72, entries_lba)]);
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
            let field = (random.usize(3..11) * 8, random.u64(..) >> random.u32(..64));
            set_fields(&mut head[512..512 + HEADER_LEN], &[field]);
            match Table::parse(&head, 512).and_then(|table| table.gpt) {
                Some(gpt) => drop(gpt.resize(&mut head, random.u64(..) >> random.u32(..64))),
                None => refused += 1,
            }
        }
        assert!(refused > 0);
    }
}
