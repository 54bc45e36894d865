//! One installed system.

use std::fmt;
use std::path::Path;

use anyhow::bail;

use super::roots::FoundRoot;
use super::sources::Sources;
use super::tree::Tree;
use crate::fstab::{self, Entry};
use crate::mount_table::Location;
use crate::{Access, Layout, Root, Volume};

/// An installed system: where its root is, and how its fstab's sources are found. It holds no
/// mount.
#[derive(Clone, Debug)]
pub struct System {
    pub(super) volume: Volume,
    pub(super) root: FoundRoot,
    pub(super) sources: Sources,
    /// Whether a source that the disk does not have may be on another.
    pub(super) spans_disks: bool,
}

impl System {
    /// Takes `root`, which is `volume` mounted, for a system's root, whatever it holds.
    pub(super) fn rooted_at(volume: &Volume, root: &Root) -> Self {
        Self {
            volume: volume.clone(),
            root: FoundRoot::default(),
            sources: Sources::read(Layout::around(volume), volume.clone(), root),
            spans_disks: false,
        }
    }

    /// The volume that holds its root.
    pub fn volume(&self) -> &Volume {
        &self.volume
    }

    /// The root's path from the top level of its filesystem, which is `/` unless it is a subvolume.
    pub fn root_path(&self) -> &Path {
        self.root.subvolume.as_ref().map_or(Path::new("/"), |subvolume| &subvolume.path)
    }

    /// Lets fstab also name a filesystem that only another disk has, unless that disk is a clone.
    #[must_use]
    pub fn spanning_disks(self) -> Self {
        Self { spans_disks: true, ..self }
    }

    /// The volume that a line of its fstab mounts.
    pub fn find_source(&self, entry: &Entry) -> anyhow::Result<Volume> {
        self.sources.find(entry).or_else(|error| self.source_on_another_disk(entry).ok_or(error))
    }

    fn source_on_another_disk(&self, entry: &Entry) -> Option<Volume> {
        if !self.spans_disks {
            return None;
        }
        let volume = entry.find(&self.volume).ok()?;
        let is_copy_of_root = |other: &Volume| {
            !other.uuid().is_empty()
                && other.uuid() == self.volume.uuid()
                && !other.is_same_as(&self.volume)
        };
        let is_on_a_clone = Layout::around(&volume).usable().iter().any(is_copy_of_root);
        (!is_on_a_clone).then_some(volume)
    }

    /// Mounts its root, until the result is dropped. The other filesystems of its fstab are mounted
    /// when a path leads into them, and a path below one that cannot be had is an error.
    pub fn mount(&self, access: Access) -> anyhow::Result<Root> {
        let mut tree = self.mount_root(access)?;
        for entry in fstab::read(&tree.root) {
            if entry.is_bind() {
                tree.add_bind(&entry);
            } else {
                tree.add_volume(&entry, self.find_source(&entry));
            }
        }
        Ok(tree.root)
    }

    /// Mounts its root with only those lines of fstab that are on the same filesystem.
    pub(super) fn mount_subvolumes(&self, access: Access) -> anyhow::Result<Tree> {
        let mut tree = self.mount_root(access)?;
        for entry in fstab::read(&tree.root) {
            if self.is_on_root_volume(&entry) {
                tree.add_volume(&entry, Ok(self.volume.clone()));
            }
        }
        Ok(tree)
    }

    pub(super) fn is_on_root_volume(&self, entry: &Entry) -> bool {
        self.sources.find(entry).is_ok_and(|volume| volume.is_same_as(&self.volume))
    }

    fn mount_root(&self, access: Access) -> anyhow::Result<Tree> {
        let location = Location { volume: self.volume.clone(), path: self.root_path().into() };
        Tree::new(location, access)
    }

    /// Where its `path`, such as /boot, is stored.
    pub fn locate(&self, path: &Path) -> anyhow::Result<Location> {
        let root = self.mount(Access::ReadOnly)?;
        if let Some(location) = root.location(path) {
            return Ok(location);
        }
        root.ensure_reachable(path)?;
        bail!("cannot follow {} on {self}", path.display())
    }
}

impl fmt::Display for System {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.volume.fmt(f)?;
        if self.root_path() != Path::new("/") {
            write!(f, " subvolume {}", self.root_path().display())?;
        }
        Ok(())
    }
}
