//! A volume's bytes as the stream that fatfs reads.

use std::cell::Cell;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::rc::Rc;

use crate::OpenVolume;

/// The reads that one operation may take. A damaged filesystem can have a chain without an end.
const MAX_READS: u32 = 20_000_000;

/// A read-only stream over a volume. fatfs takes ownership of its stream, so clones share their
/// state: through one, the caller can still see and steer the one that fatfs has.
#[derive(Clone)]
pub struct VolumeReader(Rc<Shared>);

struct Shared {
    volume: OpenVolume,
    position: Cell<u64>,
    reads_left: Cell<u32>,
}

impl VolumeReader {
    pub fn new(volume: OpenVolume) -> Self {
        Self(Rc::new(Shared { volume, position: Cell::new(0), reads_left: Cell::new(MAX_READS) }))
    }

    pub fn volume(&self) -> &OpenVolume {
        &self.0.volume
    }

    /// Where the next read starts, from the start of the volume.
    pub fn position(&self) -> u64 {
        self.0.position.get()
    }

    /// Allows the full number of reads again, for a new operation.
    pub fn reset_read_limit(&self) {
        self.0.reads_left.set(MAX_READS);
    }
}

impl Read for VolumeReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Some(reads_left) = self.0.reads_left.get().checked_sub(1) else {
            return Err(io::Error::other("the FAT is damaged"));
        };
        self.0.reads_left.set(reads_left);

        let position = self.position();
        let len = self.volume().size().saturating_sub(position).min(buffer.len() as u64);
        self.0.position.set(position + len);
        self.volume().read_at(position, &mut buffer[..len as usize])?;
        Ok(len as usize)
    }
}

/// fatfs demands a stream that can be written to, even for reading.
impl Write for VolumeReader {
    fn write(&mut self, _: &[u8]) -> io::Result<usize> {
        Err(io::ErrorKind::ReadOnlyFilesystem.into())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Seek for VolumeReader {
    fn seek(&mut self, target: SeekFrom) -> io::Result<u64> {
        let position = match target {
            SeekFrom::Start(position) => position,
            SeekFrom::Current(distance) => self.position().saturating_add_signed(distance),
            SeekFrom::End(distance) => self.volume().size().saturating_add_signed(distance),
        };
        self.0.position.set(position);
        Ok(position)
    }
}
