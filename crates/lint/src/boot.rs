//! Rules on leaving the installer.

use crate::finding::Report;
use crate::pattern::pattern;
use crate::step::{Step, Subject, is_known};
use crate::{Rule, VERSION, talos};
use tinplate_tinkerbell::ImageOrigin;

const UNREPORTED: &str = "The machine leaves before the agent reports. The action stays RUNNING, netboot stays on, and the next boot runs it again.";

/// The seconds that tinplate's actions and waitdaemon wait by default.
const WAIT: u32 = 10;

#[derive(Clone, Copy, PartialEq)]
pub enum Exit {
    Kexec,
    Reboot,
}

/// How the step takes the machine out of the installer, if it does.
pub fn exit(step: &Step) -> Option<Exit> {
    let is_dry = step.is_ours() && step.is_on("DRY_RUN");
    let script = match step.origin() {
        _ if is_dry => return None,
        ImageOrigin::Other => step.command(),
        _ if step.is(&["kexec"]) => return Some(Exit::Kexec),
        _ if step.is(&["reboot"]) => return Some(Exit::Reboot),
        _ if step.is(&["cexec"]) => step.setting("CMD_LINE")?.to_owned(),
        _ => return None,
    };
    // A Talos reboot is another machine's, and a here-document is only text.
    let is_own = step.program() != "talosctl" && !script.contains("<<");
    // What these start runs on another machine, or outlives the action.
    let hands_over = pattern!(r"\b(?:(?:docker|nerdctl|podman) +run|systemd-run|ssh) ");
    let calls = pattern!(
        r#"(?m)(?:^|(?:^|sh(?: -\w+)* )-\w*c ['"]?|-- |[;&|(] *)(?:/s?bin/|busybox |systemctl )?(?:reboot|poweroff|halt|shutdown (?:-[rhP]|now)|kexec -e)(?:$|[ ;'"]|\) *&)"#
    );
    let restarts = calls.is_in(&without_text(&script))
        || pattern!("echo b *> */proc/sysrq|/worker/reboot").is_in(&script);
    (is_own && restarts && !hands_over.is_in(&script)).then_some(Exit::Reboot)
}

/// Whether a step that leaves the installer switches the machine off.
fn powers_off(step: &Step) -> bool {
    let script = step.setting("CMD_LINE").filter(|_| step.is(&["cexec"]));
    let script = script.map_or_else(|| step.command(), str::to_owned);
    let is_set =
        step.setting("POWER_ACTION").is_some_and(|word| word.eq_ignore_ascii_case("poweroff"));
    // Upstream's reboot ignores both.
    step.origin() != ImageOrigin::Upstream("reboot")
        && (is_set && step.is_ours()
            || pattern!(r"\b(?:poweroff|halt|shutdown (?:-[hP]|now)|reboot -p)\b").is_in(&script))
}

/// A script without what it has in quotes, unless that is the script of another `sh -c`.
fn without_text(script: &str) -> String {
    let (mut code, mut rest) = (String::new(), script);
    while let Some((before, open)) = rest.find(['\'', '"']).map(|at| rest.split_at(at)) {
        let length = open[1..].find(&open[..1]).map_or(1, |inner| inner + 2);
        code.extend([before, if before.ends_with("-c ") { &open[..length] } else { "''" }]);
        rest = &open[length..];
    }
    code + rest
}

pub fn check(subject: &Subject, report: &mut Report) {
    for (before, step, after) in subject.in_order() {
        if step.is_waitdaemon() {
            waitdaemon(step, report);
        }
        if let Some(exit) = exit(step) {
            deferral(step, exit, report);
            followers(step, exit, after, report);
        } else if talos::needs_the_system(step)
            && before.iter().any(Step::writes_image)
            && !before.iter().any(|it| may_leave(it) || talos::needs_the_system(it))
        {
            report.warning(Rule::NeverBoots, step.line("name"), [
                "this step needs the installed system, but no earlier one starts it",
                "The machine stays in the installer, and the step fails or waits until its timeout.",
                "End the machine's task with tinplate/kexec. A plain reboot would netboot the installer again.",
            ]);
        }
    }
}

fn may_leave(step: &Step) -> bool {
    exit(step).is_some() || step.is_waitdaemon() || ["kexec", "reboot"].contains(&step.program())
}

fn deferral(step: &Step, exit: Exit, report: &mut Report) {
    let name = if exit == Exit::Kexec { "kexec" } else { "reboot" };
    // HookOS reboots when a file appears in /worker.
    let asks_hook = step.origin() == ImageOrigin::Upstream("reboot")
        || step.mentions(pattern!("/worker/reboot"));
    let waits =
        step.setting("WAIT_SECONDS").is_none_or(|it| !it.parse::<i64>().is_ok_and(|it| it <= 0));
    if asks_hook {
        if !step.mounts("/worker") {
            report.error(
                Rule::Volumes,
                step.line("image"),
                [
                    "this reboot works by creating /worker/reboot, and /worker is not mounted",
                    "The machine does not reboot.",
                    "Add the volume /worker:/worker, or use tinplate/reboot.",
                ],
            );
        }
        return;
    }
    if !step.is_waitdaemon() && (!step.is_ours() || step.is(&["cexec"])) {
        let line = step.line(if step.is(&["kexec"]) { "image" } else { "command" });
        let fix = format!(
            "Use tinplate/{name} with pid: host. It exits first, and leaves {WAIT} s later."
        );
        let line = if step.is(&["cexec"]) { step.setting_line("CMD_LINE") } else { line };
        let effect = if step.mentions(pattern!(r"(?m)[^&>]& *(?:$|exit|disown)")) {
            "What runs in the background is killed when the action ends, so the machine stays in the installer."
        } else {
            UNREPORTED
        };
        report.error(
            Rule::SyncReboot,
            line,
            [&format!("the {name} is not deferred"), effect, &fix],
        );
    } else if !waits {
        let problem = format!("with this WAIT_SECONDS the {name} is not deferred");
        report.error(
            Rule::SyncReboot,
            step.setting_line("WAIT_SECONDS"),
            [&problem, UNREPORTED, &format!("Remove it, for a wait of {WAIT} s.")],
        );
    }
    if !step.is_waitdaemon() && !step.mentions(pattern!("/proc/sysrq")) {
        host_pid(step, report);
    }
}

fn host_pid(step: &Step, report: &mut Report) {
    let pid = &step.action.namespaces.pid;
    if pid != "host" && is_known(pid) {
        let effect = if step.is_ours() && !step.is_waitdaemon() {
            "The action fails, and the machine stays in the installer."
        } else {
            "The machine stays in the installer, even if the action reports success."
        };
        report.error(
            Rule::NeedsHostPid,
            step.line(if pid.is_empty() { "image" } else { "pid" }),
            [
                &format!(
                    "the action {:?} can restart the machine only from the host's PID namespace",
                    step.action.name
                ),
                effect,
                "Add pid: host to the action.",
            ],
        );
    }
}

fn followers(step: &Step, exit: Exit, after: &[Step], report: &mut Report) {
    let same_worker = |other: &&Step| {
        other.task.worker == step.task.worker
            && (is_known(&step.task.worker) || std::ptr::eq(other.task, step.task))
    };
    if let Some(next) = after.iter().find(same_worker) {
        report.error(
            Rule::SyncReboot,
            step.line("name"),
            [
                &format!(
                    "the machine leaves the installer here, but {:?} is still to run on it",
                    next.action.name
                ),
                "The agent is gone before that action ends, so the Workflow never finishes.",
                "Make this the worker's last action.",
            ],
        );
    } else if exit == Exit::Reboot && powers_off(step) {
        if let Some(waiting) = after.iter().find(|later| talos::needs_the_system(later)) {
            report.warning(
                Rule::NeverBoots,
                step.line("name"),
                [
                    &format!("the machine powers off here, but {:?} needs its system", waiting.action.name),
                    "That step fails or waits until its timeout, unless something switches the machine on.",
                    "Use tinplate/kexec, or on UEFI tinplate/reboot with BOOT_DISK and no poweroff.",
                ],
            );
        }
    } else if exit == Exit::Reboot
        && !after.is_empty()
        && !(step.is_ours() && step.setting("BOOT_DISK").is_some())
    {
        report.warning(
            Rule::NeverBoots,
            step.line("name"),
            [
                "the machine reboots while the Workflow still has steps to go",
                "Netboot stays on until the Workflow ends, so the installer starts again.",
                "Use tinplate/kexec, or on UEFI tinplate/reboot with BOOT_DISK.",
            ],
        );
    }
}

fn waitdaemon(step: &Step, report: &mut Report) {
    host_pid(step, report);
    let replace = |action, unneeded| {
        format!(
            "Set image to REGISTRY/tinplate/{action}:{VERSION}, which defers by itself. Keep pid: host and the \
             other variables, and remove {unneeded} and the Docker socket's volume."
        )
    };
    let fix = match exit(step) {
        Some(Exit::Kexec) => replace("kexec", "IMAGE"),
        Some(Exit::Reboot) if powers_off(step) => replace("reboot", "IMAGE, command") + " Add POWER_ACTION: poweroff.",
        Some(Exit::Reboot) => replace("reboot", "IMAGE, command"),
        None => "Run the image as an ordinary action. To leave the installer, use tinplate/kexec or tinplate/reboot.".into(),
    };
    let (problem, effect) = if step.mounts("/var/run/docker.sock")
        || step.mounts("/run/docker.sock")
    {
        (
            "waitdaemon hides the result of the image that it starts",
            "If that fails, the Workflow still succeeds, and the machine stays in the installer.",
        )
    } else {
        (
            "waitdaemon hides the result of the image that it starts, and has no Docker socket",
            "Under HookOS it fails. Elsewhere a failure of that image goes unseen.",
        )
    };
    report.warning(Rule::Waitdaemon, step.line("image"), [problem, effect, &fix]);
}
