//! What the pipeline needs of a disk. The crash tests put a simulated one in its place.

use std::io;
use std::ops::Range;

use anyhow::Context;
use tinplate_action::Advise;
use tinplate_disk::{Disk, DiskKind};

/// The smallest sector that a disk can have, and the length of an MBR's records.
pub const SECTOR_LEN: usize = 512;

/// The facts about a medium that an image must suit.
#[derive(Clone)]
pub struct DiskInfo {
    pub name: String,
    pub kind: DiskKind,
    /// `None` for a file that was empty, which grows to fit.
    pub capacity: Option<u64>,
    /// `None` for a file.
    pub sector_size: Option<u64>,
}

impl DiskInfo {
    /// The sector size in which the kernel will read the image's partition table. It reads none
    /// from a file or a partition.
    pub fn table_sector_size(&self) -> Option<u64> {
        self.sector_size.filter(|_| self.kind == DiskKind::Whole)
    }
}

/// A disk, partition or file that an image can be written to.
pub trait Medium: Send {
    fn info(&self) -> DiskInfo;
    /// Takes a file that grows to fit back to no bytes.
    fn truncate(&mut self) -> io::Result<()>;
    fn write_at(&mut self, offset: u64, data: &[u8]) -> io::Result<()>;
    fn read_at(&mut self, offset: u64, data: &mut [u8]) -> io::Result<()>;
    fn zero(&mut self, range: Range<u64>) -> io::Result<()>;
    /// Returns once all that has been written would survive a power cut.
    fn sync(&mut self) -> io::Result<()>;
}

impl Medium for Disk {
    fn info(&self) -> DiskInfo {
        DiskInfo {
            name: self.path().display().to_string(),
            kind: self.kind(),
            capacity: Some(self.size()).filter(|size| *size > 0),
            sector_size: self.sector_size(),
        }
    }

    fn truncate(&mut self) -> io::Result<()> {
        Disk::truncate(self)
    }

    fn write_at(&mut self, offset: u64, data: &[u8]) -> io::Result<()> {
        Disk::write_at(self, offset, data)
    }

    fn read_at(&mut self, offset: u64, data: &mut [u8]) -> io::Result<()> {
        Disk::read_at(self, offset, data)
    }

    fn zero(&mut self, range: Range<u64>) -> io::Result<()> {
        Disk::zero(self, range)
    }

    fn sync(&mut self) -> io::Result<()> {
        Disk::sync(self)
    }
}

// These make the same calls, with errors that name the step and give advice.

const CHECK_DISK: &str = "check the disk's health and the kernel log";

pub fn write(medium: &mut impl Medium, offset: u64, data: &[u8]) -> anyhow::Result<()> {
    let result = medium.write_at(offset, data);
    result.with_context(|| format!("the write at byte {offset} failed")).advise(CHECK_DISK)
}

pub fn read_back(medium: &mut impl Medium, offset: u64, data: &mut [u8]) -> anyhow::Result<()> {
    let result = medium.read_at(offset, data);
    result.with_context(|| format!("reading back byte {offset} failed")).advise(CHECK_DISK)
}

pub fn zero(medium: &mut impl Medium, range: Range<u64>) -> anyhow::Result<()> {
    let result = medium.zero(range.clone());
    result.with_context(|| format!("zeroing from byte {} failed", range.start)).advise(CHECK_DISK)
}

pub fn sync(medium: &mut impl Medium) -> anyhow::Result<()> {
    medium.sync().context("the sync failed").advise(CHECK_DISK)
}
