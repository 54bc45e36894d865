//! Getting exclusive access to a device or a file.

use std::fs::{File, OpenOptions};
use std::io;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, anyhow};
use nix::fcntl::OFlag;
use tinplate_action::Advise;

use crate::{busy, udev};

/// Takes an exclusive `flock` on `path`, which lasts until the result is closed.
///
/// The lock keeps udev from probing a half-written device, and is all that protects a file. It is
/// taken through a read-only descriptor, whose closing gives udev nothing more to do.
pub(crate) fn lock(path: &Path, timeout: Duration) -> anyhow::Result<File> {
    let file = File::open(path).or_else(|error| cannot_open(path, error))?;
    if !udev::wait_for_lock(path, timeout, || file.try_lock()) {
        return Err(in_use(path));
    }
    Ok(file)
}

/// Opens `path` for reading and writing with the extra `flags`, and waits while it is busy.
pub(crate) fn open(path: &Path, flags: OFlag, timeout: Duration) -> anyhow::Result<File> {
    let open = || OpenOptions::new().read(true).write(true).custom_flags(flags.bits()).open(path);
    match udev::while_busy(path, timeout, open) {
        Ok(file) => Ok(file),
        Err(error) if udev::is_busy(&error) => Err(in_use(path)),
        Err(error) => cannot_open(path, error),
    }
}

/// Fails, naming the user, if the device `path` is mounted or otherwise claimed. Changes nothing.
pub fn ensure_free(path: &Path) -> anyhow::Result<()> {
    // Closing a descriptor that could write would have udev probe the disk.
    when_free(path, || {
        OpenOptions::new().read(true).custom_flags(OFlag::O_EXCL.bits()).open(path).map(drop)
    })
}

/// Repeats `request` while the device `path` is busy, and names the user if it stays so.
pub fn when_free(path: &Path, request: impl FnMut() -> io::Result<()>) -> anyhow::Result<()> {
    match udev::while_busy(path, udev::TIMEOUT, request) {
        Err(error) if udev::is_busy(&error) => Err(in_use(path)),
        result => result
            .with_context(|| format!("cannot use {}", path.display()))
            .advise("the action needs a privileged container"),
    }
}

fn cannot_open(path: &Path, error: io::Error) -> anyhow::Result<File> {
    Err(error)
        .with_context(|| format!("cannot open {} for writing", path.display()))
        .advise("the action needs a writable disk and a privileged container")
}

fn in_use(path: &Path) -> anyhow::Error {
    let users = busy::explain(path);
    anyhow!("{} is in use: {users}; {}", path.display(), busy::advice(path))
}
