//! Waits for ports, URLs and Talos nodes to come up, go down or reach a stage.

mod probe;
mod watch;

use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Context, ensure};
use tinplate_action::contract::{Constraint, DeclareAction, DeclareSetting, ValueKind};
use tinplate_action::settings::List;
use tinplate_talos::{AccessSettings, Endpoint};

use crate::probe::{Target, Until};
use crate::watch::Watch;

/// Waits for ports, URLs and Talos nodes to come up, go down or reach a stage.
#[derive(clap::Parser)]
#[command(version, after_help = EXAMPLE)]
#[command(constraint = Constraint::any_of(&["ENDPOINT", "TALOS_ENDPOINT"], ""))]
struct Wait {
    /// A list of tcp://host:port, host:port, http(s)://… and talos://host; all are waited for
    #[arg(long, env, list_of = ValueKind::Service)]
    endpoint: Option<List<Target>>,
    /// Talos nodes, as with talos:// in ENDPOINT
    #[arg(long, env, list_of = ValueKind::TalosEndpoint)]
    talos_endpoint: Option<List<Endpoint>>,
    /// The state to wait for: up or down. A Talos node can also be maintenance or configured, and,
    /// if credentials are given, running or ready
    #[arg(long, env, default_value = "up", ignore_case = true)]
    until: Until,
    /// The HTTP statuses that count as up, in place of 200 to 399
    #[arg(long, env)]
    http_status: Option<List<u16>>,
    #[command(flatten)]
    access: AccessSettings,
}

const EXAMPLE: &str = "Example:
  ENDPOINT=talos://192.0.2.10 UNTIL=maintenance TIMEOUT_SECONDS=900 wait-for-endpoint";

fn main() -> ExitCode {
    tinplate_action::run(Wait::run)
}

impl Wait {
    fn run(self) -> anyhow::Result<()> {
        let until = self.until;
        let targets = self.targets()?;
        let access = self.access.load()?;
        // Only a check: credentials that cannot be used must fail now, not at the timeout.
        access.credentials()?;
        // The handshake shows the other states. These two take a call.
        if matches!(until, Until::Running | Until::Ready) {
            access.require_identity().with_context(|| format!("UNTIL={until}"))?;
        }
        let statuses = self.http_status.map(|List(statuses)| statuses);
        Watch { targets, until, statuses, access: Arc::new(access) }.run()
    }

    /// `ENDPOINT`, then `TALOS_ENDPOINT`. Each must be able to reach the state that is waited for.
    fn targets(&self) -> anyhow::Result<Vec<Target>> {
        let mut targets = Vec::new();
        if let Some(List(listed)) = &self.endpoint {
            targets.extend_from_slice(listed);
        }
        if let Some(List(nodes)) = &self.talos_endpoint {
            targets.extend(nodes.iter().cloned().map(Target::Talos));
        }
        let until = self.until;
        for target in &targets {
            ensure!(
                !until.is_stage() || matches!(target, Target::Talos(_)),
                "UNTIL={until} is a stage of Talos; write talos:// for {target}"
            );
        }
        Ok(targets)
    }
}
