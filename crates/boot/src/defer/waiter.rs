//! The process that outlives the action and then jumps, and the action's side of starting it.

use std::convert::Infallible;
use std::fs::{File, OpenOptions};
use std::io::{self, Read, Write};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, ensure};
use nix::sys::mman::{MlockAllFlags, mlockall};
use nix::unistd;

use super::cgroup;
use super::jump::Jump;

/// The waiter's `argv[0]`, by which it knows itself.
const WAITER_NAME: &str = "tinplate-deferred";
/// What the waiter writes to its standard output once it has left the container. Anything else is
/// an error's text.
const READY: &str = "ready";
/// What the action then writes to the waiter's standard input.
const GO: &str = "go";

/// Starts a waiter, and returns once that is sure to outlive this process.
pub fn start(jump: Jump, wait: Duration) -> anyhow::Result<()> {
    // The runtime waits for the action's own pipes to close, so the waiter gets none of them.
    let mut waiter = Command::new("/proc/self/exe")
        .arg0(WAITER_NAME)
        .args([jump.name(), &wait.as_secs().to_string()])
        .env_clear()
        .current_dir("/")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()?;
    let mut to_waiter = waiter.stdin.take().context("no pipes")?;
    let from_waiter = waiter.stdout.take().context("no pipes")?;

    let answer = io::read_to_string(from_waiter)?;
    ensure!(!answer.is_empty(), "its process died");
    ensure!(answer == READY, answer);
    to_waiter.write_all(GO.as_bytes())?;
    // The pipe must stay open until this process exits, since its closing starts the wait.
    std::mem::forget(to_waiter);
    Ok(())
}

/// Becomes the waiter and never returns, if this process was started as one. An action that calls
/// [`schedule`](super::schedule) must call this first in `main`.
pub fn serve_if_waiter() {
    let Some(waiter) = Waiter::from_arguments() else { return };
    let mut kernel_log = KernelLog::open();
    let Err(error) = waiter.wait_and_jump(&mut kernel_log);
    kernel_log.write(LogLevel::Error, &format!("{error:#}"));
    std::process::exit(1);
}

/// What [`start`] has asked of this process.
struct Waiter {
    jump: Jump,
    wait_seconds: u64,
}

impl Waiter {
    fn from_arguments() -> Option<Self> {
        let arguments: Vec<_> = std::env::args_os().collect();
        let [name, jump, seconds] = arguments.as_slice() else { return None };
        if name != WAITER_NAME {
            return None;
        }
        Some(Self {
            jump: Jump::from_name(jump.to_str()?)?,
            wait_seconds: seconds.to_str()?.parse().ok()?,
        })
    }

    fn wait_and_jump(&self, kernel_log: &mut KernelLog) -> anyhow::Result<Infallible> {
        let name = self.jump.name();
        detach()
            .and_then(|()| wait_for_action_to_exit())
            .with_context(|| format!("the {name} is called off"))?;
        kernel_log.write(LogLevel::Notice, &format!("{name} in {} s", self.wait_seconds));
        std::thread::sleep(Duration::from_secs(self.wait_seconds));
        self.jump.perform()
    }
}

/// Gets out of reach of the container's end, and tells the action whether that worked.
fn detach() -> anyhow::Result<()> {
    // In a session of its own, it misses the signals that are sent to the action's process group.
    let _ = unistd::setsid();
    let outcome = cgroup::leave();
    // The image, and this program's file with it, is removed during the wait.
    let _ = mlockall(MlockAllFlags::MCL_CURRENT);

    let answer = match &outcome {
        Ok(()) => READY.to_owned(),
        Err(error) => format!("{error:#}"),
    };
    io::stdout().write_all(answer.as_bytes())?;
    io::stdout().flush()?;
    // The action reads until the pipe closes. This closes it, since standard error is /dev/null.
    unistd::dup2_stdout(io::stderr())?;
    outcome
}

/// Returns when the action's end of the pipe closes. Fails if the action has not written [`GO`].
fn wait_for_action_to_exit() -> anyhow::Result<()> {
    let mut message = String::new();
    io::stdin().read_to_string(&mut message)?;
    ensure!(message == GO, "the action did not finish");
    Ok(())
}

/// The only log that outlives the container. If it cannot be opened, messages are dropped.
struct KernelLog(Option<File>);

/// A message's priority, as syslog numbers them.
#[derive(Clone, Copy)]
enum LogLevel {
    Error = 3,
    Notice = 5,
}

impl KernelLog {
    fn open() -> Self {
        let open = |path| OpenOptions::new().write(true).open(path).ok();
        // The second path is the host's node, for a container that has none.
        Self(["/dev/kmsg", "/proc/1/root/dev/kmsg"].into_iter().find_map(open))
    }

    fn write(&mut self, level: LogLevel, message: &str) {
        if let Some(file) = &mut self.0 {
            // Each write is one record, so the line is put together first.
            let line = format!("<{}>tinplate: {message}\n", level as u8);
            let _ = file.write_all(line.as_bytes());
        }
    }
}
