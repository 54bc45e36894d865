//! What an action writes into: a disk's system, or one filesystem.

use std::fmt;
use std::path::Path;

use anyhow::bail;
use tinplate_action::log;

use super::installed::System;
use super::search::{self, Search};
use super::top_level::{self, View};
use crate::fstab::{self, Entry};
use crate::os::OperatingSystem;
use crate::{Access, FilesystemSelector, FilesystemType, Layout, Root, Volume, inventory};

/// The system or the filesystem that an action's settings name. It holds no mount.
#[derive(Clone, Debug)]
pub struct Target {
    scope: Scope,
    fs_type: Option<String>,
}

#[derive(Clone, Debug)]
enum Scope {
    /// The system on a whole disk, with all of its fstab.
    WholeDisk(System),
    /// One btrfs that holds a system, with the subvolumes where that has them.
    Subvolumes(System),
    /// One filesystem, as a plain mount shows it.
    Filesystem(Volume),
}

impl Target {
    /// A whole disk without `partition` means the system on it, and all else one filesystem.
    /// `fs_type` is needed only for a format that is not recognised.
    pub fn find(
        selector: &FilesystemSelector,
        partition: Option<&str>,
        fs_type: Option<&str>,
    ) -> anyhow::Result<Self> {
        if partition.is_none()
            && let Some(layout) = search::whole_disk(selector)?
        {
            let system = system_on(&layout)?;
            log::info(format_args!("found the system's root on {system}"));
            return Ok(Self { scope: Scope::WholeDisk(system), fs_type: None });
        }
        Self::filesystem(selector.find_one(partition)?, fs_type)
    }

    /// The filesystem on `volume`.
    pub fn filesystem(volume: Volume, fs_type: Option<&str>) -> anyhow::Result<Self> {
        let scope = match system_in_subvolumes(&volume)? {
            Some(system) => Scope::Subvolumes(system),
            None => Scope::Filesystem(volume),
        };
        Ok(Self { scope, fs_type: fs_type.map(str::to_owned) })
    }

    /// The filesystem's volume, or that of the system's root.
    pub fn volume(&self) -> &Volume {
        match &self.scope {
            Scope::WholeDisk(system) | Scope::Subvolumes(system) => system.volume(),
            Scope::Filesystem(volume) => volume,
        }
    }

    /// Whether it is a disk's system, and not one filesystem.
    pub fn is_whole_disk(&self) -> bool {
        matches!(self.scope, Scope::WholeDisk(_))
    }

    /// Mounts it for writing, until the result is dropped.
    pub fn mount(&self) -> anyhow::Result<Root> {
        match &self.scope {
            Scope::WholeDisk(system) => system.mount(Access::ReadWrite),
            Scope::Subvolumes(system) => {
                let mut tree = system.mount_subvolumes(Access::ReadWrite)?;
                top_level::add_paths(&mut tree, system.root_path())?;
                Ok(tree.root)
            }
            Scope::Filesystem(volume) => volume.mount(self.fs_type.as_deref(), Access::ReadWrite),
        }
    }

    /// Warns if the booted system may not have `path` where it was meant to be, which can happen
    /// only if one filesystem was named. `root` is the target, mounted.
    pub fn warn_if_misplaced(&self, root: &Root, path: &Path) {
        self.warn_if_hidden(root, path);
        self.warn_if_ambiguous(root, path);
    }

    /// `/root/x` on Fedora is in root's home, but from the top level it is the system's `/x`.
    fn warn_if_ambiguous(&self, root: &Root, path: &Path) {
        let Scope::Subvolumes(system) = &self.scope else { return };
        let Ok(below) = path.strip_prefix(top_level::ROOTS_HOME) else { return };
        let is_clear = below.iter().next().is_some_and(|name| {
            root.has(Path::new(top_level::ROOTS_HOME).join(name))
                || name.as_encoded_bytes().starts_with(b".")
        });
        if system.root_path() == Path::new(top_level::ROOTS_HOME) && !is_clear {
            log::warn(format_args!(
                "{} is taken to be in root's home directory; if it counts from the top level of \
                 the btrfs, leave out its /root",
                path.display()
            ));
        }
    }

    fn warn_if_hidden(&self, root: &Root, path: &Path) {
        let Ok(resolved) = root.resolve(path) else { return };
        for entry in fstab::read(root).iter().filter(|entry| !self.includes(entry)) {
            if root.resolve(&entry.point).is_ok_and(|point| resolved.starts_with(point)) {
                log::warn(format_args!(
                    "the system's fstab mounts {} on {}, which will hide {}; name the whole disk, \
                     without PARTITION, to follow its mounts",
                    entry.source,
                    entry.point.display(),
                    path.display()
                ));
            }
        }
    }

    /// Whether a line of its fstab is a part of it.
    pub fn includes(&self, entry: &Entry) -> bool {
        match &self.scope {
            Scope::WholeDisk(_) => true,
            Scope::Subvolumes(system) => system.is_on_root_volume(entry),
            Scope::Filesystem(_) => false,
        }
    }

    /// The options with which [`Volume::mount_at`] shows its root.
    pub fn root_options(&self) -> String {
        let (Scope::WholeDisk(system) | Scope::Subvolumes(system)) = &self.scope else {
            return String::new();
        };
        let subvolume = system.root.subvolume.as_ref();
        subvolume.map(|subvolume| format!("subvolid={}", subvolume.id)).unwrap_or_default()
    }

    /// It as a system, which finds the sources of its fstab. `root` is its root directory.
    ///
    /// A whole disk is all that is searched. One filesystem names no disk, so after its own the
    /// machine's others are searched too.
    pub fn as_system(&self, root: &Root) -> System {
        match &self.scope {
            Scope::WholeDisk(system) => system.clone(),
            Scope::Subvolumes(system) => system.clone().spanning_disks(),
            Scope::Filesystem(volume) => System::rooted_at(volume, root).spanning_disks(),
        }
    }

    /// The view of it that a command which names `paths` in it was written for. Only one btrfs that
    /// holds a system has several.
    pub fn view_for(&self, paths: &[&Path]) -> anyhow::Result<View> {
        let Scope::Subvolumes(system) = &self.scope else { return Ok(View::System) };
        top_level::view_for(paths, system.mount_subvolumes(Access::ReadOnly)?, system.root_path())
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match &self.scope {
            Scope::WholeDisk(system) => write!(f, "the system on {system}"),
            Scope::Subvolumes(system) => system.fmt(f),
            Scope::Filesystem(volume) => volume.fmt(f),
        }
    }
}

fn system_on(layout: &Layout) -> anyhow::Result<System> {
    if let Some(name) = OperatingSystem::detect(&layout.usable()) {
        bail!(
            "{name} puts its root together when it boots; use userdata2disk, or name one \
             filesystem with PARTITION: {}",
            layout.describe()
        );
    }
    System::find_on(layout)
}

/// The system on `volume`, if that is a btrfs and has one.
fn system_in_subvolumes(volume: &Volume) -> anyhow::Result<Option<System>> {
    if volume.filesystem_type() != Some(FilesystemType::Btrfs) {
        return Ok(None);
    }
    volume.ensure_writable()?;
    let mut search = Search::in_volumes(std::slice::from_ref(volume));
    if let Some(error) = search.errors.pop() {
        return Err(error);
    }
    if search.systems.len() > 1 {
        // The way to choose among them is a path such as /@/etc, which a plain mount takes.
        log::warn(format_args!(
            "there are several systems, on {}, so paths count from the default subvolume",
            inventory::list(&search.systems)
        ));
        return Ok(None);
    }
    Ok(search.systems.pop())
}
