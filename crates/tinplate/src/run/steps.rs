//! The workflow as a list of containers, and what the runner knows about them.

use std::time::Duration;

use anyhow::{bail, ensure};
use tinplate_action::settings;
use tinplate_tinkerbell::{Action, Hardware, ImageOrigin, Workflow};

use super::report::say;

/// The upstream actions that tinplate has none like.
const WITHOUT_TWIN: [&str; 5] = ["grub2disk", "rootio", "slurp", "syslinux", "waitdaemon"];

#[derive(clap::Args)]
#[group(id = "steps")]
pub struct Options {
    /// Run tinplate's images in place of upstream's, waitdaemon included
    #[arg(long)]
    substitute: bool,
    /// Add to CMD_LINE_APPEND of tinplate's actions; console=ttyS0 shows the installed system
    #[arg(long, value_name = "ARG")]
    kernel_arg: Vec<String>,
}

/// An action, with its task's variables and volumes.
pub struct Step {
    pub action: Action,
    /// The agent that runs it, unless that is the machine's own.
    pub worker: Option<String>,
}

/// The workflow's actions in their order, changed as `options` say.
pub fn plan(
    workflow: &Workflow,
    hardware: &Hardware,
    options: &Options,
    has_machine: bool,
) -> anyhow::Result<Vec<Step>> {
    let agent = hardware.agent_id().unwrap_or_default();
    let mut steps = Vec::new();
    for (index, task) in workflow.tasks.iter().enumerate() {
        let is_followed =
            workflow.tasks.get(index + 1).is_some_and(|next| next.worker == task.worker);
        ensure!(
            !task.actions.is_empty() || is_followed,
            "the task {:?} has no actions, so Tinkerbell would never get past it",
            task.name
        );
        let worker = Some(task.worker.clone()).filter(|worker| worker != agent);
        for mut action in task.resolved_actions() {
            // Without a machine, only our kexec and reboot can show what they would do.
            if options.substitute || !has_machine && jumps(&action) {
                substitute(&mut action);
            }
            if matches!(own_name(&action), Some("kexec" | "bootargs")) {
                for argument in &options.kernel_arg {
                    let line = action.environment.entry("CMD_LINE_APPEND".into()).or_default();
                    *line = format!("{line} {argument}");
                }
            }
            if worker.is_some() && (jumps(&action) || action.environment.contains_key("DEST_DISK"))
            {
                bail!(
                    "the task {:?} works on a machine and is for the worker {:?}, but the machine's \
                     agent is {agent:?}",
                    task.name,
                    task.worker
                );
            }
            steps.push(Step { action, worker: worker.clone() });
        }
    }
    Ok(steps)
}

/// Gives `action` our image, if it has upstream's and we have its like.
fn substitute(action: &mut Action) {
    let wrapped = action.environment.get("IMAGE").and_then(|image| ImageOrigin::of(image).name());
    let is_waitdaemon = action.origin() == ImageOrigin::Upstream("waitdaemon");
    let power_action = power_action(&action.command).filter(|_| is_waitdaemon && wrapped.is_none());
    let twin = match action.origin() {
        _ if power_action.is_some() => Some("reboot"),
        ImageOrigin::Upstream("waitdaemon") => wrapped,
        ImageOrigin::Upstream(name) => Some(name),
        ImageOrigin::Tinplate(_) | ImageOrigin::Other => None,
    };
    let Some(twin) = twin.filter(|name| !WITHOUT_TWIN.contains(name)) else { return };
    say(format_args!("tinplate/{twin} stands in for {} in {}", action.image, action.name));
    action.image = own_image(twin);
    if let Some(power_action) = power_action {
        // The command was for the image that waitdaemon starts, and may be a whole script.
        action.command.clear();
        action.environment.insert("POWER_ACTION".into(), power_action.into());
    }
}

/// The `POWER_ACTION` that does what `command` does, if that restarts or stops the machine.
fn power_action(command: &[String]) -> Option<&'static str> {
    let words = command.iter().flat_map(|script| script.split([' ', '\n', ';', '&', '/']));
    let mut words =
        words.skip_while(|word| !["reboot", "poweroff", "halt", "shutdown"].contains(word));
    let restarts = match words.next()? {
        "reboot" => !words.any(|word| word == "-p"),
        "shutdown" => words.any(|word| word == "-r"),
        _ => false,
    };
    Some(if restarts { "reboot" } else { "poweroff" })
}

/// What Docker calls one of our actions once its archive is loaded.
pub fn own_image(name: &str) -> String {
    format!("tinplate/{name}:{}", env!("CARGO_PKG_VERSION"))
}

/// The last part of the image's name.
pub fn name(action: &Action) -> &str {
    action.repository().last().copied().unwrap_or_default()
}

/// The action's name, if its image is one of tinplate's under any registry.
pub fn own_name(action: &Action) -> Option<&str> {
    match action.origin() {
        ImageOrigin::Tinplate(name) => Some(name),
        _ => None,
    }
}

fn jumps(action: &Action) -> bool {
    matches!(name(action), "kexec" | "reboot" | "waitdaemon")
}

/// How long after `action` the machine should leave the installer, if the action has it do so.
pub fn leaves_after(action: &Action) -> Option<Duration> {
    let setting = |name: &str| action.environment.get(name).map(|value| value.trim());
    let is_dry = setting("DRY_RUN").is_some_and(|on| settings::boolean(on) == Ok(true));
    let wait =
        setting("WAIT_SECONDS").and_then(|seconds| seconds.parse::<u32>().ok()).unwrap_or(10);
    (jumps(action) && !is_dry).then(|| Duration::from_secs(wait.into()))
}

#[cfg(test)]
mod tests {
    use tinplate_tinkerbell::Template;

    use super::*;

    #[test]
    fn our_reboot_stands_in_for_waitdaemon_around_a_power_command() {
        for (command, expected) in [
            (&["poweroff"][..], "poweroff"),
            (&["shutdown", "-h", "now"], "poweroff"),
            (&["sh", "-c", "sleep 1; /sbin/reboot -f"], "reboot"),
        ] {
            let text = format!(
                "name: t\ntasks: [{{name: a, worker: b, actions: [{{name: c, image: a.b/waitdaemon, \
                 command: {command:?}, environment: {{IMAGE: alpine}} }}] }}]"
            );
            let workflow = Template::find(&text).unwrap().render(&Hardware::sample().unwrap(), &[]);
            let mut action = workflow.unwrap().tasks[0].actions[0].clone();
            substitute(&mut action);
            assert_eq!(action.image, own_image("reboot"));
            assert_eq!(action.environment["POWER_ACTION"], expected);
            assert!(action.command.is_empty());
        }
    }
}
