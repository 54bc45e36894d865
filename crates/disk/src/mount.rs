//! Mounts that cannot be left behind.
//!
//! A filesystem is detached from the mount table as soon as its top directory is open. From then
//! on only that descriptor holds it, so the kernel unmounts it however the action ends.

use std::fs::{File, OpenOptions};
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};
use nix::errno::Errno;
use sys_mount::{Mount, MountFlags, UnmountFlags};
use tinplate_action::Advise;

use crate::inventory::BlockDevice;
use crate::{Root, Volume, ioctl, udev};

/// Whether a mount may change the filesystem.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// Files can only be read.
    ReadOnly,
    /// Files can be changed.
    ReadWrite,
}

/// The device to mount.
struct Source {
    node: PathBuf,
    /// Keeps a loop device attached until the mount holds it.
    _loop_device: Option<File>,
    forbids_replay: bool,
}

/// The option, with its comma, that leaves the journal of a `kind` of filesystem alone.
fn without_replay(kind: &str) -> &'static str {
    match kind {
        "ext3" | "ext4" | "f2fs" | "nilfs2" | "xfs" => "norecovery,",
        "btrfs" => "rescue=nologreplay,",
        _ => "",
    }
}

impl Volume {
    /// Mounts the volume until the result is dropped. `fs_type` is needed only for a format that
    /// is not recognised.
    ///
    /// [One member of an array](Volume::ensure_writable) can only be read, and its journal is not
    /// replayed.
    pub fn mount(&self, fs_type: Option<&str>, access: Access) -> anyhow::Result<Root> {
        self.mount_by(fs_type, access, "", mount_detached)
    }

    /// Mounts the volume for writing at `point`, where it stays. That is safe only in a mount
    /// namespace that ends with the action.
    pub fn mount_at(
        &self,
        point: &Path,
        fs_type: Option<&str>,
        options: &str,
    ) -> anyhow::Result<()> {
        self.mount_by(fs_type, Access::ReadWrite, options, |source, kind, flags, options| {
            let mount =
                || Mount::builder().fstype(kind).flags(flags).data(options).mount(source, point);
            udev::while_busy(source, udev::TIMEOUT, mount)?;
            Ok(())
        })
    }

    fn mount_by<T>(
        &self,
        fs_type: Option<&str>,
        access: Access,
        options: &str,
        mount: impl Fn(&Path, &str, MountFlags, &str) -> anyhow::Result<T>,
    ) -> anyhow::Result<T> {
        let _partitions = udev::keep_partitions_of(self);
        if access == Access::ReadWrite {
            self.ensure_writable()?;
        }
        let Some(kind) = self.filesystem_name().or(fs_type.filter(|_| self.superblock.is_none()))
        else {
            return Err(self.unmountable());
        };
        let attempt = || {
            let source = self.source(access)?;
            let mut flags = MountFlags::NOATIME;
            flags.set(MountFlags::RDONLY, access == Access::ReadOnly);
            // Two disks written from one image share a UUID, which XFS refuses by default.
            let mut options = format!("{}{options}", if kind == "xfs" { "nouuid," } else { "" });
            if source.forbids_replay {
                options.insert_str(0, without_replay(kind));
            }

            mount(&source.node, kind, flags, &options).or_else(|error| {
                // A journal cannot be replayed on a read-only device. Boot loaders do without it too.
                let unreplayed = error.downcast_ref().map(errno) == Some(Errno::EROFS);
                if unreplayed && access == Access::ReadOnly {
                    mount(&source.node, kind, flags, &format!("{}{options}", without_replay(kind)))
                } else {
                    Err(error)
                }
            })
        };
        attempt().or_else(|error: anyhow::Error| {
            let advice = match error.downcast_ref::<io::Error>().map(errno) {
                Some(Errno::EPERM | Errno::EACCES) => "run the action in a privileged container",
                Some(Errno::ENODEV) => "the running kernel has no driver for this filesystem",
                Some(Errno::EINVAL) if self.superblock.is_none() => {
                    "no known filesystem is there; write an image to it first, or name another"
                }
                Some(Errno::EINVAL) => "it is damaged, or too new for the running kernel",
                Some(Errno::EBUSY) => "unmount it first",
                _ => "the kernel log may say more",
            };
            Err(error).with_context(|| format!("cannot mount {self}")).advise(advice)
        })
    }

    fn source(&self, access: Access) -> anyhow::Result<Source> {
        // A read-only mount still writes if the filesystem is dirty, unless the device cannot.
        let forbids_replay = access == Access::ReadOnly && self.conflict()?.is_some();
        let own = self.node().map(|node| Source { node, _loop_device: None, forbids_replay });
        let attached = match own {
            Some(own) if !forbids_replay => return Ok(own),
            // Without loop devices, the mount options have to do.
            Some(own) => self.attach(access).unwrap_or(own),
            None => self.attach(access)?,
        };
        Ok(Source { forbids_replay, ..attached })
    }

    /// A loop device over the volume, which goes away with its last user.
    fn attach(&self, access: Access) -> anyhow::Result<Source> {
        let open = |path: &Path, write| OpenOptions::new().read(true).write(write).open(path);
        let backing = open(&self.device, access == Access::ReadWrite)?;
        let control = File::open("/dev/loop-control")
            .context("the kernel has no node for it, and loop devices are not available")?;
        // Another process may take the free device first.
        for _ in 0..64 {
            let name = format!("loop{}", ioctl::free_loop_number(&control)?);
            let node = BlockDevice::named(&name).context("sysfs is not mounted")?.node()?;
            let device = open(&node, true)?;
            match ioctl::attach_loop(&device, &backing, self.range.clone()) {
                Err(Errno::EBUSY) => continue,
                result => result.context("cannot attach a loop device")?,
            }
            return Ok(Source { node, _loop_device: Some(device), forbids_replay: false });
        }
        bail!("no loop device is free")
    }
}

impl Root {
    /// Mounts one of the kernel's own filesystems, such as efivarfs, until this is dropped.
    pub fn mount_virtual(kind: &str) -> anyhow::Result<Self> {
        mount_detached(kind.as_ref(), kind, MountFlags::empty(), "")
            .with_context(|| format!("cannot mount {kind}"))
    }
}

fn mount_detached(
    source: &Path,
    kind: &str,
    flags: MountFlags,
    options: &str,
) -> anyhow::Result<Root> {
    // An image made from scratch has no /tmp, and a container's root may be read-only.
    let places = [std::env::temp_dir(), "/dev/shm".into(), "/".into()];
    let point = places.iter().find_map(|place| tempfile::tempdir_in(place).ok());
    // Kept from its destructor, which would delete the files under a mount that stuck.
    let point = point.context("there is no writable directory to mount on")?.keep();
    let mount = || Mount::builder().fstype(kind).flags(flags).data(options).mount(source, &point);
    let root = udev::while_busy(source, udev::TIMEOUT, mount).and_then(|_| {
        let root = Root::open(&point);
        sys_mount::unmount(&point, UnmountFlags::DETACH).and(root)
    });
    let _ = std::fs::remove_dir(&point);
    Ok(root?)
}

fn errno(error: &io::Error) -> Errno {
    Errno::from_raw(error.raw_os_error().unwrap_or(0))
}
