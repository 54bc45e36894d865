//! Naming a disk by its path or by what is printed on it.

use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

use anyhow::anyhow;
use tinplate_action::contract::values::DiskName;
use tinplate_action::retry::{AttemptError, ErrorClass, Policy};

use crate::inventory::{self, BlockDevice};
use crate::{links, udev};

/// A device, link or existing file, or `serial=…`, `wwn=…` or `model=…`.
#[derive(Clone, Debug, PartialEq)]
pub enum DiskSelector {
    /// A path.
    Path(PathBuf),
    /// The disk with this serial number.
    Serial(String),
    /// The disk with this world-wide name.
    Wwn(String),
    /// The only disk of this model.
    Model(String),
}

impl From<DiskName> for DiskSelector {
    fn from(name: DiskName) -> Self {
        match name {
            DiskName::Path(path) => Self::Path(path),
            DiskName::Serial(serial) => Self::Serial(serial),
            DiskName::Wwn(wwn) => Self::Wwn(wwn),
            DiskName::Model(model) => Self::Model(model),
        }
    }
}

impl FromStr for DiskSelector {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        text.parse::<DiskName>().map(Self::from)
    }
}

impl fmt::Display for DiskSelector {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Path(path) => path.display().fmt(f),
            Self::Serial(value) => write!(f, "serial={value}"),
            Self::Wwn(value) => write!(f, "wwn={value}"),
            Self::Model(value) => write!(f, "model={value}"),
        }
    }
}

impl DiskSelector {
    /// The path of the one disk that this names. A missing disk is waited for if `retry` says so.
    /// A link that udev has yet to make is waited for unless `retry` forbids all retries.
    pub fn find(&self, mut retry: Policy) -> anyhow::Result<PathBuf> {
        if matches!(self, Self::Path(path) if links::is_expected(path)) {
            retry.budget = match retry.retries {
                Some(ErrorClass::NotFound) => retry.budget.map(|budget| budget.max(udev::TIMEOUT)),
                _ => Some(udev::TIMEOUT),
            };
            retry.retries = retry.retries.map(|_| ErrorClass::NotFound);
        }
        retry.retry(|| {
            if let Self::Path(path) = self
                && let Some(found) = links::resolve(path)
            {
                return Ok(found);
            }
            self.choose(inventory::disks())?.node().map_err(AttemptError::permanent)
        })
    }

    fn choose(&self, disks: Vec<BlockDevice>) -> Result<BlockDevice, AttemptError> {
        let matching: Vec<_> = disks.iter().filter(|disk| self.matches(disk)).collect();
        match (self, &matching[..]) {
            (_, [disk]) => Ok((*disk).clone()),
            (_, []) => {
                let problem = match self {
                    Self::Path(path) if path.exists() => {
                        format!("{self} is an old link, and no one device has that name now")
                    }
                    Self::Path(_) => format!("{self} does not exist"),
                    _ => format!("no disk matches {self}"),
                };
                let disks = inventory::list(&disks);
                Err(AttemptError::not_found(anyhow!(
                    "{problem}; name one of this machine's disks: {disks}"
                )))
            }
            _ => {
                let (count, disks) = (matching.len(), inventory::list(&matching));
                let error = anyhow!("{self} matches {count} disks; name just one of: {disks}");
                Err(AttemptError::permanent(error))
            }
        }
    }

    fn matches(&self, disk: &BlockDevice) -> bool {
        match self {
            Self::Path(_) => false,
            Self::Serial(wanted) => disk.serial().is_some_and(|has| plain(&has) == plain(wanted)),
            Self::Model(wanted) => disk.model().is_some_and(|has| plain(&has) == plain(wanted)),
            Self::Wwn(wanted) => disk.wwn().is_some_and(|has| bare_wwn(&has) == bare_wwn(wanted)),
        }
    }
}

/// Lower case, with an underscore for each run of spaces, as udev and lists need it.
fn plain(text: &str) -> String {
    let words = text.split(|c: char| c == '_' || c.is_whitespace());
    words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join("_").to_lowercase()
}

/// sysfs writes `naa.5000…` where lsblk writes `0x5000…` and a label `50:00:…`.
fn bare_wwn(text: &str) -> String {
    let text = plain(text).replace(':', "");
    ["naa.", "eui.", "0x"].iter().find_map(|head| text.strip_prefix(head)).unwrap_or(&text).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn choose(selector: &str) -> Result<String, String> {
        let sysfs = tempfile::tempdir().unwrap();
        for (path, value) in [
            ("sda/size", "2048\n"),
            ("sda/device/model", "Samsung SSD 870 \n"),
            ("sda/device/vpd_pg80", "\0\x00\0\x08  S5SX01"),
            ("sda/device/wwid", "naa.5002538F4321ABCD\n"),
            ("sdb/size", "2048\n"),
            ("sdb/device/model", "Samsung SSD 870 \n"),
            ("nvme0n1/size", "4096\n"),
            ("nvme0n1/device/serial", "N1   \n"),
            ("nvme0c0n1/size", "4096\n"),
            ("nvme0c0n1/hidden", "1\n"),
            ("nvme0c0n1/device/serial", "N1   \n"),
        ] {
            let path = sysfs.path().join(path);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, value).unwrap();
        }
        let chosen = selector.parse::<DiskSelector>()?.choose(inventory::disks_under(sysfs.path()));
        chosen.map(|disk| disk.name()).map_err(|failure| failure.error.to_string())
    }

    #[test]
    fn finds_a_disk_by_each_spelling() {
        assert_eq!(choose("serial=s5sx01").unwrap(), "sda");
        assert_eq!(choose("SERIAL=N1").unwrap(), "nvme0n1");
        assert_eq!(choose("wwn=0x5002538f4321abcd").unwrap(), "sda");
    }

    #[test]
    fn no_match_or_several_lists_the_disks() {
        let several = choose("model=Samsung_SSD 870").unwrap_err();
        assert!(several.contains("2 disks") && several.contains("/dev/sdb (1.0 MiB"), "{several}");
        let none = choose("serial=S5").unwrap_err();
        assert!(none.starts_with("no disk matches") && none.contains("serial=S5SX01"), "{none}");
        assert!(choose("size=1G").unwrap_err().contains("serial=…"));
    }
}
