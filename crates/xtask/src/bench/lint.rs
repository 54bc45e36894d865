//! Timing `tinplate lint`, from the start of the process to its end.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use anyhow::ensure;
use tinplate_rig::paths;
use tinplate_vm::process::output;

use super::statistics::{longest, median};
use crate::process::{cargo, run_in_terminal};

/// The name by which a filter chooses this benchmark.
pub const NAME: &str = "lint";
/// The most that the median should be.
const TARGET_MS: f64 = 50.0;
/// Lint takes milliseconds, so it is timed this many times for each run that is asked for.
const TIMES_PER_RUN: usize = 10;

/// A file to lint.
struct Case {
    name: &'static str,
    file: PathBuf,
    /// The exit code that lint must give for it.
    exit_code: i32,
}

/// Times lint on each file, and gives their table in Markdown.
pub fn measure(runs: u8) -> anyhow::Result<String> {
    run_in_terminal(&mut cargo(&["build", "--locked", "--release", "--package", "tinplate"]))?;
    let tinplate = paths::debug_directory()?.with_file_name("release").join("tinplate");
    let cluster_file = tinplate.with_file_name("bench-cluster.yaml");
    let cluster = output(Command::new(&tinplate).args(["new", "talos", "--as", "cluster"]))?;
    std::fs::write(&cluster_file, cluster)?;
    let cases = [
        Case {
            name: "The Talos template",
            file: paths::workspace("templates/talos.yaml"),
            exit_code: 0,
        },
        Case { name: "A whole Talos cluster", file: cluster_file, exit_code: 0 },
        Case {
            name: "A cluster with many mistakes",
            file: paths::workspace("crates/lint/tests/lint/kexec-cluster.yaml"),
            exit_code: 1,
        },
    ];

    let mut table = String::from("| File | `tinplate lint` | Slowest run |\n|---|--:|--:|\n");
    for case in cases {
        let mut times = Vec::new();
        for _ in 0..TIMES_PER_RUN * usize::from(runs) {
            times.push(time_lint(&tinplate, &case)?);
        }
        let median = median(&times);
        let slowest = longest(&times);
        let remark = if median > TARGET_MS { " (over)" } else { "" };
        table += &format!("| {} | {median:.1} ms{remark} | {slowest:.1} ms |\n", case.name);
    }
    Ok(table)
}

/// How many milliseconds one run takes.
fn time_lint(tinplate: &Path, case: &Case) -> anyhow::Result<f64> {
    let started = Instant::now();
    let finished = Command::new(tinplate).args(["lint", "--strict"]).arg(&case.file).output()?;
    let milliseconds = started.elapsed().as_secs_f64() * 1e3;
    let is_right = finished.status.code() == Some(case.exit_code) && !finished.stdout.is_empty();
    ensure!(is_right, "lint gave the wrong answer for {}", case.file.display());
    Ok(milliseconds)
}
