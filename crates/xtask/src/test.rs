//! Building and fetching what the tests need, and running them.

use std::process::Command;
use std::thread::ScopedJoinHandle;

use anyhow::anyhow;
use tinplate_rig::{Tools, talos};
use tinplate_vm::process::output;

use crate::dist::{Arch, Build};
use crate::process::{cargo, run_in_terminal};
use crate::{demo, docs, prefetch};

/// What the names of the slow scenarios start with: they are the tests in `tests/long`.
const LONG_TESTS: &str = "long::";

#[derive(clap::Args)]
pub struct Options {
    /// Add the slow scenarios in virtual machines, and the Kubernetes demo
    #[arg(long)]
    long: bool,
    /// Run one suite alone. The three together are what --long runs
    #[arg(long, value_name = "SUITE", conflicts_with_all = ["long", "filters"])]
    only: Option<Suite>,
    /// Run only the tests whose names hold one of these, and no demo
    filters: Vec<String>,
}

/// A part of the tests that can run on a machine of its own.
#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Suite {
    /// The tests in crates/ and actions/
    Unit,
    /// Those in tests/ but the slow scenarios, the check of the generated files, and the demo
    E2e,
    /// The slow scenarios and the Kubernetes demo
    Long,
}

impl Options {
    /// Whether all of `suite` is to run, with its demo.
    fn runs_whole(&self, suite: Suite) -> bool {
        match self.only {
            Some(only) => only == suite,
            None => self.filters.is_empty() && (self.long || suite != Suite::Long),
        }
    }

    /// The arguments that make cargo build just the chosen test programs.
    fn cargo_selection(&self) -> &'static [&'static str] {
        match self.only {
            None => &[],
            Some(Suite::Unit) => &["--exclude", "tinplate-tests"],
            Some(Suite::E2e | Suite::Long) => &["--test", "e2e"],
        }
    }

    /// The arguments that make a test program run just the chosen tests.
    fn test_selection(&self) -> Vec<&str> {
        let mut arguments: Vec<_> = self.filters.iter().map(String::as_str).collect();
        match self.only {
            Some(Suite::Unit) => {}
            Some(Suite::Long) => arguments.push(LONG_TESTS),
            None if self.long => {}
            None | Some(Suite::E2e) => arguments.extend(["--skip", LONG_TESTS]),
        }
        arguments
    }
}

/// Builds what the chosen tests need, and runs them beside the demo.
pub fn run(options: &Options) -> anyhow::Result<()> {
    if options.runs_whole(Suite::E2e) {
        prefetch::during(|| build_for_e2e_tests(options))?;
    } else if options.only != Some(Suite::Unit) {
        build_for_e2e_tests(options)?;
    }

    let mut tests = test_command(options)?;
    std::thread::scope(|scope| {
        let demo = options.runs_whole(Suite::E2e).then(|| scope.spawn(demo::check));
        run_in_terminal(&mut tests)?;
        match demo {
            Some(demo) => join(demo, "the demo"),
            None => Ok(()),
        }
    })?;
    if options.runs_whole(Suite::Long) {
        demo::check_kubernetes()?;
    }
    Ok(())
}

/// Builds the test programs, and the binaries, images and tools that those in tests/ use.
fn build_for_e2e_tests(options: &Options) -> anyhow::Result<()> {
    std::thread::scope(|scope| {
        let tools = scope.spawn(Tools::all);
        // This builds the actions and their images on the way.
        docs::run(&docs::Options { check: true })?;
        join(tools, "fetching the tools")
    })?;

    // The image holds talos-sim, so that comes first.
    demo::build_programs()?;
    std::thread::scope(|scope| {
        let image = scope.spawn(talos::image);
        let mut build = cargo_test(options.cargo_selection());
        run_in_terminal(build.arg("--no-run"))?;
        join(image, "building the Talos image")
    })?;

    // Without a compiler, the tests that need this build say that they are skipped.
    if selects_arm64_test(options)? && Arch::Arm64.has_rust() {
        Build::tested().make(&Arch::ALL, &[])?;
    }
    Ok(())
}

/// Whether a chosen test needs the arm64 actions, which it shows by having `arm64` in its name.
fn selects_arm64_test(options: &Options) -> anyhow::Result<bool> {
    let mut list = cargo_test(&["--test", "e2e"]);
    let names = output(list.args(["--", "--list"]).args(options.test_selection()))?;
    Ok(names.contains("arm64"))
}

/// The `cargo test` that runs the chosen tests.
fn test_command(options: &Options) -> anyhow::Result<Command> {
    // Many tests wait more than they work.
    let threads = std::thread::available_parallelism()?.get() + 1;
    let mut tests = cargo_test(options.cargo_selection());
    tests.args(["--no-fail-fast", "--"]);
    // The tests that need the rig are marked as ignored, so that a plain `cargo test` works.
    tests.args(["--include-ignored", &format!("--test-threads={threads}")]);
    tests.args(options.test_selection());
    Ok(tests)
}

/// `cargo test` for the whole workspace. With fewer packages selected, cargo would give the
/// dependencies other features, and compile them again.
fn cargo_test(selection: &[&str]) -> Command {
    let mut test = cargo(&["test", "--locked", "--workspace"]);
    test.args(selection);
    test
}

/// Waits for `thread`. `job` names what it does, for the message if it panics.
fn join<T>(thread: ScopedJoinHandle<anyhow::Result<T>>, job: &str) -> anyhow::Result<T> {
    thread.join().map_err(|_| anyhow!("{job} panicked"))?
}

#[cfg(test)]
mod tests {
    use clap::Parser;

    use super::*;

    #[derive(Parser)]
    struct CommandLine {
        #[command(flatten)]
        options: Options,
    }

    fn parse(command: &str) -> Options {
        CommandLine::try_parse_from(command.split(' ')).unwrap().options
    }

    #[test]
    fn the_slow_scenarios_run_only_on_request() {
        let plain = parse("test");
        assert_eq!(plain.test_selection(), ["--skip", LONG_TESTS]);
        assert!(plain.runs_whole(Suite::E2e) && !plain.runs_whole(Suite::Long));

        let long = parse("test --long");
        assert!(long.test_selection().is_empty() && long.cargo_selection().is_empty());
        assert!(long.runs_whole(Suite::E2e) && long.runs_whole(Suite::Long));
    }

    #[test]
    fn a_filter_leaves_out_the_demos() {
        let filtered = parse("test --long kexec");
        assert_eq!(filtered.test_selection(), ["kexec"]);
        assert!(!filtered.runs_whole(Suite::E2e) && !filtered.runs_whole(Suite::Long));
    }

    #[test]
    fn each_suite_takes_the_tests_that_the_others_leave() {
        let unit = parse("test --only unit");
        assert_eq!(unit.cargo_selection(), ["--exclude", "tinplate-tests"]);
        assert!(unit.test_selection().is_empty());

        let e2e = parse("test --only e2e");
        assert_eq!(e2e.test_selection(), ["--skip", LONG_TESTS]);
        assert!(e2e.runs_whole(Suite::E2e) && !e2e.runs_whole(Suite::Long));

        let long = parse("test --only long");
        assert_eq!(long.test_selection(), [LONG_TESTS]);
        assert!(long.runs_whole(Suite::Long) && !long.runs_whole(Suite::E2e));
    }
}
