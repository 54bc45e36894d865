//! systemd's `bootctl`.

use std::path::PathBuf;

use anyhow::bail;
use serde::Deserialize;

use super::jail::Jail;
use crate::WorkDir;

/// The folder of the work directory that stands for the EFI system partition.
pub const ESP: &str = "jail/esp";
/// The one that stands for the extended boot loader partition.
pub const XBOOTLDR: &str = "jail/xbootldr";

/// One line of systemd-boot's menu.
#[derive(Debug)]
pub struct Entry {
    /// Its file, from the top of the jail.
    pub path: String,
    /// Its kernel or UKI, from the top of its partition.
    pub kernel: String,
    /// Its initrds, unless they are inside a UKI.
    pub initrds: Vec<String>,
    /// Its command line.
    pub options: String,
    /// Whether it boots if nobody presses a key.
    pub is_default: bool,
}

/// An entry as `bootctl list --json` prints it.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ListedEntry {
    path: Option<String>,
    linux: Option<String>,
    initrd: Option<Vec<String>>,
    options: Option<String>,
    is_default: Option<bool>,
}

impl From<ListedEntry> for Entry {
    fn from(listed: ListedEntry) -> Self {
        Self {
            path: listed.path.unwrap_or_default(),
            kernel: listed.linux.unwrap_or_default(),
            initrds: listed.initrd.unwrap_or_default(),
            options: listed.options.unwrap_or_default(),
            is_default: listed.is_default.unwrap_or_default(),
        }
    }
}

/// The `bootctl` of Debian 13.
#[derive(Debug)]
pub struct Bootctl<'a>(Jail<'a>);

impl<'a> Bootctl<'a> {
    /// Fetches it if need be.
    pub fn new(work_dir: &'a WorkDir) -> anyhow::Result<Self> {
        Jail::new(work_dir).map(Self)
    }

    /// systemd-boot itself, for an image's `EFI/BOOT`.
    pub fn loader(&self) -> anyhow::Result<PathBuf> {
        for extension in ["efi", "efi.signed"] {
            let name = format!("usr/lib/systemd/boot/efi/systemd-bootx64.{extension}");
            let path = self.0.packaged(&name);
            if path.exists() {
                return Ok(path);
            }
        }
        bail!("the packages have no systemd-boot")
    }

    /// The menu for [`ESP`] and [`XBOOTLDR`], in order.
    pub fn list(&self) -> anyhow::Result<Vec<Entry>> {
        // bootctl would otherwise insist on real partitions of the right types.
        let relaxed = "SYSTEMD_RELAX_ESP_CHECKS=1 SYSTEMD_RELAX_XBOOTLDR_CHECKS=1";
        let options = "--esp-path=/esp --boot-path=/xbootldr --no-variables --json=short";
        let command = format!("/usr/bin/bootctl {options} list");
        let listing = self.0.run(&["esp", "xbootldr"], relaxed, &command)?;
        let entries: Vec<ListedEntry> = serde_json::from_str(&listing)?;
        Ok(entries.into_iter().map(Entry::from).collect())
    }
}
