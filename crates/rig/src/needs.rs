//! What a test needs of the host. One that cannot run says so, and in CI it fails.

use std::io::Write;
use std::process::Command;

/// Whether loop devices can be made and mounted. If not, the calling test is reported as skipped.
pub fn root() -> bool {
    have("root and loop devices", can_use_loop_devices())
}

/// The same question as [`root`] for code that is not a test: nothing is reported.
pub fn can_use_loop_devices() -> bool {
    let control = std::fs::File::options().write(true).open("/dev/loop-control");
    nix::unistd::geteuid().is_root() && control.is_ok()
}

/// Whether the host's Docker answers. If not, the calling test is reported as skipped.
pub fn docker() -> bool {
    let answer = Command::new("docker").arg("version").output();
    have("a running Docker", answer.is_ok_and(|answer| answer.status.success()))
}

/// Returns `present`. If that is false, it first reports the calling test as skipped for want of
/// `what`, or panics if `CI` is set.
pub fn have(what: &str, present: bool) -> bool {
    if !present {
        let test = std::thread::current().name().unwrap_or("a test").to_owned();
        assert!(std::env::var_os("CI").is_none(), "{test} needs {what}, and CI must have it");
        // Written directly, because the test harness hides what a passing test prints.
        let _ = writeln!(std::io::stderr(), "SKIPPED {test}: it needs {what}");
    }
    present
}
