//! A directory inside which every path resolves, as it would for the installed system.

use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};

use nix::dir::Dir;
use nix::errno::Errno;
use nix::fcntl::{OFlag, readlinkat};

use crate::mount_table::{Directory, Location, MountTable, Place, Unreachable};

/// The kernel's own limit on links in one path.
const MAX_LINKS: usize = 40;

/// The top of a target filesystem, or of a system with its mounts. `..` stops here and absolute
/// links start here.
#[derive(Debug)]
pub struct Root {
    pub(crate) table: MountTable,
}

impl Root {
    /// Treats the directory `path` as a root.
    pub fn open(path: &Path) -> io::Result<Self> {
        Ok(Self::at(Directory::open(File::open(path)?, None).into()))
    }

    pub(crate) fn at(top: Place) -> Self {
        Self { table: MountTable::new(top) }
    }

    /// The directory `path` as a root of its own, without the mounts below it. That keeps its
    /// filesystem mounted.
    pub fn subtree(&self, path: impl AsRef<Path>) -> io::Result<Self> {
        Ok(Self::at(self.place(path.as_ref())?.pin()?))
    }

    /// `path` relative to the root and free of links. What it names need not exist.
    pub fn resolve(&self, path: &Path) -> io::Result<PathBuf> {
        // System calls refuse an empty path, which the root itself would otherwise have.
        let top = Path::new(".");
        let mut resolved = top.to_owned();
        // A stack, so that a link's target can be put before the rest of the path.
        let mut remaining = components_reversed(path);
        let mut links_followed = 0;
        while let Some(component) = remaining.pop() {
            match component.to_str() {
                Some("/") => resolved = top.to_owned(),
                Some(".") => {}
                Some("..") if resolved == top => {}
                Some("..") => {
                    resolved.pop();
                }
                _ => match self.link_target(&resolved.join(&component))? {
                    Some(_) if links_followed == MAX_LINKS => return Err(Errno::ELOOP.into()),
                    Some(target) => {
                        links_followed += 1;
                        remaining.extend(components_reversed(target.as_ref()));
                    }
                    None => resolved.push(component),
                },
            }
        }
        Ok(resolved)
    }

    /// `None` if `resolved` is no link, or does not exist yet.
    fn link_target(&self, resolved: &Path) -> io::Result<Option<OsString>> {
        let place = self.table.place(resolved);
        // A mount's top is a directory, and need not be mounted to tell that.
        if place.is_top() {
            return Ok(None);
        }
        match readlinkat(place.top()?, &place.path) {
            Ok(target) => Ok(Some(target)),
            Err(Errno::EINVAL | Errno::ENOENT) => Ok(None),
            Err(error) => Err(error.into()),
        }
    }

    /// What `path` leads to, within the mount that holds it.
    pub(crate) fn place(&self, path: &Path) -> io::Result<Place> {
        Ok(self.table.place(&self.resolve(path)?))
    }

    /// Fails if `path` leads into a mount of the system that cannot be found or mounted. Whatever
    /// else is wrong with it shows when it is used.
    pub fn ensure_reachable(&self, path: impl AsRef<Path>) -> io::Result<()> {
        if !self.table.has_mounts() {
            return Ok(());
        }
        match self.place(path.as_ref()).and_then(|place| place.top().map(drop)) {
            Err(error) if Unreachable::is_cause_of(&error) => Err(error),
            _ => Ok(()),
        }
    }

    /// Whether the system mounts a directory at `resolved`, which [`Root::resolve`] gave.
    pub fn is_mount_point(&self, resolved: &Path) -> bool {
        self.table.is_mount_point(resolved) && self.table.place(resolved).is_top()
    }

    /// Where `path` is stored, if this is the root of a [`System`](crate::system::System).
    pub fn location(&self, path: impl AsRef<Path>) -> Option<Location> {
        self.place(path.as_ref()).ok()?.location()
    }

    /// Opens what `path` leads to. A file that `flags` create is private to its owner.
    pub(crate) fn open_with(&self, path: &Path, flags: OFlag) -> io::Result<File> {
        self.place(path)?.open(flags)
    }

    /// Opens a regular file for reading.
    pub fn file(&self, path: impl AsRef<Path>) -> io::Result<File> {
        let file = self.open_with(path.as_ref(), OFlag::O_RDONLY)?;
        if !file.metadata()?.is_file() {
            return Err(io::Error::other("it is not a regular file"));
        }
        Ok(file)
    }

    /// Opens a file for writing, creating it if need be, and keeps its content.
    pub fn create(&self, path: impl AsRef<Path>) -> io::Result<File> {
        self.open_with(path.as_ref(), OFlag::O_WRONLY | OFlag::O_CREAT)
    }

    /// Whether `path` leads to anything.
    pub fn has(&self, path: impl AsRef<Path>) -> bool {
        self.open_with(path.as_ref(), OFlag::O_PATH).is_ok()
    }

    /// A path by which ordinary system calls reach `resolved`, which [`Root::resolve`] gave. It
    /// leads through /proc, or nowhere if `resolved` is [not reachable](Root::ensure_reachable).
    pub fn proc_path(&self, resolved: &Path) -> PathBuf {
        const NO_DESCRIPTOR: i32 = -1;
        let place = self.table.place(resolved);
        let descriptor = place.top().map_or(NO_DESCRIPTOR, File::as_raw_fd);
        Path::new("/proc/self/fd").join(descriptor.to_string()).join(place.path)
    }

    /// The names in a directory, sorted.
    pub fn list(&self, path: impl AsRef<Path>) -> io::Result<Vec<String>> {
        let directory = Dir::from_fd(self.open_with(path.as_ref(), OFlag::O_DIRECTORY)?.into())?;
        let mut names = Vec::new();
        for entry in directory {
            let name = entry?.file_name().to_string_lossy().into_owned();
            if name != "." && name != ".." {
                names.push(name);
            }
        }
        names.sort();
        Ok(names)
    }
}

fn components_reversed(path: &Path) -> Vec<OsString> {
    path.iter().rev().map(OsString::from).collect()
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn links_and_dots_stay_inside() {
        let outer = tempfile::tempdir().unwrap();
        let top = outer.path().join("top");
        std::fs::create_dir_all(top.join("boot")).unwrap();
        std::fs::write(outer.path().join("kernel"), "outside").unwrap();
        std::fs::write(top.join("kernel"), "inside").unwrap();
        symlink("/kernel", top.join("boot/absolute")).unwrap();
        symlink("../../kernel", top.join("boot/climbing")).unwrap();
        symlink("circle", top.join("circle")).unwrap();

        let root = Root::open(&top).unwrap();
        for path in ["kernel", "/kernel", "../kernel", "boot/absolute", "/boot/./climbing"] {
            assert_eq!(io::read_to_string(root.file(path).unwrap()).unwrap(), "inside", "{path}");
        }
        assert_eq!(root.file("circle").unwrap_err().raw_os_error(), Some(Errno::ELOOP as i32));
        assert!(root.file("boot").is_err());
        assert_eq!(root.list("/boot/../boot").unwrap(), ["absolute", "climbing"]);
    }
}
