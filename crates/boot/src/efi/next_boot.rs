//! Checking that the firmware can boot a disk, and telling it to.

use anyhow::{Context, ensure};
use tinplate_action::{Advise, log};

use super::secure_boot::SecureBoot;
use super::variables::Variables;
use super::{boot_entries, load_option};
use crate::disk::BootDisk;
use crate::efi_loader;

/// How a disk will come to boot after a restart. Nothing has been changed yet.
pub struct NextBoot {
    /// `None` on a BIOS machine, which cannot be told.
    entry: Option<BootEntry>,
}

/// An entry for the firmware's boot menu.
struct BootEntry {
    /// The value of its `Boot####` variable.
    load_option: Vec<u8>,
    /// The program that it starts, for messages.
    loader_name: String,
}

impl NextBoot {
    /// Fails on a UEFI machine if the disk has nothing for the firmware to start, or if Secure Boot
    /// would stop its loader. Fails on a BIOS machine if the disk is blank.
    pub fn plan(disk: &BootDisk, uefi: bool) -> anyhow::Result<Self> {
        if uefi { Self::plan_for_uefi(disk) } else { Self::plan_for_bios(disk) }
    }

    fn plan_for_bios(disk: &BootDisk) -> anyhow::Result<Self> {
        let has_content = disk
            .partitions()
            .any(|volume| volume.partition.is_some() || volume.superblock.is_some());
        ensure!(has_content, "{} is blank; write an image to it first", disk.summary());
        log::warn(
            "a BIOS cannot be told which disk to boot next, so this must be the workflow's last \
             action: netboot stays on until the workflow has ended",
        );
        Ok(Self { entry: None })
    }

    fn plan_for_uefi(disk: &BootDisk) -> anyhow::Result<Self> {
        let loader = efi_loader::find_on_esp(disk).with_context(|| {
            format!(
                "there is no EFI partition with a boot loader among {}; use an image that boots by \
                 UEFI",
                disk.summary()
            )
        })?;
        if let Some(secure_boot) = SecureBoot::of_this_machine() {
            secure_boot.check_loaders(disk)?;
            log::warn(
                "Secure Boot is on: the disk starts only if the machine trusts the signers of its \
                 loader and its kernel, which is not checked",
            );
        }
        let sector_size = disk.volume(loader.file.volume).sector_size();
        let entry = BootEntry {
            load_option: load_option::encode(loader.partition, sector_size, &loader.file.path),
            loader_name: disk.describe(&loader.file),
        };
        Ok(Self { entry: Some(entry) })
    }

    /// Sets `BootNext`, and leaves the entry in `BootOrder` behind the network, so that the machine
    /// can be provisioned again. An entry from an earlier run is reused.
    pub fn apply(&self) -> anyhow::Result<()> {
        let Some(entry) = &self.entry else { return Ok(()) };
        let number = Variables::mount()
            .and_then(|variables| boot_entries::set_next_boot(&variables, &entry.load_option))
            .context("cannot set the firmware's boot entries")
            .advise("run the action privileged, on a kernel with EFI runtime services")?;
        let variable = boot_entries::variable_name(number);
        log::info(format_args!("the firmware boots {} next, as {variable}", entry.loader_name));
        Ok(())
    }
}
