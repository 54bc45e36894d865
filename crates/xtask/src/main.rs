//! The project's chores.

mod bench;
mod crds;
mod demo;
mod dist;
mod docs;
mod prefetch;
mod process;
mod push;
mod test;
mod version;

use std::process::ExitCode;

use clap::Parser;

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
    /// Change the project's version in every file that states it
    Version(version::Options),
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
        Task::Version(options) => version::run(&options),
    };
    match result {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}
