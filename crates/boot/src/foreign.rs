//! Naming the boot loaders whose menus cannot be read here.

use crate::disk::{BootDisk, VolumeId};
use crate::first_stage::FirstStage;

/// A loader that is recognised, but not supported.
struct ForeignLoader {
    name: &'static str,
    /// The files by which it is known, from the top of a volume or from `boot`.
    files: &'static [&'static str],
}

const FOREIGN_LOADERS: [ForeignLoader; 5] = [
    ForeignLoader {
        name: "extlinux",
        files: &["extlinux.conf", "extlinux/extlinux.conf", "syslinux/extlinux.conf"],
    },
    ForeignLoader {
        name: "syslinux",
        files: &["syslinux.cfg", "syslinux/syslinux.cfg", "EFI/BOOT/syslinux.cfg"],
    },
    ForeignLoader {
        name: "Limine",
        files: &["limine.conf", "limine.cfg", "limine/limine.conf", "EFI/BOOT/limine.conf"],
    },
    ForeignLoader { name: "rEFInd", files: &["EFI/refind/refind.conf", "EFI/BOOT/refind.conf"] },
    ForeignLoader { name: "GRUB Legacy", files: &["grub/stage2"] },
];

/// Why only the disk's own loader can boot it, given that the firmware starts `stage` and that no
/// GRUB menu accounts for that. `None` if the disk seems to have no such loader.
pub fn unsupported_reason(
    disk: &BootDisk,
    volumes: &[VolumeId],
    stage: FirstStage,
) -> Option<String> {
    if let Some(loader) = recognise_by_files(disk, volumes) {
        return Some(format!("the disk boots with {loader}, which is not supported"));
    }
    match stage {
        FirstStage::Other { location } | FirstStage::Unrecognised { location } => {
            Some(format!("the disk boots with {location}, which is not a supported loader"))
        }
        FirstStage::Grub => {
            let cause = why_grub_config_is_hidden(disk)?;
            Some(format!("the disk boots with GRUB, whose config cannot be read here: {cause}"))
        }
        FirstStage::Missing | FirstStage::SystemdBoot | FirstStage::Uki => None,
    }
}

/// Why GRUB may find a config on `disk` although none is found here, if it may.
fn why_grub_config_is_hidden(disk: &BootDisk) -> Option<String> {
    if !disk.refusals().is_empty() {
        let refusals: Vec<_> = disk.refusals().iter().map(ToString::to_string).collect();
        return Some(refusals.join("; "));
    }
    // GRUB also reads filesystems that this kernel cannot mount.
    if let Some(error) = disk.open_errors().pop() {
        return Some(error);
    }
    let hiding_place = disk.volume_ids().find(|id| may_hide_grub_config(disk, *id))?;
    Some(format!("it may be inside {}", disk.volume(hiding_place)))
}

/// Whether GRUB can see files in a volume that are not searched here: in a subvolume that is not
/// the system's, or in a container such as ZFS, whose contents are not among the disk's volumes.
fn may_hide_grub_config(disk: &BootDisk, id: VolumeId) -> bool {
    let Some(superblock) = &disk.volume(id).superblock else { return false };
    let is_other_format = !superblock.is_filesystem() && !superblock.is_swap();
    disk.is_btrfs(id) || (is_other_format && !disk.known_as(id).is_container)
}

/// The name of the first foreign loader that has a file on `volumes`, with that file.
fn recognise_by_files(disk: &BootDisk, volumes: &[VolumeId]) -> Option<String> {
    for loader in FOREIGN_LOADERS {
        for path in loader.files {
            let file = disk
                .find_file(volumes, path)
                .or_else(|| disk.find_file(volumes, &format!("boot/{path}")));
            if let Some(file) = file {
                return Some(format!("{} ({})", loader.name, disk.describe(&file)));
            }
        }
    }
    None
}
