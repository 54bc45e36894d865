//! Running other programs.

use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use anyhow::{Context, bail};
use nix::sys::signal::Signal;

/// How many lines of a failed program's output go into the error.
const ERROR_TAIL_LINES: usize = 12;

/// Runs `command` to its end and returns its standard output. If it fails, the error has the last
/// lines that it printed.
pub fn output(command: &mut Command) -> anyhow::Result<String> {
    let name = command.get_program().display().to_string();
    let output =
        command.stdin(Stdio::null()).output().with_context(|| format!("cannot run {name}"))?;
    let stdout = String::from_utf8_lossy(&output.stdout).into_owned();
    if output.status.success() {
        return Ok(stdout);
    }
    let stderr = String::from_utf8_lossy(&output.stderr);
    let lines: Vec<_> = stdout.lines().chain(stderr.lines()).collect();
    let tail = lines[lines.len().saturating_sub(ERROR_TAIL_LINES)..].join("\n");
    bail!("{command:?} failed ({}):\n{tail}", output.status)
}

/// A child that is killed when this is dropped, or when the thread that started it dies.
#[derive(Debug)]
pub struct Tethered(pub Child);

impl Tethered {
    /// Starts `command`.
    #[allow(unsafe_code)]
    pub fn spawn(command: &mut Command) -> anyhow::Result<Self> {
        let die_with_parent = || Ok(nix::sys::prctl::set_pdeathsig(Signal::SIGKILL)?);
        // SAFETY: the hook makes one system call, and neither allocates nor locks.
        let child = unsafe { command.pre_exec(die_with_parent) }.spawn();
        child.map(Self).with_context(|| format!("cannot start {}", command.get_program().display()))
    }
}

impl Drop for Tethered {
    fn drop(&mut self) {
        // It may have ended already.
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
