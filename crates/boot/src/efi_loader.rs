//! Finding the EFI program that boots a disk.

use tinplate_disk::table::{ESP_TYPE, Partition};

use crate::disk::{BootDisk, BootFile, VolumeId};

const IS_ARM64: bool = cfg!(target_arch = "aarch64");
/// UEFI's name for this kind of processor, with which the names of programs end.
pub const ARCHITECTURE: &str = if IS_ARM64 { "aa64" } else { "x64" };
/// The program that firmware starts on a disk for which it has no boot entry.
pub const DEFAULT_PATH: &str =
    if IS_ARM64 { "EFI/BOOT/BOOTAA64.EFI" } else { "EFI/BOOT/BOOTX64.EFI" };

/// A boot loader on an EFI system partition (ESP).
pub struct EspLoader<'a> {
    pub partition: &'a Partition,
    pub file: BootFile,
}

/// The loader on the first EFI system partition that has one.
pub fn find_on_esp(disk: &BootDisk) -> Option<EspLoader<'_>> {
    for volume in disk.partition_ids() {
        if let Some(partition) = &disk.volume(volume).partition
            && partition.type_guid == ESP_TYPE
            && let Some(file) = find(disk, volume)
        {
            return Some(EspLoader { partition, file });
        }
    }
    None
}

/// The EFI program that boots the system on `volume`: the default one, or else one in a vendor's
/// directory, such as `EFI/debian`.
pub fn find(disk: &BootDisk, volume: VolumeId) -> Option<BootFile> {
    let efi_directory = BootFile::new(volume, "EFI");
    let vendors = disk.list(&efi_directory)?;
    // shim comes first, since it is what Secure Boot trusts. SUSE's has no suffix.
    let program_names = [
        format!("shim{ARCHITECTURE}.efi"),
        "shim.efi".to_owned(),
        format!("systemd-boot{ARCHITECTURE}.efi"),
        format!("grub{ARCHITECTURE}.efi"),
    ];
    let mut candidates = Vec::new();
    for name in &program_names {
        for vendor in &vendors {
            candidates.push(efi_directory.join(vendor).join(name));
        }
    }

    let default = BootFile::new(volume, DEFAULT_PATH);
    if has_shim_fallback(disk, &efi_directory) {
        // Started from the default place, shim runs its fallback program. That rewrites the boot
        // order with the disk before the network, so this is the last resort.
        candidates.push(default);
    } else {
        candidates.insert(0, default);
    }
    candidates.into_iter().find(|file| disk.is_file(file))
}

fn has_shim_fallback(disk: &BootDisk, efi_directory: &BootFile) -> bool {
    let usual = efi_directory.join(&format!("BOOT/fb{ARCHITECTURE}.efi"));
    let of_suse = efi_directory.join("BOOT/fallback.efi");
    disk.is_file(&usual) || disk.is_file(&of_suse)
}
