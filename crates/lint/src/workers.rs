//! Rules on who runs each task.

use crate::Rule;
use crate::finding::Report;
use crate::pattern::pattern;
use crate::step::{Subject, is_known};

const WAITS: &str = "No agent takes the task, so the Workflow stays PENDING and the machine waits.";

pub fn check(subject: &Subject, report: &mut Report) {
    let (hardware, template) = (&subject.options.hardware, subject.rendering.template);
    let ids = hardware.agent_ids();
    let keys = template.keys(hardware, &subject.options.hardware_map);
    let plain = |id: &str| id.to_lowercase().replace([':', '-'], "");
    let has_own =
        subject.tasks().any(|(task, _)| ids.contains(&&*task.worker) || !is_known(&task.worker));
    for (index, (task, node)) in subject.tasks().enumerate() {
        let (worker, line) = (&*task.worker, subject.line(node, "worker"));
        if worker.is_empty() || !is_known(worker) || ids.contains(&worker) {
            continue;
        }
        let is_fixed =
            node.at(&["worker"]).is_some_and(|it| subject.rendering.is_verbatim(it.line));
        let is_mapped = !is_fixed && keys.values().any(|value| value == worker);
        let differs = format!(
            "the worker is {worker:?}, but the machine's agent is {:?}",
            ids.first().unwrap_or(&"")
        );
        let fix = if template.is_for_cluster_api {
            "Write worker: \"{{ .device_1 }}\", and make the Hardware's spec.metadata.instance.id its agent's ID."
        } else {
            "Write worker: \"{{ .device_1 }}\", and give device_1 the lower-case MAC or the Hardware's agentID."
        };
        let is_misspelt = ids.iter().any(|id| plain(id) == plain(worker));
        if is_misspelt || !has_own && index == 0 && !hardware.is_sample {
            report.error(Rule::WorkerId, line, [&differs, WAITS, fix]);
        } else if pattern!(r"^[[:xdigit:]]{2}([:-][[:xdigit:]]{2}){5}$").is_in(worker)
            && worker.contains(|c: char| c.is_uppercase() || c == '-')
        {
            report.warning(
                Rule::WorkerId,
                line,
                [
                    &format!(
                        "an agent's ID is its MAC in lower case with colons, unlike {worker:?}"
                    ),
                    WAITS,
                    fix,
                ],
            );
        } else if has_own && is_fixed {
            report.warning(Rule::SecondWorker, line, [
                &format!("the task {:?} is for another agent, {worker:?}", task.name),
                "The Workflow stalls unless you run that agent yourself, and its finished Workflows can block its new ones.",
                "Do the work on the machine itself, or give each machine its own agent, as in helper-{{ .device_1 }}.",
            ]);
        } else if !has_own && index == 0 && !is_mapped {
            report.warning(Rule::WorkerId, line, [
                &format!("the worker {worker:?} does not come from the hardwareMap"),
                "Only an agent with exactly that ID takes the task. Any other machine waits.",
                "Write worker: \"{{ .device_1 }}\", or check it against your machine with --hardware FILE.",
            ]);
        }
    }
    let needs = [
        ("/metadata/instance/id", "spec.metadata.instance.id"),
        ("/disks/0/device", "disk"),
        ("/interfaces/0/dhcp/ip/address", "address on its first interface"),
    ];
    for (_, what) in
        needs.iter().filter(|(at, _)| template.is_for_cluster_api && hardware.spec(at).is_none())
    {
        report.error(
            Rule::MissingData,
            subject.line(subject.top, "tasks"),
            [
                &format!("the Hardware has no {what}"),
                "Cluster API's provider fails before it makes a Workflow.",
                "Add it to the Hardware.",
            ],
        );
    }
}
