//! The machine that a template is rendered for.

use anyhow::{bail, ensure};
use serde_json::Value;

use crate::go_struct;
use tinplate_yaml::{self as yaml, Node};

/// A Tinkerbell Hardware resource.
#[derive(Clone, Debug)]
pub struct Hardware {
    /// The resource without the empty fields, which do not survive Kubernetes' JSON.
    pub(crate) json: Value,
    /// What templates see as `.Hardware`.
    pub(crate) go_struct: Value,
}

impl Hardware {
    /// The built-in machine: one virtio disk, and an address in 192.0.2.0/24.
    pub fn sample() -> anyhow::Result<Self> {
        Self::find(include_str!("sample-hardware.yaml"))
    }

    /// The one Hardware resource in a file of YAML or JSON.
    pub fn find(file: &str) -> anyhow::Result<Self> {
        let mut resources = yaml::resources(file)?;
        resources
            .retain(|resource| resource.at(&["kind"]).and_then(Node::text) == Some("Hardware"));
        let [resource] = &resources[..] else {
            bail!("it must hold one resource of kind Hardware, and holds {}", resources.len());
        };
        let mut json = resource.to_json();
        ensure!(json["spec"].is_object(), resource.error("the Hardware has no spec"));
        let go_struct = go_struct::hardware(&mut json["spec"])?;
        Ok(Self { json, go_struct })
    }

    /// The text at a JSON pointer into `spec`, such as `/metadata/instance/hostname`.
    pub fn spec(&self, pointer: &str) -> Option<&str> {
        self.json["spec"].pointer(pointer)?.as_str()
    }

    /// The disks' device paths.
    pub fn disks(&self) -> Vec<&str> {
        self.go_struct["Disks"].as_array().into_iter().flatten().filter_map(Value::as_str).collect()
    }

    /// The same machine with these device paths as its disks.
    pub fn with_disks(&self, devices: impl Iterator<Item = String>) -> anyhow::Result<Self> {
        let mut json = self.json.clone();
        json["spec"]["disks"] = devices.map(|it| serde_json::json!({"device": it})).collect();
        Self::find(&json.to_string())
    }

    /// The ID that the machine's agent would announce.
    pub fn agent_id(&self) -> Option<&str> {
        self.spec("/agentID").or(self.spec("/interfaces/0/dhcp/mac"))
    }
}
