//! A table of mounts that only this process knows.
//!
//! Our mounts are detached, and the kernel mounts nothing on a detached one. So each is only an
//! open directory, and this table says which of them a path leads into.

use std::collections::BTreeMap;
use std::fs::File;
use std::panic::RefUnwindSafe;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::{fmt, io};

use nix::fcntl::{OFlag, openat};
use nix::sys::stat::Mode;

use crate::Volume;

/// Where a file is stored.
#[derive(Clone, Debug)]
pub struct Location {
    /// The volume that holds it.
    pub volume: Volume,
    /// Its absolute path from the top level of that volume's filesystem.
    pub path: PathBuf,
}

/// Why the files below a mount point cannot be had.
#[derive(Clone, Debug)]
pub(crate) struct Unreachable(pub String);

impl Unreachable {
    pub fn is_cause_of(error: &io::Error) -> bool {
        error.get_ref().is_some_and(|cause| cause.is::<Self>())
    }
}

impl fmt::Display for Unreachable {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Unreachable {}

type Opener = dyn Fn() -> Result<File, Unreachable> + Send + Sync + RefUnwindSafe;

/// The top directory of a mount.
pub(crate) struct Directory {
    state: State,
    location: Option<Location>,
}

enum State {
    Open(File),
    /// It is mounted when a path first leads into it, so one that is not needed cannot fail.
    OnDemand {
        open: Box<Opener>,
        result: OnceLock<Result<File, Unreachable>>,
    },
}

impl Directory {
    pub fn open(file: File, location: Option<Location>) -> Self {
        Self { state: State::Open(file), location }
    }

    pub fn on_demand(open: Box<Opener>, location: Option<Location>) -> Self {
        Self { state: State::OnDemand { open, result: OnceLock::new() }, location }
    }

    pub fn unreachable(reason: Unreachable) -> Self {
        Self::on_demand(Box::new(move || Err(reason.clone())), None)
    }

    fn file(&self) -> io::Result<&File> {
        match &self.state {
            State::Open(file) => Ok(file),
            State::OnDemand { open, result } => {
                result.get_or_init(open).as_ref().map_err(|reason| io::Error::other(reason.clone()))
            }
        }
    }

    fn file_if_open(&self) -> Option<&File> {
        match &self.state {
            State::Open(file) => Some(file),
            State::OnDemand { result, .. } => result.get()?.as_ref().ok(),
        }
    }
}

impl fmt::Debug for Directory {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_tuple("Directory").field(&self.file_if_open()).field(&self.location).finish()
    }
}

/// A path within one mount, as the `…at` system calls take it.
#[derive(Clone, Debug)]
pub(crate) struct Place {
    top: Arc<Directory>,
    /// It starts with `.`, and has no links on the way.
    pub path: PathBuf,
}

impl From<Directory> for Place {
    fn from(top: Directory) -> Self {
        Self { top: Arc::new(top), path: ".".into() }
    }
}

impl Place {
    /// The directory that `path` counts from. This mounts it if need be.
    pub fn top(&self) -> io::Result<&File> {
        self.top.file()
    }

    pub fn is_top(&self) -> bool {
        self.path == Path::new(".")
    }

    pub fn join(&self, relative: &Path) -> Self {
        // Joining an empty path would add a slash, which only a directory may have.
        let mut path = self.path.clone();
        path.extend(relative);
        Self { top: Arc::clone(&self.top), path }
    }

    /// The directory that holds it. The top of a mount is its own parent.
    pub fn parent(&self) -> Self {
        let mut parent = self.clone();
        if !self.is_top() {
            parent.path.pop();
        }
        parent
    }

    /// Opens it without following a link. A file that `flags` create is private to its owner.
    pub fn open(&self, flags: OFlag) -> io::Result<File> {
        // Opening a FIFO would otherwise wait for a writer.
        let flags = flags | OFlag::O_CLOEXEC | OFlag::O_NOFOLLOW | OFlag::O_NONBLOCK;
        Ok(openat(self.top()?, &self.path, flags, Mode::S_IRUSR | Mode::S_IWUSR)?.into())
    }

    /// This directory as the top of a mount, which no later rename or link can redirect.
    pub fn pin(&self) -> io::Result<Self> {
        Ok(Directory::open(self.open(OFlag::O_DIRECTORY)?, self.location()).into())
    }

    /// `None` if it is not known to be on a volume.
    pub fn location(&self) -> Option<Location> {
        let mut location = self.top.location.clone()?;
        location.path.extend(self.path.iter().skip(1));
        Some(location)
    }
}

/// A root, and what is mounted below it. Paths are as [`Root::resolve`](crate::Root::resolve)
/// gives them.
#[derive(Clone, Debug)]
pub(crate) struct MountTable {
    root: Place,
    mounts: BTreeMap<PathBuf, Place>,
}

impl MountTable {
    pub fn new(root: Place) -> Self {
        Self { root, mounts: BTreeMap::new() }
    }

    pub fn has_mounts(&self) -> bool {
        !self.mounts.is_empty()
    }

    pub fn is_mount_point(&self, resolved: &Path) -> bool {
        self.mounts.contains_key(resolved)
    }

    /// Where `resolved` is in the innermost mount that it lies under.
    pub fn place(&self, resolved: &Path) -> Place {
        for point in resolved.ancestors() {
            if let Some(mount) = self.mounts.get(point)
                && let Ok(relative) = resolved.strip_prefix(point)
            {
                return mount.join(relative);
            }
        }
        self.root.join(resolved)
    }

    /// Shows `source` at `point`. As in the kernel, that hides the earlier mounts below it.
    pub fn mount(&mut self, point: PathBuf, source: Place) {
        self.mounts.retain(|earlier, _| !earlier.starts_with(&point));
        self.mounts.insert(point, source);
    }

    /// Shows at `point` the mounts that `other` has below `source`.
    pub fn copy_mounts(&mut self, point: &Path, other: &Self, source: &Path) {
        for (other_point, mount) in &other.mounts {
            if let Ok(relative) = other_point.strip_prefix(source)
                && other_point != source
            {
                self.mounts.insert(point.join(relative), mount.clone());
            }
        }
    }

    pub fn len(&self) -> usize {
        self.mounts.len()
    }

    /// The top directories of the root, and of the mounts that have been used.
    pub fn open_directories(&self) -> impl Iterator<Item = &File> {
        let places = std::iter::once(&self.root).chain(self.mounts.values());
        places.filter_map(|place| place.top.file_if_open())
    }
}
