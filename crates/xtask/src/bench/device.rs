//! Preparing and checking the benchmark's disk. Both use direct I/O, since gigabytes passing
//! through the page cache would slow whatever is timed next.

use std::fs::File;
use std::io::{Read, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use nix::fcntl::OFlag;
use tinplate_disk::AlignedBuffer;

const STEP: usize = 4 << 20;

fn open_directly(path: &Path, write: bool) -> std::io::Result<File> {
    File::options().read(true).write(write).custom_flags(OFlag::O_DIRECT.bits()).open(path)
}

/// Fills `disk`, which is `size` bytes long, with 0xFF.
pub fn soil(disk: &str, size: usize) -> anyhow::Result<()> {
    let (mut disk, mut block) = (open_directly(disk.as_ref(), true)?, AlignedBuffer::new(STEP)?);
    block.fill(0xff);
    (0..size / STEP).try_for_each(|_| disk.write_all(&block))?;
    Ok(disk.sync_all()?)
}

/// Whether `disk` holds exactly `copies` copies of `raw`.
pub fn holds(disk: &str, raw: &Path, copies: usize) -> anyhow::Result<bool> {
    let mut disk = open_directly(disk.as_ref(), false)?;
    let (mut found, mut expected) = (AlignedBuffer::new(STEP)?, AlignedBuffer::new(STEP)?);
    for _ in 0..copies {
        let mut image = open_directly(raw, false)?;
        for _ in 0..raw.metadata()?.len() / STEP as u64 {
            image.read_exact(&mut expected)?;
            disk.read_exact(&mut found)?;
            if *found != *expected {
                return Ok(false);
            }
        }
    }
    Ok(true)
}
