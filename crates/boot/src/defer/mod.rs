//! Leaving the running system only after the agent has reported the action's success.
//!
//! The agent reports once the container has exited and been removed. So the action starts a second
//! copy of itself, which leaves the container's cgroups, says so, and waits for the action to end:
//!
//! ```text
//! action ── starts ──▶ waiter: leaves the cgroups, locks its memory
//! action ◀─ "ready" ── waiter
//! action ─── "go" ───▶ waiter
//! action exits ──────▶ waiter: sleeps, syncs, jumps
//! ```
//!
//! An action that dies before "go" takes the jump with it.

mod cgroup;

use std::fs::{File, OpenOptions};
use std::io::{self, Read, Write};
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, anyhow, ensure};
use nix::sys::mman::{MlockAllFlags, mlockall};
use nix::sys::reboot::{RebootMode, reboot};
use nix::unistd;
use tinplate_action::{Advise, log};

/// The waiter's `argv[0]`, by which it knows itself.
const WAITER: &str = "tinplate-deferred";
const READY: &str = "ready";
const GO: &str = "go";
/// The inode number that the kernel gives its first PID namespace.
const HOST_PID_NAMESPACE: u64 = 0xefff_fffc;
const CAP_SYS_BOOT: u32 = 22;

/// A way to leave the running system.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Jump {
    /// To the kernel that has been loaded.
    Kexec,
    /// Through the firmware.
    Reboot,
    /// To no system at all.
    PowerOff,
}

impl Jump {
    /// Its name in logs.
    pub fn name(self) -> &'static str {
        match self {
            Self::Kexec => "kexec",
            Self::Reboot => "reboot",
            Self::PowerOff => "poweroff",
        }
    }

    /// Returns only if the kernel refuses.
    fn now(self) -> anyhow::Error {
        unistd::sync();
        let Err(error) = reboot(match self {
            Self::Kexec => RebootMode::RB_KEXEC,
            Self::Reboot => RebootMode::RB_AUTOBOOT,
            Self::PowerOff => RebootMode::RB_POWER_OFF,
        });
        anyhow!("the kernel refused the {}: {error}; restart the machine by its BMC", self.name())
    }
}

/// Parses `WAIT_SECONDS`, where anything below 1 means at once.
pub fn wait_seconds(text: &str) -> Result<Duration, String> {
    let is_negative = text.parse::<i64>().is_ok_and(|seconds| seconds < 0);
    if is_negative { Ok(Duration::ZERO) } else { tinplate_action::settings::seconds(text) }
}

/// Fails, saying what the template lacks, unless this process can restart the machine.
pub fn ensure_possible() -> anyhow::Result<()> {
    let status = std::fs::read_to_string("/proc/self/status").context("/proc is not mounted")?;
    let namespace = std::fs::metadata("/proc/self/ns/pid").map(|link| link.ino());
    ensure!(
        namespace.unwrap_or(HOST_PID_NAMESPACE) == HOST_PID_NAMESPACE,
        "the action is not in the host's PID namespace, so it cannot restart the machine; add \
         `pid: host` to it in the template (--pid=host for docker run)"
    );
    let capabilities = status.lines().find_map(|line| line.strip_prefix("CapEff:"));
    let capabilities = capabilities.and_then(|hex| u64::from_str_radix(hex.trim(), 16).ok());
    ensure!(
        capabilities.is_some_and(|set| set >> CAP_SYS_BOOT & 1 == 1),
        "the action lacks CAP_SYS_BOOT, so it cannot restart the machine; run it privileged"
    );
    Ok(())
}

/// Arranges for `jump` to happen `wait` after this process has exited, which it should do next.
/// With no wait it jumps here and now.
pub fn schedule(jump: Jump, wait: Duration) -> anyhow::Result<()> {
    if wait.is_zero() {
        log::warn(format_args!("{} now: the agent cannot report this action", jump.name()));
        return Err(jump.now());
    }
    start_waiter(jump, wait)
        .with_context(|| format!("cannot defer the {}", jump.name()))
        .advise("run the action privileged with `pid: host`, or set WAIT_SECONDS=0")?;
    log::info(format_args!("{} follows {} s after this action exits", jump.name(), wait.as_secs()));
    Ok(())
}

fn start_waiter(jump: Jump, wait: Duration) -> anyhow::Result<()> {
    // The runtime waits for the action's own pipes to close, so the waiter gets none of them.
    let mut waiter = Command::new("/proc/self/exe")
        .arg0(WAITER)
        .args([jump.name(), &wait.as_secs().to_string()])
        .env_clear()
        .current_dir("/")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()?;
    let (mut orders, answer) = waiter.stdin.take().zip(waiter.stdout.take()).context("no pipes")?;
    let answer = io::read_to_string(answer)?;
    ensure!(answer == READY, "{}", if answer.is_empty() { "its process died" } else { &answer });
    orders.write_all(GO.as_bytes())?;
    // The pipe closes when this process exits, and that starts the wait.
    std::mem::forget(orders);
    Ok(())
}

/// Becomes the waiter and never returns, if this process was started as one. An action that calls
/// [`schedule`] must call this first in `main`.
pub fn serve_if_waiter() {
    let args: Vec<_> = std::env::args_os().collect();
    let [name, jump, seconds] = &args[..] else { return };
    let jump = [Jump::Kexec, Jump::Reboot, Jump::PowerOff].into_iter().find(|it| jump == it.name());
    let seconds = seconds.to_str().and_then(|seconds| seconds.parse().ok());
    if let (true, Some(jump), Some(seconds)) = (name == WAITER, jump, seconds) {
        let mut kernel_log = KernelLog::open();
        let error = wait_and_jump(jump, seconds, &mut kernel_log);
        kernel_log.write(3, &format!("{error:#}"));
        std::process::exit(1);
    }
}

fn wait_and_jump(jump: Jump, seconds: u64, kernel_log: &mut KernelLog) -> anyhow::Error {
    let mut detach = || {
        let _ = unistd::setsid();
        let left = cgroup::leave();
        // The image, and this program's file with it, is removed during the wait.
        let _ = mlockall(MlockAllFlags::MCL_CURRENT);
        let answer = left.as_ref().map_or_else(|error| format!("{error:#}"), |()| READY.to_owned());
        io::stdout().write_all(answer.as_bytes()).and_then(|()| io::stdout().flush())?;
        unistd::dup2_stdout(io::stderr())?;
        left?;
        let mut order = String::new();
        io::stdin().read_to_string(&mut order)?;
        ensure!(order == GO, "the action did not finish");
        kernel_log.write(5, &format!("{} in {seconds} s", jump.name()));
        Ok(())
    };
    if let Err(error) = detach() {
        return error.context(format!("the {} is called off", jump.name()));
    }
    std::thread::sleep(Duration::from_secs(seconds));
    jump.now()
}

/// The only log that outlives the container.
struct KernelLog(Option<File>);

impl KernelLog {
    fn open() -> Self {
        let open = |path| OpenOptions::new().write(true).open(path).ok();
        Self(["/dev/kmsg", "/proc/1/root/dev/kmsg"].into_iter().find_map(open))
    }

    fn write(&mut self, level: u8, message: &str) {
        if let Some(log) = &mut self.0 {
            let _ = log.write_all(format!("<{level}>tinplate: {message}\n").as_bytes());
        }
    }
}
