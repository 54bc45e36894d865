//! The machine's disks: one file for each disk of the Hardware.

use std::fs::File;
use std::path::PathBuf;

use anyhow::{Context, ensure};
use tempfile::TempDir;
use tinplate_template::Hardware;
use tinplate_vm::{Bus, Drive};

#[derive(clap::Args)]
#[group(id = "drives")]
pub struct Options {
    /// A file to be the Hardware's next disk and to keep afterwards; it is created if missing
    #[arg(long, value_name = "FILE")]
    disk: Vec<PathBuf>,
    /// The size of each new disk, such as 512M or 16G; the files are sparse
    #[arg(long, value_name = "SIZE", default_value = "16G", value_parser = size)]
    disk_size: u64,
    /// The disks' logical sector size
    #[arg(long, value_name = "BYTES", default_value = "512", value_parser = ["512", "4096"])]
    sector_size: String,
}

fn size(text: &str) -> Result<u64, &'static str> {
    let text = text.to_ascii_uppercase();
    let (digits, unit) =
        text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len()));
    let shift =
        ["M", "G", "T"].iter().position(|known| *known == unit.trim().trim_end_matches(['I', 'B']));
    let bytes =
        shift.and_then(|shift| digits.parse::<u64>().ok()?.checked_mul(1 << (20 + 10 * shift)));
    bytes.filter(|bytes| *bytes > 0).ok_or("write a whole number with M, G or T")
}

impl Options {
    /// The drives, and the directory that holds the blank ones until it is dropped.
    pub fn prepare(&self, hardware: &Hardware) -> anyhow::Result<(Vec<Drive>, TempDir)> {
        let devices = hardware.disks();
        // Beside the cache, since /tmp may be in RAM.
        let scratch =
            tempfile::Builder::new().prefix("run-").tempdir_in(tinplate_vm::cache::root()?)?;
        let drive = |index: usize| {
            let file =
                self.disk.get(index).cloned().unwrap_or(scratch.path().join(index.to_string()));
            if !file.exists() {
                let created = File::create_new(&file).and_then(|new| new.set_len(self.disk_size));
                created.with_context(|| format!("cannot create {}", file.display()))?;
            }
            ensure!(file.is_file(), "--disk {} is not a regular file", file.display());
            let bus = match devices.get(index) {
                Some(device) if device.starts_with("/dev/nvme") => Bus::Nvme,
                Some(device) if device.starts_with("/dev/sd") => Bus::Scsi,
                _ => Bus::Virtio,
            };
            Ok(Drive {
                file,
                bus,
                sector_size: self.sector_size.parse()?,
                serial: format!("disk{index}"),
            })
        };
        let count = devices.len().max(self.disk.len()).max(1);
        Ok(((0..count).map(drive).collect::<anyhow::Result<_>>()?, scratch))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_need_a_unit() {
        assert_eq!(["512M", "2gb", "1 TiB"].map(size), [Ok(512 << 20), Ok(2 << 30), Ok(1 << 40)]);
        assert!(["16", "0G", "G", "1.5G"].map(size).iter().all(Result::is_err));
    }
}
