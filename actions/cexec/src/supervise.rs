//! Running the command, and ending all that it started.

use std::ffi::CString;
use std::io::ErrorKind;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{Child, Command};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, anyhow, bail, ensure};
use nix::sys::prctl;
use nix::sys::signal::{SigSet, Signal, kill};
use nix::sys::wait::{WaitPidFlag, WaitStatus, waitpid};
use nix::unistd::{Pid, chdir, chroot};
use tinplate_action::{log, signal};

const USUAL_PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";
/// The agent kills 5 s after its SIGTERM, and the filesystems must be synced by then too.
const GRACE: Duration = Duration::from_secs(2);
const TICK: Duration = Duration::from_millis(10);

static STOPPING: AtomicBool = AtomicBool::new(false);
/// Held for as long as there is something to restore.
static WORKING: Mutex<()> = Mutex::new(());

/// Runs `work`. A stop by signal makes [`run`] fail, and waits for `work` to return.
pub fn to_the_end(work: impl FnOnce() -> anyhow::Result<()>) -> anyhow::Result<()> {
    // Daemons that the command leaves behind become this process's children, so they can be found.
    prctl::set_child_subreaper(true).context("cannot adopt orphans")?;
    signal::on_stop(|| {
        STOPPING.store(true, Ordering::SeqCst);
        // Kept until the exit, in case the work has not begun.
        std::mem::forget(WORKING.lock());
    });
    let working = WORKING.lock();
    let result = work();
    drop(working);
    while STOPPING.load(Ordering::SeqCst) {
        // The stop has the last word, and exits.
        std::thread::park();
    }
    result
}

/// Runs a program with its arguments to its end, inside `jail` if there is one.
pub fn run(words: &[&str], jail: Option<&Path>) -> anyhow::Result<()> {
    let [program, arguments @ ..] = words else { return Ok(()) };
    // Without an interpreter, `TOKEN=… program` is taken for a program.
    let name = program.split_inclusive('=').next().unwrap_or_default();
    log::info(format_args!("running {name}"));
    let mut child = spawn(program, arguments, jail).map_err(|error| {
        let advice = match (error.kind(), jail) {
            (ErrorKind::NotFound, Some(_)) => {
                "check that the target has it and is the root filesystem"
            }
            (ErrorKind::NotFound, None) => "set CHROOT=y to run the target's own programs",
            _ => "check that it is a program for this machine",
        };
        anyhow!("cannot run {name}: {error}; {advice}")
    })?;
    let status = loop {
        ensure!(!STOPPING.load(Ordering::SeqCst), "stopped");
        match child.try_wait()? {
            Some(status) => break status,
            None => std::thread::sleep(TICK),
        }
    };
    match (status.code(), status.signal()) {
        (Some(0), _) => Ok(()),
        (Some(code), _) => bail!("{name} exited with status {code}; its output above may say why"),
        (None, number) => bail!(
            "{name} was killed by signal {}; the kernel log may say why",
            number.unwrap_or_default()
        ),
    }
}

#[allow(unsafe_code)]
fn spawn(program: &str, arguments: &[&str], jail: Option<&Path>) -> std::io::Result<Child> {
    let mut command = Command::new(program);
    command.args(arguments);
    if std::env::var_os("PATH").is_none() {
        command.env("PATH", USUAL_PATH);
    }
    let jail = jail.map(|path| CString::new(path.as_os_str().as_bytes())).transpose()?;
    let enter = move || {
        // The action blocks the stop signals, and a child would inherit that.
        SigSet::empty().thread_set_mask()?;
        if let Some(jail) = &jail {
            chroot(jail.as_c_str())?;
            chdir(c"/")?;
        }
        Ok(())
    };
    // SAFETY: the hook only makes system calls, and neither allocates nor locks.
    unsafe { command.pre_exec(enter) }.spawn()
}

/// Ends whatever the command left running, which would keep the target mounted.
pub fn end_descendants() {
    let has_children = || loop {
        match waitpid(None, Some(WaitPidFlag::WNOHANG)) {
            Ok(WaitStatus::StillAlive) => break true,
            Ok(_) => {}
            Err(_) => break false,
        }
    };
    let signal_all = |signal| descendants().into_iter().for_each(|(pid, _)| _ = kill(pid, signal));
    if !has_children() {
        return;
    }
    let names: Vec<_> = descendants().into_iter().map(|(_, name)| name).collect();
    log::warn(format_args!("ending what is still running: {}", names.join(", ")));
    let started = Instant::now();
    signal_all(Signal::SIGTERM);
    while has_children() && started.elapsed() < 2 * GRACE {
        if started.elapsed() > GRACE {
            signal_all(Signal::SIGKILL);
        }
        std::thread::sleep(TICK);
    }
}

/// The processes below this one, with their names.
fn descendants() -> Vec<(Pid, String)> {
    let entries = std::fs::read_dir("/proc").into_iter().flatten().flatten();
    let stats = entries.filter_map(|entry| std::fs::read(entry.path().join("stat")).ok());
    let mut others: Vec<_> =
        stats.filter_map(|stat| parse_stat(&String::from_utf8_lossy(&stat))).collect();
    let (mut found, mut parents) = (Vec::new(), vec![Pid::this()]);
    while let Some(parent) = parents.pop() {
        for (pid, name, _) in others.extract_if(.., |(.., its_parent)| *its_parent == parent) {
            parents.push(pid);
            found.push((pid, name));
        }
    }
    found
}

/// A process's id, name and parent. The name may hold anything, brackets too.
fn parse_stat(stat: &str) -> Option<(Pid, String, Pid)> {
    let (pid, rest) = stat.split_once(" (")?;
    let (name, rest) = rest.rsplit_once(") ")?;
    let id = |text: &str| text.parse().ok().map(Pid::from_raw);
    Some((id(pid)?, name.to_owned(), id(rest.split(' ').nth(1)?)?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_cannot_pose_as_another_parent() {
        let (pid, name, parent) = parse_stat("12 (a) S 1 (b) R 7 12 12").unwrap();
        assert_eq!((pid.as_raw(), &*name, parent.as_raw()), (12, "a) S 1 (b", 7));
    }
}
