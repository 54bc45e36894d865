//! Sharing disks with udev, which most installers run.
//!
//! udev holds a shared lock on a whole disk while it probes the disk or one of its partitions. When
//! a descriptor that was open for writing is closed, udev takes the exclusive lock, if it is free,
//! and has the kernel reread the table. That removes every partition's node for a moment, and the
//! probing starts again.

use std::fs::{File, TryLockError};
use std::io;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use nix::errno::Errno;
use tinplate_action::{log, units};

use crate::busy;
use crate::inventory::{self, BlockDevice};

/// How long to wait for a disk. On a busy machine udev takes many seconds over one.
pub const TIMEOUT: Duration = Duration::from_secs(40);
/// A shorter wait is not worth a line in the log, and is enough for an unmount to finish.
const ANNOUNCE_AFTER: Duration = Duration::from_secs(2);
const POLL_INTERVAL: Duration = Duration::from_millis(20);

/// Repeats `attempt` while it fails with `EBUSY`, for up to `timeout`. The wait ends early if
/// `device` is mounted or the like, since that will not change by itself.
pub fn while_busy<T>(
    device: &Path,
    timeout: Duration,
    mut attempt: impl FnMut() -> io::Result<T>,
) -> io::Result<T> {
    let started = Instant::now();
    let mut is_announced = false;
    loop {
        let result = attempt();
        let is_busy = result.as_ref().is_err_and(is_busy);
        if !is_busy || started.elapsed() >= timeout {
            return result;
        }
        if !is_announced && started.elapsed() >= ANNOUNCE_AFTER {
            if !busy::kernel_users(device).is_empty() {
                return result;
            }
            announce_wait(device, timeout);
            is_announced = true;
        }
        std::thread::sleep(POLL_INTERVAL);
    }
}

pub fn is_busy(error: &io::Error) -> bool {
    error.raw_os_error() == Some(Errno::EBUSY as i32)
}

fn announce_wait(device: &Path, timeout: Duration) {
    let name = device.display();
    let timeout = units::time(timeout);
    log::info(format_args!("waiting up to {timeout} for {name}: {}", busy::explain(device)));
}

/// Waits for a lock on `device`, which `try_lock` takes. `false` if another still holds it after
/// `timeout`. A filesystem without locks has nothing to wait for.
pub fn wait_for_lock(
    device: &Path,
    timeout: Duration,
    try_lock: impl Fn() -> Result<(), TryLockError>,
) -> bool {
    let started = Instant::now();
    let mut is_announced = false;
    while matches!(try_lock(), Err(TryLockError::WouldBlock)) {
        if started.elapsed() >= timeout {
            return false;
        }
        if !is_announced && started.elapsed() >= ANNOUNCE_AFTER {
            announce_wait(device, timeout);
            is_announced = true;
        }
        std::thread::sleep(POLL_INTERVAL);
    }
    true
}

/// Until this is dropped, udev leaves one disk's partition nodes in place. It can still probe.
///
/// It is needed only until a partition is open, since the kernel then refuses to reread the table.
/// Holding it longer would block programs such as growpart, which cexec may run.
#[must_use]
pub struct NodeGuard {
    _shared_lock: Option<File>,
}

/// Keeps the nodes of the disk that `node` is a partition of, if it is one. A reread that is under
/// way is waited for, so `node` may be missing now and exist afterwards.
pub fn keep_node(node: &Path) -> NodeGuard {
    let parent = BlockDevice::of(node).and_then(|device| device.parent());
    let disk = parent.or_else(|| disk_by_partition_name(node));
    NodeGuard { _shared_lock: disk.and_then(lock_shared) }
}

/// Keeps the nodes of the partitions of `disk`, if that is a block device.
pub fn keep_partitions_of(disk: &Path) -> NodeGuard {
    NodeGuard { _shared_lock: BlockDevice::of(disk).and_then(lock_shared) }
}

/// Opens `disk` with a shared lock, or without one if waiting for it takes too long.
fn lock_shared(disk: BlockDevice) -> Option<File> {
    // Whoever started the action may hold the lock for all of its run, and one wait shows that.
    static HAS_TIMED_OUT: AtomicBool = AtomicBool::new(false);
    let file = disk.open()?;
    let node = disk.node().ok()?;
    let timeout = if HAS_TIMED_OUT.load(Ordering::Relaxed) { Duration::ZERO } else { TIMEOUT };
    if !wait_for_lock(&node, timeout, || file.try_lock_shared()) {
        let has_warned = HAS_TIMED_OUT.swap(true, Ordering::Relaxed);
        if !has_warned {
            log::warn(format_args!("going on although {} is still locked", node.display()));
        }
    }
    Some(file)
}

/// The disk whose partition the kernel would call `node`.
fn disk_by_partition_name(node: &Path) -> Option<BlockDevice> {
    let name = node.strip_prefix("/dev").ok()?.to_str()?;
    let is_digit = |character: char| character.is_ascii_digit();
    if !name.ends_with(is_digit) {
        return None;
    }
    let without_number = name.trim_end_matches(is_digit);
    let disk_name = match without_number.strip_suffix('p') {
        // A `p` stands between two numbers, as in nvme0n1p2.
        Some(disk_name) if disk_name.ends_with(is_digit) => disk_name,
        _ => without_number,
    };
    inventory::disks().into_iter().find(|disk| disk.name() == disk_name)
}
