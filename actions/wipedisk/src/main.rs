//! Erases disks, with the arrays and volumes on them.

use std::process::ExitCode;

/// Erases disks, with the arrays and volumes on them.
#[derive(clap::Parser)]
#[command(version, after_help = EXAMPLE)]
struct Wipedisk {
    #[command(flatten)]
    wipe: tinplate_wipe::Settings,
}

const EXAMPLE: &str = "Example:
  DISKS=all KEEP_DISKS='model=*BOSS*' DRY_RUN=true wipedisk";

fn main() -> ExitCode {
    tinplate_action::run(|settings: Wipedisk| tinplate_wipe::wipe(&settings.wipe))
}
