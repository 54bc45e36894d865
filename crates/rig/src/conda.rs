//! Programs that Debian lacks, from conda-forge.

use std::path::PathBuf;
use std::process::Command;

use tinplate_vm::cache;
use tinplate_vm::process::output;

use crate::needs;

/// The directory of the programs in `packages`, such as `talosctl=1.12.6`, fetched into the cache.
/// Without micromamba it is `None`, and the calling test has been reported as skipped.
pub fn programs(packages: &[&str]) -> anyhow::Result<Option<PathBuf>> {
    if !needs::have("micromamba", output(Command::new("micromamba").arg("--version")).is_ok()) {
        return Ok(None);
    }
    let directory = cache::entry("conda", &packages.join(" "), |directory| {
        let mut create = Command::new("micromamba");
        create.args(["create", "--yes", "--quiet", "--override-channels", "-c", "conda-forge"]);
        output(create.arg("--prefix").arg(directory.join("root")).args(packages)).map(drop)
    })?;
    Ok(Some(directory.join("root/bin")))
}
