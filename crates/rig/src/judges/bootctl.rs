//! systemd's `bootctl`.

use std::path::PathBuf;

use anyhow::Context;
use serde_json::Value;

use super::jail::Jail;
use crate::Workshop;

/// The workshop's directory that stands for the EFI system partition.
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

/// Debian 13's systemd.
#[derive(Debug)]
pub struct Bootctl<'a>(Jail<'a>);

impl<'a> Bootctl<'a> {
    /// Fetches it if need be.
    pub fn new(shop: &'a Workshop) -> anyhow::Result<Self> {
        Jail::new(shop).map(Self)
    }

    /// systemd-boot itself, for an image's `EFI/BOOT`.
    pub fn loader(&self) -> anyhow::Result<PathBuf> {
        let builds = ["efi", "efi.signed"].map(|extension| {
            self.0.packaged(&format!("usr/lib/systemd/boot/efi/systemd-bootx64.{extension}"))
        });
        builds.into_iter().find(|path| path.exists()).context("the packages have no systemd-boot")
    }

    /// The menu for [`ESP`] and [`XBOOTLDR`], in order.
    pub fn list(&self) -> anyhow::Result<Vec<Entry>> {
        let relaxed = "SYSTEMD_RELAX_ESP_CHECKS=1 SYSTEMD_RELAX_XBOOTLDR_CHECKS=1";
        let options = "--esp-path=/esp --boot-path=/xbootldr --no-variables --json=short";
        let command = format!("/usr/bin/bootctl {options} list");
        let listing: Vec<Value> =
            serde_json::from_str(&self.0.run(&["esp", "xbootldr"], relaxed, &command)?)?;
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let entries = listing.iter().map(|entry| Entry {
            path: text(&entry["path"]),
            kernel: text(&entry["linux"]),
            initrds: entry["initrd"].as_array().into_iter().flatten().map(text).collect(),
            options: text(&entry["options"]),
            is_default: entry["isDefault"] == true,
        });
        Ok(entries.collect())
    }
}
