//! Where things are in the checkout.

use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};

/// Stands for an architecture in the name of the directory whose archives hold several.
pub const MULTI: &str = "multi";

/// The absolute form of `path`, which starts at the top of the checkout.
pub fn workspace(path: &str) -> PathBuf {
    // This crate is crates/rig, two levels below the top.
    let own_directory = Path::new(env!("CARGO_MANIFEST_DIR"));
    own_directory.ancestors().nth(2).unwrap_or(own_directory).join(path)
}

/// Where `cargo xtask dist` puts the binaries and image archives for `arch`.
pub fn dist(arch: &str) -> PathBuf {
    workspace("target/dist").join(arch)
}

/// Whether tests and the demo use the very binaries that are shipped. Otherwise they use a quick
/// build of the same static binaries, which takes far less time to make.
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
    let home = match std::env::var_os("CARGO_HOME") {
        Some(given) if !given.is_empty() => PathBuf::from(given),
        _ => {
            let user_home = std::env::home_dir();
            user_home.context("there is no home directory; set CARGO_HOME")?.join(".cargo")
        }
    };
    Ok(std::path::absolute(home)?)
}

/// The names of the actions, sorted.
pub fn actions() -> anyhow::Result<Vec<String>> {
    let mut names = Vec::new();
    for entry in std::fs::read_dir(workspace("actions"))?.flatten() {
        names.push(entry.file_name().to_string_lossy().into_owned());
    }
    names.sort();
    Ok(names)
}

/// The directory of the debug binaries, wherever cargo has been told to build.
pub fn debug_directory() -> anyhow::Result<PathBuf> {
    // xtask runs from that directory, and a test program from `deps` inside it.
    let program = std::env::current_exe()?;
    let directory = program.ancestors().skip(1).find(|directory| !directory.ends_with("deps"));
    Ok(directory.context("this program is in no directory")?.to_owned())
}

/// A binary that `cargo xtask test` builds: `tinplate`, `talos-sim`, `xtask`, or a static action.
pub fn built(name: &str) -> anyhow::Result<PathBuf> {
    let is_debug = ["tinplate", "talos-sim", "xtask"].contains(&name);
    let directory = if is_debug { debug_directory()? } else { tested() };
    let path = directory.join(name);
    ensure!(path.exists(), "{} is not built; run `cargo xtask test`", path.display());
    Ok(path)
}
