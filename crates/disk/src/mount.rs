//! Mounts that cannot be left behind.
//!
//! A filesystem is detached from the mount table as soon as its top directory is open. From then
//! on only that descriptor holds it, so the kernel unmounts it however the action ends.

use std::io;
use std::path::{Path, PathBuf};

use anyhow::Context;
use nix::errno::Errno;
use nix::mount::MsFlags;
use nix::sched::{CloneFlags, unshare};
use sys_mount::{Mount, MountFlags, UnmountFlags};
use tinplate_action::Advise;

use crate::{Access, FilesystemType, Root, Volume, udev};

/// The arguments of mount(2), apart from the mount point.
struct MountRequest<'a> {
    source: &'a Path,
    fs_type: &'a str,
    flags: MountFlags,
    options: String,
}

impl MountRequest<'_> {
    /// Adds the option that leaves the journal alone, if the filesystem has one.
    fn skip_journal_replay(&mut self) {
        let option = match self.fs_type {
            "ext3" | "ext4" | "f2fs" | "nilfs2" | "xfs" => "norecovery,",
            "btrfs" => "rescue=nologreplay,",
            _ => return,
        };
        self.options.insert_str(0, option);
    }

    fn mount_at(&self, point: &Path) -> io::Result<()> {
        udev::while_busy(self.source, udev::TIMEOUT, || {
            let builder = Mount::builder().fstype(self.fs_type).flags(self.flags);
            builder.data(&self.options).mount(self.source, point)
        })?;
        Ok(())
    }

    /// Mounts on a temporary directory, opens that, and takes the mount out of the mount table.
    fn mount_detached(&self) -> anyhow::Result<Root> {
        let point = temporary_mount_point()?;
        let root = self.mount_at(&point).and_then(|()| {
            // The mount is detached even if it cannot be opened.
            let root = Root::open(&point);
            sys_mount::unmount(&point, UnmountFlags::DETACH)?;
            root
        });
        let _ = std::fs::remove_dir(&point);
        Ok(root?)
    }

    /// [`Self::mount_detached`] on a thread with a mount namespace of its own, so that not even a
    /// kill before the detaching leaves the mount in a table that outlives the action.
    fn mount_unseen(&self) -> anyhow::Result<Root> {
        std::thread::scope(|scope| {
            let mounting = std::thread::Builder::new().spawn_scoped(scope, || {
                // Without the privilege for this the mount fails too, and explains it.
                let _ = enter_own_mount_namespace();
                self.mount_detached()
            })?;
            mounting.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        })
    }
}

/// Moves the calling thread, and what it starts, to a new mount namespace.
pub fn enter_own_mount_namespace() -> io::Result<()> {
    const NONE: Option<&str> = None;
    unshare(CloneFlags::CLONE_NEWNS)?;
    // Shared mounts would still pass new ones on to the old namespace.
    Ok(nix::mount::mount(NONE, "/", NONE, MsFlags::MS_REC | MsFlags::MS_PRIVATE, NONE)?)
}

/// A new empty directory, which the caller must remove.
fn temporary_mount_point() -> anyhow::Result<PathBuf> {
    // An image made from scratch has no /tmp, and a container's root may be read-only.
    let parents = [std::env::temp_dir(), "/dev/shm".into(), "/".into()];
    let point = parents.iter().find_map(|parent| tempfile::tempdir_in(parent).ok());
    // Kept from its destructor, which would delete the files under a mount that stuck.
    Ok(point.context("there is no writable directory to mount on")?.keep())
}

impl Volume {
    /// Mounts the volume until the result is dropped. `fs_type` is needed only for a format that
    /// is not recognised.
    ///
    /// [One member of an array](Volume::ensure_writable) can only be read, and its journal is not
    /// replayed.
    pub fn mount(&self, fs_type: Option<&str>, access: Access) -> anyhow::Result<Root> {
        self.mount_with(fs_type, access, "", |request| request.mount_unseen())
    }

    /// Like [`Volume::mount`], but a btrfs shows its top level and not its default subvolume.
    pub fn mount_top_level(&self, fs_type: Option<&str>, access: Access) -> anyhow::Result<Root> {
        let is_btrfs = self.filesystem_type() == Some(FilesystemType::Btrfs);
        let options = if is_btrfs { "subvol=/" } else { "" };
        self.mount_with(fs_type, access, options, |request| request.mount_unseen())
    }

    /// Mounts the volume for writing at `point`, where it stays. That is safe only in a mount
    /// namespace that ends with the action.
    pub fn mount_at(
        &self,
        point: &Path,
        fs_type: Option<&str>,
        options: &str,
    ) -> anyhow::Result<()> {
        self.mount_with(fs_type, Access::ReadWrite, options, |request| Ok(request.mount_at(point)?))
    }

    /// Checks that the volume may be mounted, has `mount` do it, and explains a failure.
    fn mount_with<T>(
        &self,
        given_type: Option<&str>,
        access: Access,
        options: &str,
        mount: impl Fn(&MountRequest) -> anyhow::Result<T>,
    ) -> anyhow::Result<T> {
        let _guard = self.keep_nodes();
        if access == Access::ReadWrite {
            self.ensure_writable()?;
        }
        // What the volume is known to hold wins over what the user says.
        let fs_type = if self.superblock.is_some() { self.filesystem_name() } else { given_type };
        let fs_type = fs_type.ok_or_else(|| self.no_filesystem_error())?;

        self.try_mount(fs_type, access, options, mount).or_else(|error| {
            let advice = self.mount_advice(&error);
            Err(error).with_context(|| format!("cannot mount {self}")).advise(advice)
        })
    }

    /// Chooses the device, the flags and the options, and passes them to `mount`.
    fn try_mount<T>(
        &self,
        fs_type: &str,
        access: Access,
        options: &str,
        mount: impl Fn(&MountRequest) -> anyhow::Result<T>,
    ) -> anyhow::Result<T> {
        let is_read_only = access == Access::ReadOnly;
        // A read-only mount still writes if the filesystem is dirty, to replay its journal.
        let must_not_write = is_read_only && self.conflict()?.is_some();
        let source =
            if must_not_write { self.write_protected_source()? } else { self.source(access)? };

        let mut flags = MountFlags::NOATIME;
        flags.set(MountFlags::RDONLY, is_read_only);
        let mut request =
            MountRequest { source: &source.node, fs_type, flags, options: options.to_owned() };
        // Two disks written from one image share a UUID, which XFS refuses by default.
        if fs_type == FilesystemType::Xfs.name() {
            request.options.insert_str(0, "nouuid,");
        }
        if must_not_write {
            request.skip_journal_replay();
        }

        match mount(&request) {
            // A journal cannot be replayed on a read-only device. Boot loaders do without it too.
            Err(error) if is_read_only && errno(&error) == Some(Errno::EROFS) => {
                request.skip_journal_replay();
                mount(&request)
            }
            result => result,
        }
    }

    /// What to do about `error`, by the error number of mount(2).
    fn mount_advice(&self, error: &anyhow::Error) -> &'static str {
        match errno(error) {
            Some(Errno::EPERM | Errno::EACCES) => "run the action in a privileged container",
            Some(Errno::ENODEV) => "the running kernel has no driver for this filesystem",
            Some(Errno::EINVAL) if self.superblock.is_none() => {
                "no known filesystem is there; write an image to it first, or name another"
            }
            Some(Errno::EINVAL) => "it is damaged, or too new for the running kernel",
            Some(Errno::EBUSY) => "unmount it first",
            _ => "the kernel log may say more",
        }
    }
}

impl Root {
    /// Mounts one of the kernel's own filesystems, such as efivarfs, until this is dropped.
    pub fn mount_virtual(fs_type: &str) -> anyhow::Result<Self> {
        let request = MountRequest {
            // Such a filesystem has no device, and any name serves as its source.
            source: fs_type.as_ref(),
            fs_type,
            flags: MountFlags::empty(),
            options: String::new(),
        };
        request.mount_detached().with_context(|| format!("cannot mount {fs_type}"))
    }
}

/// The error number of the I/O error that caused `error`, if one did.
fn errno(error: &anyhow::Error) -> Option<Errno> {
    error.downcast_ref::<io::Error>()?.raw_os_error().map(Errno::from_raw)
}
