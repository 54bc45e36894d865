//! Overwriting with zeros.
//!
//! These are plain writes. A request to zero or discard would be faster, but a drive may answer it
//! by unmapping the blocks and leave their content on the medium.

use std::ops::Range;

use anyhow::Context;
use tinplate_action::Advise;
use tinplate_disk::{AlignedBuffer, Disk};

pub const CHECK_DISK: &str = "check the disk's health and the kernel log";

/// Long enough to keep a disk busy, and short enough not to delay a stop.
const WRITE_LEN: u64 = 8 << 20;

/// Overwrites `ranges` in their order, and syncs. `wrote` is told the length of each write.
pub fn overwrite(
    disk: &mut Disk,
    ranges: &[Range<u64>],
    wrote: impl Fn(u64),
) -> anyhow::Result<()> {
    if ranges.is_empty() {
        return Ok(());
    }
    let zeros = AlignedBuffer::new(WRITE_LEN as usize)?;
    for range in ranges {
        for offset in range.clone().step_by(WRITE_LEN as usize) {
            let len = WRITE_LEN.min(range.end - offset);
            disk.write_at(offset, &zeros[..len as usize])
                .with_context(|| format!("the write at byte {offset} failed"))
                .advise(CHECK_DISK)?;
            wrote(len);
        }
    }
    disk.sync().context("the sync failed").advise(CHECK_DISK)
}
