//! A slow link and a slow disk, both by the kernel's own rate limits.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Context;
use tinplate_rig::{LoopDevice, Workshop};

/// Moves the calling thread to a network of its own, whose loopback carries `megabits` a second.
pub fn limit_link(shop: &Workshop, megabits: u64) -> anyhow::Result<()> {
    shop.isolate()?;
    let queue = format!("tbf rate {megabits}mbit burst 256kb latency 200ms");
    shop.run(&format!("tc qdisc add dev lo root {queue}")).map(drop)
}

/// A control group whose writes to one loop device are limited. It is removed when this is dropped.
pub struct WriteLimit(PathBuf);

impl WriteLimit {
    pub fn new(disk: &LoopDevice, megabytes: u64) -> anyhow::Result<Self> {
        let (device, rate) = (disk.attribute("dev")?, megabytes * 1_000_000);
        let (parent, file, rule) = match Path::new("/sys/fs/cgroup/blkio") {
            v1 if v1.exists() => {
                (v1, "blkio.throttle.write_bps_device", format!("{device} {rate}"))
            }
            _ => (Path::new("/sys/fs/cgroup"), "io.max", format!("{device} wbps={rate}")),
        };
        let group = Self(parent.join(format!("tinplate-bench-{}", std::process::id())));
        let made = fs::create_dir(&group.0).and_then(|()| fs::write(group.0.join(file), rule));
        made.context("a slow disk needs the I/O controller of control groups")?;
        Ok(group)
    }

    /// A script that runs `script` under the limit.
    pub fn around(&self, script: &str) -> String {
        format!("echo $$ >{}/cgroup.procs; {script}", self.0.display())
    }
}

impl Drop for WriteLimit {
    fn drop(&mut self) {
        let _ = fs::remove_dir(&self.0);
    }
}
