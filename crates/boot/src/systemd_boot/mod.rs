//! The menu that systemd-boot would show: BLS entries and unified kernel images.

mod candidate;
mod config;
mod glob;
mod order;

use uuid::{Uuid, uuid};

use self::candidate::Candidate;
pub use self::candidate::UKI_DIRECTORY;
use self::order::{Priority, Rank};
use crate::bls;
use crate::disk::{BootDisk, BootFile, VolumeId};
use crate::menu::{Entry, Loader, Menu};

/// The type of the extended boot loader partition, the one other that systemd-boot reads.
const XBOOTLDR_TYPE: Uuid = uuid!("bc13c2ff-59e6-4262-a352-b275fd6f7172");

/// The menu of the systemd-boot on the volume `esp`, if it has an entry. Why a file could not be
/// used is added to `problems`.
pub fn read_menu(disk: &BootDisk, esp: VolumeId, problems: &mut Vec<String>) -> Option<Menu> {
    let is_xbootldr = |volume: &VolumeId| {
        let partition = disk.volume(*volume).partition.as_ref();
        *volume != esp && partition.is_some_and(|partition| partition.type_guid == XBOOTLDR_TYPE)
    };
    let mut candidates = candidate::find_all(disk, esp, &[bls::DIRECTORY], problems);
    if let Some(xbootldr) = disk.filesystem_volumes().into_iter().find(is_xbootldr) {
        candidates.extend(candidate::find_all(disk, xbootldr, &[bls::DIRECTORY], problems));
    }
    build_menu(candidates, default_pattern(disk, esp))
}

/// Like [`read_menu`], for a disk without systemd-boot itself: all that `volumes` have.
pub fn read_any_entries(
    disk: &BootDisk,
    volumes: &[VolumeId],
    problems: &mut Vec<String>,
) -> Option<Menu> {
    let mut candidates = Vec::new();
    for &volume in volumes {
        candidates.extend(candidate::find_all(disk, volume, &bls::DIRECTORIES, problems));
    }
    let pattern = volumes.iter().find_map(|volume| default_pattern(disk, *volume));
    build_menu(candidates, pattern)
}

/// The `default` of loader.conf, in lower case.
fn default_pattern(disk: &BootDisk, volume: VolumeId) -> Option<String> {
    let text = disk.read_text(&BootFile::new(volume, "loader/loader.conf")).ok()?;
    let pattern = config::value(&text, "default")?;
    // `@saved` means the entry that was booted last, and a new disk has not been booted yet.
    (!pattern.starts_with('@')).then(|| pattern.to_ascii_lowercase())
}

/// Sorts the entries. The default is the first that matches `pattern`, or else the first of all.
fn build_menu(candidates: Vec<Candidate>, mut pattern: Option<String>) -> Option<Menu> {
    let candidates = sorted(candidates);
    let first = candidates.first()?;
    if first.rank.priority == Priority::StartedByFirmware {
        // No systemd-boot runs, so nothing reads loader.conf.
        pattern = None;
    }

    let origin = first.entries.first()?.defined_in.parent();
    let mut menu = Menu::empty(Loader::SystemdBoot, origin);
    for Candidate { rank, entries } in candidates {
        for mut entry in entries {
            let index = menu.entries.len();
            if menu.default.is_none()
                && pattern.as_ref().is_some_and(|pattern| is_named_by(pattern, &entry, &rank))
            {
                menu.default = Some(index);
            }
            entry.labels[0].index = index;
            menu.entries.push(entry);
        }
    }
    if menu.default.is_none() {
        menu.missing_default = pattern;
        menu.default = Some(0);
    }
    Some(menu)
}

/// An insertion sort. Versions with stray separators have no total order, on which the standard
/// library's `sort_by` may panic.
fn sorted(candidates: Vec<Candidate>) -> Vec<Candidate> {
    let mut sorted: Vec<Candidate> = Vec::new();
    for candidate in candidates {
        let index = sorted.partition_point(|placed| placed.rank.compare(&candidate.rank).is_le());
        sorted.insert(index, candidate);
    }
    sorted
}

/// Whether `pattern` matches the name of the entry's file, with or without its boot counters.
fn is_named_by(pattern: &str, entry: &Entry, rank: &Rank) -> bool {
    let file_name = entry.defined_in.name();
    // A UKI's further profiles are called `<file>@<profile>`.
    let profile_suffix = entry.id().strip_prefix(file_name).unwrap_or_default();
    [rank.id.as_str(), file_name].into_iter().any(|name| {
        let id = format!("{name}{profile_suffix}").to_ascii_lowercase();
        glob::matches(pattern.as_bytes(), id.as_bytes())
    })
}
