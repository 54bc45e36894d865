//! Waiting for late disks. "The smallest" and "all" mean nothing until the kernel has found them all.
//!
//! The kernel has no one sign that probing is over. So this waits for each controller and disk that
//! says that it is starting, and shortly after boot also until no disk has appeared for a while.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::ensure;
use tinplate_action::{log, units};

use crate::inventory::{self, BlockDevice, read_attribute};

/// Enough for a shelf of disks that spin up one after another.
const TIMEOUT: Duration = Duration::from_secs(120);
/// For this long after boot, drivers may still be loading.
const BOOT_TIME: Duration = Duration::from_secs(120);
const QUIET_TIME: Duration = Duration::from_secs(2);
const POLL_INTERVAL: Duration = Duration::from_millis(100);

/// Returns when the machine's list of disks seems complete. A process waits only once.
pub fn wait_for_disks() -> anyhow::Result<()> {
    static HAS_WAITED: AtomicBool = AtomicBool::new(false);
    if HAS_WAITED.load(Ordering::Relaxed) {
        return Ok(());
    }
    let started = Instant::now();
    let is_booting = uptime().is_some_and(|uptime| uptime < BOOT_TIME);
    let mut watch = Watch::new(inventory::disks(), is_booting);
    while !watch.is_settled(started.elapsed(), inventory::disks(), &starting(Path::new("/sys")))? {
        std::thread::sleep(POLL_INTERVAL);
    }
    HAS_WAITED.store(true, Ordering::Relaxed);
    Ok(())
}

fn uptime() -> Option<Duration> {
    let text = fs::read_to_string("/proc/uptime").ok()?;
    let (seconds, _) = text.split_once('.')?;
    seconds.parse().ok().map(Duration::from_secs)
}

/// What the wait remembers between two looks at the machine.
struct Watch {
    disks: Vec<BlockDevice>,
    /// When the wait ends if nothing more happens.
    quiet_at: Duration,
    is_announced: bool,
}

impl Watch {
    fn new(disks: Vec<BlockDevice>, is_booting: bool) -> Self {
        let quiet_at = if is_booting { QUIET_TIME } else { Duration::ZERO };
        Self { disks, quiet_at, is_announced: false }
    }

    /// Takes in the `disks` that there are after `elapsed`, and what is still `starting`.
    fn is_settled(
        &mut self,
        elapsed: Duration,
        disks: Vec<BlockDevice>,
        starting: &[String],
    ) -> anyhow::Result<bool> {
        if starting.is_empty() && disks == self.disks {
            return Ok(elapsed >= self.quiet_at);
        }
        let cause = match starting {
            [] => "disks are still coming or going".to_owned(),
            _ => format!("the kernel is still probing {}", starting.join(", ")),
        };
        ensure!(
            elapsed < TIMEOUT,
            "after {} {cause}, so a rule could choose another disk in the next step; mend or remove \
             the device, or name the disk by its serial or path",
            units::time(elapsed)
        );
        if !std::mem::replace(&mut self.is_announced, true) {
            log::info(format_args!("waiting, because {cause}"));
        }
        // A controller that has become ready lists its disks a moment later.
        self.quiet_at = elapsed + QUIET_TIME;
        self.disks = disks;
        Ok(false)
    }
}

/// The names of the controllers and disks that are starting, in the sysfs at `root`.
fn starting(root: &Path) -> Vec<String> {
    let state = |device: &Path| read_attribute(device, "state").unwrap_or_default();
    let mut nvme = entries(&root.join("class/nvme"));
    // A controller on a network may be reconnecting for ever, and its disks are not local.
    nvme.retain(|controller| read_attribute(controller, "transport").as_deref() == Some("pcie"));
    nvme.retain(|controller| ["new", "connecting", "resetting"].contains(&&*state(controller)));

    let mut hosts = entries(&root.join("class/scsi_host"));
    // A SATA port is probed by the code that recovers from errors.
    hosts.retain(|host| ["created", "recovery"].contains(&&*state(host)));

    // The driver takes a disk first, and makes its block device once that has spun up.
    let mut disks = entries(&root.join("bus/scsi/drivers/sd"));
    disks.retain(|disk| state(disk) == "running" && !disk.join("block").exists());

    let devices = nvme.iter().chain(&hosts).chain(&disks);
    devices.filter_map(|device| Some(device.file_name()?.to_string_lossy().into_owned())).collect()
}

fn entries(directory: &Path) -> Vec<PathBuf> {
    fs::read_dir(directory).into_iter().flatten().flatten().map(|entry| entry.path()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::hardware::test_tree::SysfsTree;

    #[test]
    fn local_controllers_and_disks_that_are_starting_are_named() {
        let tree = SysfsTree::empty();
        for (path, value) in [
            ("class/nvme/nvme0/state", "live"),
            ("class/nvme/nvme0/transport", "pcie"),
            ("class/nvme/nvme1/state", "connecting"),
            ("class/nvme/nvme1/transport", "pcie"),
            ("class/nvme/nvme2/state", "connecting"),
            ("class/nvme/nvme2/transport", "tcp"),
            ("class/scsi_host/host0/state", "running"),
            ("class/scsi_host/host1/state", "recovery"),
            ("bus/scsi/drivers/sd/0:0:0:0/state", "running"),
            ("bus/scsi/drivers/sd/0:0:0:0/block/sda/size", "1"),
            ("bus/scsi/drivers/sd/0:0:1:0/state", "running"),
            ("bus/scsi/drivers/sd/unbind", ""),
        ] {
            tree.put(path, value);
        }
        assert_eq!(starting(tree.root()), ["nvme1", "host1", "0:0:1:0"]);
    }

    #[test]
    fn a_late_disk_prolongs_the_wait() {
        let disks = SysfsTree::of_server().disks();
        let at = Duration::from_secs;
        assert!(Watch::new(disks.clone(), false).is_settled(at(0), disks.clone(), &[]).unwrap());

        let mut watch = Watch::new(Vec::new(), true);
        assert!(!watch.is_settled(at(0), Vec::new(), &[]).unwrap());
        assert!(!watch.is_settled(at(1), disks.clone(), &[]).unwrap());
        assert!(!watch.is_settled(at(2), disks.clone(), &[]).unwrap());
        assert!(watch.is_settled(at(3), disks, &[]).unwrap());
    }

    #[test]
    fn a_controller_that_never_starts_is_an_error() {
        let mut watch = Watch::new(Vec::new(), false);
        let starting = ["nvme1".to_owned()];
        assert!(!watch.is_settled(QUIET_TIME, Vec::new(), &starting).unwrap());
        let error = watch.is_settled(TIMEOUT, Vec::new(), &starting).unwrap_err();
        assert!(error.to_string().contains("still probing nvme1"), "{error}");
    }
}
