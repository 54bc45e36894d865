//! A disk, partition or file, held exclusively and written with direct I/O.

use std::fs::File;
use std::io::{self, Seek, SeekFrom};
use std::ops::Range;
use std::os::unix::fs::{FileExt, FileTypeExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, bail, ensure};
use nix::fcntl::{FallocateFlags, FcntlArg, OFlag, fallocate, fcntl};

use crate::inventory::BlockDevice;
use crate::{AlignedBuffer, exclusive, ioctl, member, nodes, udev};

/// Direct I/O on a file needs its filesystem's block size, and none in common use is larger.
const FILE_ALIGNMENT: u64 = 4096;

/// What a [`Disk`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DiskKind {
    /// A whole block device.
    Whole,
    /// One partition of a block device.
    Partition,
    /// A regular file.
    File,
}

/// A target that nothing else can mount or claim until this is dropped.
#[derive(Debug)]
pub struct Disk {
    /// Declared first, so that it is released first: udev answers the closing of `file` by probing
    /// the disk, and older versions give that up if the disk is locked.
    _lock: File,
    file: File,
    path: PathBuf,
    kind: DiskKind,
    size: u64,
    sector_size: Option<u64>,
    /// Whether direct I/O is on. `None` where the filesystem has none.
    direct: Option<bool>,
    /// How much to ask for in the next zero-out request. `None` once they have been refused.
    zero_step: Option<u64>,
}

impl Disk {
    /// Claims `path`, which must exist. Waits while udev or another process has it, and fails,
    /// naming the user, if it stays in use.
    pub fn claim(path: &Path) -> anyhow::Result<Self> {
        Self::claim_within(path, udev::TIMEOUT)
    }

    fn claim_within(path: &Path, timeout: Duration) -> anyhow::Result<Self> {
        let _partitions = udev::keep_node(path);
        let name = path.display();
        let file_type = path.metadata().with_context(|| format!("cannot use {name}"))?.file_type();
        let device = BlockDevice::of(path);
        let kind = match &device {
            _ if file_type.is_file() => DiskKind::File,
            _ if !file_type.is_block_device() => {
                bail!("{name} is not a block device or a file; name a disk, such as /dev/nvme0n1")
            }
            Some(device) if device.is_read_only() => {
                bail!("{name} is read-only; remove its write protection or name another disk")
            }
            Some(device) if device.partition_number().is_some() => DiskKind::Partition,
            _ => DiskKind::Whole,
        };
        let disk = device.and_then(|device| device.parent());
        if let Some(disk) = disk.filter(|disk| disk.open().is_some()) {
            member::ensure_own_partitions(&disk.node()?)?;
        }
        let lock = exclusive::lock(path, timeout)?;
        let mut file = exclusive::open(path, kind, timeout)?;
        let size = file.seek(SeekFrom::End(0)).with_context(|| format!("cannot size {name}"))?;
        let mut sector_size = None;
        if kind != DiskKind::File {
            ensure!(size > 0, "{name} holds no medium; name another disk");
            let asked = ioctl::logical_sector_size(&file);
            sector_size = Some(asked.with_context(|| format!("cannot query {name}"))?);
        }
        let direct = fcntl(&file, FcntlArg::F_SETFL(OFlag::O_DIRECT)).is_ok().then_some(true);
        let zero_step = Some(256 << 20);
        let path = path.to_owned();
        Ok(Self { _lock: lock, file, path, kind, size, sector_size, direct, zero_step })
    }

    /// The path that was claimed.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// What it is.
    pub fn kind(&self) -> DiskKind {
        self.kind
    }

    /// Its size when it was claimed.
    pub fn size(&self) -> u64 {
        self.size
    }

    /// The logical sector size. A file has none.
    pub fn sector_size(&self) -> Option<u64> {
        self.sector_size
    }

    fn alignment(&self) -> u64 {
        self.sector_size.unwrap_or(FILE_ALIGNMENT)
    }

    /// How many of the first bytes of a transfer can go directly.
    fn direct_len(&self, offset: u64, data: &[u8]) -> usize {
        let alignment = self.alignment() as usize;
        let aligned = offset.is_multiple_of(self.alignment())
            && data.as_ptr().addr().is_multiple_of(alignment);
        if aligned { data.len() - data.len() % alignment } else { 0 }
    }

    /// The file, switched to or from direct I/O.
    fn handle(&mut self, direct: bool) -> io::Result<&File> {
        if self.direct == Some(!direct) {
            let flags = if direct { OFlag::O_DIRECT } else { OFlag::empty() };
            fcntl(&self.file, FcntlArg::F_SETFL(flags))?;
            self.direct = Some(direct);
        }
        Ok(&self.file)
    }

    /// Writes all of `data`: whole sectors directly, and a ragged end through the page cache,
    /// which keeps the rest of that sector.
    pub fn write_at(&mut self, offset: u64, data: &[u8]) -> io::Result<()> {
        let (whole, ragged) = data.split_at(self.direct_len(offset, data));
        self.handle(true)?.write_all_at(whole, offset)?;
        self.handle(ragged.is_empty())?.write_all_at(ragged, offset + whole.len() as u64)
    }

    /// Fills `data`, from the medium itself wherever alignment allows.
    pub fn read_at(&mut self, offset: u64, data: &mut [u8]) -> io::Result<()> {
        let (whole, ragged) = data.split_at_mut(self.direct_len(offset, data));
        self.handle(true)?.read_exact_at(whole, offset)?;
        self.handle(ragged.is_empty())?.read_exact_at(ragged, offset + whole.len() as u64)
    }

    /// Makes `range` read as zeros: by request where that is guaranteed, by writing elsewhere.
    pub fn zero(&mut self, range: Range<u64>) -> io::Result<()> {
        let mut at = range.start.next_multiple_of(self.alignment()).min(range.end);
        let aligned_end = (range.end - range.end % self.alignment()).max(at);
        self.write_zeros(range.start..at)?;
        while let Some(step) = self.zero_step.filter(|_| at < aligned_end) {
            let end = aligned_end.min(at + step);
            let started = Instant::now();
            match self.request_zeros(at..end) {
                Ok(()) => {
                    self.zero_step = Some(next_zero_step(step, end - at, started.elapsed()));
                    at = end;
                }
                // A fault of the medium will show again when the zeros are written.
                Err(_) => self.zero_step = None,
            }
        }
        self.write_zeros(at..range.end)
    }

    fn request_zeros(&self, range: Range<u64>) -> io::Result<()> {
        if self.kind != DiskKind::File {
            return Ok(ioctl::zero_out(&self.file, range)?);
        }
        if self.file.metadata()?.len() < range.end {
            self.file.set_len(range.end)?;
        }
        let hole = FallocateFlags::FALLOC_FL_PUNCH_HOLE | FallocateFlags::FALLOC_FL_KEEP_SIZE;
        Ok(fallocate(&self.file, hole, range.start as i64, (range.end - range.start) as i64)?)
    }

    fn write_zeros(&mut self, range: Range<u64>) -> io::Result<()> {
        const STEP: usize = 1 << 20;
        if range.is_empty() {
            return Ok(());
        }
        let zeros = AlignedBuffer::new(STEP)?;
        range.clone().step_by(STEP).try_for_each(|at| {
            self.write_at(at, &zeros[..(range.end - at).min(STEP as u64) as usize])
        })
    }

    /// Cuts a file to no bytes.
    pub fn truncate(&mut self) -> io::Result<()> {
        self.file.set_len(0)
    }

    /// Waits until everything written so far would survive a power cut.
    pub fn sync(&mut self) -> io::Result<()> {
        self.file.sync_all()
    }

    /// Makes the kernel's partitions, and their nodes, match the table on a whole disk.
    pub fn refresh_partitions(&mut self) -> anyhow::Result<()> {
        self.tell_kernel(nodes::refresh)
    }

    pub(crate) fn tell_kernel(
        &mut self,
        how: fn(&File, &Path) -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        if self.kind != DiskKind::Whole {
            return Ok(());
        }
        self.handle(false)?;
        how(&self.file, &self.path)
    }
}

/// A zero-out cannot be interrupted, and some disks do it at the speed of writing. Requests
/// therefore grow while they are quick and shrink when one would delay a stop.
fn next_zero_step(step: u64, done: u64, took: Duration) -> u64 {
    if took > Duration::from_secs(1) {
        (step / 2).max(4 << 20)
    } else if done == step && took < Duration::from_millis(250) {
        (step * 2).min(1 << 40)
    } else {
        step
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ragged_writes_and_zeros_touch_only_their_bytes() {
        let mut random = fastrand::Rng::with_seed(1);
        for can_request_zeros in [true, false] {
            let file = tempfile::NamedTempFile::new().unwrap();
            let mut expected = vec![0xff; 70_001];
            std::fs::write(&file, &expected).unwrap();
            let mut disk = Disk::claim(file.path()).unwrap();
            disk.zero_step = can_request_zeros.then_some(8192);
            let mut buffer = AlignedBuffer::new(expected.len()).unwrap();
            for round in 0..60 {
                let start = random.usize(..16) * 4096 + random.usize(..2) * random.usize(..4096);
                let end = random.usize(start..=expected.len());
                if round % 2 == 0 {
                    disk.zero(start as u64..end as u64).unwrap();
                    expected[start..end].fill(0);
                } else {
                    random.fill(&mut buffer);
                    disk.write_at(start as u64, &buffer[..end - start]).unwrap();
                    expected[start..end].copy_from_slice(&buffer[..end - start]);
                }
                disk.read_at(0, &mut buffer).unwrap();
                assert!(*buffer == *expected, "round {round}: {start}..{end}");
            }
        }
    }

    #[test]
    fn a_second_claim_is_refused() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let _held = Disk::claim(file.path()).unwrap();
        let error = Disk::claim_within(file.path(), Duration::ZERO).unwrap_err();
        assert!(error.to_string().contains("is in use"));
    }

    #[test]
    fn zero_requests_shrink_on_a_slow_disk() {
        let step = 256 << 20;
        assert_eq!(next_zero_step(step, step, Duration::from_secs(2)), step / 2);
        assert_eq!(next_zero_step(step, step, Duration::from_millis(1)), step * 2);
        assert_eq!(next_zero_step(step, 4096, Duration::from_millis(1)), step);
    }
}
