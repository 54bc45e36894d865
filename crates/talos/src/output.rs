//! Files that hold keys.

use std::fs::{self, File, Permissions};
use std::io::{ErrorKind, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};

/// A place where a private file can be written.
#[derive(Debug)]
pub struct Output(PathBuf);

impl Output {
    /// Checks `path`, so that a bad one fails the action before any node is changed. Its directory
    /// is not created: in a container a missing one means a missing volume, and a lost file.
    pub fn check(variable: &str, path: &Path) -> anyhow::Result<Self> {
        let output = Self(fs::canonicalize(path).or_else(|_| std::path::absolute(path))?);
        let shown = path.display();
        ensure!(!output.0.is_dir(), "{variable} {shown} is a directory; name a file in it");
        let usable = match output.0.exists() {
            true => File::options().append(true).open(&output.0).map(drop),
            false => tempfile::tempfile_in(output.directory()).map(drop),
        };
        usable.map_err(|error| {
            anyhow::anyhow!(
                "cannot write {variable} {shown}: {error}; give the action a writable volume there"
            )
        })?;
        Ok(output)
    }

    fn directory(&self) -> &Path {
        self.0.parent().unwrap_or(&self.0)
    }

    /// Replaces the file in one step, with mode 0600.
    pub fn write(&self, content: &[u8]) -> anyhow::Result<()> {
        self.replace(content).with_context(|| format!("cannot write {}", self.0.display()))
    }

    fn replace(&self, content: &[u8]) -> std::io::Result<()> {
        if self.0.metadata().is_ok_and(|existing| !existing.is_file()) {
            return fs::write(&self.0, content);
        }
        let fill = |mut file: &File| {
            file.set_permissions(Permissions::from_mode(0o600))?;
            file.write_all(content)?;
            file.sync_all()
        };
        let renamed = tempfile::NamedTempFile::new_in(self.directory()).and_then(|new| {
            fill(new.as_file())?;
            Ok(new.persist(&self.0)?)
        });
        use ErrorKind::{PermissionDenied, ReadOnlyFilesystem, ResourceBusy};
        match renamed.map_err(|error| (error.kind(), error)) {
            // The file is a volume of its own, and cannot be replaced.
            Err((ResourceBusy | PermissionDenied | ReadOnlyFilesystem, _)) => {
                fill(&File::create(&self.0)?)
            }
            Err((_, error)) => Err(error),
            Ok(_) => File::open(self.directory())?.sync_all(),
        }
    }
}

impl std::fmt::Display for Output {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.0.display().fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_readable_file_behind_a_link_becomes_private() {
        let directory = tempfile::tempdir().unwrap();
        let [file, link] = ["file", "link"].map(|name| directory.path().join(name));
        fs::write(&file, "a much longer old text").unwrap();
        std::os::unix::fs::symlink(&file, &link).unwrap();
        Output::check("OUTPUT", &link).unwrap().write(b"new").unwrap();
        assert_eq!(fs::read(&file).unwrap(), b"new");
        assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
        let missing = Output::check("OUTPUT", &directory.path().join("no/file")).unwrap_err();
        assert!(missing.to_string().contains("writable volume"));
    }
}
