//! What reboot and kexec make of a template's `command`. Every run is a dry run.

use tinplate_rig::ActionRun;

use crate::fixture::Fixture;

fn dry_run(fixture: &Fixture, action: &str, command: &[&str]) -> ActionRun {
    let mut run = fixture.action(action).set("DRY_RUN", "true");
    run.0.args(command);
    run
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn reboot_does_what_waitdaemons_command_would() {
    let fixture = Fixture::new();
    for (command, expected) in [
        (&["poweroff"][..], "poweroff would follow 10 s"),
        (&["/waitdaemon", "/sbin/poweroff", "-f"], "poweroff would"),
        (&["halt"], "poweroff would"),
        (&["shutdown", "-h", "now"], "poweroff would"),
        (&["reboot", "-p"], "poweroff would"),
        (&["sh", "-c", "sync; systemctl poweroff"], "poweroff would"),
        (&["poweroff", "-f", "--wait-seconds", "3"], "poweroff would follow 3 s"),
        (&["reboot", "--power-action", "poweroff"], "poweroff would"),
        (&["shutdown", "-r", "now"], "reboot would"),
        (&["-wait-seconds", "4", "reboot", "-f"], "reboot would follow 4 s"),
        (&["shutdown", "-rf", "now"], "reboot would"),
        (&["reboot", "-fp"], "poweroff would"),
        (&["init", "0"], "poweroff would"),
        (
            &["sh", "-c", "echo s >/proc/sysrq-trigger; echo o >/proc/sysrq-trigger"],
            "poweroff would",
        ),
        (&["sh", "-c", "sleep 5 && echo b > /proc/sysrq-trigger"], "reboot would"),
        (&["nsenter", "-t1", "-m", "--", "reboot"], "reboot would"),
        (&["touch", "/worker/reboot"], "reboot would"),
        (&["left", "over"], "reboot would"),
        (&[], "reboot would"),
    ] {
        let finished = dry_run(&fixture, "reboot", command).succeeds();
        assert!(finished.last_line().contains(expected), "{command:?}: {}", finished.log);
    }
    let leftover = dry_run(&fixture, "reboot", &["reboot"]).set("POWER_ACTION", "poweroff");
    leftover.succeeds().assert_logged(&["poweroff would"]);
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn a_command_that_is_not_understood_restarts_nothing() {
    let fixture = Fixture::new();
    dry_run(&fixture, "reboot", &["powerof"]).fails_with(&["powerof", "POWER_ACTION"]);
    dry_run(&fixture, "reboot", &["reboot", "--wait-second=3"]).fails_with(&["--wait-second"]);
    dry_run(&fixture, "reboot", &["reboot; poweroff"]).fails_with(&["both reboot and poweroff"]);
    dry_run(&fixture, "kexec", &["poweroff"])
        .set("BLOCK_DEVICE", "disk")
        .fails_with(&["power off"]);
}
