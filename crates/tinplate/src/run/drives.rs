//! The machine's disks: one file for each disk of the Hardware.

use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use tinplate_tinkerbell::Hardware;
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
    /// With --vm, the disks' logical sector size [default: 512]
    #[arg(long, value_name = "BYTES", requires = "vm", value_parser = ["512", "4096"])]
    sector_size: Option<String>,
    /// Put the Hardware's disks on this bus, under the names that they get there
    #[arg(long, value_name = "BUS", value_parser = ["virtio", "scsi", "nvme"])]
    disk_bus: Option<String>,
}

/// A file that stands for one of the machine's disks.
pub struct DiskFile {
    /// The disk's path on the machine.
    pub device: String,
    /// The file's path on the host.
    pub file: PathBuf,
}

impl DiskFile {
    /// The number of the partition of this disk that `path` names, if it names one.
    pub fn partition_number(&self, path: &str) -> Option<u32> {
        let suffix = path.strip_prefix(&self.device)?;
        suffix.trim_start_matches("-part").trim_start_matches('p').parse().ok()
    }
}

/// The path that Linux gives the disk with this index on `bus`.
fn device_path(bus: Option<&str>, index: usize) -> String {
    let letter = char::from(b'a' + (index % 26) as u8);
    match bus {
        Some("nvme") => format!("/dev/nvme{index}n1"),
        Some("scsi") => format!("/dev/sd{letter}"),
        _ => format!("/dev/vd{letter}"),
    }
}

/// Parses a size such as `512M` or `1 TiB`. Every unit is binary.
fn size(text: &str) -> Result<u64, &'static str> {
    const EXPECTED: &str = "write a whole number with M, G or T";
    let text = text.to_ascii_uppercase();
    let unit_start = text.find(|c: char| !c.is_ascii_digit()).ok_or(EXPECTED)?;
    let (digits, unit) = text.split_at(unit_start);
    let unit_bytes: u64 = match unit.trim().trim_end_matches(['I', 'B']) {
        "M" => 1 << 20,
        "G" => 1 << 30,
        "T" => 1 << 40,
        _ => return Err(EXPECTED),
    };
    let count: u64 = digits.parse().or(Err(EXPECTED))?;
    count.checked_mul(unit_bytes).filter(|bytes| *bytes > 0).ok_or(EXPECTED)
}

impl Options {
    /// Gives the Hardware's disks the names of the chosen bus.
    pub fn rename(&self, hardware: Hardware) -> Hardware {
        let Some(bus) = self.disk_bus.as_deref() else { return hardware };
        hardware.with_disks((0..hardware.disks().len()).map(|index| device_path(Some(bus), index)))
    }

    /// The machine's disks, of which there is at least one. Blank ones are made in `scratch`.
    pub fn files(&self, hardware: &Hardware, scratch: &Path) -> anyhow::Result<Vec<DiskFile>> {
        let devices = hardware.disks();
        let count = devices.len().max(self.disk.len()).max(1);
        let mut disks = Vec::new();
        for index in 0..count {
            let file = self.disk.get(index).cloned().unwrap_or(scratch.join(index.to_string()));
            if !file.exists() {
                let created = File::create_new(&file).and_then(|new| new.set_len(self.disk_size));
                created.with_context(|| format!("cannot create {}", file.display()))?;
            }
            // A device here would be one of the host's real disks.
            ensure!(file.is_file(), "--disk {} is not a regular file", file.display());
            let device = match devices.get(index) {
                Some(device) => (*device).to_owned(),
                None => device_path(self.disk_bus.as_deref(), index),
            };
            disks.push(DiskFile { device, file: file.canonicalize()? });
        }
        Ok(disks)
    }

    /// Those files as a machine's drives, each on the bus that its name implies.
    pub fn drives(&self, hardware: &Hardware, scratch: &Path) -> anyhow::Result<Vec<Drive>> {
        let sector_size = self.sector_size.as_deref().map_or(Ok(512), str::parse)?;
        let mut drives = Vec::new();
        for (index, DiskFile { device, file }) in
            self.files(hardware, scratch)?.into_iter().enumerate()
        {
            let bus = if device.starts_with("/dev/nvme") {
                Bus::Nvme
            } else if device.starts_with("/dev/sd") {
                Bus::Scsi
            } else {
                Bus::Virtio
            };
            drives.push(Drive { file, bus, sector_size, serial: format!("disk{index}") });
        }
        Ok(drives)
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
