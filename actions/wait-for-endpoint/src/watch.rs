//! Watching all targets at once, until each has reached the state or the time is up.

use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::{Duration, Instant};

use anyhow::anyhow;
use tinplate_action::{log, units};
use tinplate_talos::Access;

use crate::probe::{Observation, Probe, Target, Until};

/// The pause between two looks at a target.
const POLL_INTERVAL: Duration = Duration::from_millis(200);
/// The time that is kept for a last look at a server that asks for too long a wait.
const TIME_FOR_LAST_LOOK: Duration = Duration::from_secs(1);

/// One wait, for any number of targets.
pub struct Watch {
    pub targets: Vec<Target>,
    pub until: Until,
    /// The HTTP statuses that count as up, in place of 200 to 399.
    pub statuses: Option<Vec<u16>>,
    pub access: Arc<Access>,
}

/// What a target's thread sends after each look.
struct Update {
    target_index: usize,
    observation: Observation,
}

impl Watch {
    /// Logs each change. A target that has reached the state is not looked at again.
    pub fn run(&self) -> anyhow::Result<()> {
        let (sender, updates) = mpsc::channel();
        for target_index in 0..self.targets.len() {
            self.start_polling(target_index, sender.clone())?;
        }

        let started = Instant::now();
        let until = self.until;
        let mut latest = vec![Observation::inconclusive("no answer yet"); self.targets.len()];
        while !latest.iter().all(|observation| observation.is_in(until)) {
            let Some(Update { target_index, observation }) = self.next_update(&updates) else {
                return Err(self.timeout_error(&latest, started.elapsed()));
            };
            let target = &self.targets[target_index];
            let description = &observation.description;
            if observation.is_in(until) {
                let time = units::time(started.elapsed());
                log::info(format_args!(
                    "{target} has reached the state {until} after {time}: {description}"
                ));
            } else if *description != latest[target_index].description {
                log::info(format_args!("waiting: {target}: {description}"));
            }
            latest[target_index] = observation;
        }
        Ok(())
    }

    /// A look may block for longer than the time that is left. Each target has a thread, which can
    /// then be abandoned.
    fn start_polling(&self, target_index: usize, updates: Sender<Update>) -> std::io::Result<()> {
        let probe = Probe {
            target: self.targets[target_index].clone(),
            until: self.until,
            statuses: self.statuses.clone(),
            access: self.access.clone(),
        };
        std::thread::Builder::new().spawn(move || poll(&probe, target_index, &updates))?;
        Ok(())
    }

    /// `None` once the time is up.
    fn next_update(&self, updates: &Receiver<Update>) -> Option<Update> {
        let time_left = self.access.time_left();
        if time_left.is_zero() {
            return None;
        }
        updates.recv_timeout(time_left).ok()
    }

    fn timeout_error(&self, latest: &[Observation], waited: Duration) -> anyhow::Error {
        let mut outstanding = Vec::new();
        for (target, observation) in self.targets.iter().zip(latest) {
            if !observation.is_in(self.until) {
                outstanding.push(format!("{target}: {}", observation.description));
            }
        }
        anyhow!(
            "gave up after {} of waiting for the state {}; last seen: {}; check the machine's \
             console, or raise TIMEOUT_SECONDS",
            units::time(waited),
            self.until,
            outstanding.join("; ")
        )
    }
}

/// Looks at a target until it has reached the state, or nobody listens any more.
fn poll(probe: &Probe, target_index: usize, updates: &Sender<Update>) {
    loop {
        let mut observation = probe.look();
        if observation.is_in(probe.until) {
            let _ = updates.send(Update { target_index, observation });
            return;
        }
        let pause = pause_after(&mut observation, probe.access.time_left());
        if updates.send(Update { target_index, observation }).is_err() {
            return;
        }
        std::thread::sleep(pause);
    }
}

/// How long to wait before the next look. A wait that the server asked for is added to the
/// description, so that the log explains the silence.
fn pause_after(observation: &mut Observation, time_left: Duration) -> Duration {
    let Some(retry_after) = observation.retry_after else { return POLL_INTERVAL };
    observation.description += &format!(", and {retry_after}");
    if retry_after.delay() < time_left {
        return retry_after.delay().max(POLL_INTERVAL);
    }
    observation.description += ", which is more than is left of TIMEOUT_SECONDS";
    match time_left.checked_sub(TIME_FOR_LAST_LOOK) {
        Some(until_last_look) => until_last_look.max(POLL_INTERVAL),
        // This was the last look, so the pause outlasts the action.
        None => retry_after.delay(),
    }
}
