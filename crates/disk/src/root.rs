//! A directory inside which every path resolves, as it would for the installed system.

use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};

use nix::dir::Dir;
use nix::errno::Errno;
use nix::fcntl::{OFlag, openat, readlinkat};
use nix::sys::stat::Mode;

/// The kernel's own limit on links in one path.
const MAX_LINKS: usize = 40;

/// The top of a target filesystem. `..` stops here and absolute links start here.
#[derive(Debug)]
pub struct Root {
    pub(crate) directory: File,
}

impl Root {
    /// Treats the directory `path` as a root.
    pub fn open(path: &Path) -> io::Result<Self> {
        Ok(Self { directory: File::open(path)? })
    }

    /// `path` relative to the root and free of links. What it names need not exist.
    pub fn resolve(&self, path: &Path) -> io::Result<PathBuf> {
        let mut resolved = PathBuf::new();
        // A stack, so that a link's target can be put before the rest of the path.
        let mut remaining = components_reversed(path);
        let mut links_followed = 0;
        while let Some(component) = remaining.pop() {
            match component.to_str() {
                Some("/") => resolved.clear(),
                Some(".") => {}
                Some("..") => {
                    resolved.pop();
                }
                _ => match readlinkat(&self.directory, &resolved.join(&component)) {
                    Ok(_) if links_followed == MAX_LINKS => return Err(Errno::ELOOP.into()),
                    Ok(target) => {
                        links_followed += 1;
                        remaining.extend(components_reversed(target.as_ref()));
                    }
                    // It is no link, or does not exist yet.
                    Err(Errno::EINVAL | Errno::ENOENT) => resolved.push(component),
                    Err(error) => return Err(error.into()),
                },
            }
        }
        // System calls refuse an empty path, which the root itself would have.
        Ok(Path::new(".").join(resolved))
    }

    /// Opens what `path` leads to. A file that `flags` create is private to its owner.
    pub(crate) fn open_with(&self, path: &Path, flags: OFlag) -> io::Result<File> {
        // Opening a FIFO would otherwise wait for a writer.
        let flags = flags | OFlag::O_CLOEXEC | OFlag::O_NOFOLLOW | OFlag::O_NONBLOCK;
        let mode = Mode::S_IRUSR | Mode::S_IWUSR;
        Ok(openat(&self.directory, &self.resolve(path)?, flags, mode)?.into())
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
    /// leads through /proc.
    pub fn proc_path(&self, resolved: &Path) -> PathBuf {
        Path::new("/proc/self/fd").join(self.directory.as_raw_fd().to_string()).join(resolved)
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
