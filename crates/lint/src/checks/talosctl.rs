//! Checks of steps that run talosctl.

use tinplate_catalog::contract::Purpose;

use crate::finding::{ACTION_FAILS, Explanation, Report};
use crate::pattern::pattern;
use crate::workflow::{LocatedStep, Position, RenderedWorkflow};
use crate::{Rule, script};

const USE_OURS: &str =
    "tinplate/talos-apply does all this, with TALOS_ENDPOINT and MACHINE_CONFIG.";

pub fn check(workflow: &RenderedWorkflow, report: &mut Report) {
    for Position { before, step, .. } in workflow.in_order() {
        let Some(command) = script::talosctl(step) else { continue };
        check_image(step, &command, report);
        check_apply(step, &command, before, report);
        let in_command = pattern!(r"(?:--talosconfig[= ]|TALOSCONFIG=)(/\S+)").group(&command);
        if let Some(talosconfig) = in_command.or(step.value("TALOSCONFIG")) {
            check_talosconfig(workflow, step, talosconfig, before, report);
        }
    }
}

fn check_image(step: &LocatedStep, command: &str, report: &mut Report) {
    if step.program() == "talos" && step.image().contains("siderolabs/") {
        let explanation = Explanation {
            problem: "this image is Talos's root filesystem, and has no talos command",
            effect: "Its entrypoint, /sbin/init, starts in place of the command.",
            fix: "Use tinplate/talos-apply or tinplate/talos-bootstrap, or the image \
                  siderolabs/talosctl.",
        };
        report.error(Rule::Talosctl, step.line("image"), explanation);
    }
    if step.program() == "talosctl" && command.starts_with("talosctl ") {
        let explanation = Explanation {
            problem: "talosctl is the image's entrypoint, so it gets its own name as an argument",
            effect: ACTION_FAILS,
            fix: "Start command with the subcommand.",
        };
        report.error(Rule::Talosctl, step.line("command"), explanation);
    }
}

fn check_apply(step: &LocatedStep, command: &str, before: &[LocatedStep], report: &mut Report) {
    // From the subcommand, in any of the spellings that people try, to the command's end.
    let apply = pattern!(r"(?:^|\s)(apply(?:-config| config)?(?: [^;&|\n]*)?)(?:$|[;&|\n])");
    let Some(call) = apply.group(command).filter(|_| !command.contains("kubectl")) else { return };
    let has_flag = |long: &str, short: &str| {
        // A short flag may have its value attached.
        words(command).any(|word| word == long || word.starts_with(short))
    };
    let has_config = has_flag("--file", "-f") || has_flag("--config-patch", "-p");
    if !has_config || call.starts_with("apply config") {
        let explanation = Explanation {
            problem: "the subcommand is apply-config, and it takes the node and the file as flags",
            effect: ACTION_FAILS,
            fix: &format!("Write apply-config --insecure --nodes ADDRESS --file FILE. {USE_OURS}"),
        };
        report.error(Rule::Talosctl, step.line("command"), explanation);
    }
    // A node that has just been imaged is in maintenance mode.
    if !has_flag("--insecure", "-i") && before.iter().any(LocatedStep::writes_image) {
        let explanation = Explanation {
            problem: "a node in maintenance mode can be reached only with --insecure",
            effect: ACTION_FAILS,
            fix: &format!("Add --insecure. {USE_OURS}"),
        };
        report.warning(Rule::Talosctl, step.line("command"), explanation);
    }
}

/// Checks that the file at `path` will be there, and will be a talosconfig.
fn check_talosconfig(
    workflow: &RenderedWorkflow,
    step: &LocatedStep,
    path: &str,
    before: &[LocatedStep],
    report: &mut Report,
) {
    let may_write_it = |earlier: &LocatedStep| {
        let output = earlier.given(Purpose::Output).map(|output| output.value);
        output.or(earlier.value("OUTPUT")) == Some(path) || earlier.command().contains(path)
    };
    if workflow.steps.iter().any(|step| applies_as_machine_config(step, path)) {
        let explanation = Explanation {
            problem: &format!("{path} stands for both the machine config and the talosconfig"),
            effect: ACTION_FAILS,
            fix: "Give two files. tinplate/talos-credentials makes the second from the first.",
        };
        report.error(Rule::Talosctl, step.line("command"), explanation);
    } else if !before.iter().any(may_write_it) {
        let explanation = Explanation {
            problem: &format!(
                "no earlier step writes {path}, and nothing exports Cluster API's Secrets to a \
                 worker"
            ),
            effect: ACTION_FAILS,
            fix: "Put the file on that worker yourself, or make it with \
                  tinplate/talos-credentials.",
        };
        report.warning(Rule::Talosctl, step.line("command"), explanation);
    }
}

/// Whether the step runs talosctl's apply with `path` as something other than its talosconfig.
fn applies_as_machine_config(step: &LocatedStep, path: &str) -> bool {
    let Some(mut command) = script::talosctl(step) else { return false };
    if !command.contains("apply") {
        return false;
    }
    for option in ["talosconfig ", "talosconfig=", "TALOSCONFIG="] {
        command = command.replace(&format!("{option}{path}"), "");
    }
    words(&command).any(|word| word == path)
}

/// The flags of a command, and their values.
fn words(command: &str) -> impl Iterator<Item = &str> {
    command.split([' ', '=', '\n'])
}
