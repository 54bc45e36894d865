//! Issues a role-scoped, short-lived talosconfig whose endpoints are real nodes and never a VIP.

use std::process::ExitCode;

/// Issues a role-scoped, short-lived talosconfig whose endpoints are real nodes and never a VIP.
#[derive(clap::Parser)]
#[command(version, after_help = EXAMPLE)]
struct TalosCredentials {
    #[command(flatten)]
    settings: tinplate_talos::credentials::Settings,
}

const EXAMPLE: &str = "Example:
  MACHINE_CONFIG=controlplane.yaml TALOS_ENDPOINTS=192.0.2.10,192.0.2.11 ROLES=os:reader TTL=8h OUTPUT=reader.yaml talos-credentials";

fn main() -> ExitCode {
    tinplate_action::run(|action: TalosCredentials| action.settings.run())
}
