//! A real server, on loopback.

use std::fs::File;
use std::net::TcpStream;
use std::time::{Duration, Instant};

use anyhow::bail;
use tinplate_vm::process::{Tethered, free_port};

use crate::WorkDir;

const START_TIMEOUT: Duration = Duration::from_secs(60);
const POLL_INTERVAL: Duration = Duration::from_millis(10);

/// A server that stops when this is dropped.
#[derive(Debug)]
pub struct Service {
    _process: Tethered,
    /// The loopback port that it listens on.
    pub port: u16,
}

impl Service {
    /// Writes `config` to the file `name`, runs `command` and waits until it listens. `PORT` in
    /// the config stands for a free port. What the server prints goes to `<name>.out`.
    pub fn start(
        work_dir: &WorkDir,
        name: &str,
        config: &str,
        command: &str,
    ) -> anyhow::Result<Self> {
        let port = free_port()?;
        std::fs::write(work_dir.path(name), config.replace("PORT", &port.to_string()))?;
        let log_path = work_dir.path(&format!("{name}.out"));
        let log = File::create(&log_path)?;
        // With `exec`, the process that is killed later is the server and not its shell.
        let mut shell = work_dir.shell(&format!("exec {command}"));
        let mut process = Tethered::spawn(shell.stdout(log.try_clone()?).stderr(log))?;
        let deadline = Instant::now() + START_TIMEOUT;
        while TcpStream::connect(("127.0.0.1", port)).is_err() {
            let has_exited = process.0.try_wait()?.is_some();
            if has_exited || Instant::now() >= deadline {
                bail!("{command} did not start:\n{}", std::fs::read_to_string(&log_path)?);
            }
            std::thread::sleep(POLL_INTERVAL);
        }
        Ok(Self { _process: process, port })
    }
}
