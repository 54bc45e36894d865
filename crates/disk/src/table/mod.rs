//! GPT and MBR partition tables.

mod gpt;
mod mbr;
mod partition;

use std::fs::File;
use std::io;

use self::gpt::ParsedGpt;
pub use self::gpt::{BackupGpt, Gpt, gpt_sector_sizes};
pub use self::mbr::{has_protective_mbr, mbr_extent, parse as mbr_partitions};
pub use self::partition::{ESP_TYPE, Partition};
use crate::bytes::read_up_to;
use crate::ioctl;

/// How much of a disk's start holds its table, its boot code and any superblock.
pub const HEAD_LEN: usize = 1 << 20;

/// A disk's partitions.
#[derive(Clone, Debug)]
pub struct Table {
    /// In order of number. An MBR's extended partition is left out.
    pub partitions: Vec<Partition>,
    /// The header, unless this is an MBR.
    pub gpt: Option<Gpt>,
}

impl Table {
    /// The table in `head`, the start of a disk, without an MBR's logical partitions. An MBR does
    /// not record its sector size, so it is read in units of `sector_size`.
    ///
    /// As for the kernel, a GPT counts only if the MBR has a protective entry, and then the MBR's
    /// other entries do not.
    pub fn parse(head: &[u8], sector_size: u64) -> Option<Self> {
        if !has_protective_mbr(head) {
            return mbr::parse(head, sector_size, |_| None).map(Self::from_mbr);
        }
        // A GPT that was made for another sector size is read too, so that a caller can say so.
        let sizes = gpt_sector_sizes(head);
        let size = if sizes.contains(&sector_size) { sector_size } else { *sizes.first()? };
        let ParsedGpt { gpt, partitions } = gpt::parse(head, size)?;
        Some(Self { partitions, gpt: Some(gpt) })
    }

    /// The table on a disk or in an image file.
    pub fn read(disk: &File) -> io::Result<Option<Self>> {
        let sector_size = ioctl::sector_size_or_default(disk);
        let head = read_up_to(disk, 0, HEAD_LEN)?;
        if has_protective_mbr(&head) {
            return Ok(Self::parse(&head, sector_size));
        }
        let read_record = |offset| read_up_to(disk, offset, mbr::RECORD_LEN).ok();
        Ok(mbr::parse(&head, sector_size, read_record).map(Self::from_mbr))
    }

    fn from_mbr(partitions: Vec<Partition>) -> Self {
        Self { partitions, gpt: None }
    }

    /// Where the last partition ends.
    pub fn end(&self) -> u64 {
        self.partitions.iter().map(|partition| partition.range.end).max().unwrap_or(0)
    }
}
