//! Where things are in the checkout.

use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};

/// `path` in the checkout.
pub fn workspace(path: &str) -> PathBuf {
    let manifest = Path::new(env!("CARGO_MANIFEST_DIR"));
    manifest.ancestors().nth(2).unwrap_or(manifest).join(path)
}

/// Where `cargo xtask dist` puts the binaries and image archives for `arch`.
pub fn dist(arch: &str) -> PathBuf {
    workspace("target/dist").join(arch)
}

/// The names of the actions.
pub fn actions() -> anyhow::Result<Vec<String>> {
    let entries = std::fs::read_dir(workspace("actions"))?.flatten();
    let mut names: Vec<_> =
        entries.map(|entry| entry.file_name().to_string_lossy().into()).collect();
    names.sort();
    Ok(names)
}

/// The directory of the debug binaries, wherever cargo has been told to build.
pub fn debug_directory() -> anyhow::Result<PathBuf> {
    let own = std::env::current_exe()?;
    let directory = own.ancestors().skip(1).find(|directory| !directory.ends_with("deps"));
    Ok(directory.context("this program is in no directory")?.to_owned())
}

/// A binary that `cargo xtask test` builds: `tinplate`, `talos-sim`, or a static action.
pub fn built(name: &str) -> anyhow::Result<PathBuf> {
    let is_debug = ["tinplate", "talos-sim"].contains(&name);
    let path = if is_debug { debug_directory()? } else { dist("amd64") }.join(name);
    ensure!(path.exists(), "{} is not built; run `cargo xtask test`", path.display());
    Ok(path)
}
