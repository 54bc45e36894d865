//! Files that hold keys.

use std::fmt;
use std::fs::{self, File, Permissions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use tempfile::NamedTempFile;
use tinplate_action::Advise;

/// A place where a private file can be written.
#[derive(Debug)]
pub struct Output {
    /// With links followed, so that a link's target is replaced and not the link.
    path: PathBuf,
}

impl Output {
    /// Checks `path`, so that a bad one fails the action before any node is changed. Its directory
    /// is not created: in a container a missing one means a missing volume, and a lost file.
    pub fn check(variable: &str, path: &Path) -> anyhow::Result<Self> {
        let resolved = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
        let shown = path.display();
        ensure!(!resolved.is_dir(), "{variable} {shown} is a directory; name a file in it");
        let output = Self { path: resolved };
        output
            .check_writable()
            .with_context(|| format!("cannot write {variable} {shown}"))
            .advise("give the action a writable volume there")?;
        Ok(output)
    }

    /// Changes nothing, and leaves nothing behind.
    fn check_writable(&self) -> io::Result<()> {
        if self.path.exists() {
            File::options().append(true).open(&self.path)?;
        } else {
            tempfile::tempfile_in(self.directory())?;
        }
        Ok(())
    }

    fn directory(&self) -> &Path {
        self.path.parent().unwrap_or(&self.path)
    }

    /// Replaces the file, with mode 0600, and in one step where that is possible.
    pub fn write(&self, content: &[u8]) -> anyhow::Result<()> {
        self.replace(content).with_context(|| format!("cannot write {self}"))
    }

    fn replace(&self, content: &[u8]) -> io::Result<()> {
        let is_device_or_pipe = self.path.metadata().is_ok_and(|existing| !existing.is_file());
        if is_device_or_pipe {
            return fs::write(&self.path, content);
        }
        match self.rename_into_place(content) {
            Ok(()) => File::open(self.directory())?.sync_all(),
            Err(error) if forbids_renaming(&error) => {
                write_private(&File::create(&self.path)?, content)
            }
            Err(error) => Err(error),
        }
    }

    fn rename_into_place(&self, content: &[u8]) -> io::Result<()> {
        let temporary = NamedTempFile::new_in(self.directory())?;
        write_private(temporary.as_file(), content)?;
        temporary.persist(&self.path)?;
        Ok(())
    }
}

/// A file that is a volume of its own is a mount point, perhaps in a directory that is read-only.
fn forbids_renaming(error: &io::Error) -> bool {
    use ErrorKind::{PermissionDenied, ReadOnlyFilesystem, ResourceBusy};
    matches!(error.kind(), ResourceBusy | PermissionDenied | ReadOnlyFilesystem)
}

/// The mode is set first, so that nobody else can open the file once it holds a key.
fn write_private(mut file: &File, content: &[u8]) -> io::Result<()> {
    file.set_permissions(Permissions::from_mode(0o600))?;
    file.write_all(content)?;
    file.sync_all()
}

impl fmt::Display for Output {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.path.display().fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_readable_file_behind_a_link_becomes_private() {
        let directory = tempfile::tempdir().unwrap();
        let file = directory.path().join("file");
        let link = directory.path().join("link");
        fs::write(&file, "a much longer old text").unwrap();
        std::os::unix::fs::symlink(&file, &link).unwrap();
        Output::check("OUTPUT", &link).unwrap().write(b"new").unwrap();
        assert_eq!(fs::read(&file).unwrap(), b"new");
        assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    }

    #[test]
    fn a_missing_directory_is_reported_with_advice_and_its_cause() {
        let directory = tempfile::tempdir().unwrap();
        let error = Output::check("OUTPUT", &directory.path().join("no/file")).unwrap_err();
        assert!(error.to_string().ends_with("; give the action a writable volume there"));
        let cause = tinplate_action::find_cause::<io::Error>(&error).unwrap();
        assert_eq!(cause.kind(), ErrorKind::NotFound);
    }
}
