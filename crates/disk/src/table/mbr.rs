//! The DOS partition table, read as Linux reads it.
//!
//! The master boot record has four entries. One of them may be an extended partition, which holds a
//! chain of further boot records, each with one logical partition.

use std::ops::Range;

use uuid::Uuid;

use super::partition::{ESP_TYPE, Partition};
use crate::bytes::{bytes_at, has_at};
use crate::probe::{self, FilesystemType};

/// The length of a boot record, whatever the sector size.
pub const RECORD_LEN: usize = 512;
// Offsets in a boot record.
const DISK_ID_AT: usize = 440;
const ENTRIES_AT: usize = 446;
const SIGNATURE_AT: usize = 510;
const SIGNATURE: &[u8] = &[0x55, 0xaa];

const ENTRY_LEN: usize = 16;
// Offsets in an entry.
const BOOT_FLAG_AT: usize = 0;
const TYPE_AT: usize = 4;
const FIRST_SECTOR_AT: usize = 8;
const SECTOR_COUNT_AT: usize = 12;
const BOOTABLE: u8 = 0x80;

// Partition types.
const TYPE_NONE: u8 = 0x00;
const TYPE_PROTECTIVE: u8 = 0xee;
const TYPE_ESP: u8 = 0xef;
const TYPES_EXTENDED: [u8; 3] = [0x05, 0x0f, 0x85];

const FIRST_LOGICAL_NUMBER: u32 = 5;
/// The most partitions that Linux gives a disk. It also bounds a chain of records.
const MAX_PARTITIONS: usize = 255;

/// One used entry of a boot record.
struct Entry {
    /// Which of the record's four entries it is, from 0.
    slot: usize,
    partition_type: u8,
    first_sector: u64,
    sector_count: u64,
}

impl Entry {
    fn is_extended(&self) -> bool {
        TYPES_EXTENDED.contains(&self.partition_type)
    }

    /// Its sectors, when it counts from the sector `base`.
    fn sectors(&self, base: u64) -> Range<u64> {
        let start = base + self.first_sector;
        start..start + self.sector_count
    }
}

/// The four entries of a boot record, if `record` is one.
fn slots(record: &[u8]) -> Option<&[[u8; ENTRY_LEN]]> {
    if !has_at(record, SIGNATURE_AT, SIGNATURE) {
        return None;
    }
    let (slots, _) = record[ENTRIES_AT..SIGNATURE_AT].as_chunks();
    Some(slots)
}

/// The entries of a boot record that have a size. The type does not tell whether an entry is used,
/// since a hybrid ISO's first partition has the type 0.
fn used_entries(record: &[u8]) -> Option<Vec<Entry>> {
    let mut used = Vec::new();
    for (slot, entry) in slots(record)?.iter().enumerate() {
        let first_sector = u32::from_le_bytes(bytes_at(entry, FIRST_SECTOR_AT)?).into();
        let sector_count = u32::from_le_bytes(bytes_at(entry, SECTOR_COUNT_AT)?).into();
        if sector_count != 0 {
            used.push(Entry { slot, partition_type: entry[TYPE_AT], first_sector, sector_count });
        }
    }
    Some(used)
}

/// Whether the MBR at the start of `head` says that the disk has a GPT. A hybrid MBR does too.
pub fn has_protective_mbr(head: &[u8]) -> bool {
    slots(head).is_some_and(|slots| slots.iter().any(|entry| entry[TYPE_AT] == TYPE_PROTECTIVE))
}

/// Makes a protective MBR cover the disk up to the sector `last_lba`, or as much of it as an entry
/// can. A hybrid MBR has other entries beside the protective one, and is left as it is.
pub fn resize_protective_entry(head: &mut [u8], last_lba: u64) {
    let entries = used_entries(head).unwrap_or_default();
    let [entry] = &entries[..] else { return };
    if entry.partition_type != TYPE_PROTECTIVE || entry.first_sector != 1 {
        return;
    }
    let sector_count = u32::try_from(last_lba).unwrap_or(u32::MAX).to_le_bytes();
    let offset = ENTRIES_AT + entry.slot * ENTRY_LEN + SECTOR_COUNT_AT;
    head[offset..][..sector_count.len()].copy_from_slice(&sector_count);
}

/// The entries of the first sector, if it is an MBR with partitions of its own.
fn primary_entries(head: &[u8]) -> Option<Vec<Entry>> {
    // Other boot sectors have code or messages where the entries would be.
    let has_valid_boot_flags =
        slots(head)?.iter().all(|entry| matches!(entry[BOOT_FLAG_AT], 0 | BOOTABLE));
    let entries = used_entries(head)?;
    let is_table = has_valid_boot_flags
        && !entries.is_empty()
        && !has_protective_mbr(head)
        && !is_filesystem_boot_sector(head, &entries);
    is_table.then_some(entries)
}

/// Some programs give a FAT or NTFS boot sector an entry that covers the filesystem itself.
fn is_filesystem_boot_sector(head: &[u8], entries: &[Entry]) -> bool {
    let filesystem = probe::identify(head).and_then(|superblock| superblock.filesystem_type());
    matches!(filesystem, Some(FilesystemType::Vfat | FilesystemType::Ntfs))
        && entries.iter().any(|entry| entry.first_sector == 0 || entry.partition_type == TYPE_NONE)
}

/// An MBR's partitions, and how far they and their records reach.
struct MbrLayout {
    disk_id: u32,
    sector_size: u64,
    partitions: Vec<Partition>,
    next_logical_number: u32,
    /// The first byte after all that has been found so far.
    end: u64,
}

impl MbrLayout {
    fn read(
        head: &[u8],
        sector_size: u64,
        mut read_sector: impl FnMut(u64) -> Option<Vec<u8>>,
    ) -> Option<Self> {
        let primary = primary_entries(head)?;
        let mut layout = Self {
            disk_id: u32::from_le_bytes(bytes_at(head, DISK_ID_AT)?),
            sector_size,
            partitions: Vec::new(),
            next_logical_number: FIRST_LOGICAL_NUMBER,
            end: 0,
        };
        for entry in primary.iter().filter(|entry| !entry.is_extended()) {
            layout.add(entry.slot as u32 + 1, entry, 0);
        }
        for extended in primary.iter().filter(|entry| entry.is_extended()) {
            layout.follow_chain(extended.sectors(0), &mut read_sector);
        }
        Some(layout)
    }

    /// Adds `entry`, which counts from the sector `base`, as the partition `number`.
    fn add(&mut self, number: u32, entry: &Entry, base: u64) {
        let sectors = entry.sectors(base);
        self.extend_to(sectors.end);
        self.partitions.push(Partition {
            number,
            range: sectors.start * self.sector_size..sectors.end * self.sector_size,
            name: String::new(),
            type_guid: if entry.partition_type == TYPE_ESP { ESP_TYPE } else { Uuid::nil() },
            // An MBR has no GUIDs, so Linux makes a PARTUUID of this form.
            uuid: format!("{:08x}-{number:02x}", self.disk_id),
        });
    }

    fn extend_to(&mut self, sector: u64) {
        self.end = self.end.max(sector * self.sector_size);
    }

    /// Adds the logical partitions in the sectors `extended`. Each record has a partition, which
    /// counts from the record, and a link to the next, which counts from the start of `extended`.
    fn follow_chain(
        &mut self,
        extended: Range<u64>,
        read_sector: &mut impl FnMut(u64) -> Option<Vec<u8>>,
    ) {
        let mut record_sector = extended.start;
        // A damaged chain can lead back to one of its records, or to the MBR in sector 0.
        let mut visited = vec![0];
        while !visited.contains(&record_sector) && visited.len() <= MAX_PARTITIONS {
            visited.push(record_sector);
            self.extend_to(record_sector + 1);
            let record = read_sector(record_sector * self.sector_size).unwrap_or_default();
            if record.len() < RECORD_LEN {
                // The partitions that cannot be seen may fill all the room that they have.
                self.extend_to(extended.end);
                return;
            }
            let entries = used_entries(&record).unwrap_or_default();
            for entry in entries.iter().filter(|entry| !entry.is_extended()) {
                // The last two entries of a record are often rubbish.
                let is_plausible =
                    entry.slot < 2 || entry.sectors(record_sector).end <= extended.end;
                if is_plausible && self.next_logical_number as usize <= MAX_PARTITIONS {
                    self.add(self.next_logical_number, entry, record_sector);
                    self.next_logical_number += 1;
                }
            }
            let Some(link) = entries.iter().find(|entry| entry.is_extended()) else { return };
            record_sector = extended.start + link.first_sector;
        }
    }
}

/// The partitions of the MBR in `head`, if that has one. `read_sector` fetches the boot record at
/// a byte offset, to follow logical partitions.
pub fn parse(
    head: &[u8],
    sector_size: u64,
    read_sector: impl FnMut(u64) -> Option<Vec<u8>>,
) -> Option<Vec<Partition>> {
    MbrLayout::read(head, sector_size, read_sector).map(|layout| layout.partitions)
}

/// How many bytes a disk needs for all the partitions of the MBR in `head`, if that has one.
///
/// `read_sector` fetches the 512 bytes at an offset, to follow logical partitions. Where it cannot,
/// they are taken to fill their extended partition.
pub fn mbr_extent(
    head: &[u8],
    sector_size: u64,
    read_sector: impl FnMut(u64) -> Option<Vec<u8>>,
) -> Option<u64> {
    MbrLayout::read(head, sector_size, read_sector).map(|layout| layout.end)
}

#[cfg(test)]
mod tests {
    use super::*;

    const TYPE_EXTENDED: u8 = 0x05;
    const TYPE_LINUX: u8 = 0x83;

    /// A boot record with partitions of these types in these sectors.
    fn record(entries: &[(u8, Range<u32>)]) -> Vec<u8> {
        let mut record = vec![0; RECORD_LEN];
        record[DISK_ID_AT..][..4].copy_from_slice(&0xdead_beef_u32.to_le_bytes());
        let slots = record[ENTRIES_AT..].chunks_mut(ENTRY_LEN);
        for (slot, (partition_type, sectors)) in slots.zip(entries) {
            slot[TYPE_AT] = *partition_type;
            slot[FIRST_SECTOR_AT..][..4].copy_from_slice(&sectors.start.to_le_bytes());
            slot[SECTOR_COUNT_AT..].copy_from_slice(&(sectors.end - sectors.start).to_le_bytes());
        }
        record[SIGNATURE_AT..].copy_from_slice(SIGNATURE);
        record
    }

    #[test]
    fn follows_logical_partitions() {
        let head = record(&[(TYPE_ESP, 8..16), (TYPE_EXTENDED, 100..200)]);
        let partitions = parse(&head, 512, |offset| match offset / 512 {
            100 => Some(record(&[(TYPE_LINUX, 2..12), (TYPE_EXTENDED, 50..100)])),
            150 => Some(record(&[(TYPE_LINUX, 2..22)])),
            _ => None,
        });
        let expected = |number, sectors: Range<u64>, type_guid| Partition {
            number,
            range: sectors.start * 512..sectors.end * 512,
            name: String::new(),
            type_guid,
            uuid: format!("deadbeef-0{number}"),
        };
        assert_eq!(
            partitions.unwrap(),
            [
                expected(1, 8..16, ESP_TYPE),
                expected(5, 102..112, Uuid::nil()),
                expected(6, 152..172, Uuid::nil())
            ]
        );
    }

    #[test]
    fn a_protective_entry_grows_with_the_disk_unless_the_mbr_is_hybrid() {
        let mut head = record(&[(TYPE_PROTECTIVE, 1..100)]);
        resize_protective_entry(&mut head, 199);
        assert_eq!(head, record(&[(TYPE_PROTECTIVE, 1..200)]));
        resize_protective_entry(&mut head, 1 << 40);
        assert_eq!(used_entries(&head).unwrap()[0].sector_count, u64::from(u32::MAX));

        let hybrid = record(&[(TYPE_PROTECTIVE, 1..34), (TYPE_LINUX, 34..100)]);
        let mut head = hybrid.clone();
        resize_protective_entry(&mut head, 199);
        assert_eq!(head, hybrid);
    }
}
