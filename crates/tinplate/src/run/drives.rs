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

/// The name of a bus's disk.
fn device(bus: Option<&str>, index: usize) -> String {
    let letter = char::from(b'a' + (index % 26) as u8);
    match bus {
        Some("nvme") => format!("/dev/nvme{index}n1"),
        Some("scsi") => format!("/dev/sd{letter}"),
        _ => format!("/dev/vd{letter}"),
    }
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
    /// Gives the Hardware's disks the names of the chosen bus.
    pub fn rename(&self, hardware: Hardware) -> Hardware {
        let Some(bus) = self.disk_bus.as_deref() else { return hardware };
        hardware.with_disks((0..hardware.disks().len()).map(|index| device(Some(bus), index)))
    }

    /// Each device's path and its file. Blank ones are made in `scratch`.
    pub fn files(
        &self,
        hardware: &Hardware,
        scratch: &Path,
    ) -> anyhow::Result<Vec<(String, PathBuf)>> {
        let devices = hardware.disks();
        let disk = |index: usize| {
            let file = self.disk.get(index).cloned().unwrap_or(scratch.join(index.to_string()));
            if !file.exists() {
                let created = File::create_new(&file).and_then(|new| new.set_len(self.disk_size));
                created.with_context(|| format!("cannot create {}", file.display()))?;
            }
            ensure!(file.is_file(), "--disk {} is not a regular file", file.display());
            let name = devices.get(index).map(|name| (*name).to_owned());
            Ok((
                name.unwrap_or_else(|| device(self.disk_bus.as_deref(), index)),
                file.canonicalize()?,
            ))
        };
        (0..devices.len().max(self.disk.len()).max(1)).map(disk).collect()
    }

    /// Those files as a machine's drives, each on the bus that its name implies.
    pub fn drives(&self, hardware: &Hardware, scratch: &Path) -> anyhow::Result<Vec<Drive>> {
        let sector_size = self.sector_size.as_deref().map_or(Ok(512), str::parse)?;
        let drive = |(index, (device, file)): (usize, (String, PathBuf))| {
            let bus = match device {
                _ if device.starts_with("/dev/nvme") => Bus::Nvme,
                _ if device.starts_with("/dev/sd") => Bus::Scsi,
                _ => Bus::Virtio,
            };
            Drive { file, bus, sector_size, serial: format!("disk{index}") }
        };
        Ok(self.files(hardware, scratch)?.into_iter().enumerate().map(drive).collect())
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
