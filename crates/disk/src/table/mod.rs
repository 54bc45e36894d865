//! GPT and MBR partition tables.

mod gpt;
mod mbr;

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;

use uuid::{Uuid, uuid};

pub use self::gpt::{BackupGpt, Gpt, gpt_sector_sizes};
pub use self::mbr::{has_protective_mbr, mbr_extent};
use crate::ioctl;

/// How much of a disk's start holds its table, its boot code and any superblock.
pub const HEAD_LEN: usize = 1 << 20;

/// The GPT type of an EFI system partition.
pub const ESP_TYPE: Uuid = uuid!("c12a7328-f81f-11d2-ba4b-00a0c93ec93b");

/// One entry of a table.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Partition {
    /// The number that the kernel gives it.
    pub number: u32,
    /// The bytes of the disk that it covers.
    pub range: Range<u64>,
    /// The GPT name, or empty.
    pub name: String,
    /// The GPT type. An MBR's EFI system partition has [`ESP_TYPE`], and its others nil.
    pub type_guid: Uuid,
    /// Its `PARTUUID`, in lower case.
    pub uuid: String,
}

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
            return mbr::parse(head, sector_size, |_| None);
        }
        let sizes = gpt_sector_sizes(head);
        let size = sizes.iter().find(|size| **size == sector_size).or(sizes.first())?;
        gpt::parse(head, *size)
    }

    /// The table on a disk or in an image file.
    pub fn read(disk: &File) -> io::Result<Option<Self>> {
        let sector_size = ioctl::logical_sector_size(disk).unwrap_or(512);
        let head = read_up_to(disk, 0, HEAD_LEN)?;
        if has_protective_mbr(&head) {
            return Ok(Self::parse(&head, sector_size));
        }
        Ok(mbr::parse(&head, sector_size, |at| read_up_to(disk, at, 512).ok()))
    }

    /// Where the last partition ends.
    pub fn end(&self) -> u64 {
        self.partitions.iter().map(|partition| partition.range.end).max().unwrap_or(0)
    }
}

/// `len` bytes from `offset`, or fewer at the end of the file.
pub(crate) fn read_up_to(file: &File, offset: u64, len: usize) -> io::Result<Vec<u8>> {
    let mut data = vec![0; len];
    let mut filled = 0;
    while filled < len {
        match file.read_at(&mut data[filled..], offset + filled as u64)? {
            0 => break,
            count => filled += count,
        }
    }
    data.truncate(filled);
    Ok(data)
}
