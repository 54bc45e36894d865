//! Preparing and checking the benchmark's disk. Both use direct I/O, since gigabytes passing
//! through the page cache would slow whatever is timed next.

use std::fs::{File, OpenOptions};
use std::io::{Read, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use nix::fcntl::OFlag;
use tinplate_disk::AlignedBuffer;
use tinplate_rig::data::MIB;

/// How much is read or written at once. The size of every image is a multiple of it.
const CHUNK_SIZE: usize = 4 * MIB;

/// The options to open a file for reading with direct I/O.
fn direct_io() -> OpenOptions {
    let mut options = File::options();
    options.read(true).custom_flags(OFlag::O_DIRECT.bits());
    options
}

/// Fills `disk`, which is `size` bytes long, with 0xFF.
pub fn fill_with_ones(disk: &Path, size: usize) -> anyhow::Result<()> {
    let mut disk = direct_io().write(true).open(disk)?;
    let mut chunk = AlignedBuffer::new(CHUNK_SIZE)?;
    chunk.fill(0xff);
    for _ in 0..size / CHUNK_SIZE {
        disk.write_all(&chunk)?;
    }
    Ok(disk.sync_all()?)
}

/// Whether `disk` holds exactly `copies` copies of `raw`.
pub fn holds(disk: &Path, raw: &Path, copies: usize) -> anyhow::Result<bool> {
    let mut disk = direct_io().open(disk)?;
    let mut found = AlignedBuffer::new(CHUNK_SIZE)?;
    let mut expected = AlignedBuffer::new(CHUNK_SIZE)?;
    for _ in 0..copies {
        let mut image = direct_io().open(raw)?;
        for _ in 0..raw.metadata()?.len() / CHUNK_SIZE as u64 {
            image.read_exact(&mut expected)?;
            disk.read_exact(&mut found)?;
            if *found != *expected {
                return Ok(false);
            }
        }
    }
    Ok(true)
}
