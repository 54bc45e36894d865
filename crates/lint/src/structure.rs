//! Rules on the workflow's keys, timeouts and volumes.

use std::collections::HashSet;

use tinplate_yaml::Node;

use crate::finding::{Report, sentence};
use crate::step::{Step, Subject, entry};
use crate::text::NOT_RENDERED;
use crate::{Rule, Severity, Version};
use tinplate_gotemplate::spelling;
use tinplate_tinkerbell::Violation;

const TOP: &[&str] = &["version", "id", "name", "global_timeout", "tasks"];
const TASK: &[&str] = &["name", "worker", "actions", "volumes", "environment"];
const ACTION: &[&str] = &[
    "name",
    "image",
    "timeout",
    "command",
    "pid",
    "namespaces",
    "volumes",
    "environment",
    "on-timeout",
    "on-failure",
];

pub fn check(subject: &Subject, problems: &[Violation], report: &mut Report) {
    for problem in problems {
        let line = subject.rendering.file_line(problem.line);
        report.error(
            Rule::UpstreamValidation,
            line,
            [&problem.message, NOT_RENDERED, &sentence(problem.fix)],
        );
    }
    keys(subject, subject.top, "a template", TOP, report);
    for (task, node) in subject.tasks() {
        keys(subject, node, "a task", TASK, report);
        if task.actions.is_empty() {
            report.warning(Rule::EmptyTask, subject.line(node, "name"), [
                &format!("the task {:?} has no actions", task.name),
                "The Workflow stalls here if this task is the last, or the next is another worker's.",
                "Remove the task.",
            ]);
        }
    }
    for step in &subject.steps {
        keys(subject, step.node, "an action", ACTION, report);
        if let Some(namespaces) = step.node.at(&["namespaces"]) {
            keys(subject, namespaces, "namespaces", &["pid", "network"], report);
            if subject.options.tinkerbell < Version(0, 25) {
                report.error(
                    Rule::UnknownField,
                    step.line("namespaces"),
                    [
                        "Tinkerbell reads namespaces only from v0.25",
                        "The action runs in namespaces of its own.",
                        "Write pid: host, or upgrade Tinkerbell.",
                    ],
                );
            }
        }
        for hook in
            ["on-failure", "on-timeout"].into_iter().filter(|it| step.node.at(&[it]).is_some())
        {
            report.warning(
                Rule::IgnoredHook,
                step.line(hook),
                [
                    &format!("Tinkerbell reads {hook} and discards it"),
                    "It never runs. The first failure ends the Workflow.",
                    "Remove it, and make the actions safe to run again.",
                ],
            );
        }
        timeout(step, report);
        volumes(subject, step, report);
    }
    global_timeout(subject, report);
}

fn keys(subject: &Subject, node: &Node, what: &str, known: &[&str], report: &mut Report) {
    // A key that only holds an anchor is meant to be ignored.
    let is_used = |key: &str, value: &Node| {
        known.contains(&key) || value.is_anchored || key.starts_with("x-") || key.starts_with('.')
    };
    for (key, value) in node.pairs().iter().filter(|(key, value)| !is_used(key, value)) {
        let fix = match &**key {
            "env" | "environments" if known.contains(&"environment") => {
                "Write environment, as a map.".into()
            }
            "args" | "cmd" | "entrypoint" => {
                "Write command. It replaces the image's arguments, and never its entrypoint.".into()
            }
            "retries" => "Remove it: an action gets one attempt.".into(),
            "privileged" => "Remove it: every action is privileged.".into(),
            "network" | "network_mode" => "Write namespaces: {network: host} in the action.".into(),
            _ if known != ACTION && ACTION.contains(&&**key) => "Move it into the action.".into(),
            _ if key.chars().all(|c| c.is_ascii_uppercase() || c == '_') && key.len() > 1 => {
                "Indent it under environment.".into()
            }
            _ => sentence(&spelling::choices(key, known.iter().copied())),
        };
        let is_harmless = ["annotations", "comment", "description", "id", "labels", "privileged"]
            .contains(&&**key);
        report.add(if is_harmless { Severity::Warning } else { Severity::Error }, Rule::UnknownField, subject.rendering.file_line(value.key_line), [
            &format!("{what} has no key {key:?}"),
            "Tinkerbell ignores it without a word, and runs the workflow as if it were not there.",
            &fix,
        ]);
    }
}

/// Whether the key is absent or a number. Anything else has been refused already.
fn is_number(owner: &Node, key: &str) -> bool {
    owner.at(&[key]).is_none_or(|node| node.integer().is_some() || node.float().is_some())
}

fn timeout(step: &Step, report: &mut Report) {
    let (seconds, line) = (step.action.timeout, step.line("timeout"));
    if seconds <= 0 && is_number(step.node, "timeout") {
        report.error(
            Rule::Timeouts,
            line,
            [
                &format!("the action {:?} has no positive timeout", step.action.name),
                "It times out at once: 0 does not mean unlimited.",
                &format!("Write timeout: {}.", if step.writes_image() { 900 } else { 120 }),
            ],
        );
    } else if (1..600).contains(&seconds) && step.writes_image() {
        report.warning(
            Rule::Timeouts,
            line,
            [
                &format!("{seconds} s is little for pulling the action and writing a disk image"),
                "On a slow link or disk the action is killed half way.",
                "Write timeout: 600 or more.",
            ],
        );
    }
}

fn global_timeout(subject: &Subject, report: &mut Report) {
    let sum = subject
        .steps
        .iter()
        .fold(0, |sum: i64, step| sum.saturating_add(step.action.timeout.max(0)));
    let limit = subject.workflow.global_timeout;
    let problem = match limit {
        _ if sum <= limit || !is_number(subject.top, "global_timeout") => return,
        ..=0 => "global_timeout is missing or not positive, which does not mean unlimited".into(),
        _ => format!(
            "the actions' timeouts add up to {sum} s, more than the global_timeout of {limit} s"
        ),
    };
    report.warning(
        Rule::Timeouts,
        subject.line(subject.top, "global_timeout"),
        [
            &problem,
            "The Workflow can be marked TIMEOUT while an action is still within its time.",
            &format!("Write global_timeout: {sum} or more."),
        ],
    );
}

fn volumes(subject: &Subject, step: &Step, report: &mut Report) {
    let mut targets = HashSet::new();
    let lists = [step.task_node, step.node].into_iter().filter_map(|owner| entry(owner, "volumes"));
    for node in lists.flat_map(Node::items).filter(|node| !node.is_null()) {
        let Some(volume) = node.text().filter(|it| super::step::is_known(it)) else { continue };
        let line = subject.rendering.file_line(node.line);
        let (source, target) = match volume.split(':').collect::<Vec<_>>()[..] {
            [source, target] | [source, target, _]
                if !source.is_empty() && target.starts_with('/') =>
            {
                (source, target)
            }
            _ => {
                report.warning(Rule::Volumes, line, [
                    &format!("the volume {volume:?} is not source:/target"),
                    "Nothing of the host is mounted: Docker refuses it or makes an empty volume, and containerd skips it.",
                    "Write it as in /dev:/dev or /lib/firmware:/lib/firmware:ro.",
                ]);
                continue;
            }
        };
        if !source.starts_with('/') {
            report.warning(
                Rule::Volumes,
                line,
                [
                    &format!("{source:?} is a named volume"),
                    "It works under HookOS. Under CaptainOS, containerd skips it without a word.",
                    "Give an absolute path as the source.",
                ],
            );
        }
        if !targets.insert(target.trim_end_matches('/')) {
            report.warning(Rule::Volumes, line, [
                &format!("{target} is mounted twice, since the task's volumes are added to the action's"),
                "Under HookOS, Docker refuses to create the container.",
                "Keep one of the two.",
            ]);
        }
    }
}
