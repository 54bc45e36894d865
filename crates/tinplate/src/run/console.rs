//! Watching the machine's serial console, through the installer and into the installed system.

use std::collections::VecDeque;
use std::time::Duration;

use anyhow::{bail, ensure};
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::time::{Instant, timeout, timeout_at};

use super::report::{quote, say};

/// The installer kernel's last words.
const FAREWELLS: [&str; 3] =
    ["Starting new kernel", "reboot: Restarting system", "reboot: Power down"];
/// Beyond `WAIT_SECONDS`, for syncing and shutting devices down.
const JUMP_TIME: Duration = Duration::from_secs(60);
/// A system that has been silent for this long is taken to have finished starting.
const QUIET_TIME: Duration = Duration::from_secs(15);

pub struct Console<'a> {
    lines: &'a mut UnboundedReceiver<String>,
    recent: VecDeque<String>,
}

impl<'a> Console<'a> {
    pub fn new(lines: &'a mut UnboundedReceiver<String>) -> Self {
        Self { lines, recent: VecDeque::new() }
    }

    /// The installer's latest lines.
    pub fn tail(&self) -> String {
        Vec::from(self.recent.clone()).join("\n")
    }

    /// Runs `work`, unless the machine leaves the installer first.
    pub async fn during<T>(&mut self, work: impl Future<Output = T>) -> Option<T> {
        tokio::select! {
            biased;
            _ = self.departure() => None,
            result = work => Some(result),
        }
    }

    /// Waits for the installer's end. Gives its farewell, or `None` if the machine just stopped.
    async fn departure(&mut self) -> Option<&'static str> {
        loop {
            let line = self.lines.recv().await?;
            if line.contains("] tinplate: ") {
                quote(&line);
            }
            let farewell = FAREWELLS.into_iter().find(|farewell| line.contains(farewell));
            self.recent.push_back(line);
            self.recent.drain(..self.recent.len().saturating_sub(30));
            if farewell.is_some() {
                return farewell;
            }
        }
    }

    /// Waits for the jump that is due after `wait`, and shows the new system until it has printed
    /// all of `expected`, or with nothing expected until it falls silent.
    pub async fn follow_boot(
        &mut self,
        wait: Duration,
        limit: Duration,
        expected: &[String],
    ) -> anyhow::Result<()> {
        say("Waiting for the machine to leave the installer");
        let Ok(Some(farewell)) = timeout(wait + JUMP_TIME, self.departure()).await else {
            bail!("the machine never jumped; its console ended with:\n{}", self.tail());
        };
        say(format_args!("The installer is gone ({farewell}); the serial console follows"));
        let deadline = Instant::now() + limit;
        let mut missing: Vec<_> = expected.iter().collect();
        let mut silent = true;
        while expected.is_empty() || !missing.is_empty() {
            let until = if expected.is_empty() {
                deadline.min(Instant::now() + QUIET_TIME)
            } else {
                deadline
            };
            let Ok(Some(line)) = timeout_at(until, self.lines.recv()).await else { break };
            quote(&line);
            ensure!(!line.contains("Kernel panic"), "the installed system's kernel panicked");
            missing.retain(|text| !line.contains(*text));
            silent = false;
        }
        if silent {
            say("The serial console stayed silent; --kernel-arg console=ttyS0 makes Linux use it");
        }
        ensure!(missing.is_empty(), "the installed system did not print {missing:?}");
        if !expected.is_empty() {
            say("The installed system printed all that was expected");
        }
        Ok(())
    }
}
