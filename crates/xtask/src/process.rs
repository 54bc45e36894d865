//! Running cargo and other programs.

use std::process::Command;

use anyhow::{Context, ensure};
use tinplate_rig::paths;

/// The cargo that started this program, set to run at the top of the checkout.
pub fn cargo(arguments: &[&str]) -> Command {
    let mut cargo = Command::new(std::env::var_os("CARGO").unwrap_or("cargo".into()));
    // `cargo run` describes xtask's own package in these variables. Some build scripts watch them,
    // and would run again whenever a build through xtask follows a direct one.
    for (name, _) in std::env::vars_os() {
        let text = name.to_string_lossy();
        if text.starts_with("CARGO_PKG_") || text.starts_with("CARGO_MANIFEST_") {
            cargo.env_remove(&name);
        }
    }
    cargo.current_dir(paths::workspace("")).args(arguments);
    cargo
}

/// Runs `command` with this program's input and output, and fails if it does.
pub fn run_in_terminal(command: &mut Command) -> anyhow::Result<()> {
    let name = command.get_program().display().to_string();
    let status = command.status().with_context(|| format!("cannot run {name}"))?;
    ensure!(status.success(), "{name} failed ({status})");
    Ok(())
}
