//! Telling a system's root from its other filesystems, and from snapshots and containers.

use std::io;

use crate::btrfs::{Choice, Subvolume, Subvolumes};
use crate::fstab::{self, Entry};
use crate::{FilesystemSelector, Root, Volume};

/// A directory that a system has as its root.
#[derive(Clone, Debug, Default)]
pub struct FoundRoot {
    /// `None` on a filesystem that has no subvolumes.
    pub subvolume: Option<Subvolume>,
    /// The line for `/` in its fstab.
    pub entry: Option<Entry>,
    /// Without this it may be only a stray /etc.
    pub has_os_release: bool,
}

impl FoundRoot {
    /// `None` if `directory` has none of the files that only a root has.
    pub fn recognise(directory: &Root) -> Option<Self> {
        // The name is enough, since it is a link into /usr, which may be another filesystem.
        let names = directory.list("/etc").ok()?;
        let has_os_release =
            names.iter().any(|name| name == "os-release") || directory.has("/usr/lib/os-release");
        let is_root =
            has_os_release || directory.has("/etc/fstab") || directory.has("/etc/cloud/cloud.cfg");
        let entry = fstab::read_root_entry(directory);
        is_root.then_some(Self { subvolume: None, entry, has_os_release })
    }
}

/// Why a subvolume that looks like a root would be booted.
#[derive(Clone, Copy, PartialEq)]
enum Evidence {
    /// Its own fstab names it, or names none and it is the default.
    Confirmed,
    /// Only the boot loader's `rootflags` could say. This is also how most snapshots look.
    Possible,
}

/// The roots in the btrfs on `volume`, of which `top` is the top level.
pub fn among_subvolumes(
    volume: &Volume,
    top: &Root,
    subvolumes: &Subvolumes,
) -> io::Result<Vec<FoundRoot>> {
    let mut confirmed = Vec::new();
    let mut possible = Vec::new();
    for subvolume in subvolumes.all() {
        let Some(mut root) = FoundRoot::recognise(&top.subtree(&subvolume.path)?) else { continue };
        root.subvolume = Some(subvolume.clone());
        let is_default = subvolume == subvolumes.default_subvolume();
        match evidence(volume, subvolume, is_default, root.entry.as_ref()) {
            Some(Evidence::Confirmed) => confirmed.push(root),
            Some(Evidence::Possible) => possible.push(root),
            None => {}
        }
    }
    // A write to the top level leaves a stray /etc there, which must not outrank the system.
    let is_stray = |root: &FoundRoot| !root.has_os_release && root.entry.is_none();
    if !confirmed.iter().chain(&possible).all(is_stray) {
        confirmed.retain(|root| !is_stray(root));
    }
    let mut roots = if confirmed.is_empty() { possible } else { confirmed };
    if roots.iter().any(|root| root.has_os_release) {
        roots.retain(|root| root.has_os_release);
    }
    Ok(roots)
}

/// `entry` is the line for `/` in the subvolume's own fstab.
fn evidence(
    volume: &Volume,
    subvolume: &Subvolume,
    is_default: bool,
    entry: Option<&Entry>,
) -> Option<Evidence> {
    // A container has no line for its root, and another machine's backup has a foreign one.
    if !is_default && entry.is_none_or(|entry| names_another_filesystem(entry, volume)) {
        return None;
    }
    match entry.and_then(|entry| Choice::among(&entry.options)) {
        Some(choice) if choice.means_root(subvolume) => Some(Evidence::Confirmed),
        Some(_) => is_default.then_some(Evidence::Possible),
        None if is_default => Some(Evidence::Confirmed),
        None => Some(Evidence::Possible),
    }
}

fn names_another_filesystem(entry: &Entry, volume: &Volume) -> bool {
    let is_another_type = !matches!(entry.kind.as_str(), "btrfs" | "auto");
    match entry.selector() {
        Some(tag @ (FilesystemSelector::Uuid(_) | FilesystemSelector::Label(_))) => {
            !tag.matches(volume)
        }
        Some(_) => is_another_type,
        None => true,
    }
}
