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
mod jump;
mod waiter;

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::time::Duration;

use anyhow::{Context, ensure};
use tinplate_action::{Advise, log};

pub use self::jump::Jump;
pub use self::waiter::serve_if_waiter;
#[allow(deprecated)]
pub use crate::deprecated::wait_seconds;

/// The inode number that the kernel gives its first PID namespace.
const HOST_PID_NAMESPACE: u64 = 0xefff_fffc;
/// The bit of the capability that `reboot` and `kexec_file_load` need.
const CAP_SYS_BOOT: u64 = 1 << 22;

/// Fails, saying what the template lacks, unless this process can restart the machine.
pub fn ensure_possible() -> anyhow::Result<()> {
    let status = fs::read_to_string("/proc/self/status").context("/proc is not mounted")?;
    // In any other PID namespace, the `reboot` system call only ends the container.
    ensure!(
        is_in_host_pid_namespace(),
        "the action is not in the host's PID namespace, so it cannot restart the machine; add \
         `pid: host` to it in the template (--pid=host for docker run)"
    );
    ensure!(
        effective_capabilities(&status) & CAP_SYS_BOOT != 0,
        "the action lacks CAP_SYS_BOOT, so it cannot restart the machine; run it privileged"
    );
    Ok(())
}

fn is_in_host_pid_namespace() -> bool {
    match fs::metadata("/proc/self/ns/pid") {
        Ok(namespace) => namespace.ino() == HOST_PID_NAMESPACE,
        // A kernel without PID namespaces has no such file.
        Err(_) => true,
    }
}

/// The capabilities that the text of `/proc/self/status` lists, as a set of bits.
fn effective_capabilities(status: &str) -> u64 {
    let hex = status.lines().find_map(|line| line.strip_prefix("CapEff:")).unwrap_or_default();
    u64::from_str_radix(hex.trim(), 16).unwrap_or(0)
}

/// Arranges for `jump` to happen `wait` after this process has exited, which it should do next.
/// With no wait it jumps here and now.
pub fn schedule(jump: Jump, wait: Duration) -> anyhow::Result<()> {
    if wait.is_zero() {
        log::warn(format_args!("{} now: the agent cannot report this action", jump.name()));
        let Err(error) = jump.perform();
        return Err(error);
    }
    waiter::start(jump, wait)
        .with_context(|| format!("cannot defer the {}", jump.name()))
        .advise("run the action privileged with `pid: host`, or set WAIT_SECONDS=0")?;
    log::info(format_args!("{} follows {} s after this action exits", jump.name(), wait.as_secs()));
    Ok(())
}
