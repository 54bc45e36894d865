//! Paths that count from a btrfs's top level, such as `/@/etc/hostname`.
//!
//! A template that names the partition may have them, since that is what a plain mount shows. They
//! are added to the system's tree wherever it has nothing of that name.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::tree::{Tree, unresolved};
use crate::btrfs::Subvolumes;

/// Fedora's root subvolume has the name of root's home directory.
pub const ROOTS_HOME: &str = "/root";

/// Adds the paths to `tree`, whose root is the subvolume `root_path`, and returns them.
pub fn add_paths(tree: &mut Tree, root_path: &Path) -> anyhow::Result<Vec<PathBuf>> {
    let system = tree.snapshot();
    let top_level = tree.top_level.subtree("/")?;
    let is_free = |path: &Path| !system.has(path) && system.ensure_reachable(path).is_ok();
    let mut added = Vec::new();
    if root_path == Path::new("/") {
        return Ok(added);
    }

    for path in top_directories(&Subvolumes::read(&top_level)?) {
        if path != root_path && is_free(&path) {
            tree.bind(&path, &top_level, &unresolved(&path), false)?;
            added.push(path);
        }
    }
    // The root comes with its mounts, or these would hide what is written to `/@/var`.
    if is_free(root_path) && root_path != Path::new(ROOTS_HOME) {
        tree.bind(root_path, &system, Path::new("."), true)?;
        added.push(root_path.to_owned());
        return Ok(added);
    }
    // The name has both meanings, so the next one decides: `/root/etc`, but not `/root/.ssh`.
    for name in system.list("/")? {
        let path = root_path.join(&name);
        if is_free(&path) {
            tree.bind(&path, &system, &unresolved(name.as_ref()), true)?;
            added.push(path);
        }
    }
    Ok(added)
}

/// What the top level has that is, or holds, a subvolume. Anything else there is stray.
fn top_directories(subvolumes: &Subvolumes) -> BTreeSet<PathBuf> {
    let names = subvolumes.all().iter().filter_map(|subvolume| subvolume.path.iter().nth(1));
    names.map(|name| Path::new("/").join(name)).collect()
}
