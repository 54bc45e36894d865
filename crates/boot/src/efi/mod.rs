//! Making UEFI firmware boot a disk next.

pub(crate) mod load_option;

use std::collections::BTreeMap;
use std::io::{Read, Write};

use anyhow::Context;
use tinplate_action::{Advise, log};
use tinplate_disk::Root;
use tinplate_disk::table::ESP_TYPE;

use crate::{BootDisk, BootFile};

const IS_ARM: bool = cfg!(target_arch = "aarch64");
/// The program that firmware starts on a disk for which it has no entry.
pub(crate) const DEFAULT_LOADER: &str =
    if IS_ARM { "EFI/BOOT/BOOTAA64.EFI" } else { "EFI/BOOT/BOOTX64.EFI" };
const GLOBAL: &str = "-8be4df61-93ca-11d2-aa0d-00e098032b8c";
/// Non-volatile, and visible both to the firmware and at run time.
const ATTRIBUTES: [u8; 4] = [7, 0, 0, 0];

/// The EFI program that boots the system on `volume`: the default one, or else a vendor's.
pub(crate) fn loader(disk: &BootDisk, volume: usize) -> Option<BootFile> {
    let top = BootFile::new(volume, "EFI");
    let vendors = disk.list(&top)?;
    let own = ["shim", "systemd-boot", "grub"].into_iter().flat_map(|program| {
        let name = format!("{program}{}.efi", if IS_ARM { "aa64" } else { "x64" });
        vendors.iter().map(|vendor| top.join(vendor).join(&name)).collect::<Vec<_>>()
    });
    let mut candidates: Vec<_> =
        [BootFile::new(volume, DEFAULT_LOADER)].into_iter().chain(own).collect();
    // Started from the default place, shim runs its fallback, which puts the disk before the network.
    if disk.exists(&top.join(if IS_ARM { "BOOT/fbaa64.efi" } else { "BOOT/fbx64.efi" })) {
        candidates.rotate_left(1);
    }
    candidates.into_iter().find(|file| disk.exists(file))
}

/// How a disk will come to boot after a restart. Nothing has been changed yet.
pub struct NextBoot {
    /// The firmware entry and what it starts. A BIOS cannot be told.
    entry: Option<(Vec<u8>, String)>,
}

impl NextBoot {
    /// Fails on a UEFI machine if the disk has nothing for the firmware to start.
    pub fn plan(disk: &BootDisk, uefi: bool) -> anyhow::Result<Self> {
        if !uefi {
            let is_used =
                disk.volumes().any(|it| it.partition.is_some() || it.superblock.is_some());
            anyhow::ensure!(is_used, "{} is blank; write an image to it first", disk.summary());
            log::warn(
                "a BIOS cannot be told which disk to boot next, so this must be the workflow's \
                 last action: netboot stays on until the workflow has ended",
            );
            return Ok(Self { entry: None });
        }
        let entry = disk.volumes().enumerate().find_map(|(index, volume)| {
            let partition = volume.partition.as_ref().filter(|it| it.type_guid == ESP_TYPE)?;
            let loader = loader(disk, index)?;
            Some((
                load_option::encode(partition, volume.sector_size(), &loader.path),
                disk.describe(&loader),
            ))
        });
        let entry = entry.with_context(|| {
            format!("there is no EFI partition with a boot loader among {}; use an image that boots by UEFI", disk.summary())
        })?;
        Ok(Self { entry: Some(entry) })
    }

    /// Sets `BootNext`, and leaves the entry in `BootOrder` behind the network, so that the machine
    /// can be provisioned again. An entry from an earlier run is reused.
    pub fn apply(&self) -> anyhow::Result<()> {
        let Some((entry, loader)) = &self.entry else { return Ok(()) };
        let variables = Root::mount_virtual("efivarfs").map(Variables);
        let number = (variables.and_then(|variables| variables.boot_next(entry)))
            .context("cannot set the firmware's boot entries")
            .advise("run the action privileged, on a kernel with EFI runtime services")?;
        log::info(format_args!("the firmware boots {loader} next, as Boot{number:04X}"));
        Ok(())
    }
}

struct Variables(Root);

impl Variables {
    fn get(&self, name: &str) -> Option<Vec<u8>> {
        let mut bytes = Vec::new();
        self.0.file(format!("{name}{GLOBAL}")).ok()?.read_to_end(&mut bytes).ok()?;
        bytes.get(ATTRIBUTES.len()..).map(Into::into)
    }

    fn numbers(&self, name: &str) -> Vec<u16> {
        self.get(name)
            .unwrap_or_default()
            .as_chunks()
            .0
            .iter()
            .map(|it| u16::from_le_bytes(*it))
            .collect()
    }

    /// The firmware's flash wears, so an equal value is not written again.
    fn set(&self, name: &str, value: &[u8]) -> anyhow::Result<()> {
        if self.get(name).as_deref() != Some(value) {
            let file = self.0.create(format!("{name}{GLOBAL}"));
            file.and_then(|mut file| file.write_all(&[&ATTRIBUTES, value].concat()))
                .context(name.to_owned())?;
        }
        anyhow::ensure!(
            self.get(name).as_deref() == Some(value),
            "the firmware did not keep {name}"
        );
        Ok(())
    }

    fn boot_next(&self, entry: &[u8]) -> anyhow::Result<u16> {
        let read = |file: &String| {
            let name = file.strip_suffix(GLOBAL)?;
            Some((u16::from_str_radix(name.strip_prefix("Boot")?, 16).ok()?, self.get(name)?))
        };
        let entries: BTreeMap<_, _> = self.0.list("/")?.iter().filter_map(read).collect();
        let order = self.numbers("BootOrder");
        let earlier = entries
            .iter()
            .find(|(_, entry)| load_option::is_ours(entry))
            .map(|(number, _)| *number);
        let free = || {
            (0..u16::MAX).find(|number| !entries.contains_key(number) && !order.contains(number))
        };
        let ours = earlier.or_else(free).context("no entry number is free")?;

        // Whatever started this installer counts as the network, be it a BMC's virtual CD.
        let current = self.numbers("BootCurrent");
        let provisions = |number| {
            current.contains(&number)
                || entries.get(&number).is_some_and(|it| load_option::is_network(it))
        };
        let order = load_option::place(&order, ours, provisions);
        self.set(&format!("Boot{ours:04X}"), entry)?;
        self.set(
            "BootOrder",
            &order.iter().flat_map(|number| number.to_le_bytes()).collect::<Vec<_>>(),
        )?;
        self.set("BootNext", &ours.to_le_bytes()).map(|()| ours)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn repeated_runs_keep_one_entry_behind_the_installers() {
        let directory = tempfile::tempdir().unwrap();
        let variables = Variables(Root::open(directory.path()).unwrap());
        for (name, value) in [
            ("Boot0000", &[0; 9][..]),
            ("Boot0002", &[0; 9]),
            ("BootOrder", &[2, 0, 0, 0]),
            ("BootCurrent", &[2, 0]),
        ] {
            variables.set(name, value).unwrap();
        }
        for image in [1, 2] {
            let entry = [&[0; 6][..], b"t\0i\0n\0p\0l\0a\0t\0e\0\0\0", &[image]].concat();
            assert_eq!(variables.boot_next(&entry).unwrap(), 1);
            assert_eq!(
                (variables.numbers("BootOrder"), variables.numbers("BootNext")),
                (vec![2, 1, 0], vec![1])
            );
            assert_eq!(variables.get("Boot0001"), Some(entry));
        }
    }
}
