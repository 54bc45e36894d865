//! Changing a target's files so that a power cut leaves the old state or the new.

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

const TEMPORARY: &str = ".tinplate.tmp";
const SELINUX_LABEL: &str = "security.selinux";
/// Extended attributes that vouch for one content, and must not pass to another.
const OF_THE_CONTENT: [&str; 3] = ["security.capability", "security.ima", "security.evm"];
const EXFAT_SUPER_MAGIC: FsType = FsType(0x2011_bab0);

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

impl Root {
    /// Whether the filesystem stores owners and modes, which FAT does not.
    pub fn has_owners(&self) -> bool {
        let kind = fstatfs(&self.0).map(|status| status.filesystem_type());
        !matches!(kind, Ok(MSDOS_SUPER_MAGIC | EXFAT_SUPER_MAGIC))
    }

    /// Creates or replaces the file that `path` leads to, atomically and durably. An existing file
    /// passes on its extended attributes, and a new one takes its directory's SELinux label.
    pub fn write(
        &self,
        path: impl AsRef<Path>,
        content: &[u8],
        wanted: Attributes,
    ) -> io::Result<()> {
        let path = self.resolve(path.as_ref())?;
        let old = match self.file(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            old => Some(old?),
        };
        let (directory, temporary) = (self.directory_of(&path)?, path.with_file_name(TEMPORARY));
        self.discard(&temporary);
        let fill = || {
            let mut new = self.create(&temporary)?;
            new.write_all(content)?;
            self.dress(&new, old.as_ref(), &directory, wanted, 0o644)?;
            new.sync_all()?;
            Ok(renameat(&self.0, &temporary, &self.0, &path)?)
        };
        fill().inspect_err(|_: &io::Error| self.discard(&temporary))?;
        directory.sync_all()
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
        let missing: Vec<_> = path.ancestors().take_while(|it| !self.has(it)).collect();
        for path in missing.into_iter().rev() {
            // Under another name at first, since a later run would leave a half-made one alone.
            let temporary = path.with_file_name(TEMPORARY);
            self.discard(&temporary);
            mkdirat(&self.0, &temporary, Mode::S_IRWXU)?;
            let new = self.open_with(&temporary, OFlag::O_DIRECTORY)?;
            self.dress(&new, None, &self.directory_of(path)?, wanted, 0o755)?;
            renameat(&self.0, &temporary, &self.0, path)?;
        }
        Ok(())
    }

    /// Removes the file that `path` leads to, if there is one.
    pub fn remove(&self, path: impl AsRef<Path>) -> io::Result<()> {
        match unlinkat(&self.0, &self.resolve(path.as_ref())?, UnlinkatFlags::NoRemoveDir) {
            Err(Errno::ENOENT) => Ok(()),
            result => Ok(result?),
        }
    }

    /// Waits until every change to the filesystem would survive a power cut.
    pub fn sync(&self) -> io::Result<()> {
        Ok(syncfs(&self.0)?)
    }

    fn directory_of(&self, resolved: &Path) -> io::Result<File> {
        self.open_with(resolved.parent().unwrap_or(resolved), OFlag::O_DIRECTORY)
    }

    fn discard(&self, temporary: &Path) {
        let _ = unlinkat(&self.0, temporary, UnlinkatFlags::NoRemoveDir)
            .or_else(|_| unlinkat(&self.0, temporary, UnlinkatFlags::RemoveDir));
    }

    /// The mode comes last: a change of owner clears setuid, and an ACL sets the group's bits.
    fn dress(
        &self,
        new: &File,
        old: Option<&File>,
        directory: &File,
        wanted: Attributes,
        usual_mode: u32,
    ) -> io::Result<()> {
        if !self.has_owners() {
            return Ok(());
        }
        let had = old.map(File::metadata).transpose()?;
        let had = |field: fn(&std::fs::Metadata) -> u32| had.as_ref().map(field);
        fchown(new, wanted.uid.or(had(MetadataExt::uid)), wanted.gid.or(had(MetadataExt::gid)))?;
        let donor = old.unwrap_or(directory);
        for name in donor.list_xattr().into_iter().flatten() {
            let passes = match old {
                Some(_) => !OF_THE_CONTENT.iter().any(|bound| name == *bound),
                None => name == SELINUX_LABEL,
            };
            if passes {
                new.set_xattr(&name, &donor.get_xattr(&name)?.unwrap_or_default())?;
            }
        }
        let mode = wanted.mode.or(had(MetadataExt::mode)).unwrap_or(usual_mode);
        new.set_permissions(Permissions::from_mode(mode & 0o7777))
    }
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
