//! The DOS partition table.

use uuid::Uuid;

use super::{ESP_TYPE, Partition, Table};
use crate::{bytes_at, probe};

pub const ENTRIES: usize = 446;
pub const PROTECTIVE: u8 = 0xee;
const EXTENDED: [u8; 3] = [0x05, 0x0f, 0x85];
const MAX_PARTITIONS: u32 = 255;

pub struct Entry {
    pub slot: usize,
    pub kind: u8,
    pub first: u64,
    count: u64,
}

/// The used entries of a boot record, if `sector` is one.
pub fn entries(sector: &[u8]) -> Option<Vec<Entry>> {
    (bytes_at(sector, 510)? == [0x55, 0xaa]).then_some(())?;
    let mut used = Vec::new();
    for (slot, entry) in sector[ENTRIES..510].chunks(16).enumerate() {
        matches!(entry[0], 0 | 0x80).then_some(())?;
        let first = u32::from_le_bytes(bytes_at(entry, 8)?).into();
        let count = u32::from_le_bytes(bytes_at(entry, 12)?).into();
        if entry[4] != 0 && count != 0 {
            used.push(Entry { slot, kind: entry[4], first, count });
        }
    }
    Some(used)
}

/// `read_sector` fetches the boot record at a byte offset, to follow logical partitions.
pub fn parse(
    head: &[u8],
    sector_size: u64,
    read_sector: impl Fn(u64) -> Option<Vec<u8>>,
) -> Option<Table> {
    let primary = entries(head)?;
    // FAT and NTFS end their first sector with the same two bytes.
    let is_filesystem = probe::identify(head).is_some_and(|fs| matches!(fs.kind, "vfat" | "ntfs"));
    if is_filesystem || primary.is_empty() || primary.iter().any(|entry| entry.kind == PROTECTIVE) {
        return None;
    }
    let disk_id = u32::from_le_bytes(bytes_at(head, 440)?);
    let partition = |number: u32, base: u64, entry: &Entry| Partition {
        number,
        range: (base + entry.first) * sector_size..(base + entry.first + entry.count) * sector_size,
        name: String::new(),
        type_guid: if entry.kind == 0xef { ESP_TYPE } else { Uuid::nil() },
        uuid: format!("{disk_id:08x}-{number:02x}"),
    };
    let is_link = |entry: &&Entry| EXTENDED.contains(&entry.kind);
    let data = primary.iter().filter(|entry| !is_link(entry));
    let mut partitions: Vec<_> =
        data.map(|entry| partition(entry.slot as u32 + 1, 0, entry)).collect();

    if let Some(extended) = primary.iter().find(is_link) {
        let mut record = extended.first;
        for number in 5..=MAX_PARTITIONS {
            let Some(found) = read_sector(record * sector_size).and_then(|s| entries(&s)) else {
                break;
            };
            let logical = found.iter().find(|entry| !is_link(entry));
            partitions.extend(logical.map(|entry| partition(number, record, entry)));
            match found.iter().find(is_link).map(|link| extended.first + link.first) {
                Some(next) if next != record => record = next,
                _ => break,
            }
        }
    }
    Some(Table { partitions, gpt: None })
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
