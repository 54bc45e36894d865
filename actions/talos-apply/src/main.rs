//! Patches a machine config and gives it to a Talos node, in maintenance or configured.

use std::process::ExitCode;

/// Patches a machine config and gives it to a Talos node, in maintenance or configured.
#[derive(clap::Parser)]
#[command(version, after_help = EXAMPLE)]
struct TalosApply {
    #[command(flatten)]
    settings: tinplate_talos::apply::Settings,
}

const EXAMPLE: &str = "Example:
  TALOS_ENDPOINT=192.0.2.10 MACHINE_CONFIG=controlplane.yaml CONFIG_PATCH=@disk.yaml talos-apply";

fn main() -> ExitCode {
    tinplate_action::run(|action: TalosApply| action.settings.run())
}
