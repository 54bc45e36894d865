//! Which subvolume GRUB's paths count from.
//!
//! GRUB as released starts at the top level, whatever the default subvolume is. SUSE's and Fedora's
//! builds start at the default if `btrfs_relative_path` is set, and have ways to choose another.

use super::shell::{Shell, SubvolumeMount};
use crate::disk::{BootFile, Subvolume, VolumeId};

const RELATIVE_PATH: &str = "btrfs_relative_path";
const SUBVOLUME: &str = "btrfs_subvol";
const SUBVOLUME_ID: &str = "btrfs_subvolid";
/// Where snapper keeps the menu of its read-only snapshots.
const SNAPSHOTS: &str = "/.snapshots";
/// What one mount takes from the budget. That allows about a hundred, since each path that is looked
/// up goes through them all.
pub const MOUNT_COST: usize = 256 << 10;

impl Shell<'_> {
    /// Sets what GRUB's core image sets for btrfs, and gives `config` by the path that GRUB has.
    pub fn start_on_btrfs(&mut self, config: &BootFile) -> BootFile {
        // The patched builds export these from the start.
        self.exported.extend([RELATIVE_PATH, SUBVOLUME, SUBVOLUME_ID].map(str::to_owned));
        if !self.disk.is_btrfs(config.volume) {
            return config.clone();
        }
        // The core image is packed, and cannot be read. But grub-install sets the variable there in
        // just those cases in which grub-mkconfig sets it in the config.
        let text = self.disk.read_text(config).unwrap_or_default();
        if text.lines().any(turns_relative_paths_on)
            && let Some(config) = self.disk.seen_from_default(config)
        {
            self.set(RELATIVE_PATH, "y");
            return config;
        }
        self.disk.seen_from_top_level(config)
    }

    /// The file that GRUB would now find at `path` on `volume`.
    pub fn file_on(&self, volume: VolumeId, path: &str) -> BootFile {
        let path = format!("/{}/", path.trim_matches('/'));
        // The latest mount hides those before it.
        for mount in self.subvolume_mounts.iter().rev().filter(|mount| mount.volume == volume) {
            if let Some(inside) = path.strip_prefix(&mount.point) {
                let subvolume = Subvolume::At(mount.subvolume.clone());
                return self.disk.file_in(volume, subvolume, inside.trim_end_matches('/'));
            }
        }
        self.disk.file_in(volume, self.current_subvolume(), path.trim_end_matches('/'))
    }

    fn current_subvolume(&self) -> Subvolume {
        if !is_on(self.get(RELATIVE_PATH)) {
            return Subvolume::TOP_LEVEL;
        }
        match self.get(SUBVOLUME) {
            "" => Subvolume::Default,
            path => Subvolume::At(path.to_owned()),
        }
    }

    /// Records it as unsupported if `file` is in a subvolume that the script has chosen by number.
    pub fn check_for_subvolume_id(&mut self, file: &BootFile) {
        let is_by_number = is_on(self.get(RELATIVE_PATH)) && !self.get(SUBVOLUME_ID).is_empty();
        if is_by_number && self.disk.is_btrfs(file.volume) {
            self.record_unsupported("GRUB's `btrfs_subvolid`");
        }
    }

    /// `btrfs-mount-subvol (DEVICE) POINT SUBVOLUME`, given that device's `volume`. Says whether it
    /// succeeded.
    pub fn mount_subvolume(&mut self, volume: VolumeId, point: &str, subvolume: &str) -> bool {
        let top = self.disk.file_in(volume, Subvolume::TOP_LEVEL, subvolume);
        if !self.disk.is_btrfs(volume) || self.disk.list(&top).is_none() {
            return false;
        }
        // Old snapshots are not offered, since their configs can be neither booted for good nor
        // edited.
        if point != SNAPSHOTS {
            let point = format!("/{}/", point.trim_matches('/'));
            self.subvolume_mounts.push(SubvolumeMount { volume, point, subvolume: top.path });
        }
        true
    }
}

/// GRUB looks only at the first character.
fn is_on(value: &str) -> bool {
    value.starts_with(['y', '1'])
}

/// Whether `line` is the likes of `set btrfs_relative_path="y"`.
fn turns_relative_paths_on(line: &str) -> bool {
    let assignment = line.trim_start().trim_start_matches("set ");
    let Some((name, value)) = assignment.split_once('=') else { return false };
    name == RELATIVE_PATH && is_on(value.trim_start_matches(['"', '\'']))
}
