//! The partitions that a layer has, by any table that is left on it.
//!
//! The kernel takes one table. Here each counts: a backup GPT whose primary has been zeroed still
//! tells where the old filesystems are.

use std::io;
use std::ops::Range;

use tinplate_disk::{bytes_at, table};

use super::layer::MetadataReader;
use super::places::END_LEN;

const GPT_SIGNATURE: &[u8] = b"EFI PART";
// Offsets in a GPT's header.
const OTHER_HEADER_LBA_AT: usize = 32;
const ENTRIES_LBA_AT: usize = 72;
const ENTRY_COUNT_AT: usize = 80;
const ENTRY_LEN_AT: usize = 84;
const ENTRIES_CRC_AT: usize = 88;
// Offsets in an entry, which starts with its type.
const TYPE_LEN: usize = 16;
const FIRST_LBA_AT: usize = 32;
const LAST_LBA_AT: usize = 40;
const MIN_ENTRY_LEN: u64 = 128;

pub struct Partition {
    /// `None` if only the kernel knows of it.
    pub number: Option<u32>,
    pub range: Range<u64>,
}

#[derive(Default)]
pub struct Tables {
    /// As `wipefs` names them.
    pub formats: Vec<&'static str>,
    /// Each range once, in order.
    pub partitions: Vec<Partition>,
}

pub fn read(reader: &mut MetadataReader) -> io::Result<Tables> {
    let mut tables = Tables::default();
    for sector_size in [512, 4096] {
        let last_lba = (reader.layer.size / sector_size).saturating_sub(1);
        // An image that was written to a larger disk has its backup in the middle.
        let backup_lba = tables.add_gpt(reader, sector_size, 1)?;
        for lba in backup_lba.into_iter().chain([last_lba]) {
            tables.add_gpt(reader, sector_size, lba)?;
        }
    }
    tables.add_mbr(reader)?;
    for range in &reader.layer.kernel_partitions {
        tables.partitions.push(Partition { number: None, range: range.clone() });
    }
    tables.formats.dedup();
    tables.partitions.sort_by_key(|partition| (partition.range.start, partition.range.end));
    tables.partitions.dedup_by_key(|partition| partition.range.clone());
    Ok(tables)
}

impl Tables {
    /// Adds the GPT whose header is in the sector `lba`, and returns the other header's sector.
    fn add_gpt(
        &mut self,
        reader: &mut MetadataReader,
        sector_size: u64,
        lba: u64,
    ) -> io::Result<Option<u64>> {
        let sector = reader.read_at(lba.saturating_mul(sector_size), sector_size)?;
        let Some(header) = GptHeader::parse(&sector) else { return Ok(None) };
        self.formats.push("gpt");
        let entries =
            reader.read_at(header.entries_lba.saturating_mul(sector_size), header.entries_len)?;
        if crc32fast::hash(&entries) == header.entries_crc {
            for (number, entry) in (1..).zip(entries.chunks_exact(header.entry_len as usize)) {
                if let Some(range) = entry_range(entry, sector_size) {
                    self.partitions.push(Partition { number: Some(number), range });
                }
            }
        }
        Ok(Some(header.other_lba))
    }

    fn add_mbr(&mut self, reader: &mut MetadataReader) -> io::Result<()> {
        let head = reader.read_at(0, 512)?;
        let sector_size = reader.layer.sector_size;
        let mut failure = None;
        let read_record =
            |offset| reader.read_at(offset, 512).map_err(|error| failure = Some(error)).ok();
        if let Some(partitions) = table::mbr_partitions(&head, sector_size, read_record) {
            self.formats.push("dos");
            for table::Partition { number, range, .. } in partitions {
                self.partitions.push(Partition { number: Some(number), range });
            }
        }
        failure.map_or(Ok(()), Err)
    }
}

struct GptHeader {
    other_lba: u64,
    entries_lba: u64,
    entry_len: u64,
    entries_len: u64,
    entries_crc: u32,
}

impl GptHeader {
    /// Its own checksum is not asked for, since that of the entries shows whether they are found.
    fn parse(sector: &[u8]) -> Option<Self> {
        let u32_at = |offset| bytes_at(sector, offset).map(u32::from_le_bytes);
        let u64_at = |offset| bytes_at(sector, offset).map(u64::from_le_bytes);
        let entry_len = u64::from(u32_at(ENTRY_LEN_AT)?);
        let entries_len = entry_len * u64::from(u32_at(ENTRY_COUNT_AT)?);
        if !sector.starts_with(GPT_SIGNATURE) || entry_len < MIN_ENTRY_LEN || entries_len > END_LEN
        {
            return None;
        }
        Some(Self {
            other_lba: u64_at(OTHER_HEADER_LBA_AT)?,
            entries_lba: u64_at(ENTRIES_LBA_AT)?,
            entry_len,
            entries_len,
            entries_crc: u32_at(ENTRIES_CRC_AT)?,
        })
    }
}

/// The bytes that a GPT's entry covers, if it is used.
fn entry_range(entry: &[u8], sector_size: u64) -> Option<Range<u64>> {
    let first_lba = u64::from_le_bytes(bytes_at(entry, FIRST_LBA_AT)?);
    let last_lba = u64::from_le_bytes(bytes_at(entry, LAST_LBA_AT)?);
    if entry.starts_with(&[0; TYPE_LEN]) || first_lba > last_lba {
        return None;
    }
    // If the end does not overflow, the start cannot.
    let end = last_lba.checked_add(1)?.checked_mul(sector_size)?;
    Some(first_lba * sector_size..end)
}
