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

// How many bytes one zero-out request covers; see `next_zero_step`.
const FIRST_ZERO_STEP: u64 = 256 << 20;
const MIN_ZERO_STEP: u64 = 4 << 20;
const MAX_ZERO_STEP: u64 = 1 << 40;
const QUICK_REQUEST: Duration = Duration::from_millis(250);
const SLOW_REQUEST: Duration = Duration::from_secs(1);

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

impl DiskKind {
    /// What `path` is. Fails if it is nothing that could be written to.
    fn of(path: &Path) -> anyhow::Result<Self> {
        let name = path.display();
        let file_type = path.metadata().with_context(|| format!("cannot use {name}"))?.file_type();
        if file_type.is_file() {
            return Ok(Self::File);
        }
        if !file_type.is_block_device() {
            bail!("{name} is not a block device or a file; name a disk, such as /dev/nvme0n1");
        }
        match BlockDevice::of(path) {
            Some(device) if device.is_read_only() => {
                bail!("{name} is read-only; remove its write protection or name another disk")
            }
            Some(device) if device.partition_number().is_some() => Ok(Self::Partition),
            _ => Ok(Self::Whole),
        }
    }
}

/// How a transfer reaches the medium.
#[derive(Clone, Copy, Debug, PartialEq)]
enum IoMode {
    /// With `O_DIRECT`, which needs aligned offsets, lengths and memory.
    Direct,
    /// Through the page cache.
    Buffered,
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
    /// The mode that `file` is in. `None` where the filesystem has no direct I/O.
    mode: Option<IoMode>,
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
        let _guard = udev::keep_node(path);
        let name = path.display();
        let kind = DiskKind::of(path)?;
        // A container may have been given one partition and no way to open its disk.
        if let Some(disk) = BlockDevice::of(path).and_then(|device| device.parent())
            && disk.open().is_some()
        {
            member::ensure_own_partitions(&disk.node()?)?;
        }

        let lock = exclusive::lock(path, timeout)?;
        // O_EXCL keeps mounts, RAID and LVM off a device.
        let flags = if kind == DiskKind::File { OFlag::empty() } else { OFlag::O_EXCL };
        let mut file = exclusive::open(path, flags, timeout)?;

        let size = file.seek(SeekFrom::End(0)).with_context(|| format!("cannot size {name}"))?;
        let sector_size = if kind == DiskKind::File {
            None
        } else {
            ensure!(size > 0, "{name} holds no medium; name another disk");
            Some(
                ioctl::logical_sector_size(&file)
                    .with_context(|| format!("cannot query {name}"))?,
            )
        };
        let has_direct_io = fcntl(&file, FcntlArg::F_SETFL(OFlag::O_DIRECT)).is_ok();
        Ok(Self {
            _lock: lock,
            file,
            path: path.to_owned(),
            kind,
            size,
            sector_size,
            mode: has_direct_io.then_some(IoMode::Direct),
            zero_step: Some(FIRST_ZERO_STEP),
        })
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

    /// How many of the first bytes of a transfer are aligned well enough for direct I/O.
    fn direct_len(&self, offset: u64, data: &[u8]) -> usize {
        let alignment = self.alignment() as usize;
        let is_aligned = offset.is_multiple_of(self.alignment())
            && data.as_ptr().addr().is_multiple_of(alignment);
        if is_aligned { data.len() - data.len() % alignment } else { 0 }
    }

    /// The file, switched to `wanted` if it has that choice.
    fn file_in(&mut self, wanted: IoMode) -> io::Result<&File> {
        if self.mode.is_some_and(|mode| mode != wanted) {
            let flags = if wanted == IoMode::Direct { OFlag::O_DIRECT } else { OFlag::empty() };
            fcntl(&self.file, FcntlArg::F_SETFL(flags))?;
            self.mode = Some(wanted);
        }
        Ok(&self.file)
    }

    /// Writes all of `data`: whole sectors directly, and an unaligned rest through the page cache,
    /// which keeps the other bytes of its sector.
    pub fn write_at(&mut self, offset: u64, data: &[u8]) -> io::Result<()> {
        let (aligned, rest) = data.split_at(self.direct_len(offset, data));
        self.file_in(IoMode::Direct)?.write_all_at(aligned, offset)?;
        if !rest.is_empty() {
            self.file_in(IoMode::Buffered)?.write_all_at(rest, offset + aligned.len() as u64)?;
        }
        Ok(())
    }

    /// Fills `data`, from the medium itself wherever alignment allows.
    pub fn read_at(&mut self, offset: u64, data: &mut [u8]) -> io::Result<()> {
        let (aligned, rest) = data.split_at_mut(self.direct_len(offset, data));
        self.file_in(IoMode::Direct)?.read_exact_at(aligned, offset)?;
        if !rest.is_empty() {
            self.file_in(IoMode::Buffered)?.read_exact_at(rest, offset + aligned.len() as u64)?;
        }
        Ok(())
    }

    /// Makes `range` read as zeros: by request where that is guaranteed, by writing elsewhere.
    pub fn zero(&mut self, range: Range<u64>) -> io::Result<()> {
        // A request covers only whole sectors, so the bytes before and after those are written.
        let aligned_start = range.start.next_multiple_of(self.alignment()).min(range.end);
        let aligned_end = (range.end - range.end % self.alignment()).max(aligned_start);
        self.write_zeros(range.start..aligned_start)?;

        let mut position = aligned_start;
        while position < aligned_end
            && let Some(step) = self.zero_step
        {
            let end = aligned_end.min(position + step);
            let started = Instant::now();
            match self.request_zeros(position..end) {
                Ok(()) => {
                    self.zero_step = Some(next_zero_step(step, end - position, started.elapsed()));
                    position = end;
                }
                // A fault of the medium will show again when the zeros are written.
                Err(_) => self.zero_step = None,
            }
        }
        self.write_zeros(position..range.end)
    }

    /// Asks a device to zero `range` by itself, or punches a hole in a file.
    fn request_zeros(&self, range: Range<u64>) -> io::Result<()> {
        if self.kind != DiskKind::File {
            return Ok(ioctl::zero_out(&self.file, range)?);
        }
        // Punching a hole never makes a file longer.
        if self.file.metadata()?.len() < range.end {
            self.file.set_len(range.end)?;
        }
        let hole = FallocateFlags::FALLOC_FL_PUNCH_HOLE | FallocateFlags::FALLOC_FL_KEEP_SIZE;
        Ok(fallocate(&self.file, hole, range.start as i64, (range.end - range.start) as i64)?)
    }

    fn write_zeros(&mut self, range: Range<u64>) -> io::Result<()> {
        const CHUNK_LEN: usize = 1 << 20;
        if range.is_empty() {
            return Ok(());
        }
        let zeros = AlignedBuffer::new(CHUNK_LEN)?;
        for offset in range.clone().step_by(CHUNK_LEN) {
            let len = (range.end - offset).min(CHUNK_LEN as u64) as usize;
            self.write_at(offset, &zeros[..len])?;
        }
        Ok(())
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
        self.update_kernel_partitions(nodes::refresh)
    }

    /// Runs `update`, one of the functions of [`nodes`], if this is a whole disk.
    pub(crate) fn update_kernel_partitions(
        &mut self,
        update: fn(&File, &Path) -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        if self.kind != DiskKind::Whole {
            return Ok(());
        }
        // The table is read into memory that is not aligned.
        self.file_in(IoMode::Buffered)?;
        update(&self.file, &self.path)
    }
}

/// The size of the next zero-out request, after one for `zeroed` bytes `took` so long.
///
/// A zero-out cannot be interrupted, and some disks do it at the speed of writing. Requests
/// therefore grow while they are quick and shrink when one would delay a stop.
fn next_zero_step(step: u64, zeroed: u64, took: Duration) -> u64 {
    if took > SLOW_REQUEST {
        (step / 2).max(MIN_ZERO_STEP)
    } else if zeroed == step && took < QUICK_REQUEST {
        (step * 2).min(MAX_ZERO_STEP)
    } else {
        step
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn unaligned_writes_and_zeros_touch_only_their_bytes() {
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
