//! Checks of templates that install Talos.

use tinplate_catalog::contract::{Purpose, Role};
use tinplate_tinkerbell::{ImageOrigin, node_at, text_at};

use crate::departure::Departure;
use crate::finding::{Explanation, Report};
use crate::pattern::pattern;
use crate::workflow::{LocatedStep, Position, RenderedWorkflow};
use crate::{Rule, script};

pub fn check(workflow: &RenderedWorkflow, report: &mut Report) {
    for Position { before, step, .. } in workflow.in_order() {
        check_ping(step, before, report);
        if bootstraps_etcd(step) {
            check_bootstrap(workflow, step, before, report);
        }
        check_kernel_path(step, report);
    }
    check_config_source(workflow, report);
}

/// Warns of a wait for another worker's new system by ping.
fn check_ping(step: &LocatedStep, before: &[LocatedStep], report: &mut Report) {
    let pings = pattern!(r"(?:^|[\s;!(])ping6? ").is_in(&step.command());
    let images_other_machine =
        |earlier: &LocatedStep| earlier.writes_image() && earlier.task.worker != step.task.worker;
    if pings && before.iter().any(images_other_machine) {
        let explanation = Explanation {
            problem: "ping does not show that the installed system is up",
            effect: "The installer answers at once, so the next step comes too early.",
            fix: "Use tinplate/wait-for-endpoint, for Talos with TALOS_ENDPOINT and UNTIL: \
                  maintenance.",
        };
        report.warning(Rule::PingWait, step.line("command"), explanation);
    }
}

fn bootstraps_etcd(step: &LocatedStep) -> bool {
    let subcommand = pattern!(r"(?:^|\s)bootstrap\b");
    step.has_role(Role::BootstrapsEtcd)
        || script::talosctl(step).is_some_and(|command| subcommand.is_in(&command))
}

/// Whether Cluster API's control-plane provider will bootstrap etcd.
fn provider_bootstraps(workflow: &RenderedWorkflow) -> bool {
    let mut resources = workflow.source.resources.iter();
    match resources.find(|resource| text_at(resource, "kind") == Some("TalosControlPlane")) {
        // With an `init` config the provider leaves it alone.
        Some(control_plane) => node_at(control_plane, "spec.controlPlaneConfig.init").is_none(),
        None => workflow.rendering.template.is_for_cluster_api,
    }
}

fn check_bootstrap(
    workflow: &RenderedWorkflow,
    step: &LocatedStep,
    before: &[LocatedStep],
    report: &mut Report,
) {
    let line = step.line(if step.is_ours() { "image" } else { "command" });
    if provider_bootstraps(workflow) {
        let explanation = Explanation {
            problem: "under Cluster API, the control-plane provider bootstraps etcd itself",
            effect: "Every machine runs this step, and each control plane that does starts an \
                     etcd cluster of its own.",
            fix: "Remove the action.",
        };
        report.error(Rule::TalosBootstrap, line, explanation);
    } else if !step.is_ours() {
        let follows_apply = before.last().is_some_and(|last| last.command().contains("apply"));
        let has_retry_loop = pattern!("until|while").is_in(&step.command());
        let problem = if follows_apply && !has_retry_loop {
            "bootstrap follows apply with no wait, and runs for every machine"
        } else {
            "bootstrap runs for every machine that gets this template"
        };
        let explanation = Explanation {
            problem,
            effect: "It fails on a node that is not ready. On several nodes, or beside Cluster \
                     API's provider, it makes separate etcd clusters.",
            fix: "Under Cluster API remove it. Otherwise use tinplate/talos-bootstrap, which \
                  waits, with BOOTSTRAP_NODE and CONTROL_PLANE_NODES.",
        };
        report.warning(Rule::TalosBootstrap, line, explanation);
    }
}

fn check_kernel_path(step: &LocatedStep, report: &mut Report) {
    let kernel = step.value("KERNEL_PATH").unwrap_or_default();
    let is_in_grub_slot = pattern!("^/?[AB]/vmlinuz$").is_in(kernel);
    if step.origin() == ImageOrigin::Upstream("kexec") && is_in_grub_slot {
        let explanation = Explanation {
            problem: "this kernel path and its XFS partition exist only in Talos images that have \
                      GRUB",
            effect: "kexec fails on arm64 from Talos 1.10, on Secure Boot images, and where the \
                     installer's kernel is too old for that XFS.",
            fix: "Use tinplate/kexec with the whole disk as BLOCK_DEVICE, and talos.config in \
                  CMD_LINE_APPEND.",
        };
        report.warning(Rule::TalosBootPath, step.setting_line("KERNEL_PATH"), explanation);
    }
}

fn names_config(step: &LocatedStep) -> bool {
    step.mentions(pattern!(r"talos\.config"))
}

/// Whether the step may give Talos a config, or its address, in a way that lasts through a reboot.
fn may_configure_for_good(step: &LocatedStep) -> bool {
    let edits_boot_menu =
        names_config(step) && Departure::of(step).is_none() && !step.writes_image();
    step.has_role(Role::DeliversConfig) || step.command().contains("apply") || edits_boot_menu
}

fn check_config_source(workflow: &RenderedWorkflow, report: &mut Report) {
    let steps = &workflow.steps;
    if steps.iter().any(may_configure_for_good) {
        return;
    }
    let kexecs = steps.iter().filter(|step| Departure::of(step) == Some(Departure::Kexec));
    let mut texts = kexecs.flat_map(LocatedStep::texts);
    if let Some(located) = texts.find(|located| located.text.contains("talos.config")) {
        let explanation = Explanation {
            problem: "talos.config is given to the kexec boot only",
            effect: "If the machine restarts before Talos has saved its config, it comes up in \
                     maintenance mode.",
            fix: "Before the kexec, run tinplate/bootargs with talos.config in CMD_LINE_APPEND.",
        };
        report.warning(Rule::TalosConfigSource, located.line, explanation);
    } else if let Some(line) = steps.iter().find_map(line_of_talos_image) {
        let explanation = Explanation {
            problem: "nothing tells Talos where its machine config is",
            effect: "Unless the image has a source built in, the node stays in maintenance mode. \
                     No provider delivers the config.",
            fix: "Pass talos.config=URL to tinplate/bootargs and tinplate/kexec, as `tinplate new \
                  talos` does.",
        };
        report.warning(Rule::TalosConfigSource, line, explanation);
    }
}

/// The line of the step's disk image, if by its URL that is Talos.
fn line_of_talos_image(step: &LocatedStep) -> Option<usize> {
    let url = step.given(Purpose::Image)?;
    let is_talos = pattern!(r"(?i)talos|/metal-a(?:md|rm)64\.raw").is_in(url.value);
    is_talos.then(|| step.setting_line(&url.setting.variable))
}
