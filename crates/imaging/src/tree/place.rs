//! Putting a tar's members in their places, and nowhere else.

use std::collections::{BTreeMap, HashSet};
use std::fs::{self, File};
use std::io::{self, BufReader, ErrorKind, Read, Seek, SeekFrom};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, symlink};
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, anyhow, ensure};
use nix::sys::stat::{Mode, SFlag, makedev, mknod};
use tinplate_action::log;
use tinplate_disk::{Attributes, Root};

use super::metadata::{Losses, Metadata};
use crate::tarfile::{Kind, Member};

/// A directory that is being filled.
pub struct Tree<'a> {
    root: &'a Root,
    /// The directory, free of links. So are all the paths that are kept here.
    top: PathBuf,
    /// What is applied last: a directory's time would change and its default ACL be inherited,
    /// and names in an ACL mean users that the archive may be about to bring.
    unfinished: BTreeMap<PathBuf, Metadata>,
    /// Hard links that came before their files, with their targets. A file of an earlier run may be
    /// in a target's place until then.
    early_links: BTreeMap<PathBuf, PathBuf>,
    /// What this archive has brought, apart from directories.
    files: HashSet<PathBuf>,
    losses: Losses,
    count: u64,
    len: u64,
}

impl<'a> Tree<'a> {
    pub fn new(root: &'a Root, directory: &Path) -> anyhow::Result<Self> {
        let top = root.resolve(directory)?;
        root.create_directories(&top, Attributes::default())?;
        ensure!(root.reach(&top).is_dir(), "it is not a directory, or /proc is not mounted");
        let (unfinished, early_links, files, losses) = Default::default();
        Ok(Self { root, top, unfinished, early_links, files, losses, count: 0, len: 0 })
    }

    /// `data` gives the member's stored bytes.
    pub fn put(&mut self, member: Member, data: &mut impl Read) -> anyhow::Result<()> {
        let name = member.path.display();
        if member.path.components().any(|part| part == Component::ParentDir) {
            self.losses.note("left out, as GNU tar does, for the `..` in its name", &member.path);
        } else if let Kind::Unknown(flag) = member.kind {
            self.losses.note(&format!("left out for its type {:?}", flag as char), &member.path);
        } else {
            self.create(&member, data).map_err(|error| explain(error, name))?;
            self.count += 1;
            self.len = self.len.saturating_add(member.len);
        }
        Ok(())
    }

    /// Gives the number of members and their length.
    pub fn finish(mut self) -> anyhow::Result<(u64, u64)> {
        for (path, target) in std::mem::take(&mut self.early_links) {
            // Found anew, since a link may have taken the place of a directory on the way.
            let name = path.strip_prefix(&self.top)?;
            let linked = self.locate(name).and_then(|path| Ok(self.link(&path, &target)?));
            linked.with_context(|| {
                format!("cannot link {} to {}", name.display(), target.display())
            })?;
        }
        for (path, metadata) in self.unfinished.iter().rev() {
            let applied = metadata.apply(self.root, path, &mut self.losses);
            applied.map_err(|error| explain(error, path.display()))?;
        }
        self.losses.report().for_each(log::warn);
        Ok((self.count, self.len))
    }

    /// Where the member `name` goes. Links on the way are followed as the installed system would
    /// follow them, and one at the end is not.
    fn locate(&self, name: &Path) -> anyhow::Result<PathBuf> {
        let name: PathBuf = name.components().filter(|it| *it != Component::RootDir).collect();
        let Some((parent, last)) = name.parent().zip(name.file_name()) else {
            return Ok(self.top.clone());
        };
        let parent = self.root.resolve(&self.top.join(parent))?;
        ensure!(
            parent.starts_with(&self.top),
            "its path leads out of DEST_PATH; unpack into a directory that holds both ends of the link"
        );
        Ok(parent.join(last))
    }

    fn create(&mut self, member: &Member, data: &mut impl Read) -> anyhow::Result<()> {
        let path = self.locate(&member.path)?;
        ensure!(path != self.top || member.kind == Kind::Directory, "it has no name");
        self.root.create_directories(path.parent().unwrap_or(&path), Attributes::default())?;
        let (at, metadata) = (self.root.reach(&path), Metadata::of(member)?);
        let node = |kind| {
            let numbers = [member.header.device_major(), member.header.device_minor()];
            let [major, minor] = numbers.map(|it| it.ok().flatten().unwrap_or(0).into());
            Ok::<_, io::Error>(mknod(&at, kind, Mode::empty(), makedev(major, minor))?)
        };
        match member.kind {
            Kind::HardLink => {
                if self.files.contains(&self.locate(&member.link)?) {
                    self.link(&path, &member.link)?;
                    self.files.insert(path);
                } else {
                    self.early_links.insert(path, member.link.clone());
                }
                return Ok(());
            }
            Kind::Directory if self.root.reach(&self.root.resolve(&path)?).is_dir() => {
                // Replacing a link such as /lib would break a system with a merged /usr.
                if at.is_symlink() {
                    return Ok(());
                }
                metadata.withhold_default_acl(&at);
            }
            kind => {
                self.clear(&path)?;
                match kind {
                    Kind::Directory => fs::DirBuilder::new().mode(0o700).create(&at),
                    Kind::Symlink => symlink(&member.link, &at),
                    Kind::CharDevice => node(SFlag::S_IFCHR),
                    Kind::BlockDevice => node(SFlag::S_IFBLK),
                    Kind::Fifo => node(SFlag::S_IFIFO),
                    _ => write(&at, member, data),
                }?;
            }
        }
        if member.kind != Kind::Directory {
            self.files.insert(path.clone());
        }
        if member.kind == Kind::Directory || metadata.has_acl() {
            self.unfinished.insert(path, metadata);
            return Ok(());
        }
        metadata.apply(self.root, &path, &mut self.losses)
    }

    fn link(&mut self, path: &Path, target: &Path) -> io::Result<()> {
        let target = self.root.reach(&self.locate(target).map_err(io::Error::other)?);
        let (at, inode) = (self.root.reach(path), target.symlink_metadata()?.ino());
        if at.symlink_metadata().is_ok_and(|present| present.ino() == inode) {
            return Ok(());
        }
        self.clear(path)?;
        fs::hard_link(target, at)
    }

    /// Removes what is at `path`, unless that is a directory with something in it.
    fn clear(&mut self, path: &Path) -> io::Result<()> {
        self.unfinished.remove(path);
        self.early_links.remove(path);
        self.files.remove(path);
        let at = self.root.reach(path);
        match at.symlink_metadata() {
            Ok(present) if present.is_dir() => fs::remove_dir(at),
            Ok(_) => fs::remove_file(at),
            Err(_) => Ok(()),
        }
    }
}

fn write(at: &Path, member: &Member, data: &mut impl Read) -> io::Result<()> {
    let mut file = File::options().write(true).create_new(true).mode(0o600).open(at)?;
    for extent in &member.extents {
        let len = extent.end - extent.start;
        file.seek(SeekFrom::Start(extent.start))?;
        let mut part = BufReader::with_capacity(len.min(256 << 10) as usize, data.take(len));
        io::copy(&mut part, &mut file)?;
    }
    file.set_len(member.len)
}

fn explain(error: anyhow::Error, name: impl std::fmt::Display) -> anyhow::Error {
    let advice = match error.downcast_ref::<io::Error>().map(io::Error::kind) {
        Some(ErrorKind::StorageFull) => "; use a larger filesystem",
        Some(ErrorKind::DirectoryNotEmpty) => "; a directory is in its way, so remove that first",
        Some(ErrorKind::PermissionDenied) => {
            "; the action needs a privileged container, and a filesystem that can hold such a file"
        }
        _ => "",
    };
    anyhow!("cannot create {name}: {error:#}{advice}")
}
