//! Creating a tar's members inside one directory, and nowhere else.

use std::collections::{BTreeMap, HashSet};
use std::fs::{self, File};
use std::io::{self, BufReader, ErrorKind, Read, Seek, SeekFrom};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, symlink};
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, ensure};
use nix::sys::stat::{Mode, SFlag, makedev, mknod};
use tinplate_action::Advise;
use tinplate_disk::system::UNREACHABLE_ADVICE;
use tinplate_disk::{Attributes, Root};

use crate::metadata::Metadata;
use crate::tarfile::{Member, MemberKind};
use crate::warnings::Warnings;

/// Only the owner has access until the member's own owner and mode are applied.
const INITIAL_DIRECTORY_MODE: u32 = 0o700;
const INITIAL_FILE_MODE: u32 = 0o600;
const MAX_COPY_BUFFER_LEN: u64 = 256 << 10;

/// How much has been unpacked.
#[derive(Default)]
pub struct Totals {
    pub members: u64,
    pub bytes: u64,
}

/// Unpacks members into a directory of a target filesystem.
///
/// A *name* is a path as the archive spells it. A *path* is one inside the target, with no symbolic
/// links on the way. A *host path* is how this process reaches that.
pub struct Extractor<'a> {
    root: &'a Root,
    destination: PathBuf,
    /// Metadata that is applied last. Filling a directory would change its time and spread its
    /// default ACL, and an ACL may name users that the archive is about to add.
    deferred_metadata: BTreeMap<PathBuf, Metadata>,
    /// The paths of hard links that came before their targets, with the targets' names. They wait
    /// even if a target exists, since that may be a file of an earlier run.
    deferred_links: BTreeMap<PathBuf, PathBuf>,
    /// What this archive has created, apart from directories.
    created_files: HashSet<PathBuf>,
    warnings: Warnings,
    totals: Totals,
}

impl<'a> Extractor<'a> {
    /// Makes `directory` in `root` if it is not there.
    pub fn new(root: &'a Root, directory: &Path) -> anyhow::Result<Self> {
        let destination = root.resolve(directory)?;
        root.create_directories(&destination, Attributes::default())?;
        ensure!(
            root.proc_path(&destination).is_dir(),
            "it is not a directory, or /proc is not mounted"
        );
        Ok(Self {
            root,
            destination,
            deferred_metadata: BTreeMap::new(),
            deferred_links: BTreeMap::new(),
            created_files: HashSet::new(),
            warnings: Warnings::default(),
            totals: Totals::default(),
        })
    }

    /// Creates `member`, whose stored bytes `data` gives, or notes why it is left out.
    pub fn extract(&mut self, member: &Member, data: &mut impl Read) -> anyhow::Result<()> {
        let name = &member.path;
        if name.components().any(|part| part == Component::ParentDir) {
            self.warnings.add(name, "left out, as GNU tar does, for the `..` in its name");
            return Ok(());
        }
        if let MemberKind::Unknown(flag) = member.kind {
            self.warnings.add(name, format!("left out for its type {:?}", flag as char));
            return Ok(());
        }
        ensure_reachable(self.root, &self.destination, member)?;
        explain_failure(self.create(member, data), name)?;
        self.totals.members += 1;
        self.totals.bytes = self.totals.bytes.saturating_add(member.len);
        Ok(())
    }

    /// Does all that was deferred, and logs the warnings.
    pub fn finish(mut self) -> anyhow::Result<Totals> {
        for (path, target) in std::mem::take(&mut self.deferred_links) {
            let name = path.strip_prefix(&self.destination)?;
            let context = || format!("cannot link {} to {}", name.display(), target.display());
            // The name is resolved again, since a symbolic link may have replaced a directory.
            let path = self.resolve(name).with_context(context)?;
            self.hard_link(&path, &target).with_context(context)?;
        }
        // In reverse order, each directory comes after all that it holds.
        for (path, metadata) in self.deferred_metadata.iter().rev() {
            explain_failure(metadata.apply(self.root, path, &mut self.warnings), path)?;
        }
        self.warnings.log();
        Ok(self.totals)
    }

    /// The path for the member `name`. Links on the way are followed as the installed system would
    /// follow them, and one at the end is not.
    fn resolve(&self, name: &Path) -> anyhow::Result<PathBuf> {
        let relative: PathBuf =
            name.components().filter(|part| *part != Component::RootDir).collect();
        let (Some(parent), Some(file_name)) = (relative.parent(), relative.file_name()) else {
            // A name such as `./` means the destination itself.
            return Ok(self.destination.clone());
        };
        let parent = self.root.resolve(&self.destination.join(parent))?;
        ensure!(
            parent.starts_with(&self.destination),
            "its path leads out of DEST_PATH; unpack into a directory that holds both ends of the link"
        );
        Ok(parent.join(file_name))
    }

    /// Puts `member` in the place of whatever has its name. An existing directory is kept.
    fn create(&mut self, member: &Member, data: &mut impl Read) -> anyhow::Result<()> {
        let is_directory = member.kind == MemberKind::Directory;
        let path = self.resolve(&member.path)?;
        ensure!(path != self.destination || is_directory, "it has no name");
        if self.root.is_mount_point(&path) {
            ensure!(is_directory, "the system's fstab mounts a directory there");
            // An archive of a whole system has an empty directory for such as a tmpfs.
            if self.root.ensure_reachable(&path).is_err() {
                return Ok(());
            }
        }
        self.root.create_directories(path.parent().unwrap_or(&path), Attributes::default())?;
        let host_path = self.root.proc_path(&path);
        let metadata = Metadata::from_member(member)?;

        if member.kind == MemberKind::HardLink {
            // It shares its target's metadata.
            return self.link_or_defer(path, &member.link);
        }
        if is_directory && self.leads_to_directory(&path)? {
            // Replacing a link such as /lib would break a system with a merged /usr.
            if host_path.is_symlink() {
                return Ok(());
            }
            metadata.remove_old_default_acl(&host_path);
        } else {
            self.remove(&path)?;
            create_inode(&host_path, member, data)?;
        }

        if !is_directory {
            self.created_files.insert(path.clone());
        }
        if is_directory || metadata.has_text_acl() {
            self.deferred_metadata.insert(path, metadata);
            return Ok(());
        }
        metadata.apply(self.root, &path, &mut self.warnings)
    }

    /// Whether `path` is a directory, or a symbolic link to one in the target.
    fn leads_to_directory(&self, path: &Path) -> anyhow::Result<bool> {
        let resolved = self.root.resolve(path)?;
        Ok(self.root.proc_path(&resolved).is_dir())
    }

    /// Makes a hard link now if this archive has created its target, and otherwise at the end.
    fn link_or_defer(&mut self, path: PathBuf, target_name: &Path) -> anyhow::Result<()> {
        if self.created_files.contains(&self.resolve(target_name)?) {
            self.hard_link(&path, target_name)?;
            self.created_files.insert(path);
        } else {
            self.deferred_links.insert(path, target_name.to_owned());
        }
        Ok(())
    }

    /// Makes `path` another name for the member `target_name`.
    fn hard_link(&mut self, path: &Path, target_name: &Path) -> io::Result<()> {
        let target = self.resolve(target_name).map_err(io::Error::other)?;
        let host_target = self.root.proc_path(&target);
        let host_path = self.root.proc_path(path);
        let target_file = host_target.symlink_metadata()?;
        // Each mount and subvolume numbers its own inodes.
        let is_target =
            |file: fs::Metadata| file.dev() == target_file.dev() && file.ino() == target_file.ino();
        // This also covers a link to itself, where removing `path` would lose the file.
        if host_path.symlink_metadata().is_ok_and(is_target) {
            return Ok(());
        }
        self.remove(path)?;
        match fs::hard_link(&host_target, &host_path) {
            Err(error) if error.kind() == ErrorKind::CrossesDevices => Err(io::Error::other(
                "the two are on different filesystems or subvolumes of the system; pack the \
                 archive with tar's --hard-dereference",
            )),
            result => result,
        }
    }

    /// Removes and forgets whatever is at `path`. A directory that is not empty is an error.
    fn remove(&mut self, path: &Path) -> io::Result<()> {
        self.deferred_metadata.remove(path);
        self.deferred_links.remove(path);
        self.created_files.remove(path);
        let host_path = self.root.proc_path(path);
        match host_path.symlink_metadata() {
            Ok(existing) if existing.is_dir() => fs::remove_dir(host_path),
            Ok(_) => fs::remove_file(host_path),
            Err(_) => Ok(()),
        }
    }
}

/// Fails if `member`, unpacked into `directory`, would lie below a mount that cannot be had.
pub fn ensure_reachable(root: &Root, directory: &Path, member: &Member) -> anyhow::Result<()> {
    let name = &member.path;
    let parent = name.parent().unwrap_or(name);
    root.ensure_reachable(directory.join(parent.strip_prefix("/").unwrap_or(parent)))
        .with_context(|| format!("cannot create {}", name.display()))
        .advise(UNREACHABLE_ADVICE)
}

/// Creates any member but a hard link, without its metadata.
fn create_inode(host_path: &Path, member: &Member, data: &mut impl Read) -> io::Result<()> {
    match member.kind {
        MemberKind::Directory => {
            fs::DirBuilder::new().mode(INITIAL_DIRECTORY_MODE).create(host_path)
        }
        MemberKind::Symlink => symlink(&member.link, host_path),
        MemberKind::CharDevice => create_special_file(host_path, member, SFlag::S_IFCHR),
        MemberKind::BlockDevice => create_special_file(host_path, member, SFlag::S_IFBLK),
        MemberKind::Fifo => create_special_file(host_path, member, SFlag::S_IFIFO),
        _ => create_regular_file(host_path, member, data),
    }
}

fn create_special_file(host_path: &Path, member: &Member, file_type: SFlag) -> io::Result<()> {
    let major = member.header.device_major().ok().flatten().unwrap_or(0);
    let minor = member.header.device_minor().ok().flatten().unwrap_or(0);
    mknod(host_path, file_type, Mode::empty(), makedev(major.into(), minor.into()))?;
    Ok(())
}

/// Writes only the stored extents, so that a sparse file keeps its holes.
fn create_regular_file(host_path: &Path, member: &Member, data: &mut impl Read) -> io::Result<()> {
    let mut file =
        File::options().write(true).create_new(true).mode(INITIAL_FILE_MODE).open(host_path)?;
    for extent in &member.extents {
        let len = extent.end - extent.start;
        file.seek(SeekFrom::Start(extent.start))?;
        let buffer_len = len.min(MAX_COPY_BUFFER_LEN) as usize;
        io::copy(&mut BufReader::with_capacity(buffer_len, data.take(len)), &mut file)?;
    }
    // The file may end in a hole.
    file.set_len(member.len)
}

/// Adds the member's name to an error, and advice where the cause is a common one.
fn explain_failure(result: anyhow::Result<()>, name: &Path) -> anyhow::Result<()> {
    let Err(error) = result else { return Ok(()) };
    let io_kind = error.downcast_ref::<io::Error>().map(io::Error::kind);
    let result = Err(error.context(format!("cannot create {}", name.display())));
    match io_kind {
        Some(ErrorKind::StorageFull) => result.advise("use a larger filesystem"),
        Some(ErrorKind::DirectoryNotEmpty) => {
            result.advise("a directory is in its way, so remove that first")
        }
        Some(ErrorKind::PermissionDenied) => result.advise(
            "the action needs a privileged container, and a filesystem that can hold such a file",
        ),
        _ => result,
    }
}
