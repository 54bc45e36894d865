//! Rules on templates that install Talos.

use crate::boot::{self, Exit};
use crate::finding::Report;
use crate::pattern::pattern;
use crate::settings::FAILS;
use crate::step::{Step, Subject};
use crate::{Rule, Severity};
use tinplate_tinkerbell::ImageOrigin;
use tinplate_tinkerbell::{node_at, text_at};

/// The step's command, if it drives Talos's API with talosctl or tries to. Of a script it gives
/// only talosctl's part, since other programs have an `apply` and a `bootstrap` too.
fn talosctl(step: &Step) -> Option<String> {
    let command = step.command().replace("\\\n", " ");
    if ["talosctl", "talos"].contains(&step.program()) {
        return Some(command);
    }
    let is_meant = |part: &&str| part.contains("talosctl ") || part.contains("TALOSCONFIG=");
    let parts: Vec<_> = command.split([';', '&', '|', '\n']).filter(is_meant).collect();
    command.contains("talosctl ").then(|| parts.join("\n"))
}

fn pings(step: &Step) -> bool {
    pattern!(r"(?:^|[\s;!(])ping6? ").is_in(&step.command())
}

/// Whether the step can succeed only once the installed system runs.
pub fn needs_the_system(step: &Step) -> bool {
    let dials = step.is(&["talos-apply", "talos-bootstrap"]) && step.setting("OUTPUT").is_none();
    dials
        || talosctl(step)
            .is_some_and(|it| pattern!(r"\b(?:apply|bootstrap|health|kubeconfig)\b").is_in(&it))
}

pub fn check(subject: &Subject, report: &mut Report) {
    for (before, step, _) in subject.in_order() {
        if pings(step)
            && before.iter().any(|it| it.writes_image() && it.task.worker != step.task.worker)
        {
            report.warning(Rule::PingWait, step.line("command"), [
                "ping does not show that the installed system is up",
                "The installer answers at once, so the next step comes too early.",
                "Use tinplate/wait-for-endpoint, for Talos with TALOS_ENDPOINT and UNTIL: maintenance.",
            ]);
        }
        let command = talosctl(step);
        if let Some(command) = &command {
            usage(subject, step, command, before, report);
        }
        if step.is(&["talos-bootstrap"])
            || command.is_some_and(|it| pattern!(r"(?:^|\s)bootstrap\b").is_in(&it))
        {
            bootstrap(subject, step, before, report);
        }
        let kernel = step.setting("KERNEL_PATH").unwrap_or_default();
        if step.origin() == ImageOrigin::Upstream("kexec")
            && pattern!("^/?[AB]/vmlinuz$").is_in(kernel)
        {
            report.warning(Rule::TalosBootPath, step.setting_line("KERNEL_PATH"), [
                "this kernel path and its XFS partition exist only in Talos images that have GRUB",
                "kexec fails on arm64 from Talos 1.10, on Secure Boot images, and where the installer's kernel is too old for that XFS.",
                "Use tinplate/kexec with the whole disk as BLOCK_DEVICE, and talos.config in CMD_LINE_APPEND.",
            ]);
        }
    }
    config_source(subject, report);
}

fn usage(subject: &Subject, step: &Step, command: &str, before: &[Step], report: &mut Report) {
    const OURS: &str =
        "tinplate/talos-apply does all this, with TALOS_ENDPOINT and MACHINE_CONFIG.";
    let line = step.line("command");
    if step.program() == "talos" && step.image().contains("siderolabs/") {
        report.error(Rule::Talosctl, step.line("image"), [
            "this image is Talos's root filesystem, and has no talos command",
            "Its entrypoint, /sbin/init, starts in place of the command.",
            "Use tinplate/talos-apply or tinplate/talos-bootstrap, or the image siderolabs/talosctl.",
        ]);
    }
    let mut add = |severity, problem: &str, fix: &str| {
        report.add(severity, Rule::Talosctl, line, [problem, FAILS, fix])
    };
    if step.program() == "talosctl" && command.starts_with("talosctl ") {
        add(
            Severity::Error,
            "talosctl is the image's entrypoint, so it gets its own name as an argument",
            "Start command with the subcommand.",
        );
    }
    if let Some(call) = pattern!(r"(?:^|\s)(apply(?:-config| config)?(?: [^;&|\n]*)?)(?:$|[;&|\n])")
        .group(command)
        .filter(|_| !command.contains("kubectl"))
    {
        let has = |long: &str, short: &str| {
            command.split([' ', '=', '\n']).any(|word| word == long || word.starts_with(short))
        };
        if !has("--file", "-f") && !has("--config-patch", "-p") || call.starts_with("apply config")
        {
            add(
                Severity::Error,
                "the subcommand is apply-config, and it takes the node and the file as flags",
                &format!("Write apply-config --insecure --nodes ADDRESS --file FILE. {OURS}"),
            );
        }
        if !has("--insecure", "-i") && before.iter().any(Step::writes_image) {
            add(
                Severity::Warning,
                "a node in maintenance mode can be reached only with --insecure",
                &format!("Add --insecure. {OURS}"),
            );
        }
    }
    let client = pattern!(r"(?:--talosconfig[= ]|TALOSCONFIG=)(/\S+)")
        .group(command)
        .or(step.setting("TALOSCONFIG"));
    let Some(client) = client else { return };
    let applies = |it: &Step| {
        talosctl(it).is_some_and(|it| {
            it.contains("apply")
                && it
                    .replace(&format!("talosconfig {client}"), "")
                    .replace(&format!("talosconfig={client}"), "")
                    .replace(&format!("TALOSCONFIG={client}"), "")
                    .split([' ', '=', '\n'])
                    .any(|word| word == client)
        })
    };
    if subject.steps.iter().any(applies) {
        add(
            Severity::Error,
            &format!("{client} stands for both the machine config and the talosconfig"),
            "Give two files. tinplate/talos-credentials makes the second from the first.",
        );
    } else if !before
        .iter()
        .any(|it| it.setting("OUTPUT") == Some(client) || it.command().contains(client))
    {
        add(
            Severity::Warning,
            &format!(
                "no earlier step writes {client}, and nothing exports Cluster API's Secrets to a worker"
            ),
            "Put the file on that worker yourself, or make it with tinplate/talos-credentials.",
        );
    }
}

fn bootstrap(subject: &Subject, step: &Step, before: &[Step], report: &mut Report) {
    let line = step.line(if step.is_ours() { "image" } else { "command" });
    let provider =
        subject.source.resources.iter().find(|it| text_at(it, "kind") == Some("TalosControlPlane"));
    let is_left_to_us =
        provider.is_some_and(|it| node_at(it, "spec.controlPlaneConfig.init").is_some());
    if (subject.rendering.template.is_for_cluster_api || provider.is_some()) && !is_left_to_us {
        report.error(Rule::TalosBootstrap, line, [
            "under Cluster API, the control-plane provider bootstraps etcd itself",
            "Every machine runs this step, and each control plane that does starts an etcd cluster of its own.",
            "Remove the action.",
        ]);
    } else if !step.is_ours() {
        let is_hasty = before.last().is_some_and(|it| it.command().contains("apply"))
            && !pattern!("until|while").is_in(&step.command());
        report.warning(Rule::TalosBootstrap, line, [
            if is_hasty { "bootstrap follows apply with no wait, and runs for every machine" } else { "bootstrap runs for every machine that gets this template" },
            "It fails on a node that is not ready. On several nodes, or beside Cluster API's provider, it makes separate etcd clusters.",
            "Under Cluster API remove it. Otherwise use tinplate/talos-bootstrap, which waits, with BOOTSTRAP_NODE and CONTROL_PLANE_NODES.",
        ]);
    }
}

fn config_source(subject: &Subject, report: &mut Report) {
    let is_talos = |url: &str| pattern!(r"(?i)talos|/metal-a(?:md|rm)64\.raw").is_in(url);
    let steps = &subject.steps;
    let writer =
        steps.iter().find(|it| it.writes_image() && it.setting("IMG_URL").is_some_and(is_talos));
    let names_config = |step: &&Step| step.mentions(pattern!(r"talos\.config"));
    let lasts = |step: &Step| {
        step.is(&["userdata2disk", "talos-apply", "writefile"])
            || step.command().contains("apply")
            || boot::exit(step).is_none() && !step.writes_image() && names_config(&step)
    };
    if steps.iter().any(lasts) {
        return;
    }
    if let Some(step) =
        steps.iter().filter(|it| boot::exit(it) == Some(Exit::Kexec)).find(names_config)
    {
        let line = step
            .texts()
            .find(|(_, text)| text.contains("talos.config"))
            .map_or(1, |(line, _)| line);
        report.warning(Rule::TalosConfigSource, line, [
            "talos.config is given to the kexec boot only",
            "If the machine restarts before Talos has saved its config, it comes up in maintenance mode.",
            "Before the kexec, run tinplate/bootargs with talos.config in CMD_LINE_APPEND.",
        ]);
    } else if let Some(writer) = writer {
        report.warning(Rule::TalosConfigSource, writer.setting_line("IMG_URL"), [
            "nothing tells Talos where its machine config is",
            "Unless the image has a source built in, the node stays in maintenance mode. No provider delivers the config.",
            "Pass talos.config=URL to tinplate/bootargs and tinplate/kexec, as `tinplate new talos` does.",
        ]);
    }
}
