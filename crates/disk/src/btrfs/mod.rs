//! The subvolumes of a mounted btrfs, as the kernel lists them.

mod ioctl;

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::{fmt, io};

use anyhow::Context;
use nix::fcntl::OFlag;

use self::ioctl::Item;
use crate::bytes::bytes_at;
use crate::{Root, inventory};

// Object IDs and kinds of items, from <linux/btrfs_tree.h>.
const TOP_LEVEL_ID: u64 = 5;
const ROOT_TREE_DIRECTORY: u64 = 6;
const FIRST_SUBVOLUME_ID: u64 = 256;
const LAST_SUBVOLUME_ID: u64 = u64::MAX - 255;
const DIRECTORY_ITEM: u8 = 84;
const ROOT_BACK_REFERENCE: u8 = 144;
/// The name follows `struct btrfs_root_ref`, which starts with the inode of its directory.
const REFERENCE_NAME_AT: usize = 18;
/// The name follows `struct btrfs_dir_item`, which starts with the ID that it leads to.
const DIRECTORY_ITEM_NAME_AT: usize = 30;

/// How many subvolumes a message lists. A system may have thousands of snapshots.
const MAX_LISTED: usize = 12;

/// A subvolume or a snapshot.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Subvolume {
    /// What `subvolid=` takes.
    pub id: u64,
    /// Its absolute path from the top level, whose own path is `/`.
    pub path: PathBuf,
}

impl fmt::Display for Subvolume {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.path.display().fmt(f)
    }
}

/// All the subvolumes of one filesystem.
#[derive(Clone, Debug)]
pub struct Subvolumes {
    all: Vec<Subvolume>,
    default_index: usize,
}

impl Subvolumes {
    /// Lists them through any mount of a btrfs. This fails on another filesystem.
    pub fn read(mounted: &Root) -> io::Result<Self> {
        let mount = mounted.open_with(Path::new("/"), OFlag::O_DIRECTORY)?;
        let all = list(&mount)?;
        let default_id = default_id(&mount)?;
        let default_index = all.iter().position(|subvolume| subvolume.id == default_id);
        Ok(Self { all, default_index: default_index.unwrap_or(0) })
    }

    /// The top level first, and each subvolume after the one that holds it.
    pub fn all(&self) -> &[Subvolume] {
        &self.all
    }

    /// The one that a mount without options shows.
    pub fn default_subvolume(&self) -> &Subvolume {
        &self.all[self.default_index]
    }

    /// The one that a mount with `options` shows. As for the kernel, `subvol=` and `subvolid=` must
    /// agree if both are there.
    pub fn chosen_by(&self, options: &[String]) -> anyhow::Result<&Subvolume> {
        let Some(choice) = Choice::among(options) else { return Ok(self.default_subvolume()) };
        let is_chosen = |subvolume: &&Subvolume| {
            choice.allows_path_of(subvolume) && choice.allows_id_of(subvolume)
        };
        let chosen = self.all.iter().find(is_chosen);
        chosen.with_context(|| format!("no subvolume fits {choice}; there are: {self}"))
    }
}

impl fmt::Display for Subvolumes {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let listed = &self.all[..self.all.len().min(MAX_LISTED)];
        f.write_str(&inventory::list(listed))?;
        match self.all.len() - listed.len() {
            0 => Ok(()),
            others => write!(f, " and {others} more"),
        }
    }
}

/// The values of `subvol=` and `subvolid=` among mount options.
pub(crate) struct Choice<'a> {
    path: Option<&'a str>,
    id: Option<&'a str>,
}

impl<'a> Choice<'a> {
    /// `None` if neither is there. Of a repeated option, the last counts.
    pub fn among(options: &'a [String]) -> Option<Self> {
        let value_of = |name| options.iter().rev().find_map(|option| option.strip_prefix(name));
        let choice = Self { path: value_of("subvol="), id: value_of("subvolid=") };
        (choice.path.is_some() || choice.id.is_some()).then_some(choice)
    }

    /// Whether it means `subvolume` as the root. That is mounted by the boot loader's `subvol=`
    /// alone, so an ID that a restored snapshot has outdated does no harm there.
    pub fn means_root(&self, subvolume: &Subvolume) -> bool {
        self.allows_path_of(subvolume) && (self.path.is_some() || self.allows_id_of(subvolume))
    }

    fn allows_path_of(&self, subvolume: &Subvolume) -> bool {
        self.path.is_none_or(|path| Path::new("/").join(path) == subvolume.path)
    }

    fn allows_id_of(&self, subvolume: &Subvolume) -> bool {
        self.id.is_none_or(|id| match id.parse::<u64>() {
            Ok(0) => subvolume.id == TOP_LEVEL_ID,
            id => id == Ok(subvolume.id),
        })
    }
}

impl fmt::Display for Choice<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let path = self.path.map(|path| format!("subvol={path}"));
        let id = self.id.map(|id| format!("subvolid={id}"));
        f.write_str(&path.into_iter().chain(id).collect::<Vec<_>>().join(","))
    }
}

/// Walks down from the top level. A deleted subvolume has no reference any more, and is left out.
fn list(mount: &File) -> io::Result<Vec<Subvolume>> {
    let references =
        ioctl::root_tree_items(mount, ROOT_BACK_REFERENCE, FIRST_SUBVOLUME_ID, LAST_SUBVOLUME_ID)?;
    // A reference's object is the subvolume, and its offset is the subvolume that holds it.
    let mut by_parent = BTreeMap::<u64, Vec<Item>>::new();
    for reference in references {
        by_parent.entry(reference.key.offset).or_default().push(reference);
    }

    let mut all = vec![Subvolume { id: TOP_LEVEL_ID, path: "/".into() }];
    let mut visited = 0;
    while let Some(parent) = all.get(visited).cloned() {
        for Item { key, data } in by_parent.remove(&parent.id).unwrap_or_default() {
            let inode = bytes_at(&data, 0).ok_or(io::ErrorKind::InvalidData)?;
            let name = data.get(REFERENCE_NAME_AT..).ok_or(io::ErrorKind::InvalidData)?;
            let directory = ioctl::directory_path(mount, parent.id, u64::from_le_bytes(inode))?;
            let path = parent.path.join(directory).join(OsStr::from_bytes(name));
            all.push(Subvolume { id: key.object, path });
        }
        visited += 1;
    }
    Ok(all)
}

/// Where the root tree's entry `default` leads.
fn default_id(mount: &File) -> io::Result<u64> {
    let entries =
        ioctl::root_tree_items(mount, DIRECTORY_ITEM, ROOT_TREE_DIRECTORY, ROOT_TREE_DIRECTORY)?;
    let is_default = |entry: &&Item| entry.data.get(DIRECTORY_ITEM_NAME_AT..) == Some(b"default");
    let id = entries.iter().find(is_default).and_then(|entry| bytes_at(&entry.data, 0));
    Ok(id.map_or(TOP_LEVEL_ID, u64::from_le_bytes))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn mount_options_choose_as_they_do_for_the_kernel() {
        let subvolume = |id, path: &str| Subvolume { id, path: path.into() };
        let all = vec![subvolume(5, "/"), subvolume(256, "/@"), subvolume(257, "/@/var")];
        let subvolumes = Subvolumes { all, default_index: 1 };
        for (options, expected) in [
            ("defaults", Some(256)),
            ("subvol=@/var", Some(257)),
            ("noatime,subvol=/@/var/", Some(257)),
            ("subvol=@,subvol=/", Some(5)),
            ("subvolid=0", Some(5)),
            ("subvolid=257,subvol=/@/var", Some(257)),
            ("subvolid=256,subvol=/@/var", None),
            ("subvol=var", None),
            ("subvolid=x", None),
        ] {
            let list: Vec<_> = options.split(',').map(str::to_owned).collect();
            let chosen = subvolumes.chosen_by(&list).ok();
            assert_eq!(chosen.map(|subvolume| subvolume.id), expected, "{options}");
        }
    }
}
