//! Every test, with all that it needs.

use anyhow::anyhow;
use tinplate_rig::{Tools, talos};
use tinplate_vm::process::output;

use crate::dist::{Arch, Build};
use crate::{cargo, demo, docs, show};

#[derive(clap::Args)]
pub struct Options {
    /// Add the slow scenarios in virtual machines, and the Kubernetes demo
    #[arg(long)]
    long: bool,
    /// Run only the tests whose names hold one of these, and no demo
    filters: Vec<String>,
}

/// What the names of the slow scenarios start with: they are the tests in `tests/long`.
const LONG_TESTS: &str = "long::";

impl Options {
    /// The arguments that make a test program run just the chosen tests.
    fn selection(&self) -> Vec<&str> {
        let mut arguments: Vec<_> = self.filters.iter().map(String::as_str).collect();
        if !self.long {
            arguments.extend(["--skip", LONG_TESTS]);
        }
        arguments
    }
}

pub fn run(options: &Options) -> anyhow::Result<()> {
    std::thread::scope(|scope| {
        let tools = scope.spawn(Tools::all);
        // This builds the actions and their images on the way.
        docs::run(&docs::Options { check: true })?;
        tools.join().map_err(|_| anyhow!("fetching the tools panicked"))?
    })?;
    demo::build_programs()?;
    talos::image()?;
    show(&mut cargo(&["test", "--locked", "--workspace", "--no-run"]))?;
    let mut list = cargo(&["test", "--locked", "--workspace", "--test", "e2e", "--", "--list"]);
    // Without a compiler, the tests that need this build say that they are skipped.
    if output(list.args(options.selection()))?.contains("arm64") && Arch::Arm64.has_rust() {
        Build::tested().make(&Arch::ALL, &[])?;
    }
    let mut tests = cargo(&["test", "--locked", "--workspace", "--no-fail-fast", "--"]);
    // Many tests wait more than they work.
    let threads = std::thread::available_parallelism()?.get() + 1;
    tests
        .args(["--include-ignored", &format!("--test-threads={threads}")])
        .args(options.selection());
    std::thread::scope(|scope| {
        let demo = options.filters.is_empty().then(|| scope.spawn(demo::check));
        show(&mut tests)?;
        demo.map_or(Ok(()), |demo| demo.join().map_err(|_| anyhow!("the demo panicked"))?)
    })?;
    if options.long && options.filters.is_empty() {
        demo::check_kubernetes()?;
    }
    Ok(())
}
