//! Telling which boot loader the firmware starts, by looking into EFI programs and boot sectors.

use std::fs::File;
use std::io::Read;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::Path;

use crate::bytes::contains;
use crate::disk::{BootDisk, BootFile, VolumeId};
use crate::efi_loader;
use crate::pe::Pe;

/// How much of an EFI program is read to recognise it.
const PROGRAM_PREFIX_LEN: u64 = 1 << 20;

const SECTOR_LEN: usize = 512;
/// The last bytes of a sector that a BIOS may boot.
const BOOT_SIGNATURE: [u8; 2] = [0x55, 0xaa];
/// Where a boot sector has code. A partition's first 90 bytes describe its filesystem, and an MBR's
/// code ends at 440.
const BOOT_CODE: Range<usize> = 90..440;
const MBR_TABLE: Range<usize> = 446..510;
const MBR_ENTRY_LEN: usize = 16;
/// The first byte of the MBR entry of the partition to boot.
const MBR_ACTIVE_FLAG: u8 = 0x80;
/// The start of the code that parted puts in every new MBR.
const PARTED_MBR_CODE: &[u8] = b"\xfa\xb8\x00\x10\x8e\xd0\xbc\x00\xb0";

/// The first program on the disk that the firmware runs.
#[derive(Debug, PartialEq)]
pub enum FirstStage {
    Missing,
    Grub,
    SystemdBoot,
    Uki,
    /// Some other loader.
    Other {
        location: String,
    },
    /// A file in the loader's place that does not look like a program.
    Unrecognised {
        location: String,
    },
}

/// What UEFI firmware starts from `volume`. shim counts as the loader that it starts.
pub fn under_uefi(disk: &BootDisk, volume: VolumeId) -> FirstStage {
    let Some(program) = efi_loader::find(disk, volume) else { return FirstStage::Missing };
    let stage = identify_efi_program(disk, &program);
    if matches!(stage, FirstStage::Grub | FirstStage::SystemdBoot | FirstStage::Uki) {
        return stage;
    }

    // It may be shim, which starts the file beside it that has GRUB's name, whatever that file is.
    let directory = program.parent();
    let has_grubs_name = |name: &String| {
        let name = name.to_lowercase();
        name.starts_with("grub") && name.ends_with(".efi")
    };
    let second_stage = disk.list(&directory).unwrap_or_default().into_iter().find(has_grubs_name);
    match second_stage {
        Some(name) => match identify_efi_program(disk, &directory.join(&name)) {
            FirstStage::SystemdBoot => FirstStage::SystemdBoot,
            _ => FirstStage::Grub,
        },
        None if program.name().starts_with("shim") => FirstStage::Grub,
        None => stage,
    }
}

fn identify_efi_program(disk: &BootDisk, file: &BootFile) -> FirstStage {
    let mut start = Vec::new();
    if let Ok(reader) = disk.reader(file) {
        // After a read error, the program is identified by as much as was read.
        let _ = reader.take(PROGRAM_PREFIX_LEN).read_to_end(&mut start);
    }
    let pe = Pe::parse(&start);
    let has_section = |name| pe.as_ref().is_some_and(|pe| pe.has_section(name));
    let location = format!("the EFI program {}", disk.describe(file));
    if has_section(".linux") {
        FirstStage::Uki
    } else if has_section("mods") {
        // GRUB keeps its built-in modules in this section.
        FirstStage::Grub
    } else if contains(&start, b"systemd-boot") {
        FirstStage::SystemdBoot
    } else if pe.is_some() {
        FirstStage::Other { location }
    } else {
        FirstStage::Unrecognised { location }
    }
}

/// What a BIOS starts from the disk.
pub fn under_bios(disk: &BootDisk) -> FirstStage {
    let Some(first_volume) = disk.partitions().next() else { return FirstStage::Missing };
    let device = &first_volume.device;
    let Some(mbr) = read_boot_sector(device, 0) else { return FirstStage::Missing };
    if contains(&mbr, b"GRUB") {
        return FirstStage::Grub;
    }
    if disk.partitions().all(|volume| volume.partition.is_none()) {
        // This is a filesystem's own first sector, which has code whether it boots or not.
        return FirstStage::Missing;
    }

    // The MBR code of parted, syslinux and Windows only starts a partition's first sector. The
    // last two are known by their error messages, and syslinux's code for GPT has a shorter one.
    if contains(&mbr, b"Missing OS") {
        return in_partition_boot_sectors(disk, |_| true);
    }
    if mbr.starts_with(PARTED_MBR_CODE) || contains(&mbr, b"Missing operating system") {
        let active = active_partition(&mbr);
        return in_partition_boot_sectors(disk, |number| Some(number) == active);
    }
    FirstStage::Other { location: format!("the boot code in the MBR of {}", device.display()) }
}

/// The number of the first partition that the MBR marks as bootable.
fn active_partition(mbr: &[u8; SECTOR_LEN]) -> Option<u32> {
    let mut entries = mbr[MBR_TABLE].chunks(MBR_ENTRY_LEN);
    let index = entries.position(|entry| entry[0] == MBR_ACTIVE_FLAG)?;
    Some(index as u32 + 1)
}

/// The loader in the first sectors of the partitions whose numbers `may_be_started` accepts.
fn in_partition_boot_sectors(disk: &BootDisk, may_be_started: impl Fn(u32) -> bool) -> FirstStage {
    let mut stage = FirstStage::Missing;
    for volume in disk.partitions() {
        if !volume.partition.as_ref().is_some_and(|partition| may_be_started(partition.number)) {
            continue;
        }
        let Some(sector) = read_boot_sector(&volume.device, volume.range.start) else { continue };
        if contains(&sector, b"GRUB") {
            return FirstStage::Grub;
        }
        stage = FirstStage::Other { location: format!("the boot sector of {volume}") };
    }
    stage
}

/// The sector at `offset`, if it has code that boots something.
fn read_boot_sector(device: &Path, offset: u64) -> Option<[u8; SECTOR_LEN]> {
    let mut sector = [0; SECTOR_LEN];
    File::open(device).ok()?.read_exact_at(&mut sector, offset).ok()?;
    // An MBR's code starts at its first byte, and may end before `BOOT_CODE` begins.
    let is_mbr_with_code = offset == 0 && sector[0] != 0;
    let has_code = is_mbr_with_code || sector[BOOT_CODE].iter().any(|byte| *byte != 0);
    // The code that mkfs.fat writes only prints this.
    let is_placeholder = contains(&sector, b"This is not a bootable disk");
    (sector.ends_with(&BOOT_SIGNATURE) && has_code && !is_placeholder).then_some(sector)
}
