//! Changing a target's files so that a power cut leaves the old state or the new.

use std::ffi::OsStr;
use std::fs::{File, Permissions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::path::Path;

use nix::errno::Errno;
use nix::fcntl::{OFlag, renameat};
use nix::sys::stat::{Mode, mkdirat};
use nix::sys::statfs::{FsType, MSDOS_SUPER_MAGIC, fstatfs};
use nix::unistd::{UnlinkatFlags, syncfs, unlinkat};
use xattr::FileExt;

use crate::Root;
use crate::mount_table::Place;

/// What a file or directory is called until it is complete.
const TEMPORARY: &str = ".tinplate.tmp";
const SELINUX_LABEL: &str = "security.selinux";
/// Extended attributes that are granted to, or computed from, a file's content. They must not pass
/// to new content.
const CONTENT_BOUND_XATTRS: [&str; 3] = ["security.capability", "security.ima", "security.evm"];
const EXFAT_SUPER_MAGIC: FsType = FsType(0x2011_bab0);
const DEFAULT_FILE_MODE: u32 = 0o644;
const DEFAULT_DIRECTORY_MODE: u32 = 0o755;
/// The bits of `st_mode` that are not the file's type.
const PERMISSION_BITS: u32 = 0o7777;

/// A mode and an owner. What is `None` stays as it was; for something new it is 0644 or 0755, and
/// the action's own user.
#[derive(Clone, Copy, Debug, Default)]
pub struct Attributes {
    /// The permission bits, with setuid, setgid and sticky. No umask applies.
    pub mode: Option<u32>,
    /// The owner.
    pub uid: Option<u32>,
    /// The group.
    pub gid: Option<u32>,
}

impl Attributes {
    /// For a file that holds secrets.
    pub const PRIVATE: Self = Self { mode: Some(0o600), uid: None, gid: None };
}

/// Where a new file or directory gets the attributes that were not asked for.
enum Inherit<'a> {
    /// From the file that it replaces.
    FromOldFile(&'a File),
    /// It replaces nothing, and takes only the SELinux label of the directory that it is in.
    FromParent { parent: &'a File, default_mode: u32 },
}

impl Root {
    /// Whether the filesystem stores owners and modes, which FAT does not.
    pub fn has_owners(&self) -> bool {
        self.has_owners_at(Path::new("."))
    }

    /// [`Root::has_owners`] for the mount that holds `resolved`, which [`Root::resolve`] gave.
    pub fn has_owners_at(&self, resolved: &Path) -> bool {
        self.table.place(resolved).top().is_ok_and(stores_owners)
    }

    /// Creates or replaces the file that `path` leads to, atomically and durably. An existing file
    /// passes on its extended attributes, and a new one takes its directory's SELinux label.
    pub fn write(
        &self,
        path: impl AsRef<Path>,
        content: &[u8],
        wanted: Attributes,
    ) -> io::Result<()> {
        let place = self.place(path.as_ref())?;
        let old = match self.file(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            old => Some(old?),
        };
        let parent = place.parent().open(OFlag::O_DIRECTORY)?;
        let inherit = match &old {
            Some(old) => Inherit::FromOldFile(old),
            None => Inherit::FromParent { parent: &parent, default_mode: DEFAULT_FILE_MODE },
        };
        let temporary = temporary_beside(&place);
        // An interrupted run may have left one.
        discard(&temporary);
        let write_and_rename = || -> io::Result<()> {
            let mut new = temporary.open(OFlag::O_WRONLY | OFlag::O_CREAT)?;
            new.write_all(content)?;
            set_attributes(&new, wanted, inherit)?;
            new.sync_all()?;
            rename(&temporary, &place)
        };
        write_and_rename().inspect_err(|_| discard(&temporary))?;
        // The rename is durable only once its directory has been synced.
        parent.sync_all()
    }

    /// Like [`Root::write`], for a file that must exist and keeps its owner and mode.
    pub fn replace(&self, path: impl AsRef<Path>, content: &[u8]) -> io::Result<()> {
        self.file(&path)?;
        self.write(path, content, Attributes::default())
    }

    /// Makes the missing directories above what `path` leads to. Existing ones are left alone.
    pub fn create_parents(&self, path: impl AsRef<Path>, wanted: Attributes) -> io::Result<()> {
        let path = self.resolve(path.as_ref())?;
        self.create_directories(path.parent().unwrap_or(&path), wanted)
    }

    /// Like [`Root::create_parents`], and makes `path` itself a directory if it is missing.
    pub fn create_directories(&self, path: &Path, wanted: Attributes) -> io::Result<()> {
        let path = self.resolve(path)?;
        self.ensure_reachable(&path)?;
        let missing: Vec<_> = path.ancestors().take_while(|ancestor| !self.has(ancestor)).collect();
        for path in missing.into_iter().rev() {
            let place = self.table.place(path);
            // Under another name at first, since a later run would leave a half-made one alone.
            let temporary = temporary_beside(&place);
            discard(&temporary);
            mkdirat(temporary.top()?, &temporary.path, Mode::S_IRWXU)?;
            let new = temporary.open(OFlag::O_DIRECTORY)?;
            let parent = &place.parent().open(OFlag::O_DIRECTORY)?;
            let inherit = Inherit::FromParent { parent, default_mode: DEFAULT_DIRECTORY_MODE };
            set_attributes(&new, wanted, inherit)?;
            rename(&temporary, &place)?;
        }
        Ok(())
    }

    /// Removes the file that `path` leads to, if there is one.
    pub fn remove(&self, path: impl AsRef<Path>) -> io::Result<()> {
        let place = self.place(path.as_ref())?;
        match unlinkat(place.top()?, &place.path, UnlinkatFlags::NoRemoveDir) {
            Err(Errno::ENOENT) => Ok(()),
            result => Ok(result?),
        }
    }

    /// Waits until every change, in any of its mounts, would survive a power cut.
    pub fn sync(&self) -> io::Result<()> {
        for directory in self.table.open_directories() {
            syncfs(directory)?;
        }
        Ok(())
    }
}

fn stores_owners(file: &File) -> bool {
    let magic = fstatfs(file).map(|status| status.filesystem_type());
    !matches!(magic, Ok(MSDOS_SUPER_MAGIC | EXFAT_SUPER_MAGIC))
}

fn temporary_beside(place: &Place) -> Place {
    place.parent().join(Path::new(TEMPORARY))
}

fn rename(from: &Place, to: &Place) -> io::Result<()> {
    Ok(renameat(from.top()?, &from.path, to.top()?, &to.path)?)
}

/// Removes a temporary file or directory, if there is one.
fn discard(temporary: &Place) {
    let Ok(top) = temporary.top() else { return };
    let _ = unlinkat(top, &temporary.path, UnlinkatFlags::NoRemoveDir)
        .or_else(|_| unlinkat(top, &temporary.path, UnlinkatFlags::RemoveDir));
}

/// Gives `new` its owner, extended attributes and mode. The mode comes last, because a change of
/// owner clears setuid, and an ACL sets the group's bits.
fn set_attributes(new: &File, wanted: Attributes, inherit: Inherit) -> io::Result<()> {
    if !stores_owners(new) {
        return Ok(());
    }
    let mode = match inherit {
        Inherit::FromOldFile(old) => {
            let metadata = old.metadata()?;
            let uid = wanted.uid.unwrap_or(metadata.uid());
            let gid = wanted.gid.unwrap_or(metadata.gid());
            fchown(new, Some(uid), Some(gid))?;
            copy_xattrs(old, new, |name| !is_content_bound(name))?;
            wanted.mode.unwrap_or(metadata.mode())
        }
        Inherit::FromParent { parent, default_mode } => {
            fchown(new, wanted.uid, wanted.gid)?;
            copy_xattrs(parent, new, |name| name == SELINUX_LABEL)?;
            wanted.mode.unwrap_or(default_mode)
        }
    };
    new.set_permissions(Permissions::from_mode(mode & PERMISSION_BITS))
}

fn is_content_bound(xattr: &OsStr) -> bool {
    CONTENT_BOUND_XATTRS.iter().any(|name| xattr == *name)
}

/// Copies the extended attributes whose names pass `is_wanted`.
fn copy_xattrs(from: &File, to: &File, is_wanted: fn(&OsStr) -> bool) -> io::Result<()> {
    // Not every filesystem has extended attributes.
    let Ok(names) = from.list_xattr() else { return Ok(()) };
    for name in names.filter(|name| is_wanted(name)) {
        let value = from.get_xattr(&name)?.unwrap_or_default();
        to.set_xattr(&name, &value)?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    fn mode(mode: u32) -> Attributes {
        Attributes { mode: Some(mode), ..Attributes::default() }
    }

    #[test]
    fn a_file_is_replaced_and_not_rewritten() {
        let top = tempfile::tempdir().unwrap();
        let root = Root::open(top.path()).unwrap();
        let mode_of = |path| fs::metadata(top.path().join(path)).unwrap().mode() & 0o7777;
        root.create_parents("/a/b/c", mode(0o1777)).unwrap();
        root.write("/a/b/c", b"old", mode(0o666)).unwrap();
        assert_eq!(["a", "a/b", "a/b/c"].map(mode_of), [0o1777, 0o1777, 0o666]);

        let held = root.file("a/b/c").unwrap();
        root.create_parents("a/b/c", mode(0o700)).unwrap();
        root.write("a/b/c", b"new", Attributes::default()).unwrap();
        assert_eq!(io::read_to_string(held).unwrap(), "old");
        assert_eq!(fs::read(top.path().join("a/b/c")).unwrap(), b"new");
        assert_eq!(["a/b", "a/b/c"].map(mode_of), [0o1777, 0o666]);
        assert_eq!(root.list("a/b").unwrap(), ["c"]);
    }

    #[test]
    fn links_are_followed_inside_the_root_and_only_files_are_replaced() {
        let top = tempfile::tempdir().unwrap();
        let root = Root::open(top.path()).unwrap();
        std::os::unix::fs::symlink("/../run/real", top.path().join("link")).unwrap();
        root.create_parents("link", Attributes::default()).unwrap();
        root.write("link", b"text", Attributes::default()).unwrap();
        assert_eq!(fs::read(top.path().join("run/real")).unwrap(), b"text");

        assert!(root.write("run", b"", Attributes::default()).is_err());
        assert!(root.write("/", b"", Attributes::default()).is_err());
        assert!(root.create_parents("link/below", Attributes::default()).is_err());
        assert!(root.replace("absent", b"").is_err());
        assert_eq!(root.list("/").unwrap(), ["link", "run"]);
    }
}
