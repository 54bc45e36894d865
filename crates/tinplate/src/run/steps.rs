//! Which actions the machine runs, and what the runner knows about them.

use std::time::Duration;

use anyhow::ensure;
use tinplate_template::{Action, Hardware, Workflow};

use super::report::say;

/// The workflow's actions as the machine's agent would get them, with `kernel_arguments` added.
pub fn for_machine(
    workflow: &Workflow,
    hardware: &Hardware,
    kernel_arguments: &[String],
) -> anyhow::Result<Vec<Action>> {
    let agent = hardware.agent_id().unwrap_or_default();
    for task in &workflow.tasks {
        ensure!(
            task.worker == agent,
            "the task {:?} is for the worker {:?}, but the machine's agent is {agent:?}, and no other \
             worker is run here",
            task.name,
            task.worker
        );
    }
    let mut actions: Vec<_> =
        workflow.tasks.iter().flat_map(|task| task.resolved_actions()).collect();
    ensure!(
        !actions.is_empty(),
        "the workflow has no actions, so Tinkerbell would never finish it"
    );
    for action in
        actions.iter_mut().filter(|action| matches!(own_name(action), Some("kexec" | "bootargs")))
    {
        for argument in kernel_arguments {
            let line = action.environment.entry("CMD_LINE_APPEND".into()).or_default();
            *line = format!("{line} {argument}");
        }
    }
    for action in
        actions.iter_mut().filter(|action| action.repository().last() == Some(&"oci2disk"))
    {
        say(format_args!(
            "There is no registry here, so image2disk stands in for {}",
            action.image
        ));
        action.image = "tinplate/image2disk".into();
    }
    Ok(actions)
}

/// The action's name, if its image is one of tinplate's under any registry.
pub fn own_name(action: &Action) -> Option<&str> {
    match action.repository()[..] {
        [.., "tinplate", name] => Some(name),
        _ => None,
    }
}

/// How long after `action` the machine should leave the installer, if the action has it do so.
pub fn leaves_after(action: &Action) -> Option<Duration> {
    let setting =
        |name: &str| action.environment.get(name).map(|value| value.trim().to_lowercase());
    let is_dry =
        setting("DRY_RUN").is_some_and(|on| ["true", "t", "yes", "y", "on", "1"].contains(&&*on));
    let jumps = matches!(action.repository().last(), Some(&("kexec" | "reboot" | "waitdaemon")));
    let wait =
        setting("WAIT_SECONDS").and_then(|seconds| seconds.parse::<u32>().ok()).unwrap_or(10);
    (jumps && !is_dry).then(|| Duration::from_secs(wait.into()))
}
