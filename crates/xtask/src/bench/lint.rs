//! `tinplate lint`, from the start of the process to its end.

use std::process::Command;
use std::time::Instant;

use anyhow::ensure;
use tinplate_rig::paths;
use tinplate_vm::process::output;

use crate::{cargo, show};

pub const NAME: &str = "lint";
const TARGET_MS: f64 = 50.0;

/// The table of median times over ten times `runs`.
pub fn measure(runs: u8) -> anyhow::Result<String> {
    show(&mut cargo(&["build", "--locked", "--release", "--package", "tinplate"]))?;
    let tinplate = paths::debug_directory()?.with_file_name("release").join("tinplate");
    let cluster = tinplate.with_file_name("bench-cluster.yaml");
    std::fs::write(
        &cluster,
        output(Command::new(&tinplate).args(["new", "talos", "--as", "cluster"]))?,
    )?;
    let mut table = String::from("| File | `tinplate lint` | Slowest run |\n|---|--:|--:|\n");
    for (name, file, status) in [
        ("The Talos template", paths::workspace("templates/talos.yaml"), 0),
        ("A whole Talos cluster", cluster, 0),
        (
            "A cluster with many mistakes",
            paths::workspace("crates/lint/tests/lint/kexec-cluster.yaml"),
            1,
        ),
    ] {
        let mut times = Vec::new();
        for _ in 0..10 * usize::from(runs) {
            let started = Instant::now();
            let finished =
                Command::new(&tinplate).args(["lint", "--strict"]).arg(&file).output()?;
            times.push(started.elapsed().as_secs_f64() * 1e3);
            let is_right = finished.status.code() == Some(status) && !finished.stdout.is_empty();
            ensure!(is_right, "lint gave the wrong answer for {}", file.display());
        }
        let (median, slowest) = (super::median(&mut times), times[times.len() - 1]);
        let verdict = if median > TARGET_MS { " (over)" } else { "" };
        table += &format!("| {name} | {median:.1} ms{verdict} | {slowest:.1} ms |\n");
    }
    Ok(table)
}
