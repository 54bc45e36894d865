//! Stops the action promptly on SIGTERM, SIGINT or SIGHUP, also as a container's first process.
//!
//! Actions are written so that stopping between any two system calls is safe. The stop therefore
//! does not wait for the job; it runs the registered clean-ups and exits.

use std::sync::{Mutex, PoisonError};

use anyhow::Context;
use nix::sys::signal::{SigSet, Signal};

use crate::log;

struct Stop {
    clean_ups: Vec<fn()>,
    consequence: String,
}

static STOP: Mutex<Stop> = Mutex::new(Stop { clean_ups: Vec::new(), consequence: String::new() });

/// Must be called before any thread starts, since threads inherit the blocked signals.
pub(crate) fn watch() -> anyhow::Result<()> {
    let signals = SigSet::from_iter([Signal::SIGTERM, Signal::SIGINT, Signal::SIGHUP]);
    signals.thread_block().context("cannot block signals")?;
    let wait = move || {
        let Ok(signal) = signals.wait() else { return };
        let stop = STOP.lock().unwrap_or_else(PoisonError::into_inner);
        stop.clean_ups.iter().rev().for_each(|clean_up| clean_up());
        log::failure(format_args!(
            "stopped by {signal} before the job was done{}; run the action again, with a longer \
             timeout if the agent stopped it",
            stop.consequence
        ));
        std::process::exit(1);
    };
    std::thread::Builder::new().spawn(wait).context("cannot start a thread")?;
    Ok(())
}

/// Registers a quick clean-up for a stop by signal. The latest runs first.
pub fn on_stop(clean_up: fn()) {
    STOP.lock().unwrap_or_else(PoisonError::into_inner).clean_ups.push(clean_up);
}

/// Says what a stop from now on would leave behind, for the last log line.
pub fn stop_leaves(state: impl std::fmt::Display) {
    STOP.lock().unwrap_or_else(PoisonError::into_inner).consequence = format!(": {state}");
}
