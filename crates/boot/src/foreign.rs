//! Telling which boot loader the firmware starts, and naming those that are not supported.

use std::fmt;
use std::io::Read;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::Path;

use tinplate_disk::Volume;

use crate::pe::Pe;
use crate::{BootDisk, BootFile, efi};

/// Other loaders, each with the config files that give it away.
const CONFIGS: [(&str, &[&str]); 5] = [
    ("extlinux", &["extlinux.conf", "extlinux/extlinux.conf", "syslinux/extlinux.conf"]),
    ("syslinux", &["syslinux.cfg", "syslinux/syslinux.cfg", "EFI/BOOT/syslinux.cfg"]),
    ("Limine", &["limine.conf", "limine.cfg", "limine/limine.conf", "EFI/BOOT/limine.conf"]),
    ("rEFInd", &["EFI/refind/refind.conf", "EFI/BOOT/refind.conf"]),
    ("GRUB Legacy", &["grub/stage2"]),
];
/// The part of an MBR that is code.
const MBR_CODE_LEN: usize = 440;
const MBR_TABLE: Range<usize> = 446..510;
/// How the entry of the partition to boot starts.
const ACTIVE: u8 = 0x80;
/// How the code starts that parted puts in every new MBR.
const PARTED_CODE: &[u8] = b"\xfa\xb8\x00\x10\x8e\xd0\xbc\x00\xb0";

/// The disk has a boot loader, but only that loader can tell what it boots. The firmware can still
/// start it.
#[derive(Debug)]
pub struct UnsupportedLoader(pub(crate) String);

impl fmt::Display for UnsupportedLoader {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

impl std::error::Error for UnsupportedLoader {}

/// The first program on the disk that the firmware runs.
#[derive(Debug, PartialEq)]
pub enum FirstStage {
    Missing,
    Grub,
    SystemdBoot,
    Uki,
    /// Some other loader, and where it is.
    Other(String),
    /// A file in the loader's place that does not look like a program, and where it is.
    Unrecognised(String),
}

fn contains(bytes: &[u8], text: &str) -> bool {
    bytes.windows(text.len()).any(|window| window == text.as_bytes())
}

/// What UEFI firmware starts from `volume`.
pub fn efi_stage(disk: &BootDisk, volume: usize) -> FirstStage {
    let Some(loader) = efi::loader(disk, volume) else { return FirstStage::Missing };
    let stage = efi_program(disk, &loader);
    if !matches!(stage, FirstStage::Other(_) | FirstStage::Unrecognised(_)) {
        return stage;
    }
    // shim starts the file beside it that has GRUB's name, whatever that is.
    let directory = BootFile::new(volume, loader.directory());
    let is_second_stage = |name: &String| {
        let name = name.to_lowercase();
        name.starts_with("grub") && name.ends_with(".efi")
    };
    match disk.list(&directory).unwrap_or_default().into_iter().find(is_second_stage) {
        Some(name) if efi_program(disk, &directory.join(&name)) == FirstStage::SystemdBoot => {
            FirstStage::SystemdBoot
        }
        Some(_) => FirstStage::Grub,
        None if loader.name().starts_with("shim") => FirstStage::Grub,
        None => stage,
    }
}

fn efi_program(disk: &BootDisk, file: &BootFile) -> FirstStage {
    let mut start = Vec::new();
    // What cannot be read is not recognised.
    let _ = disk.reader(file).map(|reader| reader.take(1 << 20).read_to_end(&mut start));
    let sections = Pe::parse(&start).map(|pe| pe.sections);
    let has_section = |name: &str| sections.iter().flatten().any(|section| section.name == name);
    let place = format!("the EFI program {}", disk.describe(file));
    if has_section(".linux") {
        FirstStage::Uki
    } else if has_section("mods") {
        FirstStage::Grub
    } else if contains(&start, "systemd-boot") {
        FirstStage::SystemdBoot
    } else if sections.is_some() {
        FirstStage::Other(place)
    } else {
        FirstStage::Unrecognised(place)
    }
}

/// The sector at `offset`, if it has code that boots something.
fn boot_sector(device: &Path, offset: u64) -> Option<[u8; 512]> {
    let mut sector = [0; 512];
    std::fs::File::open(device).ok()?.read_exact_at(&mut sector, offset).ok()?;
    // The first 90 bytes of a partition describe its filesystem. mkfs.fat's code only complains.
    let has_code = sector[90..MBR_CODE_LEN].iter().any(|byte| *byte != 0);
    let is_placeholder = contains(&sector, "This is not a bootable disk");
    let is_code = (has_code || offset == 0 && sector[0] != 0) && !is_placeholder;
    (sector.ends_with(&[0x55, 0xaa]) && is_code).then_some(sector)
}

/// What a BIOS starts from the disk.
pub fn bios_stage(disk: &BootDisk) -> FirstStage {
    let Some(device) = disk.volumes().next().map(|volume| &volume.device) else {
        return FirstStage::Missing;
    };
    let Some(mbr) = boot_sector(device, 0) else { return FirstStage::Missing };
    if contains(&mbr, "GRUB") {
        return FirstStage::Grub;
    }
    if disk.volumes().all(|volume| volume.partition.is_none()) {
        // This is a filesystem's own first sector, which has code whether it boots or not.
        return FirstStage::Missing;
    }
    // The code of parted, syslinux and Windows only passes on to a partition's first sector.
    let is_for_gpt = contains(&mbr, "Missing OS");
    let passes_on =
        is_for_gpt || mbr.starts_with(PARTED_CODE) || contains(&mbr, "Missing operating system");
    if !passes_on {
        return FirstStage::Other(format!("the boot code in the MBR of {}", device.display()));
    }
    let mut entries = mbr[MBR_TABLE].chunks(16).zip(1..);
    let active = entries.find(|(entry, _)| entry[0] == ACTIVE).map(|(_, number)| number);
    let may_be_started = |volume: &&Volume| {
        volume.partition.as_ref().is_some_and(|entry| is_for_gpt || Some(entry.number) == active)
    };
    let mut stage = FirstStage::Missing;
    for volume in disk.volumes().filter(may_be_started) {
        match boot_sector(&volume.device, volume.range.start) {
            Some(sector) if contains(&sector, "GRUB") => return FirstStage::Grub,
            Some(_) => stage = FirstStage::Other(format!("the boot sector of {volume}")),
            None => {}
        }
    }
    stage
}

/// Why only the disk's own loader can boot it, if the firmware starts `stage`. A grub.cfg that was
/// read counts for nothing where the first stage is plainly another loader's.
pub fn find(
    disk: &BootDisk,
    volumes: &[usize],
    stage: FirstStage,
    has_grub_menu: bool,
) -> Option<String> {
    if has_grub_menu && !matches!(stage, FirstStage::Other(_)) {
        return None;
    }
    if let Some(loader) = by_config(disk, volumes) {
        return Some(format!("the disk boots with {loader}, which is not supported"));
    }
    match stage {
        FirstStage::Other(place) | FirstStage::Unrecognised(place) => {
            Some(format!("the disk boots with {place}, which is not a supported loader"))
        }
        FirstStage::Grub => {
            // GRUB reads LVM, RAID, LUKS, subvolumes, and filesystems that this kernel may not.
            let hidden = disk.volumes().find(|volume| {
                let kind = volume.superblock.as_ref().map(|superblock| superblock.kind);
                kind == Some("btrfs")
                    || volume.filesystem().is_none() && kind.is_some_and(|kind| kind != "swap")
            });
            let why = hidden.map(|volume| format!("it may be inside {volume}"));
            let why = why.or(disk.problems().pop())?;
            Some(format!("the disk boots with GRUB, whose config cannot be read here: {why}"))
        }
        FirstStage::Missing | FirstStage::SystemdBoot | FirstStage::Uki => None,
    }
}

/// Another loader's name with its config, which may be at the top of a volume or in `boot`.
fn by_config(disk: &BootDisk, volumes: &[usize]) -> Option<String> {
    for (loader, paths) in CONFIGS {
        let paths = paths.iter().flat_map(|path| [(*path).to_owned(), format!("boot/{path}")]);
        for path in paths {
            let mut files = volumes.iter().map(|volume| BootFile::new(*volume, &path));
            if let Some(config) = files.find(|file| disk.exists(file)) {
                return Some(format!("{loader} ({})", disk.describe(&config)));
            }
        }
    }
    None
}
