//! Directories that are made once and then reused.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::Context;

/// `$TINPLATE_CACHE`, or `tinplate` in the user's cache directory. It is safe to delete.
pub fn root() -> anyhow::Result<PathBuf> {
    let variable =
        |name| std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let root = (variable("TINPLATE_CACHE"))
        .or_else(|| Some(variable("XDG_CACHE_HOME")?.join("tinplate")))
        .or_else(|| Some(std::env::home_dir()?.join(".cache/tinplate")));
    Ok(std::path::absolute(root.context("there is no home directory; set TINPLATE_CACHE")?)?)
}

/// The directory that `build` fills for `recipe`, which must describe all that goes into it.
/// Concurrent callers wait for one build, and an interrupted build starts over.
pub fn entry(
    name: &str,
    recipe: &str,
    build: impl FnOnce(&Path) -> anyhow::Result<()>,
) -> anyhow::Result<PathBuf> {
    let root = root()?;
    let hash = xxhash_rust::xxh3::xxh3_64(recipe.as_bytes());
    let directory = root.join(format!("{name}-{hash:016x}"));
    let lock =
        fs::create_dir_all(&root).and_then(|()| File::create(directory.with_extension("lock")));
    let lock =
        lock.with_context(|| format!("cannot use {}; set TINPLATE_CACHE", root.display()))?;
    lock.lock()?;
    let complete = directory.join(".complete");
    if !complete.exists() {
        let _ = fs::remove_dir_all(&directory);
        fs::create_dir(&directory)?;
        build(&directory)?;
        fs::write(complete, "")?;
    }
    Ok(directory)
}
