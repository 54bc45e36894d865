//! What package managers and boot loaders' tools expect to find in a root.

use std::fs;
use std::os::unix::fs::{FileTypeExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use anyhow::Context;
use nix::sys::stat::{Mode, SFlag, makedev, mknod};
use tinplate_action::log;
use tinplate_disk::{Root, Volume, fstab};

use crate::command::CommandLine;
use crate::mounts::Mounts;

const EFIVARS: &str = "/sys/firmware/efi/efivars";

/// The devices that every user must be able to open, with their numbers.
const COMMON_DEVICES: [(&str, u64, u64); 6] = [
    ("null", 1, 3),
    ("zero", 1, 5),
    ("full", 1, 7),
    ("random", 1, 8),
    ("urandom", 1, 9),
    ("tty", 5, 0),
];

const DESCRIPTOR_LINKS: [(&str, &str); 4] = [
    ("fd", "/proc/self/fd"),
    ("stdin", "/proc/self/fd/0"),
    ("stdout", "/proc/self/fd/1"),
    ("stderr", "/proc/self/fd/2"),
];

/// A mounted root filesystem that is being made ready.
pub struct Chroot<'a> {
    top: &'a Path,
    root: Root,
    pub mounts: &'a mut Mounts,
}

impl<'a> Chroot<'a> {
    pub fn at(top: &'a Path, mounts: &'a mut Mounts) -> anyhow::Result<Self> {
        Ok(Self { top, root: Root::open(top)?, mounts })
    }

    /// Where the target's `path` is, seen from outside.
    pub fn place(&self, path: impl AsRef<Path>) -> anyhow::Result<PathBuf> {
        let resolved = self.root.resolve(path.as_ref());
        let resolved =
            resolved.with_context(|| format!("cannot follow {}", path.as_ref().display()))?;
        Ok(self.top.join(resolved).components().collect())
    }

    /// A place in memory for a file that is to be mounted over another.
    pub fn scratch(&mut self, name: &str) -> anyhow::Result<PathBuf> {
        let directory = self.place("/run/tinplate")?;
        fs::create_dir_all(&directory)?;
        Ok(directory.join(name))
    }

    /// One that cannot be mounted is no failure, since the command may be there to create it.
    pub fn mount_fstab(&mut self, root: &Volume, line: &CommandLine) {
        for entry in fstab::read(&self.root) {
            let point = entry.point.display();
            if !entry.is_on_a_disk() && !entry.is_bind() {
                continue;
            }
            if line.mounts(&entry.point) {
                log::info(format_args!("leaving {point} for the command to mount"));
                continue;
            }
            match self.mount_entry(&entry, root) {
                Ok(source) => log::info(format_args!("mounted {source} on {point}")),
                Err(error) => log::warn(format_args!("{point} in fstab is not mounted: {error:#}")),
            }
        }
    }

    fn mount_entry(&mut self, entry: &fstab::Entry, root: &Volume) -> anyhow::Result<String> {
        let point = self.place(&entry.point)?;
        if entry.is_bind() {
            let source = self.place(&entry.source)?;
            return self.mounts.bind(&source, &point).map(|()| entry.source.clone());
        }
        let volume = entry.find(root)?;
        self.mounts.volume(&volume, &point, Some(&entry.kind), &entry.storage_options())?;
        Ok(volume.to_string())
    }

    pub fn mount_system(&mut self, line: &CommandLine) -> anyhow::Result<()> {
        for path in ["/dev", "/proc", "/sys"] {
            let point = self.place(path)?;
            self.mounts.bind(path.as_ref(), &point)?;
        }
        let (dev, run) = (self.place("/dev")?, self.place("/run")?);
        self.mounts.fresh("tmpfs", &run, "mode=755")?;
        fs::create_dir(run.join("lock"))?;
        let shm = self.place("/dev/shm")?;
        self.mounts.fresh("tmpfs", &shm, "mode=1777")?;
        self.mounts.fresh("devpts", &dev.join("pts"), "newinstance,ptmxmode=666,mode=620,gid=5")?;
        self.complete_devices(&dev)?;

        // A container's sysfs has the directory on a UEFI machine, but nothing mounted on it.
        let is_empty = fs::read_dir(EFIVARS).is_ok_and(|mut entries| entries.next().is_none());
        if is_empty && !line.mounts(EFIVARS.as_ref()) {
            let point = self.place(EFIVARS)?;
            if let Err(error) = self.mounts.fresh("efivarfs", &point, "") {
                log::warn(format_args!("the chroot has no EFI variables: {error:#}"));
            }
        }
        Ok(())
    }

    /// `dev` is usually the host's own, so a node with a bad mode is covered and not changed.
    fn complete_devices(&mut self, dev: &Path) -> anyhow::Result<()> {
        let is_open_to_all = |path: &Path| {
            path.metadata().is_ok_and(|node| {
                node.file_type().is_char_device() && node.permissions().mode() & 0o666 == 0o666
            })
        };
        for (name, major, minor) in COMMON_DEVICES {
            if !is_open_to_all(&dev.join(name)) {
                let node = self.scratch(name)?;
                mknod(&node, SFlag::S_IFCHR, Mode::empty(), makedev(major, minor))
                    .with_context(|| format!("cannot make /dev/{name}"))?;
                fs::set_permissions(&node, PermissionsExt::from_mode(0o666))?;
                self.mounts.bind(&node, &dev.join(name))?;
            }
        }
        if !is_open_to_all(&dev.join("ptmx")) {
            self.mounts.bind(&dev.join("pts/ptmx"), &dev.join("ptmx"))?;
        }
        DESCRIPTOR_LINKS
            .iter()
            .try_for_each(|(name, to)| self.mounts.file(&dev.join(name), |at| symlink(to, at)))
    }
}
