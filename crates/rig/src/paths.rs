//! Where things are in the checkout.

use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};

/// Stands for an architecture in the name of the directory whose archives hold several.
pub const MULTI: &str = "multi";

/// `path` in the checkout.
pub fn workspace(path: &str) -> PathBuf {
    let manifest = Path::new(env!("CARGO_MANIFEST_DIR"));
    manifest.ancestors().nth(2).unwrap_or(manifest).join(path)
}

/// Where `cargo xtask dist` puts the binaries and image archives for `arch`.
pub fn dist(arch: &str) -> PathBuf {
    workspace("target/dist").join(arch)
}

/// Whether tests and the demo use the very binaries that are shipped. Otherwise they use a quick
/// build of the same static binaries, which takes less than half as long to make.
pub fn tests_shipped() -> bool {
    std::env::var_os("TINPLATE_TEST_SHIPPED").is_some_and(|value| !value.is_empty())
}

/// The binaries and image archives for `arch` that tests use.
pub fn tested_for(arch: &str) -> PathBuf {
    if tests_shipped() { dist(arch) } else { dist(&format!("{arch}-quick")) }
}

/// The amd64 binaries and image archives that tests and the demo use.
pub fn tested() -> PathBuf {
    tested_for("amd64")
}

/// Where cargo keeps the sources of dependencies.
pub fn cargo_home() -> anyhow::Result<PathBuf> {
    let given = std::env::var_os("CARGO_HOME").filter(|path| !path.is_empty()).map(PathBuf::from);
    let home = given.or_else(|| Some(std::env::home_dir()?.join(".cargo")));
    Ok(std::path::absolute(home.context("there is no home directory; set CARGO_HOME")?)?)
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

/// A binary that `cargo xtask test` builds: `tinplate`, `talos-sim`, `xtask`, or a static action.
pub fn built(name: &str) -> anyhow::Result<PathBuf> {
    let is_debug = ["tinplate", "talos-sim", "xtask"].contains(&name);
    let path = if is_debug { debug_directory()? } else { tested() }.join(name);
    ensure!(path.exists(), "{} is not built; run `cargo xtask test`", path.display());
    Ok(path)
}
