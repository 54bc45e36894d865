//! A rendered template, read and validated by Tinkerbell's rules.

mod read;

use std::collections::BTreeMap;

use serde::Serialize;
use tinplate_yaml as yaml;

pub use self::read::{Violation, entries, read_workflow};
use crate::image::{ImageOrigin, ImageReference};

/// A rendered template. Keys that Tinkerbell ignores are left out.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Workflow {
    /// Not used by Tinkerbell.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub version: String,
    /// The template's name.
    pub name: String,
    /// In seconds.
    pub global_timeout: i64,
    /// Run one after another.
    pub tasks: Vec<Task>,
}

/// The actions of one worker.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Task {
    /// Unique in the workflow.
    pub name: String,
    /// The ID of the agent that runs it.
    pub worker: String,
    /// Mounted in every action, before the action's own.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub volumes: Vec<String>,
    /// Given to every action, unless the action sets the same name.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub environment: BTreeMap<String, String>,
    /// Run one after another.
    pub actions: Vec<Action>,
}

/// One container.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Action {
    /// Unique in its task.
    pub name: String,
    /// The container image.
    pub image: String,
    /// In seconds. 0 times out at once.
    pub timeout: i64,
    /// Replaces the image's arguments, never its entrypoint.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub command: Vec<String>,
    /// The older spelling of `namespaces.pid`.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub pid: String,
    /// The namespaces that it shares.
    #[serde(skip_serializing_if = "Namespaces::is_empty")]
    pub namespaces: Namespaces,
    /// As `source:target[:options]`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub volumes: Vec<String>,
    /// Its variables.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub environment: BTreeMap<String, String>,
}

/// Docker's names for the namespaces of an action, such as `host`. Empty means private.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Namespaces {
    /// The PID namespace.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub pid: String,
    /// The network namespace.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub network: String,
}

impl Namespaces {
    fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

impl Workflow {
    /// The workflow as YAML, which Tinkerbell reads back to the same values.
    pub fn to_yaml(&self) -> anyhow::Result<String> {
        yaml::to_go_string(&serde_json::to_value(self)?, yaml::Width::Unlimited)
    }
}

impl Task {
    /// The actions as the agent gets them: with the task's volumes and variables, and with the PID
    /// namespace in `namespaces`.
    pub fn resolved_actions(&self) -> impl Iterator<Item = Action> {
        self.actions.iter().cloned().map(|mut action| {
            action.volumes = [&self.volumes[..], &action.volumes].concat();
            action.environment =
                self.environment.clone().into_iter().chain(action.environment).collect();
            if action.namespaces.pid.is_empty() {
                action.namespaces.pid = action.pid.clone();
            }
            action
        })
    }
}

impl Action {
    /// The parts of the image's name, without its registry, tag and digest.
    pub fn repository(&self) -> Vec<&str> {
        ImageReference::parse(&self.image).map(|reference| reference.path).unwrap_or_default()
    }

    /// Whose image it runs.
    pub fn origin(&self) -> ImageOrigin<'_> {
        ImageOrigin::of(&self.image)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TEXT: &str = "name: t
tasks:
  - name: a
    worker: 52:54:00:12:34:56
    volumes: [/dev:/dev]
    environment: {MODE: 0600, UID: task}
    actions:
      - name: b
        image: registry.example.com:5000/os/tinplate/kexec:v1
        timeout: 90
        pid: host
        unknown: ignored
        volumes: [/a:/a, ~]
        environment: {UID: 1.10, CHROOT: y, EMPTY: ~, TEXT: \"a: b\\n\"}
";

    fn parse(text: &str) -> Result<Workflow, String> {
        let (workflow, problems) = read_workflow(&yaml::parse_first(text).unwrap().unwrap());
        problems.first().map_or(Ok(workflow), |it| Err(format!("line {}: {}", it.line, it.message)))
    }

    #[test]
    fn the_agent_gets_merged_settings_in_their_source_spelling() {
        let workflow = parse(TEXT).unwrap();
        let action = workflow.tasks[0].resolved_actions().next().unwrap();
        let variables: Vec<_> =
            action.environment.iter().map(|(k, v)| format!("{k}={v}")).collect();
        assert_eq!(variables, ["CHROOT=y", "EMPTY=", "MODE=0600", "TEXT=a: b\n", "UID=1.10"]);
        assert_eq!(action.volumes, ["/dev:/dev", "/a:/a"]);
        assert_eq!(action.namespaces.pid, "host");
        assert_eq!(action.repository(), ["os", "tinplate", "kexec"]);
        assert_eq!(parse(&workflow.to_yaml().unwrap()).unwrap(), workflow);
    }

    #[test]
    fn what_tinkerbell_refuses_is_refused_with_its_line() {
        for (old, new, problem) in [
            ("timeout: 90", "timeout: 90s", "line 10: timeout must be a bare number"),
            ("timeout: 90", "timeout: '90'", "line 10: timeout must be a bare number"),
            ("timeout: 90", "command: reboot", "line 10: command must be a list"),
            ("image: registry", "image: https://registry", "line 9: the image"),
            ("/kexec", "/Kexec", "line 9: the image"),
            ("CHROOT: y", "CHROOT: [y]", "line 14: CHROOT must be text"),
            ("worker:", "agent:", "line 3: the task \"a\" has no worker"),
            ("tasks:", "steps:", "line 1: the template has no tasks"),
        ] {
            let error = parse(&TEXT.replace(old, new)).unwrap_err();
            assert!(error.starts_with(problem), "{error}");
        }
    }
}
