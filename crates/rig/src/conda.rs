//! Programs that Debian lacks, from conda-forge.

use std::path::PathBuf;
use std::process::Command;

use tinplate_vm::cache;
use tinplate_vm::process::output;

use crate::needs;

/// Whether micromamba is installed.
pub fn is_available() -> bool {
    output(Command::new("micromamba").arg("--version")).is_ok()
}

/// The directory of the programs in `packages`, such as `talosctl=1.12.6`, fetched into the cache.
/// Without micromamba it is `None`, and the calling test has been reported as skipped.
pub fn programs(packages: &[&str]) -> anyhow::Result<Option<PathBuf>> {
    if !needs::have("micromamba", is_available()) {
        return Ok(None);
    }
    Ok(Some(fetch(packages)?))
}

/// The directory of the programs in exactly `packages`, without those that they depend on. Without
/// micromamba it is an error.
pub fn bare_programs(packages: &[&str]) -> anyhow::Result<PathBuf> {
    fetch(&[&["--no-deps"], packages].concat())
}

/// Has micromamba make a cached environment from `arguments`, and gives its `bin` directory.
pub(crate) fn fetch(arguments: &[&str]) -> anyhow::Result<PathBuf> {
    let directory = cache::entry("conda", &arguments.join(" "), |directory| {
        let mut create = Command::new("micromamba");
        create.args(["create", "--yes", "--quiet", "--override-channels", "-c", "conda-forge"]);
        output(create.arg("--prefix").arg(directory.join("root")).args(arguments))?;
        Ok(())
    })?;
    Ok(directory.join("root/bin"))
}
