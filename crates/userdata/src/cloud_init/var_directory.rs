//! Reaching cloud-init's directories under /var, which may be a filesystem of its own.

use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use tinplate_disk::{Access, Root, Volume, fstab};

use super::image;
use crate::files::{NewFile, write_files};
use crate::nocloud;

/// Where the booted system will find one of its directories.
pub struct VarDirectory {
    /// The volume that holds it, unless that is the root filesystem.
    separate_volume: Option<Volume>,
    /// Its path on the volume that holds it.
    pub path: PathBuf,
}

impl VarDirectory {
    /// Looks `path` up in the system's fstab. `root` is `root_volume`, mounted.
    pub fn find(path: &str, root_volume: &Volume, root: &Root) -> anyhow::Result<Self> {
        // Parents come first in the list, so the last match is the innermost mount.
        for entry in fstab::read(root).iter().rev() {
            if let Ok(below_mount) = Path::new(path).strip_prefix(&entry.point) {
                let volume = volume_of(entry, root_volume).with_context(|| {
                    format!("cannot reach the system's {}", entry.point.display())
                })?;
                let path = Path::new("/").join(below_mount);
                return Ok(Self { separate_volume: Some(volume), path });
            }
        }
        Ok(Self { separate_volume: None, path: path.into() })
    }

    /// Mounts the volume that holds it, unless that is the root filesystem.
    pub fn mount_if_separate(&self) -> anyhow::Result<Option<Root>> {
        match &self.separate_volume {
            Some(volume) => Ok(Some(volume.mount(None, Access::ReadWrite)?)),
            None => Ok(None),
        }
    }

    /// Whether it holds the files of `seed`, and no other seed file.
    pub fn has_seed(&self, root: &Root, seed: &[NewFile]) -> bool {
        let Ok(separate_root) = self.mount_if_separate() else { return false };
        let root = separate_root.as_ref().unwrap_or(root);
        nocloud::FILE_NAMES.into_iter().all(|name| {
            let old = image::read(root, self.path.join(name));
            let new = seed.iter().find(|file| file.path == name);
            old.as_ref().map(String::as_bytes) == new.map(|file| file.content.as_slice())
        })
    }

    /// Writes `seed`, which may be empty, and removes the other files of an earlier one. `root` is
    /// `root_volume`, mounted.
    pub fn replace_seed(
        &self,
        root_volume: &Volume,
        root: &Root,
        mut seed: Vec<NewFile>,
    ) -> anyhow::Result<()> {
        let separate_root = self.mount_if_separate()?;
        let root = separate_root.as_ref().unwrap_or(root);
        let volume = self.separate_volume.as_ref().unwrap_or(root_volume);

        for name in nocloud::FILE_NAMES {
            if !seed.iter().any(|file| file.path == name) {
                root.remove(self.path.join(name))
                    .with_context(|| format!("cannot remove {name}"))?;
            }
        }
        if seed.is_empty() {
            root.sync()?;
            return Ok(());
        }
        for file in &mut seed {
            file.path = self.path.join(&file.path).to_string_lossy().into_owned();
        }
        write_files(volume, root, &seed)
    }
}

/// The volume that an entry of the system's fstab mounts.
fn volume_of(entry: &fstab::Entry, root_volume: &Volume) -> anyhow::Result<Volume> {
    // The volume is mounted without fstab's options, which would show another subvolume.
    ensure!(!entry.storage_options().contains("subvol"), "it is a btrfs subvolume");
    entry.find(root_volume)
}
