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

/// What a command is shown of a btrfs that holds a system.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum View {
    /// The system's root, with its other subvolumes in their places.
    System,
    /// The default subvolume, as a plain mount shows it.
    Plain,
    /// The top level.
    TopLevel,
}

/// The view that a command which names `paths` was written for. That is a plain mount, unless one
/// of them makes sense only in another.
pub fn view_for(paths: &[&Path], mut tree: Tree, root_path: &Path) -> anyhow::Result<View> {
    let system = tree.snapshot();
    let top_level = tree.top_level.subtree("/")?;
    let top_level_paths = add_paths(&mut tree, root_path)?;
    if paths.iter().any(|path| top_level_paths.iter().any(|top| path.starts_with(top))) {
        return Ok(View::TopLevel);
    }
    let subvolumes = Subvolumes::read(&top_level)?;
    let default = &subvolumes.default_subvolume().path;
    if default == root_path {
        return Ok(View::System);
    }
    let directories = top_directories(&subvolumes);
    let plain_has = |path: &Path| {
        let from_top = default.join(path.strip_prefix("/").unwrap_or(path));
        directories.iter().any(|top| from_top.starts_with(top)) && top_level.has(&from_top)
    };
    let system_has = |path: &Path| system.has(path);
    let needs_system = paths.iter().any(|path| leads_further(path, system_has, plain_has));
    Ok(if needs_system { View::System } else { View::Plain })
}

/// Whether more of `path` exists in one view than in the other.
fn leads_further(
    path: &Path,
    one_has: impl Fn(&Path) -> bool,
    other_has: impl Fn(&Path) -> bool,
) -> bool {
    let mut below_root = path.ancestors().filter(|start| start.parent().is_some());
    below_root
        .find(|start| one_has(start) || other_has(start))
        .is_some_and(|start| !other_has(start))
}

/// What the top level has that is, or holds, a subvolume. Anything else there is stray.
fn top_directories(subvolumes: &Subvolumes) -> BTreeSet<PathBuf> {
    let names = subvolumes.all().iter().filter_map(|subvolume| subvolume.path.iter().nth(1));
    names.map(|name| Path::new("/").join(name)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_path_that_leads_further_in_the_system_asks_for_it() {
        let having = |paths: [&'static str; 4]| {
            move |path: &Path| paths.iter().any(|known| Path::new(known) == path)
        };
        let system = having(["/etc", "/root", "/root/.ssh", "/var"]);
        let plain = having(["/root", "/root/etc", "/var", "/home"]);
        for (path, expected) in [
            ("/", false),
            ("/root", false),
            ("/root/etc/a", false),
            ("/var/a", false),
            ("/new", false),
            ("/etc/a", true),
            ("/root/.ssh/a", true),
        ] {
            assert_eq!(leads_further(Path::new(path), system, plain), expected, "{path}");
        }
    }
}
