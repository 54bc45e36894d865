//! The DOS partition table, read as Linux reads it.

use std::ops::Range;

use uuid::Uuid;

use super::{ESP_TYPE, Partition, Table};
use crate::{bytes_at, probe};

pub const ENTRIES: usize = 446;
pub const PROTECTIVE: u8 = 0xee;
const EXTENDED: [u8; 3] = [0x05, 0x0f, 0x85];
/// The most partitions that Linux gives a disk. It also bounds a chain of records.
const MAX_PARTITIONS: usize = 255;

pub struct Entry {
    pub slot: usize,
    pub kind: u8,
    pub first: u64,
    count: u64,
}

impl Entry {
    fn is_extended(&self) -> bool {
        EXTENDED.contains(&self.kind)
    }

    /// Its sectors, when it counts from the sector `base`.
    fn sectors(&self, base: u64) -> Range<u64> {
        base + self.first..base + self.first + self.count
    }
}

/// The four entries of a boot record, if `sector` is one.
fn slots(sector: &[u8]) -> Option<&[[u8; 16]]> {
    (bytes_at(sector, 510)? == [0x55, 0xaa]).then(|| sector[ENTRIES..510].as_chunks().0)
}

/// The used entries of a boot record. The size tells, since a hybrid ISO's first has the type 0.
pub fn entries(sector: &[u8]) -> Option<Vec<Entry>> {
    let mut used = Vec::new();
    for (slot, entry) in slots(sector)?.iter().enumerate() {
        let first = u32::from_le_bytes(bytes_at(entry, 8)?).into();
        let count = u32::from_le_bytes(bytes_at(entry, 12)?).into();
        if count != 0 {
            used.push(Entry { slot, kind: entry[4], first, count });
        }
    }
    Some(used)
}

/// Whether the MBR at the start of `head` says that the disk has a GPT. A hybrid MBR does too.
pub fn has_protective_mbr(head: &[u8]) -> bool {
    slots(head).is_some_and(|slots| slots.iter().any(|entry| entry[4] == PROTECTIVE))
}

/// The entries of the first sector, if it is an MBR with partitions of its own.
fn primary_entries(head: &[u8]) -> Option<Vec<Entry>> {
    // Other boot sectors have code or messages where the entries would be.
    let has_boot_flags = slots(head)?.iter().all(|entry| matches!(entry[0], 0 | 0x80));
    let entries = entries(head)?;
    // Some programs give a FAT or NTFS boot sector an entry that covers the filesystem itself.
    let is_filesystem = probe::identify(head).is_some_and(|fs| matches!(fs.kind, "vfat" | "ntfs"))
        && entries.iter().any(|entry| entry.first == 0 || entry.kind == 0);
    let is_table = has_boot_flags && !is_filesystem && !has_protective_mbr(head);
    (is_table && !entries.is_empty()).then_some(entries)
}

/// An MBR's partitions, and how far they and their records reach.
struct Layout {
    disk_id: u32,
    sector_size: u64,
    partitions: Vec<Partition>,
    next_logical_number: u32,
    end: u64,
}

impl Layout {
    fn read(
        head: &[u8],
        sector_size: u64,
        mut read_sector: impl FnMut(u64) -> Option<Vec<u8>>,
    ) -> Option<Self> {
        let primary = primary_entries(head)?;
        let disk_id = u32::from_le_bytes(bytes_at(head, 440)?);
        let partitions = Vec::new();
        let mut layout = Self { disk_id, sector_size, partitions, next_logical_number: 5, end: 0 };
        for entry in primary.iter().filter(|entry| !entry.is_extended()) {
            layout.add(entry.slot as u32 + 1, entry, 0);
        }
        for extended in primary.iter().filter(|entry| entry.is_extended()) {
            layout.follow_chain(extended.sectors(0), &mut read_sector);
        }
        Some(layout)
    }

    fn add(&mut self, number: u32, entry: &Entry, base: u64) {
        let sectors = entry.sectors(base);
        self.reach(sectors.end);
        self.partitions.push(Partition {
            number,
            range: sectors.start * self.sector_size..sectors.end * self.sector_size,
            name: String::new(),
            type_guid: if entry.kind == 0xef { ESP_TYPE } else { Uuid::nil() },
            uuid: format!("{:08x}-{number:02x}", self.disk_id),
        });
    }

    fn reach(&mut self, sector: u64) {
        self.end = self.end.max(sector * self.sector_size);
    }

    /// Adds the logical partitions in the sectors `extended`. Each record has a partition, which
    /// counts from the record, and a link to the next, which counts from the start of `extended`.
    fn follow_chain(
        &mut self,
        extended: Range<u64>,
        read_sector: &mut impl FnMut(u64) -> Option<Vec<u8>>,
    ) {
        let mut record = extended.start;
        let mut visited = vec![0];
        while !visited.contains(&record) && visited.len() <= MAX_PARTITIONS {
            visited.push(record);
            self.reach(record + 1);
            let sector = read_sector(record * self.sector_size);
            let Some(sector) = sector.filter(|sector| sector.len() >= 512) else {
                // The partitions that cannot be seen may fill all the room that they have.
                return self.reach(extended.end);
            };
            let entries = entries(&sector).unwrap_or_default();
            for entry in entries.iter().filter(|entry| !entry.is_extended()) {
                // The last two entries of a record are often rubbish.
                let is_plausible = entry.slot < 2 || entry.sectors(record).end <= extended.end;
                if is_plausible && self.next_logical_number as usize <= MAX_PARTITIONS {
                    self.add(self.next_logical_number, entry, record);
                    self.next_logical_number += 1;
                }
            }
            let Some(link) = entries.iter().find(|entry| entry.is_extended()) else { return };
            record = extended.start + link.first;
        }
    }
}

/// `read_sector` fetches the boot record at a byte offset, to follow logical partitions.
pub fn parse(
    head: &[u8],
    sector_size: u64,
    read_sector: impl FnMut(u64) -> Option<Vec<u8>>,
) -> Option<Table> {
    let layout = Layout::read(head, sector_size, read_sector)?;
    Some(Table { partitions: layout.partitions, gpt: None })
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
    Layout::read(head, sector_size, read_sector).map(|layout| layout.end)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn record(entries: &[(u8, u32, u32)]) -> Vec<u8> {
        let mut sector = vec![0; 512];
        sector[440..444].copy_from_slice(&0xdead_beef_u32.to_le_bytes());
        for (entry, (kind, first, count)) in sector[ENTRIES..].chunks_mut(16).zip(entries) {
            entry[4] = *kind;
            entry[8..12].copy_from_slice(&first.to_le_bytes());
            entry[12..].copy_from_slice(&count.to_le_bytes());
        }
        sector[510..].copy_from_slice(&[0x55, 0xaa]);
        sector
    }

    #[test]
    fn follows_logical_partitions() {
        let head = record(&[(0xef, 8, 8), (0x05, 100, 100)]);
        let table = parse(&head, 512, |at| match at / 512 {
            100 => Some(record(&[(0x83, 2, 10), (0x05, 50, 50)])),
            150 => Some(record(&[(0x83, 2, 20)])),
            _ => None,
        });
        let found: Vec<_> = (table.unwrap().partitions.into_iter())
            .map(|p| (p.uuid, p.range.start / 512, p.range.end / 512, p.type_guid == ESP_TYPE))
            .collect();
        let id = |number| format!("deadbeef-0{number}");
        assert_eq!(
            found,
            [(id(1), 8, 16, true), (id(5), 102, 112, false), (id(6), 152, 172, false)]
        );
    }
}
