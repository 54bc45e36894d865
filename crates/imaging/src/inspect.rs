//! What an image's own partition table says about whether it suits a disk, and is whole.

use anyhow::{Context, ensure};
use tinplate_action::{log, units};
use tinplate_disk::table::{Gpt, Table, gpt_sector_sizes, has_protective_mbr, mbr_extent};
use tinplate_disk::{Kind, probe};

use crate::sink::ensure_fits;
use crate::target::Shape;

/// The start of an image, on its way to a disk.
pub struct Inspection<'a> {
    head: &'a [u8],
    table: Option<Table>,
    /// Where the last partition ends.
    end: u64,
    disk: &'a Shape,
}

impl<'a> Inspection<'a> {
    pub fn new(head: &'a [u8], disk: &'a Shape) -> Self {
        Self::with_records(head, disk, |_| None)
    }

    /// `read_sector` gives the 512 bytes at an offset of the image, if it can. They tell where
    /// logical partitions end, which are otherwise taken to fill their extended partition.
    pub fn with_records(
        head: &'a [u8],
        disk: &'a Shape,
        read_sector: impl FnMut(u64) -> Option<Vec<u8>>,
    ) -> Self {
        let table = Table::parse(head, 512);
        let end = mbr_extent(head, mbr_sector_size(disk), read_sector);
        let end = end.or(table.as_ref().map(Table::end)).unwrap_or(0);
        Self { head, table, end, disk }
    }

    /// The sector sizes that the image's GPT is made for. A leftover behind an MBR has none.
    fn gpt_sector_sizes(&self) -> Vec<u64> {
        if has_protective_mbr(self.head) { gpt_sector_sizes(self.head) } else { Vec::new() }
    }

    /// Explains sizes that come from an MBR on a disk with large sectors.
    fn note_on_sectors(&self) -> String {
        match (&self.table, mbr_sector_size(self.disk)) {
            (Some(Table { gpt: None, .. }), size) if size != 512 => {
                format!(", read in this disk's {size}-byte sectors")
            }
            _ => String::new(),
        }
    }

    fn gpt(&self) -> Option<&Gpt> {
        self.table.as_ref()?.gpt.as_ref()
    }

    /// The image's size by its GPT.
    pub fn declared_size(&self) -> Option<u64> {
        self.gpt().map(Gpt::disk_size)
    }

    /// Refuses an image that cannot work on the disk. `len` is its exact length, if that is known.
    pub fn ensure_suits(&self, len: Option<u64>) -> anyhow::Result<()> {
        let made_for = self.gpt_sector_sizes();
        if let (Kind::Whole, Some(sector), [first, ..]) =
            (self.disk.kind, self.disk.sector_size, &made_for[..])
        {
            ensure!(
                made_for.contains(&sector),
                "the image's GPT is made for {first}-byte sectors and the disk has {sector}-byte \
                 sectors, so no partition would be found; use an image built for {sector}-byte sectors"
            );
        }
        // A shrunk image can be smaller than its GPT says, so a known length is the better guide.
        let size = len.or(self.declared_size()).unwrap_or(0);
        ensure_fits(size.max(self.end), self.disk.capacity)
            .with_context(|| format!("by its partition table{}", self.note_on_sectors()))
    }

    /// Refuses an image of `len` bytes that stops before its last partition does.
    pub fn ensure_whole(&self, len: u64) -> anyhow::Result<()> {
        let end = self.end;
        ensure!(
            len >= end,
            "the image is truncated: it ends after {} ({len} bytes) but its partitions run to {} \
             ({end} bytes){}; copy or upload it again, or set IMG_CHECKSUM if it is meant to be so",
            units::bytes(len),
            units::bytes(end),
            self.note_on_sectors(),
        );
        Ok(())
    }

    /// Logs what may keep the disk from booting, though it is what the image holds.
    pub fn warn(&self) {
        let sector = self.disk.sector_size.filter(|_| self.disk.kind == Kind::Whole);
        match &self.table {
            None if has_protective_mbr(self.head) => log::warn(
                "the image's GPT is damaged or unusual, and is written as it is; Linux finds no \
                 partitions if the primary GPT is damaged",
            ),
            None if !probe::is_known(self.head) => {
                log::warn("the image starts with no partition table or known filesystem");
            }
            Some(Table { gpt: None, .. }) if sector.is_some_and(|size| size != 512) => log::warn(
                "the image has an MBR, which works on this disk only if it was made for sectors \
                 larger than 512 bytes",
            ),
            _ => {}
        }
    }

    /// The GPT, if its backup is not at the end of the disk and there is room for it there.
    /// `len` is the image's length.
    pub fn gpt_to_move(&self, len: u64) -> Option<Gpt> {
        let (table, gpt) = (self.table.as_ref()?, self.gpt()?);
        let capacity = self.disk.capacity.filter(|_| self.disk.kind != Kind::Partition)?;
        let usable = capacity - capacity % gpt.sector_size();
        if gpt.disk_size() == usable && len >= usable {
            return None;
        }
        if table.end().saturating_add(gpt.backup_len()) > usable {
            log::warn("the disk has no room for a backup GPT after the last partition");
            return None;
        }
        Some(gpt.clone())
    }
}

/// An MBR does not record its sector size, and the kernel reads it in that of the disk.
fn mbr_sector_size(disk: &Shape) -> u64 {
    disk.sector_size.filter(|_| disk.kind == Kind::Whole).unwrap_or(512)
}
