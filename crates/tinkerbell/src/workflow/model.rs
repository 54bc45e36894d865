//! A rendered template: its tasks and their actions.

use std::collections::BTreeMap;

use serde::Serialize;
use tinplate_yaml as yaml;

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
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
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
        // serde_yaml writes YAML 1.2, and would leave off quotes that go-yaml needs, as on `yes`.
        yaml::to_go_string(&serde_json::to_value(self)?, yaml::Width::Unlimited)
    }
}

impl Task {
    /// The actions as the agent gets them: with the task's volumes and variables, and with the PID
    /// namespace in `namespaces`.
    pub fn resolved_actions(&self) -> impl Iterator<Item = Action> {
        self.actions.iter().map(|action| self.resolve(action))
    }

    fn resolve(&self, action: &Action) -> Action {
        let mut volumes = self.volumes.clone();
        volumes.extend(action.volumes.clone());
        let mut environment = self.environment.clone();
        environment.extend(action.environment.clone());
        let mut namespaces = action.namespaces.clone();
        if namespaces.pid.is_empty() {
            namespaces.pid = action.pid.clone();
        }
        Action { volumes, environment, namespaces, ..action.clone() }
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
