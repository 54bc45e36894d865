//! Reading the files from which systemd-boot makes its entries: BLS entries and UKIs.

use super::config;
use super::order::{Priority, Rank};
use crate::disk::{BootDisk, BootFile, VolumeId};
use crate::menu::{Entry, EntryFormat, Label, Linux};
use crate::{bls, efi_loader, uki};

/// Where systemd-boot looks for UKIs.
pub const UKI_DIRECTORY: &str = "EFI/Linux";

/// One file's share of the menu: a BLS entry, or the profiles of one UKI.
pub struct Candidate {
    pub rank: Rank,
    pub entries: Vec<Entry>,
}

/// The UKIs on `volume`, and the BLS entries in its `entry_directories`. Why a file could not be
/// used is added to `problems`.
pub fn find_all(
    disk: &BootDisk,
    volume: VolumeId,
    entry_directories: &[&str],
    problems: &mut Vec<String>,
) -> Vec<Candidate> {
    let mut entry_files = Vec::new();
    for directory in entry_directories {
        entry_files.extend(bls::entry_files(disk, &BootFile::new(volume, directory)));
    }
    entry_files.retain(|file| !has_reserved_name(file));

    let mut uki_files = bls::files_ending_in(disk, &BootFile::new(volume, UKI_DIRECTORY), ".efi");
    uki_files.retain(|file| !has_reserved_name(file));
    // The program that the firmware starts may itself be a UKI.
    uki_files.extend(disk.find_file(&[volume], efi_loader::DEFAULT_PATH));

    let from_entries = entry_files.into_iter().map(|file| read_bls_entry(disk, file));
    let from_ukis = uki_files.iter().map(|file| read_uki(disk, file));
    let mut candidates = Vec::new();
    for outcome in from_entries.chain(from_ukis) {
        match outcome {
            Ok(candidate) => candidates.extend(candidate),
            Err(error) => problems.push(format!("{error:#}")),
        }
    }
    candidates
}

/// systemd-boot keeps these names for the entries that it makes itself.
fn has_reserved_name(file: &BootFile) -> bool {
    file.name().to_lowercase().starts_with("auto-")
}

/// The entry in the text file `file`, unless systemd-boot would hide it.
fn read_bls_entry(disk: &BootDisk, file: BootFile) -> anyhow::Result<Option<Candidate>> {
    let Some(text) = bls::read_entry(disk, &file) else { return Ok(None) };
    let value = |key| config::value(&text, key);
    let is_for_other_processor = config::values(&text, "architecture")
        .any(|name| !name.eq_ignore_ascii_case(efi_loader::ARCHITECTURE));
    if is_for_other_processor {
        return Ok(None);
    }

    let Some(path) = value("linux").or(value("uki")).or(value("efi")) else { return Ok(None) };
    let program = resolve(disk, file.volume, path);
    // systemd-boot hides an entry whose program is missing.
    disk.check_readable(&program)?;

    let option_lines: Vec<_> = config::values(&text, "options").collect();
    let options = (!option_lines.is_empty()).then(|| option_lines.join(" "));
    let linux = match value("linux") {
        Some(_) => Some(Linux {
            kernel: program.clone(),
            initrds: initrds(disk, file.volume, &text),
            cmdline: options.unwrap_or_default(),
        }),
        None => bls::linux_in_uki(disk, &program, options),
    };
    let unsupported_feature = linux.is_none().then(|| format!("the EFI program {}", program.path));

    let mut rank = Rank::from_file_name(file.name());
    rank.sort_key = value("sort-key").map(str::to_owned);
    rank.machine_id = value("machine-id").map(str::to_owned);
    rank.version = value("version").map(str::to_owned);

    let id = bls::stem(file.name());
    let title = value("title").unwrap_or(id);
    let entry = Entry {
        // The index is set once the menu is sorted.
        labels: vec![Label { index: 0, id: Some(id.to_owned()), title: title.to_owned() }],
        linux,
        format: EntryFormat::Bls,
        defined_in: file,
        unsupported_feature,
        defect: None,
    };
    Ok(Some(Candidate { rank, entries: vec![entry] }))
}

/// The initrds that the entry `text` names.
fn initrds(disk: &BootDisk, volume: VolumeId, text: &str) -> Vec<BootFile> {
    let mut files = Vec::new();
    for line in config::values(text, "initrd") {
        let whole_line = resolve(disk, volume, line);
        if disk.is_file(&whole_line) {
            files.push(whole_line);
        } else {
            // An entry that was written for GRUB may have several on a line.
            files.extend(line.split_whitespace().map(|path| resolve(disk, volume, path)));
        }
    }
    files
}

/// The file at a path in an entry, which may be written with UEFI's backslashes.
fn resolve(disk: &BootDisk, volume: VolumeId, path: &str) -> BootFile {
    bls::resolve(disk, BootFile::new(volume, &path.replace('\\', "/")))
}

/// The profiles of `file`, if it is a UKI. It is sorted by what its os-release says.
fn read_uki(disk: &BootDisk, file: &BootFile) -> anyhow::Result<Option<Candidate>> {
    let profiles = uki::profiles(disk, file)?;
    let Some(main) = profiles.first() else { return Ok(None) };
    let first_of = |keys: &[&str]| keys.iter().find_map(|key| uki::field(&main.os_release, key));

    let mut rank = Rank::from_file_name(file.name());
    rank.sort_key = first_of(&["IMAGE_ID", "ID"]);
    rank.version = first_of(&["IMAGE_VERSION", "VERSION", "VERSION_ID", "BUILD_ID"]);
    let has_name = first_of(&["PRETTY_NAME", "IMAGE_ID", "NAME", "ID"]).is_some();
    if *file == BootFile::new(file.volume, efi_loader::DEFAULT_PATH) {
        rank.priority = Priority::StartedByFirmware;
    } else if main.is_foreign || !has_name {
        rank.priority = Priority::Hidden;
    }
    let entries = profiles.into_iter().map(|profile| profile.entry).collect();
    Ok(Some(Candidate { rank, entries }))
}
