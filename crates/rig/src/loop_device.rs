//! A block device to erase, backed by a file of the test's own.

use std::path::PathBuf;

use anyhow::ensure;

use crate::Workshop;

/// A loop device that is detached when this is dropped.
#[derive(Debug)]
pub struct LoopDevice<'a> {
    shop: &'a Workshop,
    /// Its node.
    pub path: String,
    /// The file behind it.
    pub file: PathBuf,
}

impl<'a> LoopDevice<'a> {
    /// A direct-I/O device over the existing file `name`.
    pub fn attach(shop: &'a Workshop, name: &str, sector_size: u32) -> anyhow::Result<Self> {
        let options =
            format!("--find --show --partscan --direct-io=on --sector-size {sector_size}");
        Ok(Self {
            shop,
            path: shop.run(&format!("losetup {options} {name}"))?,
            file: shop.path(name),
        })
    }

    /// A device of `len` bytes that has no write-zeroes command, since the ramfs behind it has
    /// none. Nothing else can reach that filesystem, so `file` is the device too.
    pub fn without_write_zeroes(shop: &'a Workshop, len: usize) -> anyhow::Result<Self> {
        let path = shop.run(&format!(
            "mkdir -p ram; unshare --mount bash -ec 'mount -t ramfs ramfs ram
             truncate -s {len} ram/disk; losetup --find --show --partscan ram/disk'"
        ))?;
        let device = Self { shop, file: path.clone().into(), path };
        ensure!(device.attribute("queue/write_zeroes_max_bytes")? == "0", "it can write zeroes");
        Ok(device)
    }

    /// One of its files in sysfs.
    pub fn attribute(&self, name: &str) -> anyhow::Result<String> {
        let path = format!("{}/{name}", self.path.replace("/dev/", "/sys/block/"));
        Ok(std::fs::read_to_string(path)?.trim().to_owned())
    }

    /// A device of `mib` MiB of 0xFF over the new file `name`, so that a skipped write shows.
    pub fn used(
        shop: &'a Workshop,
        name: &str,
        mib: usize,
        sector_size: u32,
    ) -> anyhow::Result<Self> {
        crate::data::write_used_disk(&shop.path(name), mib)?;
        Self::attach(shop, name, sector_size)
    }
}

impl Drop for LoopDevice<'_> {
    fn drop(&mut self) {
        let _ = self.shop.run(&format!("losetup --detach {}", self.path));
    }
}
