//! Making UEFI firmware boot a disk next.

pub(crate) mod load_option;
mod secure_boot;
mod variables;

use anyhow::Context;
use tinplate_action::{Advise, log};
use tinplate_disk::table::{ESP_TYPE, Partition};

pub use self::secure_boot::SecureBoot;
use self::variables::Variables;
use crate::{BootDisk, BootFile};

const IS_ARM: bool = cfg!(target_arch = "aarch64");
/// The program that firmware starts on a disk for which it has no entry.
pub(crate) const DEFAULT_LOADER: &str =
    if IS_ARM { "EFI/BOOT/BOOTAA64.EFI" } else { "EFI/BOOT/BOOTX64.EFI" };
/// The program that shim starts from its own directory, by SUSE's name and then the usual one. SUSE
/// has both, and signs only the first.
const SECOND_STAGES: [&str; 2] = ["grub.efi", if IS_ARM { "grubaa64.efi" } else { "grubx64.efi" }];

/// The EFI program that boots the system on `volume`: the default one, or else a vendor's.
pub(crate) fn loader(disk: &BootDisk, volume: usize) -> Option<BootFile> {
    let top = BootFile::new(volume, "EFI");
    let vendors = disk.list(&top)?;
    let suffix = if IS_ARM { "aa64" } else { "x64" };
    // SUSE's names for shim and its fallback have no suffix.
    let programs = [
        format!("shim{suffix}"),
        "shim".into(),
        format!("systemd-boot{suffix}"),
        format!("grub{suffix}"),
    ];
    let own = programs.into_iter().flat_map(|program| {
        let name = format!("{program}.efi");
        vendors.iter().map(|vendor| top.join(vendor).join(&name)).collect::<Vec<_>>()
    });
    let mut candidates: Vec<_> =
        [BootFile::new(volume, DEFAULT_LOADER)].into_iter().chain(own).collect();
    // Started from the default place, shim runs its fallback, which puts the disk before the network.
    let fallbacks = [format!("BOOT/fb{suffix}.efi"), "BOOT/fallback.efi".into()];
    if fallbacks.iter().any(|path| disk.exists(&top.join(path))) {
        candidates.rotate_left(1);
    }
    candidates.into_iter().find(|file| disk.exists(file))
}

/// The first EFI partition that has a [`loader`], and that loader.
fn firmware_loader(disk: &BootDisk) -> Option<(&Partition, BootFile)> {
    disk.volumes().enumerate().find_map(|(index, volume)| {
        let partition = volume.partition.as_ref().filter(|entry| entry.type_guid == ESP_TYPE)?;
        Some((partition, loader(disk, index)?))
    })
}

/// How a disk will come to boot after a restart. Nothing has been changed yet.
pub struct NextBoot {
    /// The firmware entry and what it starts. A BIOS cannot be told.
    entry: Option<(Vec<u8>, String)>,
}

impl NextBoot {
    /// Fails on a UEFI machine if the disk has nothing for the firmware to start, or if Secure Boot
    /// would stop its loader.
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
        let (partition, loader) = firmware_loader(disk).with_context(|| {
            format!("there is no EFI partition with a boot loader among {}; use an image that boots by UEFI", disk.summary())
        })?;
        if let Some(secure_boot) = SecureBoot::of_this_machine() {
            secure_boot.check_loaders(disk)?;
            log::warn(
                "Secure Boot is on: the disk starts only if the machine trusts the signers of its \
                 loader and its kernel, which is not checked",
            );
        }
        let sector_size = disk.volume(loader.volume).sector_size();
        let entry = load_option::encode(partition, sector_size, &loader.path);
        Ok(Self { entry: Some((entry, disk.describe(&loader))) })
    }

    /// Sets `BootNext`, and leaves the entry in `BootOrder` behind the network, so that the machine
    /// can be provisioned again. An entry from an earlier run is reused.
    pub fn apply(&self) -> anyhow::Result<()> {
        let Some((entry, loader)) = &self.entry else { return Ok(()) };
        let variables = Variables::mount();
        let number = (variables.and_then(|variables| variables.boot_next(entry)))
            .context("cannot set the firmware's boot entries")
            .advise("run the action privileged, on a kernel with EFI runtime services")?;
        log::info(format_args!("the firmware boots {loader} next, as Boot{number:04X}"));
        Ok(())
    }
}
