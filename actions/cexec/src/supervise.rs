//! Running the command, in such a way that a stop signal still leaves time to clean up.

use std::ffi::CString;
use std::io::{self, ErrorKind};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{Child, Command, ExitStatus};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use nix::sys::signal::SigSet;
use nix::unistd::{chdir, chroot};
use tinplate_action::{Advise, log, signal};

const DEFAULT_PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";
const POLL_INTERVAL: Duration = Duration::from_millis(10);

/// Set once a stop signal has come.
static IS_STOPPING: AtomicBool = AtomicBool::new(false);
/// Held for as long as there is something to clean up. The signal's thread waits for it.
static WORK_IN_PROGRESS: Mutex<()> = Mutex::new(());

/// Runs `work`, and keeps a stop signal from ending the process before that has returned. The
/// signal makes [`run`] fail instead, so that `work` gets to its cleanup.
pub fn with_deferred_stop(work: impl FnOnce() -> anyhow::Result<()>) -> anyhow::Result<()> {
    signal::on_stop(|| {
        IS_STOPPING.store(true, Ordering::SeqCst);
        // The lock is never released, so work that has not begun yet never does.
        std::mem::forget(WORK_IN_PROGRESS.lock());
    });
    let guard = WORK_IN_PROGRESS.lock();
    let result = work();
    drop(guard);
    // After a stop, the signal's thread reports it and exits. This one must not get in first.
    while IS_STOPPING.load(Ordering::SeqCst) {
        std::thread::park();
    }
    result
}

/// Runs a program with its arguments to its end, in a chroot if there is a `new_root`.
pub fn run(command: &[&str], new_root: Option<&Path>) -> anyhow::Result<()> {
    let [program, arguments @ ..] = command else { return Ok(()) };
    // Without an interpreter, the `TOKEN=secret` of `TOKEN=secret program` is taken for the program.
    // So the name is shown only up to an equals sign.
    let name = program.split_inclusive('=').next().unwrap_or_default();
    log::info(format_args!("running {name}"));

    let mut child = match spawn(program, arguments, new_root) {
        Ok(child) => child,
        Err(error) => {
            let advice = spawn_advice(&error, new_root);
            return Err(error).context(format!("cannot run {name}")).advise(advice);
        }
    };
    let status = wait_unless_stopped(&mut child)?;
    match status.code() {
        Some(0) => Ok(()),
        Some(code) => bail!("{name} exited with status {code}; its output above may say why"),
        None => {
            let signal = status.signal().unwrap_or_default();
            bail!("{name} was killed by signal {signal}; the kernel log may say why")
        }
    }
}

/// What to try when a program cannot be started.
fn spawn_advice(error: &io::Error, new_root: Option<&Path>) -> &'static str {
    match (error.kind(), new_root) {
        (ErrorKind::NotFound, Some(_)) => "check that the target has it and is the root filesystem",
        (ErrorKind::NotFound, None) => "set CHROOT=y to run the target's own programs",
        _ => "check that it is a program for this machine",
    }
}

/// On a stop the child is left running, for the cleanup to end along with its descendants.
fn wait_unless_stopped(child: &mut Child) -> anyhow::Result<ExitStatus> {
    loop {
        ensure!(!IS_STOPPING.load(Ordering::SeqCst), "stopped");
        if let Some(status) = child.try_wait()? {
            return Ok(status);
        }
        std::thread::sleep(POLL_INTERVAL);
    }
}

/// Starts `program`. Only the child enters `new_root`, so that the action can still clean up.
#[allow(unsafe_code)]
fn spawn(program: &str, arguments: &[&str], new_root: Option<&Path>) -> io::Result<Child> {
    let mut command = Command::new(program);
    command.args(arguments);
    if std::env::var_os("PATH").is_none() {
        command.env("PATH", DEFAULT_PATH);
    }
    // The hook may not allocate, so the path is converted beforehand.
    let new_root = new_root.map(|path| CString::new(path.as_os_str().as_bytes())).transpose()?;
    let prepare_child = move || {
        // The action blocks the stop signals, and a child would inherit that.
        SigSet::empty().thread_set_mask()?;
        if let Some(new_root) = &new_root {
            chroot(new_root.as_c_str())?;
            chdir(c"/")?;
        }
        Ok(())
    };
    // SAFETY: the hook only makes system calls, and neither allocates nor locks.
    unsafe { command.pre_exec(prepare_child) }.spawn()
}
