//! The disk's side of the pipeline, and the order of writes and syncs that keeps the promise.
//!
//! 1. Nothing is written until the image's start has been inspected.
//! 2. The disk's first MiB is blanked and synced, then its last.
//! 3. The body is written. What belongs in the first and last MiB waits in memory.
//! 4. Once the source is complete and verified: sync, the last MiB, sync, the first MiB, sync.

mod backlog;
mod ledger;
mod medium;

use std::ops::Range;

use anyhow::Context;
use tinplate_action::Advise;
use tinplate_disk::table::{Gpt, HEAD_LEN};
use tinplate_disk::{AlignedBuffer, Kind};

use self::backlog::Backlog;
use self::ledger::Ledger;
pub use self::medium::{Medium, Shape};

/// Covers a backup GPT, and the RAID, LVM and ZFS labels that lie at a disk's end.
const TAIL_LEN: u64 = 1 << 20;

/// A hypervisor or RAID controller can cache a whole image, and leave it all to the last sync.
const SYNC_LEN: u64 = if cfg!(test) { 1 << 20 } else { 16 << 20 };

/// A part of the disk that is kept in memory, as zeros until the image fills it.
struct Held {
    range: Range<u64>,
    bytes: AlignedBuffer,
}

impl Held {
    fn new(range: Range<u64>) -> std::io::Result<Self> {
        let bytes = AlignedBuffer::new((range.end - range.start).max(1) as usize)?;
        Ok(Self { range, bytes })
    }

    fn content(&self) -> &[u8] {
        &self.bytes[..(self.range.end - self.range.start) as usize]
    }

    fn keep(&mut self, offset: u64, data: &[u8]) {
        let part = overlap(&self.range, &(offset..offset + data.len() as u64));
        if !part.is_empty() {
            let data = &data[(part.start - offset) as usize..(part.end - offset) as usize];
            self.bytes[(part.start - self.range.start) as usize..][..data.len()]
                .copy_from_slice(data);
        }
    }
}

fn overlap(a: &Range<u64>, b: &Range<u64>) -> Range<u64> {
    a.start.max(b.start)..a.end.min(b.end)
}

/// One attempt to put an image on a medium.
pub struct Target<'a, M> {
    medium: &'a mut M,
    head: Held,
    tail: Held,
    /// What lies between the head and the tail.
    body: Range<u64>,
    touched: bool,
    ledger: Option<Ledger>,
    /// A file has none, since its holes cost nothing.
    backlog: Option<Backlog>,
    /// How much data has been written since the last sync.
    unsynced: u64,
}

impl<'a, M: Medium> Target<'a, M> {
    /// Touches nothing. With `verify`, [`Target::commit`] reads back all that was written.
    pub fn new(medium: &'a mut M, verify: bool) -> std::io::Result<Self> {
        let head_len = HEAD_LEN as u64;
        let (head, body, tail) = match medium.shape().capacity {
            Some(size) => {
                let head_end = head_len.min(size);
                let tail_start = (size.saturating_sub(TAIL_LEN) & !4095).max(head_end);
                (0..head_end, head_end..tail_start, tail_start..size)
            }
            None => (0..head_len, head_len..u64::MAX, 0..0),
        };
        let (head, tail) = (Held::new(head)?, Held::new(tail)?);
        let backlog = (medium.shape().kind != Kind::File).then(Backlog::default);
        let ledger = verify.then(Ledger::default);
        Ok(Self { medium, head, tail, body, touched: false, ledger, backlog, unsynced: 0 })
    }

    /// The image's first MiB, as far as it has come.
    pub fn head(&self) -> &[u8] {
        self.head.content()
    }

    /// Whether anything has been written.
    pub fn is_touched(&self) -> bool {
        self.touched
    }

    /// Whether putting something in `range` would have to wait for [`Target::blank`].
    pub fn needs_blanking_for(&self, range: &Range<u64>) -> bool {
        !self.touched && range.end > self.head.range.end
    }

    /// Removes both copies of the old partition table. The head goes first: a disk that lost only
    /// its tail would be neither untouched nor blank.
    pub fn blank(&mut self) -> anyhow::Result<()> {
        self.touched = true;
        if self.medium.shape().capacity.is_none() {
            return self.medium.empty().context("cannot empty the file");
        }
        for range in [&self.head.range, &self.tail.range] {
            // One plain write, so that a kill cannot land in the middle of it.
            let zeros = Held::new(range.clone())?;
            write(self.medium, range.start, zeros.content())?;
            sync(self.medium)?;
        }
        Ok(())
    }

    /// Takes the parts of `data` that wait in memory, and writes nothing.
    pub fn hold(&mut self, offset: u64, data: &[u8]) {
        self.head.keep(offset, data);
        self.tail.keep(offset, data);
    }

    pub fn write(&mut self, offset: u64, data: &[u8]) -> anyhow::Result<()> {
        self.hold(offset, data);
        let part = overlap(&self.body, &(offset..offset + data.len() as u64));
        if part.is_empty() {
            return Ok(());
        }
        let data = &data[(part.start - offset) as usize..(part.end - offset) as usize];
        self.ledger.iter_mut().for_each(|ledger| ledger.data(part.start, data));
        self.backlog.iter_mut().for_each(|backlog| backlog.reach(&part));
        self.unsynced += data.len() as u64;
        write(self.medium, part.start, data)
    }

    pub fn zero(&mut self, range: Range<u64>) -> anyhow::Result<()> {
        let part = overlap(&self.body, &range);
        if part.is_empty() {
            return Ok(());
        }
        self.ledger.iter_mut().for_each(|ledger| ledger.zeros(part.clone()));
        match &mut self.backlog {
            Some(backlog) => {
                backlog.take(part).into_iter().try_for_each(|it| zero(self.medium, it))
            }
            None => zero(self.medium, part),
        }
    }

    /// Syncs or zeroes a little while there is nothing to write, and says whether there was any need.
    /// The image is known to be at least `least_len` bytes long.
    pub fn use_idle_moment(&mut self, least_len: u64) -> anyhow::Result<bool> {
        if self.unsynced >= SYNC_LEN {
            self.unsynced = 0;
            return sync(self.medium).map(|()| true);
        }
        let certain = overlap(&self.body, &(0..least_len));
        let backlog = self.backlog.as_mut().filter(|_| self.touched);
        let range = backlog.and_then(|backlog| backlog.next(certain));
        range.map_or(Ok(false), |range| zero(self.medium, range).map(|()| true))
    }

    /// How many of the zeros that were given are not on the disk yet.
    pub fn zeros_owed(&self) -> u64 {
        self.backlog.as_ref().map_or(0, Backlog::owed)
    }

    /// Puts the backup of `gpt`, which is in the head, at the end of the disk. `false` if the disk
    /// is too small to have an end apart from its head.
    pub fn move_backup(&mut self, gpt: &Gpt) -> bool {
        let size = self.tail.range.end;
        if gpt.backup_len() + gpt.sector_size() > size - self.tail.range.start {
            return false;
        }
        let moved = gpt.relocate(&mut self.head.bytes, size);
        moved.map(|(offset, backup)| self.tail.keep(offset, &backup)).is_some()
    }

    /// Writes the zeros that have been put off. `progress` is told of each change in
    /// [`Target::zeros_owed`].
    pub fn finish_zeros(&mut self, progress: impl Fn(u64)) -> anyhow::Result<()> {
        while let Some(run) = self.backlog.as_mut().and_then(Backlog::next_run) {
            zero(self.medium, run)?;
            progress(self.zeros_owed());
        }
        Ok(())
    }

    /// The 512 bytes of the image at `offset`, once it is all there and no zeros are owed.
    pub fn read_sector(&mut self, offset: u64) -> Option<Vec<u8>> {
        if let Some(end) = [&self.head, &self.tail].iter().find(|end| end.range.contains(&offset)) {
            let at = (offset - end.range.start) as usize;
            return end.content().get(at..at + 512).map(Vec::from);
        }
        let mut sector = vec![0; 512];
        self.medium.read_at(offset, &mut sector).ok()?;
        Some(sector)
    }

    /// Makes the image, `len` bytes long, the disk's content.
    pub fn commit(&mut self, len: u64) -> anyhow::Result<()> {
        self.finish_zeros(|_| {})?;
        if self.medium.shape().capacity.is_none() {
            self.head.range.end = self.head.range.end.min(len);
        }
        let result = self.write_ends();
        if result.is_err() {
            // Part of either end may have landed. The first error is the one to report.
            let _ = self.blank();
        }
        result
    }

    fn write_ends(&mut self) -> anyhow::Result<()> {
        sync(self.medium)?;
        for end in [&self.tail, &self.head] {
            if let Some(ledger) = &mut self.ledger {
                ledger.verify(self.medium)?;
                ledger.data(end.range.start, end.content());
            }
            write(self.medium, end.range.start, end.content())?;
            sync(self.medium)?;
        }
        self.ledger.as_mut().map_or(Ok(()), |ledger| ledger.verify(self.medium))
    }
}

const CHECK_DISK: &str = "check the disk's health and the kernel log";

fn write(medium: &mut impl Medium, offset: u64, data: &[u8]) -> anyhow::Result<()> {
    let result = medium.write_at(offset, data);
    result.with_context(|| format!("the write at byte {offset} failed")).advise(CHECK_DISK)
}

fn zero(medium: &mut impl Medium, range: Range<u64>) -> anyhow::Result<()> {
    let result = medium.zero(range.clone());
    result.with_context(|| format!("zeroing from byte {} failed", range.start)).advise(CHECK_DISK)
}

fn sync(medium: &mut impl Medium) -> anyhow::Result<()> {
    medium.sync().context("the sync failed").advise(CHECK_DISK)
}
