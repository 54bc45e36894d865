//! The `tinplate run` that provisions the machine and then keeps it on.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::time::{Duration, Instant};

use anyhow::{bail, ensure};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use tinplate_vm::process::Tethered;

use super::console::Console;
use super::verbosity::Verbosity;

/// How soon a signal is noticed.
const POLL_INTERVAL: Duration = Duration::from_millis(200);
/// How long `tinplate run` is given to delete the machine's disk before it is killed.
const STOP_TIMEOUT: Duration = Duration::from_secs(30);

/// A running machine, which is switched off when this is dropped.
pub struct Machine {
    tinplate: Tethered,
    lines: Receiver<String>,
    signals: StopSignals,
    /// All that `tinplate run` has printed, which includes the serial console.
    pub console: Console,
}

impl Machine {
    /// Starts `tinplate`, whose `--console` keeps the machine on for as long as stdin is open.
    pub fn start(mut tinplate: Command) -> anyhow::Result<Self> {
        let signals = StopSignals::catch()?;
        let (reader, writer) = std::io::pipe()?;
        tinplate.stdin(Stdio::piped()).stdout(writer.try_clone()?).stderr(writer);
        let tinplate = Tethered::spawn(&mut tinplate)?;
        let (sender, lines) = channel();
        // A read from the pipe cannot time out, but a wait for the channel can.
        std::thread::spawn(move || {
            let mut lines = BufReader::new(reader).lines().map_while(Result::ok);
            lines.try_for_each(|line| sender.send(line))
        });
        Ok(Self { tinplate, lines, signals, console: Console::default() })
    }

    /// Follows the run until `kubeadm join` has succeeded. `tinplate run` sets the time limits.
    pub fn await_join(&mut self, verbosity: Verbosity) -> anyhow::Result<()> {
        while !self.console.has_joined() {
            self.read_line(verbosity)?;
        }
        Ok(())
    }

    /// Lets `time` pass, unless the machine fails first.
    pub fn watch_for(&mut self, time: Duration) -> anyhow::Result<()> {
        let deadline = Instant::now() + time;
        while Instant::now() < deadline {
            self.read_line(Verbosity::Quiet)?;
        }
        Ok(())
    }

    /// Whether a signal has asked the demo to stop.
    pub fn is_interrupted(&self) -> bool {
        self.signals.has_arrived.load(Ordering::SeqCst)
    }

    /// Takes in the next line, if one comes soon.
    fn read_line(&mut self, verbosity: Verbosity) -> anyhow::Result<()> {
        ensure!(!self.is_interrupted(), "interrupted");
        match self.lines.recv_timeout(POLL_INTERVAL) {
            Ok(line) => {
                verbosity.print(&line);
                self.console.read(&line)
            }
            Err(RecvTimeoutError::Timeout) => Ok(()),
            Err(RecvTimeoutError::Disconnected) => bail!("`tinplate run` ended too early"),
        }
    }
}

impl Drop for Machine {
    fn drop(&mut self) {
        let tinplate = &mut self.tinplate.0;
        let _ = kill(Pid::from_raw(tinplate.id().cast_signed()), Signal::SIGTERM);
        let deadline = Instant::now() + STOP_TIMEOUT;
        while matches!(tinplate.try_wait(), Ok(None)) && Instant::now() < deadline {
            std::thread::sleep(POLL_INTERVAL);
        }
    }
}

/// While this exists, Ctrl-C and its like only set a flag. Ending at once would stop the servers
/// and the machine too, but would leave their files behind.
struct StopSignals {
    has_arrived: Arc<AtomicBool>,
    is_dropped: Arc<AtomicBool>,
}

impl StopSignals {
    fn catch() -> std::io::Result<Self> {
        let signals = Self { has_arrived: Arc::default(), is_dropped: Arc::default() };
        for signal in [SIGINT, SIGTERM, SIGHUP] {
            signal_hook::flag::register(signal, signals.has_arrived.clone())?;
            signal_hook::flag::register_conditional_default(signal, signals.is_dropped.clone())?;
        }
        Ok(signals)
    }
}

impl Drop for StopSignals {
    fn drop(&mut self) {
        self.is_dropped.store(true, Ordering::SeqCst);
    }
}
