//! A slow link and a slow disk, both by the kernel's own rate limits.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Context;
use tinplate_rig::{LoopDevice, WorkDir};

const CGROUP_V1_BLKIO: &str = "/sys/fs/cgroup/blkio";
const CGROUP_V2: &str = "/sys/fs/cgroup";

/// Moves the calling thread to a network of its own, whose loopback carries `megabits` a second.
pub fn limit_link(work_dir: &WorkDir, megabits: u64) -> anyhow::Result<()> {
    work_dir.isolate()?;
    let queue = format!("tbf rate {megabits}mbit burst 256kb latency 200ms");
    work_dir.run(&format!("tc qdisc add dev lo root {queue}"))?;
    Ok(())
}

/// A control group whose writes to one loop device are limited. It is removed when this is dropped.
pub struct WriteLimit(PathBuf);

impl WriteLimit {
    /// Limits writes to `disk` to `megabytes` a second.
    pub fn new(disk: &LoopDevice, megabytes: u64) -> anyhow::Result<Self> {
        let device_number = disk.attribute("dev")?;
        let rate = megabytes * 1_000_000;
        if Path::new(CGROUP_V1_BLKIO).exists() {
            let rule = format!("{device_number} {rate}");
            Self::create(CGROUP_V1_BLKIO, "blkio.throttle.write_bps_device", &rule)
        } else {
            Self::create(CGROUP_V2, "io.max", &format!("{device_number} wbps={rate}"))
        }
    }

    /// Makes a group under `parent`, and writes `rule` to its `control_file`.
    fn create(parent: &str, control_file: &str, rule: &str) -> anyhow::Result<Self> {
        let advice = "a slow disk needs the I/O controller of control groups";
        let group = Self(Path::new(parent).join(format!("tinplate-bench-{}", std::process::id())));
        fs::create_dir(&group.0).context(advice)?;
        fs::write(group.0.join(control_file), rule).context(advice)?;
        Ok(group)
    }

    /// A script that runs `script` under the limit.
    pub fn applied_to(&self, script: &str) -> String {
        format!("echo $$ >{}/cgroup.procs; {script}", self.0.display())
    }
}

impl Drop for WriteLimit {
    fn drop(&mut self) {
        let _ = fs::remove_dir(&self.0);
    }
}
