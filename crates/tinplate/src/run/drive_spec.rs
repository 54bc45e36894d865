//! The value of `--drive`, which describes one of the machine's disks.

use std::ops::RangeInclusive;
use std::str::FromStr;

use tinplate_vm::{Attachment, Rotation};

/// ATA and NVMe have room for no more.
const MAX_SERIAL_LEN: usize = 20;

/// The rotation rates that ATA and SCSI can report.
const RPM_RANGE: RangeInclusive<u16> = 1025..=65534;

/// What was said of a disk, as in `bus=sata,size=2G,rotation=ssd`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct DriveSpec {
    pub attachment: Option<Attachment>,
    /// The size of its file, if that has to be made.
    pub size: Option<u64>,
    pub rotation: Option<Rotation>,
    pub serial: Option<String>,
    pub has_second_path: bool,
}

impl FromStr for DriveSpec {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut spec = Self::default();
        let mut controller = None;
        for item in text.split(',').filter(|item| !item.is_empty()) {
            let (key, value) = item.split_once('=').unwrap_or((item, ""));
            let result = match key {
                "controller" => value
                    .parse()
                    .map(|index| controller = Some(index))
                    .or(Err("write a disk's number, from 0")),
                _ => spec.set(key, value),
            };
            result.map_err(|advice| format!("{item}: {advice}"))?;
        }
        if let Some(owner) = controller {
            if spec.attachment.is_some_and(|bus| bus != Attachment::Nvme) || spec.serial.is_some() {
                return Err("a further namespace has its controller's bus and serial".to_owned());
            }
            spec.attachment = Some(Attachment::NamespaceOf(owner));
        }
        Ok(spec)
    }
}

impl DriveSpec {
    fn set(&mut self, key: &str, value: &str) -> Result<(), &'static str> {
        match key {
            "bus" => self.attachment = Some(bus(value)?),
            "size" => self.size = Some(size(value)?),
            "rotation" => self.rotation = Some(rotation(value)?),
            "serial" if (1..=MAX_SERIAL_LEN).contains(&value.len()) => {
                self.serial = Some(value.to_owned());
            }
            "serial" => return Err("write 1 to 20 characters"),
            "paths" if matches!(value, "1" | "2") => self.has_second_path = value == "2",
            "paths" => return Err("write 1 or 2"),
            _ => return Err("the keys are bus, size, rotation, serial, paths and controller"),
        }
        Ok(())
    }
}

/// Parses the name of a bus.
pub fn bus(text: &str) -> Result<Attachment, &'static str> {
    match text {
        "virtio" => Ok(Attachment::Virtio),
        "scsi" => Ok(Attachment::Scsi),
        "nvme" => Ok(Attachment::Nvme),
        "sata" => Ok(Attachment::Sata),
        "usb" => Ok(Attachment::Usb),
        _ => Err("write virtio, scsi, nvme, sata or usb"),
    }
}

/// Parses a size such as `512M` or `1 TiB`. Every unit is binary.
pub fn size(text: &str) -> Result<u64, &'static str> {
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

fn rotation(text: &str) -> Result<Rotation, &'static str> {
    if text == "ssd" {
        return Ok(Rotation::SolidState);
    }
    let rate = text.parse().ok().filter(|rate| RPM_RANGE.contains(rate));
    rate.map(Rotation::Rpm).ok_or("write ssd, or revolutions a minute such as 7200")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_need_a_unit() {
        assert_eq!(["512M", "2gb", "1 TiB"].map(size), [Ok(512 << 20), Ok(2 << 30), Ok(1 << 40)]);
        assert!(["16", "0G", "G", "1.5G"].map(size).iter().all(Result::is_err));
    }

    #[test]
    fn a_mistake_is_named_with_what_to_write() {
        for (text, advice) in [
            ("bus=ide", "bus=ide: write virtio"),
            ("size=1G,rotation=1", "rotation=1: write ssd"),
            ("sata", "the keys are"),
            ("paths=3", "1 or 2"),
            ("controller=0,bus=sata", "its controller's bus"),
        ] {
            let error = text.parse::<DriveSpec>().unwrap_err();
            assert!(error.contains(advice), "{error}");
        }
    }
}
