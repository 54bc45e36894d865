//! Where a directory under /var is, since that may be a filesystem of its own.

use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use tinplate_disk::{Access, Root, Volume, fstab};

use super::image;
use crate::nocloud;
use crate::system::write_files;

pub struct Place {
    /// The volume that holds it, unless that is the root.
    holder: Option<Volume>,
    /// Its path on that volume.
    pub directory: PathBuf,
}

impl Place {
    /// Where the system whose `root` is on `volume` has `path`.
    pub fn find(path: &str, volume: &Volume, root: &Root) -> anyhow::Result<Self> {
        let entries = fstab::read(root);
        let mut mounts = entries.iter().rev();
        let found = mounts
            .find_map(|entry| Some((entry, Path::new(path).strip_prefix(&entry.point).ok()?)));
        let Some((entry, rest)) = found else {
            return Ok(Self { holder: None, directory: path.into() });
        };
        let find = || {
            ensure!(!entry.storage_options().contains("subvol"), "it is a btrfs subvolume");
            entry.find(volume)
        };
        let holder = find()
            .with_context(|| format!("cannot reach the system's {}", entry.point.display()))?;
        Ok(Self { holder: Some(holder), directory: Path::new("/").join(rest) })
    }

    /// Mounts its volume, unless that is the root.
    pub fn mount(&self) -> anyhow::Result<Option<Root>> {
        self.holder.as_ref().map(|holder| holder.mount(None, Access::ReadWrite)).transpose()
    }

    /// Whether it holds just this `seed`.
    pub fn holds(&self, root: &Root, seed: &[(&str, String)]) -> bool {
        let Ok(mounted) = self.mount() else { return false };
        let root = mounted.as_ref().unwrap_or(root);
        nocloud::FILES.iter().all(|name| {
            let new = seed.iter().find(|(new_name, _)| new_name == name).map(|(_, text)| text);
            image::read(root, self.directory.join(name)).as_ref() == new
        })
    }

    /// Also removes what an earlier run wrote and this one does not. `root` is `volume`, mounted.
    pub fn write_seed(
        &self,
        volume: &Volume,
        root: &Root,
        seed: Vec<(&str, String)>,
    ) -> anyhow::Result<()> {
        let mounted = self.mount()?;
        let root = mounted.as_ref().unwrap_or(root);
        for name in nocloud::FILES.iter().filter(|name| !seed.iter().any(|(new, _)| new == *name)) {
            root.remove(self.directory.join(name))
                .with_context(|| format!("cannot remove {name}"))?;
        }
        if seed.is_empty() {
            return Ok(root.sync()?);
        }
        let place = |(name, text)| (self.directory.join(name).to_string_lossy().into_owned(), text);
        let files: Vec<_> = seed.into_iter().map(place).collect();
        write_files(self.holder.as_ref().unwrap_or(volume), root, &files)
    }
}
