//! The project's chores.

mod bench;
mod crds;
mod demo;
mod dist;
mod docs;
mod push;
mod test;

use std::process::{Command, ExitCode};

use anyhow::{Context, ensure};
use clap::Parser;
use tinplate_rig::paths;

/// The project's chores.
#[derive(Parser)]
#[command(name = "cargo xtask")]
enum Task {
    /// Provision a blank virtual machine and watch it boot Talos, or join a Kubernetes cluster
    Demo(demo::Options),
    /// Fetch and build what the tests need, then run them all
    Test(test::Options),
    /// Time image2disk beside a shell pipeline and beside the decoder alone (needs root), and lint
    Bench(bench::Options),
    /// Build each action's static binary and image archive into target/dist
    Dist(dist::Options),
    /// Build the images for both architectures and push them to a registry
    Push(push::Options),
    /// Write the action reference and lint's data from the actions' own declarations
    Docs(docs::Options),
    /// Check what `tinplate new` prints against a folder of CRDs, in a real API server
    Crds(crds::Options),
}

fn main() -> ExitCode {
    let result = match Task::parse() {
        Task::Demo(options) => demo::run(&options),
        Task::Test(options) => test::run(&options),
        Task::Bench(options) => bench::run(&options),
        Task::Dist(options) => dist::run(&options),
        Task::Push(options) => push::run(&options),
        Task::Docs(options) => docs::run(&options),
        Task::Crds(options) => crds::run(&options),
    };
    if let Err(error) = &result {
        eprintln!("error: {error:#}");
    }
    ExitCode::from(u8::from(result.is_err()))
}

/// The cargo that started this, in the checkout.
fn cargo(arguments: &[&str]) -> Command {
    let mut cargo = Command::new(std::env::var_os("CARGO").unwrap_or("cargo".into()));
    // Build scripts watch the variables that `cargo run` sets, and would run again for each change.
    let is_ours =
        |name: &str| ["CARGO_PKG_", "CARGO_MANIFEST_"].iter().any(|it| name.starts_with(it));
    for (name, _) in std::env::vars_os().filter(|(name, _)| is_ours(&name.to_string_lossy())) {
        cargo.env_remove(name);
    }
    cargo.current_dir(paths::workspace("")).args(arguments);
    cargo
}

/// Runs `command` with this terminal as its own.
fn show(command: &mut Command) -> anyhow::Result<()> {
    let name = command.get_program().display().to_string();
    let status = command.status().with_context(|| format!("cannot run {name}"))?;
    ensure!(status.success(), "{name} failed ({status})");
    Ok(())
}
