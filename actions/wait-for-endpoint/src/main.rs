//! Waits for ports, URLs and Talos nodes to come up, go down or reach a stage.

mod probe;

use std::process::ExitCode;
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use anyhow::{Context, bail, ensure};
use tinplate_action::settings::List;
use tinplate_action::{log, units};
use tinplate_talos::{AccessSettings, Endpoint};

use crate::probe::{Probe, Sighting, Target, Until};

const PAUSE: Duration = Duration::from_millis(200);
/// The time that is kept for a last look at a server that asks for too long a wait.
const LAST_LOOK: Duration = Duration::from_secs(1);

/// Waits for ports, URLs and Talos nodes to come up, go down or reach a stage.
#[derive(clap::Parser)]
#[command(version, after_help = EXAMPLE)]
struct Wait {
    /// A list of tcp://host:port, host:port, http(s)://… and talos://host; all are waited for
    #[arg(long, env)]
    endpoint: Option<List<Target>>,
    /// Talos nodes, as with talos:// in ENDPOINT
    #[arg(long, env)]
    talos_endpoint: Option<List<Endpoint>>,
    /// up or down; for Talos also maintenance, configured, and with credentials running or ready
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
        let nodes = self.talos_endpoint.into_iter().flat_map(|list| list.0).map(Target::Talos);
        let targets: Vec<_> = self.endpoint.into_iter().flat_map(|it| it.0).chain(nodes).collect();
        ensure!(
            !targets.is_empty(),
            "ENDPOINT or TALOS_ENDPOINT must be set; --help has an example"
        );
        let until = self.until;
        if let Some(other) = targets.iter().find(|target| !matches!(target, Target::Talos(_))) {
            ensure!(
                !until.is_stage(),
                "UNTIL={until} is a stage of Talos; write talos:// for {other}"
            );
        }
        let access = Arc::new(self.access.load()?);
        access.credentials()?;
        if matches!(until, Until::Running | Until::Ready) {
            access.require_identity().with_context(|| format!("UNTIL={until}"))?;
        }

        let (report, reports) = mpsc::channel();
        for (index, target) in targets.iter().cloned().enumerate() {
            let statuses = self.http_status.clone().map(|list| list.0);
            let (probe, report) =
                (Probe { target, until, statuses, access: access.clone() }, report.clone());
            // A probe may block for longer than the time that is left, and is then abandoned.
            std::thread::Builder::new().spawn(move || {
                loop {
                    let mut sighting = probe.look();
                    let pause = pause_after(&mut sighting, probe.access.time_left());
                    let is_reached = sighting.is_reached;
                    if report.send((index, sighting)).is_err() || is_reached {
                        break;
                    }
                    std::thread::sleep(pause);
                }
            })?;
        }

        let started = Instant::now();
        let silence =
            Sighting { is_reached: false, seen: "no answer yet".into(), retry_after: None };
        let mut last = vec![silence; targets.len()];
        while last.iter().any(|sighting| !sighting.is_reached) {
            let left = Some(access.time_left()).filter(|left| !left.is_zero());
            let Some((index, sighting)) = left.and_then(|left| reports.recv_timeout(left).ok())
            else {
                let missing = targets.iter().zip(&last).filter(|(_, last)| !last.is_reached);
                let missing = missing.map(|(target, last)| format!("{target}: {}", last.seen));
                bail!(
                    "gave up after {} of waiting for the state {until}; last seen: {}; check the \
                     machine's console, or raise TIMEOUT_SECONDS",
                    units::time(started.elapsed()),
                    missing.collect::<Vec<_>>().join("; ")
                );
            };
            let (target, seen) = (&targets[index], &sighting.seen);
            if sighting.is_reached {
                let time = units::time(started.elapsed());
                log::info(format_args!(
                    "{target} has reached the state {until} after {time}: {seen}"
                ));
            } else if *seen != last[index].seen {
                log::info(format_args!("waiting: {target}: {seen}"));
            }
            last[index] = sighting;
        }
        Ok(())
    }
}

/// How long to wait before the next look. A wait that the server asked for is added to what was
/// seen, so that the log explains the silence.
fn pause_after(sighting: &mut Sighting, time_left: Duration) -> Duration {
    let Some(asked) = sighting.retry_after.filter(|_| !sighting.is_reached) else { return PAUSE };
    sighting.seen += &format!(", and {asked}");
    if asked.delay() < time_left {
        return asked.delay().max(PAUSE);
    }
    sighting.seen += ", which is more than is left of TIMEOUT_SECONDS";
    time_left.checked_sub(LAST_LOOK).map_or(asked.delay(), |pause| pause.max(PAUSE))
}
