//! A block device to erase, backed by a file of the test's own.

use std::path::PathBuf;

use anyhow::ensure;

use crate::WorkDir;

/// A loop device that is detached when this is dropped.
#[derive(Debug)]
pub struct LoopDevice<'a> {
    work_dir: &'a WorkDir,
    /// Its node, such as `/dev/loop0`.
    pub path: String,
    /// The file behind it.
    pub file: PathBuf,
}

impl<'a> LoopDevice<'a> {
    /// A direct-I/O device over the existing file `name`.
    pub fn attach(work_dir: &'a WorkDir, name: &str, sector_size: u32) -> anyhow::Result<Self> {
        let options =
            format!("--find --show --partscan --direct-io=on --sector-size {sector_size}");
        let path = work_dir.run(&format!("losetup {options} {name}"))?;
        Ok(Self { work_dir, path, file: work_dir.path(name) })
    }

    /// A device of `len` bytes that has no write-zeroes command, since the ramfs behind it has
    /// none. Nothing else can reach that filesystem, so `file` is the device too.
    pub fn without_write_zeroes(work_dir: &'a WorkDir, len: usize) -> anyhow::Result<Self> {
        let path = work_dir.run(&format!(
            "mkdir -p ram; unshare --mount bash -ec 'mount -t ramfs ramfs ram
             truncate -s {len} ram/disk; losetup --find --show --partscan ram/disk'"
        ))?;
        let device = Self { work_dir, file: path.clone().into(), path };
        let lacks_command = device.attribute("queue/write_zeroes_max_bytes")? == "0";
        ensure!(lacks_command, "the loop device over ramfs has a write-zeroes command after all");
        Ok(device)
    }

    /// The content of its file `name` in sysfs.
    pub fn attribute(&self, name: &str) -> anyhow::Result<String> {
        let path = format!("{}/{name}", self.path.replace("/dev/", "/sys/block/"));
        Ok(std::fs::read_to_string(path)?.trim().to_owned())
    }

    /// A device of `mib` MiB of 0xFF over the new file `name`, so that a skipped write shows.
    pub fn used(
        work_dir: &'a WorkDir,
        name: &str,
        mib: usize,
        sector_size: u32,
    ) -> anyhow::Result<Self> {
        crate::data::write_used_disk(&work_dir.path(name), mib)?;
        Self::attach(work_dir, name, sector_size)
    }
}

impl Drop for LoopDevice<'_> {
    fn drop(&mut self) {
        let _ = self.work_dir.run(&format!("losetup --detach {}", self.path));
    }
}
