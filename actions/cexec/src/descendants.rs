//! Ending whatever the command has left running, which would keep the target mounted.

use std::fs;
use std::time::{Duration, Instant};

use anyhow::Context;
use nix::sys::prctl;
use nix::sys::signal::{Signal, kill};
use nix::sys::wait::{WaitPidFlag, WaitStatus, waitpid};
use nix::unistd::Pid;
use tinplate_action::log;

/// The time between SIGTERM and SIGKILL. The agent kills the action 5 s after its own SIGTERM, and
/// the filesystems must be synced by then too.
const KILL_AFTER: Duration = Duration::from_secs(2);
/// Even SIGKILL does not end a process that is stuck in the kernel.
const GIVE_UP_AFTER: Duration = Duration::from_secs(4);
const POLL_INTERVAL: Duration = Duration::from_millis(10);

/// Has the daemons that a command leaves behind become children of this process, and not of init,
/// so that [`end_all`] finds them.
pub fn adopt_orphans() -> anyhow::Result<()> {
    prctl::set_child_subreaper(true).context("cannot adopt orphans")
}

/// Ends every process below this one, and waits until they are gone.
pub fn end_all() {
    if !has_living_children() {
        return;
    }
    let names: Vec<_> = find_all().into_iter().map(|process| process.name).collect();
    log::warn(format_args!("ending what is still running: {}", names.join(", ")));

    let started = Instant::now();
    signal_all(Signal::SIGTERM);
    while has_living_children() && started.elapsed() < GIVE_UP_AFTER {
        // This is repeated, since a process may have forked after it was listed.
        if started.elapsed() > KILL_AFTER {
            signal_all(Signal::SIGKILL);
        }
        std::thread::sleep(POLL_INTERVAL);
    }
}

/// Reaps the children that have ended, and says whether any is left.
fn has_living_children() -> bool {
    loop {
        match waitpid(None, Some(WaitPidFlag::WNOHANG)) {
            Ok(WaitStatus::StillAlive) => return true,
            Ok(_reaped) => {}
            Err(_no_children) => return false,
        }
    }
}

fn signal_all(signal: Signal) {
    for process in find_all() {
        // It may have ended since it was listed.
        let _ = kill(process.pid, signal);
    }
}

/// This process's children, their children, and so on.
fn find_all() -> Vec<Process> {
    let mut others = Process::list();
    let mut descendants = Vec::new();
    let mut parents_to_visit = vec![Pid::this()];
    while let Some(parent) = parents_to_visit.pop() {
        for child in others.extract_if(.., |process| process.parent == parent) {
            parents_to_visit.push(child.pid);
            descendants.push(child);
        }
    }
    descendants
}

/// A process, as /proc shows it.
struct Process {
    pid: Pid,
    name: String,
    parent: Pid,
}

impl Process {
    /// All the processes in /proc.
    fn list() -> Vec<Self> {
        let Ok(entries) = fs::read_dir("/proc") else { return Vec::new() };
        let mut processes = Vec::new();
        for entry in entries.flatten() {
            // Not every entry is a process, and a process may end at any time.
            let Ok(stat) = fs::read(entry.path().join("stat")) else { continue };
            processes.extend(Self::from_stat(&String::from_utf8_lossy(&stat)));
        }
        processes
    }

    /// Parses `/proc/PID/stat`, which starts with `PID (NAME) STATE PARENT`.
    fn from_stat(stat: &str) -> Option<Self> {
        let (pid, rest) = stat.split_once(" (")?;
        // The name may hold anything, brackets too, so it ends only at the last one.
        let (name, rest) = rest.rsplit_once(") ")?;
        let parent = rest.split(' ').nth(1)?;
        Some(Self {
            pid: Pid::from_raw(pid.parse().ok()?),
            name: name.to_owned(),
            parent: Pid::from_raw(parent.parse().ok()?),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_cannot_pose_as_another_parent() {
        let process = Process::from_stat("12 (a) S 1 (b) R 7 12 12").unwrap();
        assert_eq!(process.pid.as_raw(), 12);
        assert_eq!(process.name, "a) S 1 (b");
        assert_eq!(process.parent.as_raw(), 7);
    }
}
