//! Watching the machine's serial console, through the installer and into the installed system.

use std::collections::VecDeque;
use std::net::SocketAddr;
use std::time::Duration;

use anyhow::{bail, ensure};
use tinplate_vm::Machine;
use tokio::time::{Instant, timeout, timeout_at};

use super::terminal::{quote, say};

/// How the machine left the installer.
#[derive(Clone, Copy)]
pub enum Departure {
    Kexec,
    Reboot,
    PowerOff,
}

impl Departure {
    /// What the installer's kernel prints last.
    fn message(self) -> &'static str {
        match self {
            Self::Kexec => "Starting new kernel",
            Self::Reboot => "reboot: Restarting system",
            Self::PowerOff => "reboot: Power down",
        }
    }

    fn announced_by(line: &str) -> Option<Self> {
        let all = [Self::Kexec, Self::Reboot, Self::PowerOff];
        all.into_iter().find(|departure| line.contains(departure.message()))
    }
}

/// Words on the console that mean that the installed system will not start, each with the reason.
const FAILURES: [(&str, &str); 6] = [
    ("Kernel panic", "the installed system's kernel panicked"),
    ("tinplate installer", "the machine started the installer again, not its disk"),
    ("bad shim signature", "Secure Boot refused the installed system's kernel"),
    ("Security Violation", "Secure Boot refused the installed system's boot loader"),
    ("No bootable", "the firmware found nothing to boot"),
    ("UEFI Interactive Shell", "the firmware found nothing to boot"),
];
/// Beyond `WAIT_SECONDS`, for syncing and shutting devices down.
const JUMP_TIME: Duration = Duration::from_secs(60);
/// A system that has been silent for this long is taken to have finished starting.
const QUIET_TIME: Duration = Duration::from_secs(15);
/// The time that the last typed line is given for its answer.
const ANSWER_TIME: Duration = Duration::from_secs(3);
/// How many of the installer's lines are kept, to be shown if it fails.
const KEPT_LINES: usize = 30;

/// A machine's console. The machine is switched off when this is dropped.
pub struct Console {
    machine: Machine,
    recent: VecDeque<String>,
    /// Whether the installer's own lines are shown too.
    shows_all: bool,
}

impl Console {
    pub fn new(machine: Machine, shows_all: bool) -> Self {
        Self { machine, recent: VecDeque::new(), shows_all }
    }

    /// Where the installer's Docker will answer.
    pub fn docker(&self) -> SocketAddr {
        self.machine.docker
    }

    /// Types the lines of stdin and shows the answers, until stdin ends.
    pub async fn attach(&mut self) -> anyhow::Result<()> {
        say("The serial console takes your lines now; Ctrl-D switches the machine off");
        let (keyboard, mut typed) = tokio::sync::mpsc::unbounded_channel();
        std::thread::spawn(move || {
            std::io::stdin().lines().map_while(Result::ok).try_for_each(|line| keyboard.send(line))
        });
        loop {
            tokio::select! {
                line = self.machine.console.recv() => match line {
                    Some(line) => quote(line),
                    None => return Ok(()),
                },
                line = typed.recv() => match line {
                    Some(line) => self.machine.type_line(&line)?,
                    None => break,
                },
            }
        }
        let deadline = Instant::now() + ANSWER_TIME;
        while let Ok(Some(line)) = timeout_at(deadline, self.machine.console.recv()).await {
            quote(line);
        }
        Ok(())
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

    /// Waits for the installer's end. Gives `None` if the machine stopped without a word.
    async fn departure(&mut self) -> Option<Departure> {
        loop {
            let line = self.machine.console.recv().await?;
            // A deferred jump logs to the kernel, since its container is gone by then.
            if self.shows_all || line.contains("] tinplate: ") {
                quote(&line);
            }
            let departure = Departure::announced_by(&line);
            self.recent.push_back(line);
            self.recent.drain(..self.recent.len().saturating_sub(KEPT_LINES));
            if departure.is_some() {
                return departure;
            }
        }
    }

    /// Waits for the jump that is due after `wait`.
    pub async fn await_departure(&mut self, wait: Duration) -> anyhow::Result<Departure> {
        say("Waiting for the machine to leave the installer");
        let Ok(Some(departure)) = timeout(wait + JUMP_TIME, self.departure()).await else {
            bail!("the machine never jumped; its console ended with:\n{}", self.tail());
        };
        say(format_args!("The installer is gone ({})", departure.message()));
        Ok(departure)
    }

    /// Shows the new system until it has printed all of `expected`, or with nothing expected until
    /// it falls silent.
    pub async fn follow_boot(
        &mut self,
        limit: Duration,
        expected: &[String],
    ) -> anyhow::Result<()> {
        let deadline = Instant::now() + limit;
        let mut missing: Vec<_> = expected.iter().collect();
        let mut silent = true;
        while expected.is_empty() || !missing.is_empty() {
            let until = if expected.is_empty() {
                deadline.min(Instant::now() + QUIET_TIME)
            } else {
                deadline
            };
            let Ok(line) = timeout_at(until, self.machine.console.recv()).await else { break };
            let Some(line) = line else {
                bail!("the machine reset or stopped while its system was starting")
            };
            if line.trim().is_empty() {
                continue;
            }
            quote(&line);
            if let Some((_, failure)) = FAILURES.iter().find(|(words, _)| line.contains(words)) {
                bail!(*failure);
            }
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
