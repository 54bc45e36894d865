//! The check that an image fits on its disk, which several stages make as they learn its size.

use anyhow::ensure;
use tinplate_action::units;

/// File offsets are signed.
const MAX_FILE_LEN: u64 = i64::MAX as u64;

/// `capacity` is `None` for a file that grows to fit.
pub fn ensure_fits(size: u64, capacity: Option<u64>) -> anyhow::Result<()> {
    let capacity = capacity.unwrap_or(MAX_FILE_LEN);
    ensure!(
        size <= capacity,
        "the image is too large: it needs at least {} ({size} bytes) and the disk has {} \
         ({capacity} bytes); use a larger disk",
        units::bytes(size),
        units::bytes(capacity),
    );
    Ok(())
}
