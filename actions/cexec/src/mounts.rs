//! Mounts, and the files that they need, with a record of how to take each away.
//!
//! They are in a mount namespace of the action's own, so not even SIGKILL leaves one behind.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use anyhow::Context;
use nix::errno::Errno;
use nix::mount::{MntFlags, MsFlags, mount, umount2};
use nix::sched::{CloneFlags, unshare};
use tinplate_action::Advise;
use tinplate_disk::{Root, Volume};

const NONE: Option<&str> = None;

enum Undo {
    Sync(PathBuf),
    Unmount(PathBuf),
    RemoveFile(PathBuf),
    RemoveDirectory(PathBuf),
}

pub struct Mounts(Vec<Undo>);

impl Mounts {
    /// Moves the calling thread, and what it starts, to a new mount namespace.
    pub fn in_own_namespace() -> anyhow::Result<Self> {
        unshare(CloneFlags::CLONE_NEWNS)
            .and_then(|()| mount(NONE, "/", NONE, MsFlags::MS_REC | MsFlags::MS_PRIVATE, NONE))
            .context("cannot make a mount namespace")
            .advise("run the action in a privileged container")?;
        Ok(Self(Vec::new()))
    }

    /// Makes `path` and the directories above it, as far as they are missing.
    pub fn directory(&mut self, path: &Path) -> anyhow::Result<()> {
        let missing: Vec<_> = path.ancestors().take_while(|it| !it.exists()).collect();
        for path in missing.into_iter().rev() {
            fs::create_dir(path).with_context(|| format!("cannot make {}", path.display()))?;
            self.0.push(Undo::RemoveDirectory(path.into()));
        }
        Ok(())
    }

    /// Has `create` make the file or link `path`, if nothing is there.
    pub fn file(
        &mut self,
        path: &Path,
        create: impl FnOnce(&Path) -> io::Result<()>,
    ) -> anyhow::Result<()> {
        if path.symlink_metadata().is_err() {
            self.directory(path.parent().unwrap_or(path))?;
            create(path).with_context(|| format!("cannot make {}", path.display()))?;
            self.0.push(Undo::RemoveFile(path.into()));
        }
        Ok(())
    }

    pub fn volume(
        &mut self,
        volume: &Volume,
        point: &Path,
        fs_type: Option<&str>,
        options: &str,
    ) -> anyhow::Result<()> {
        self.directory(point)?;
        volume.mount_at(point, fs_type, options)?;
        self.0.extend([Undo::Unmount(point.into()), Undo::Sync(point.into())]);
        Ok(())
    }

    /// Mounts a new instance of one of the kernel's own filesystems.
    pub fn fresh(&mut self, kind: &str, point: &Path, options: &str) -> anyhow::Result<()> {
        self.directory(point)?;
        mount(Some(kind), point, Some(kind), MsFlags::MS_NOSUID, Some(options))
            .with_context(|| format!("cannot mount {kind} on {}", point.display()))?;
        self.0.push(Undo::Unmount(point.into()));
        Ok(())
    }

    /// Shows `source`, with all that is mounted below it, at `point`.
    pub fn bind(&mut self, source: &Path, point: &Path) -> anyhow::Result<()> {
        let failure = || format!("cannot bind {} to {}", source.display(), point.display());
        if source.metadata().with_context(failure)?.is_dir() {
            self.directory(point)?;
        } else {
            self.file(point, |path| fs::write(path, ""))?;
        }
        mount(Some(source), point, NONE, MsFlags::MS_BIND | MsFlags::MS_REC, NONE)
            .with_context(failure)?;
        self.0.push(Undo::Unmount(point.into()));
        Ok(())
    }

    /// Takes everything away, the latest first. A step that fails does not keep the rest from
    /// being tried.
    pub fn undo(self) -> anyhow::Result<()> {
        let results: Vec<_> = self.0.iter().rev().map(Undo::run).collect();
        results.into_iter().collect::<anyhow::Result<()>>().advise("the kernel log may say more")
    }
}

impl Undo {
    fn run(&self) -> anyhow::Result<()> {
        let (verb, path, result) = match self {
            Self::Sync(path) => ("sync", path, Root::open(path).and_then(|root| root.sync())),
            // Detaching also takes along whatever the command has mounted below.
            Self::Unmount(path) => match umount2(path, MntFlags::MNT_DETACH) {
                Err(Errno::EINVAL) => return Ok(()),
                result => ("unmount", path, result.map_err(Into::into)),
            },
            Self::RemoveFile(path) => ("remove", path, fs::remove_file(path)),
            Self::RemoveDirectory(path) => ("remove", path, fs::remove_dir(path)),
        };
        // The command may have removed a thing itself, or have filled a directory or mounted on it.
        let harmless = [ErrorKind::NotFound, ErrorKind::DirectoryNotEmpty, ErrorKind::ResourceBusy];
        match result {
            Err(error) if harmless.contains(&error.kind()) => Ok(()),
            result => result.with_context(|| format!("cannot {verb} {}", path.display())),
        }
    }
}
