//! Putting a system's filesystems together into one tree, as its fstab says.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use anyhow::{Context, anyhow};
use nix::fcntl::OFlag;

use crate::btrfs::Subvolumes;
use crate::fstab::Entry;
use crate::mount_table::{Directory, Location, Place, Unreachable};
use crate::{Access, FilesystemType, Root, Volume};

/// Each rbind can double the number of mounts, so that is bounded.
const MAX_MOUNTS: usize = 10_000;

/// A volume that is mounted once, at its top level, however many lines of fstab name it.
struct Filesystem {
    volume: Volume,
    fs_type: Option<String>,
    access: Access,
    top: OnceLock<Result<Root, String>>,
}

impl Filesystem {
    fn top(&self) -> anyhow::Result<&Root> {
        let mount = || {
            let top = self.volume.mount_top_level(self.fs_type.as_deref(), self.access);
            top.map_err(|error| format!("{error:#}"))
        };
        self.top.get_or_init(mount).as_ref().map_err(|message| anyhow!("{message}"))
    }

    fn open_directory(&self, path: &Path) -> anyhow::Result<File> {
        Ok(self.top()?.open_with(path, OFlag::O_DIRECTORY)?)
    }

    /// The directory that a mount with `options` shows.
    fn path_for(&self, options: &[String]) -> anyhow::Result<PathBuf> {
        if self.volume.filesystem_type() != Some(FilesystemType::Btrfs) {
            return Ok("/".into());
        }
        Ok(Subvolumes::read(self.top()?)?.chosen_by(options)?.path.clone())
    }
}

/// A system's root, to which the lines of its fstab are added one by one.
pub struct Tree {
    pub root: Root,
    /// The top level of the root's filesystem.
    pub top_level: Root,
    filesystems: Vec<Arc<Filesystem>>,
    access: Access,
}

impl Tree {
    /// Mounts the volume of `location`, and makes that directory the root.
    pub fn new(location: Location, access: Access) -> anyhow::Result<Self> {
        let Location { volume, path } = location;
        let directory =
            volume.mount_top_level(None, access)?.open_with(Path::new("/"), OFlag::O_DIRECTORY)?;
        let top_location = Location { volume: volume.clone(), path: "/".into() };
        let top_level = Root::at(Directory::open(directory, Some(top_location)).into());
        let root =
            top_level.subtree(&path).with_context(|| format!("cannot open {}", path.display()))?;
        let top = OnceLock::from(Ok(top_level.subtree("/")?));
        let filesystem = Filesystem { volume, fs_type: None, access, top };
        Ok(Self { root, top_level, filesystems: vec![Arc::new(filesystem)], access })
    }

    /// Adds a line that mounts `volume`. If there is none, paths below it fail with the reason.
    pub fn add_volume(&mut self, entry: &Entry, volume: anyhow::Result<Volume>) {
        let directory = volume.and_then(|volume| self.directory_for(entry, volume));
        let directory = directory
            .unwrap_or_else(|error| Directory::unreachable(unreachable(&entry.point, &error)));
        let point = self.mount_point(&entry.point);
        self.root.table.mount(point, directory.into());
    }

    fn directory_for(&mut self, entry: &Entry, volume: Volume) -> anyhow::Result<Directory> {
        let filesystem = self.filesystem(entry, volume);
        let path = filesystem.path_for(&entry.options)?;
        let location = Location { volume: filesystem.volume.clone(), path: path.clone() };
        let point = entry.point.clone();
        let open =
            move || filesystem.open_directory(&path).map_err(|error| unreachable(&point, &error));
        Ok(Directory::on_demand(Box::new(open), Some(location)))
    }

    fn filesystem(&mut self, entry: &Entry, volume: Volume) -> Arc<Filesystem> {
        if let Some(known) = self.filesystems.iter().find(|known| known.volume.is_same_as(&volume))
        {
            return Arc::clone(known);
        }
        let fs_type = (entry.kind != "auto").then(|| entry.kind.clone());
        let filesystem =
            Arc::new(Filesystem { volume, fs_type, access: self.access, top: OnceLock::new() });
        self.filesystems.push(Arc::clone(&filesystem));
        filesystem
    }

    /// Adds a line with `bind` or `rbind`.
    pub fn add_bind(&mut self, entry: &Entry) {
        let before = self.snapshot();
        let is_recursive = entry.has_option("rbind");
        let bound = before
            .resolve(entry.source.as_ref())
            .and_then(|source| self.bind(&entry.point, &before, &source, is_recursive));
        if let Err(error) = bound.with_context(|| format!("cannot bind {}", entry.source)) {
            self.add_volume(entry, Err(error));
        }
    }

    /// The root as it is now, without what is added later.
    pub fn snapshot(&self) -> Root {
        Root { table: self.root.table.clone() }
    }

    /// Shows at `point` what is at `source` in `from`, and if `is_recursive` the mounts below it.
    /// `source` is as [`Root::resolve`] gives it, but may end in a link.
    pub fn bind(
        &mut self,
        point: &Path,
        from: &Root,
        source: &Path,
        is_recursive: bool,
    ) -> io::Result<()> {
        if self.root.table.len() >= MAX_MOUNTS {
            return Err(io::Error::other("there are too many mounts"));
        }
        let point = self.mount_point(point);
        self.root.table.mount(point.clone(), pin(from.table.place(source))?);
        if is_recursive {
            self.root.table.copy_mounts(&point, &from.table, source);
        }
        Ok(())
    }

    /// `point` with its links followed, as mount does. Below a mount that cannot be had, there are
    /// none to follow.
    fn mount_point(&self, point: &Path) -> PathBuf {
        self.root.resolve(point).unwrap_or_else(|_| unresolved(point))
    }
}

/// An absolute path in the form that [`Root::resolve`] gives, but with no link followed.
pub fn unresolved(path: &Path) -> PathBuf {
    Path::new(".").join(path.strip_prefix("/").unwrap_or(path))
}

/// Holds on to a bind mount's source. A file is held by its directory, so that it can be replaced.
fn pin(source: Place) -> io::Result<Place> {
    if source.is_top() {
        return Ok(source);
    }
    let is_directory = source.open(OFlag::O_PATH)?.metadata()?.is_dir();
    match source.path.file_name() {
        Some(name) if !is_directory => Ok(source.parent().pin()?.join(name.as_ref())),
        _ => source.pin(),
    }
}

fn unreachable(point: &Path, error: &anyhow::Error) -> Unreachable {
    Unreachable(format!(
        "the system's fstab mounts {}, which cannot be reached: {error:#}",
        point.display()
    ))
}
