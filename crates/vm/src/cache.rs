//! Directories that are made once and then reused.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::Context;

/// `$TINPLATE_CACHE`, or `tinplate` in the user's cache directory. It is safe to delete.
pub fn root() -> anyhow::Result<PathBuf> {
    let root = if let Some(given) = path_variable("TINPLATE_CACHE") {
        given
    } else if let Some(user_cache) = path_variable("XDG_CACHE_HOME") {
        user_cache.join("tinplate")
    } else {
        let home =
            std::env::home_dir().context("there is no home directory; set TINPLATE_CACHE")?;
        home.join(".cache/tinplate")
    };
    Ok(std::path::absolute(root)?)
}

/// The path in an environment variable, unless that is unset or empty.
fn path_variable(name: &str) -> Option<PathBuf> {
    std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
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
    let unusable = || format!("cannot use {}; set TINPLATE_CACHE", root.display());
    fs::create_dir_all(&root).with_context(unusable)?;
    // The lock is held until the file is closed, at the end of this function.
    let lock_file = File::create(directory.with_extension("lock")).with_context(unusable)?;
    lock_file.lock()?;

    let completion_marker = directory.join(".complete");
    if !completion_marker.exists() {
        // It is there only if an earlier build was interrupted or failed.
        let _ = fs::remove_dir_all(&directory);
        fs::create_dir(&directory)?;
        build(&directory)?;
        fs::write(completion_marker, "")?;
    }
    Ok(directory)
}
