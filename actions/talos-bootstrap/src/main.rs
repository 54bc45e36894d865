//! Bootstraps a Talos cluster's etcd, on one node only, and waits until it is healthy.

use std::process::ExitCode;

/// Bootstraps a Talos cluster's etcd, on one node only, and waits until it is healthy.
#[derive(clap::Parser)]
#[command(version, after_help = EXAMPLE)]
struct TalosBootstrap {
    #[command(flatten)]
    settings: tinplate_talos::bootstrap::Settings,
}

const EXAMPLE: &str = "Example:
  TALOS_ENDPOINT=192.0.2.10 BOOTSTRAP_NODE=192.0.2.10 CONTROL_PLANE_NODES=192.0.2.10,192.0.2.11,192.0.2.12 TALOSCONFIG=talosconfig talos-bootstrap";

fn main() -> ExitCode {
    tinplate_action::run(|action: TalosBootstrap| action.settings.run())
}
