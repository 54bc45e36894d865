//! Running other programs.

use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use anyhow::{Context, ensure};
use nix::sys::signal::Signal;

/// Runs `command` to its end and returns what it printed. A failure carries its last words.
pub fn output(command: &mut Command) -> anyhow::Result<String> {
    let name = command.get_program().display().to_string();
    let output =
        command.stdin(Stdio::null()).output().with_context(|| format!("cannot run {name}"))?;
    let [stdout, stderr] =
        [output.stdout, output.stderr].map(|it| String::from_utf8_lossy(&it).into_owned());
    let said: Vec<_> = stdout.lines().chain(stderr.lines()).collect();
    let last_words = said[said.len().saturating_sub(12)..].join("\n");
    ensure!(output.status.success(), "{command:?} failed ({}):\n{last_words}", output.status);
    Ok(stdout)
}

/// A child that is killed when this is dropped, or when the thread that started it dies.
#[derive(Debug)]
pub struct Tethered(pub Child);

impl Tethered {
    /// Starts `command`.
    #[allow(unsafe_code)]
    pub fn spawn(command: &mut Command) -> anyhow::Result<Self> {
        let tether = || Ok(nix::sys::prctl::set_pdeathsig(Signal::SIGKILL)?);
        // SAFETY: the hook makes one system call, and neither allocates nor locks.
        let child = unsafe { command.pre_exec(tether) }.spawn();
        child.map(Self).with_context(|| format!("cannot start {}", command.get_program().display()))
    }
}

impl Drop for Tethered {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// `text` as one word of a shell command.
pub fn shell_quote(text: impl std::fmt::Display) -> String {
    format!("'{}'", text.to_string().replace('\'', "'\\''"))
}

/// A loopback port that was free a moment ago.
pub fn free_port() -> std::io::Result<u16> {
    Ok(std::net::TcpListener::bind("127.0.0.1:0")?.local_addr()?.port())
}
