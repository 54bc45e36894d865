//! A block device to erase, backed by a file of the test's own.

use std::path::PathBuf;

use crate::Workshop;

/// A direct-I/O loop device that is detached when this is dropped.
#[derive(Debug)]
pub struct LoopDevice<'a> {
    shop: &'a Workshop,
    /// Its node.
    pub path: String,
    /// The file behind it.
    pub file: PathBuf,
}

impl<'a> LoopDevice<'a> {
    /// A device over the existing file `name`.
    pub fn attach(shop: &'a Workshop, name: &str, sector_size: u32) -> anyhow::Result<Self> {
        let options =
            format!("--find --show --partscan --direct-io=on --sector-size {sector_size}");
        Ok(Self {
            shop,
            path: shop.run(&format!("losetup {options} {name}"))?,
            file: shop.path(name),
        })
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
