//! A real server, on loopback.

use std::fs::File;
use std::net::TcpStream;
use std::time::{Duration, Instant};

use anyhow::ensure;
use tinplate_vm::process::{Tethered, free_port};

use crate::Workshop;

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
    pub fn start(shop: &Workshop, name: &str, config: &str, command: &str) -> anyhow::Result<Self> {
        let port = free_port()?;
        std::fs::write(shop.path(name), config.replace("PORT", &port.to_string()))?;
        let log_path = shop.path(&format!("{name}.out"));
        let log = File::create(&log_path)?;
        let mut shell = shop.shell(&format!("exec {command}"));
        let mut process = Tethered::spawn(shell.stdout(log.try_clone()?).stderr(log))?;
        let deadline = Instant::now() + Duration::from_secs(60);
        while TcpStream::connect(("127.0.0.1", port)).is_err() {
            let starting = process.0.try_wait()?.is_none() && Instant::now() < deadline;
            ensure!(starting, "{command} did not start:\n{}", std::fs::read_to_string(&log_path)?);
            std::thread::sleep(Duration::from_millis(10));
        }
        Ok(Self { _process: process, port })
    }
}
