//! The Node, as the API server reports it.

use std::fmt;

use anyhow::{bail, ensure};
use serde::Deserialize;

/// The facts that the demo checks and shows.
#[derive(Debug)]
pub struct Node {
    name: String,
    provider_id: String,
    kubelet_version: String,
    os_image: String,
    /// Whether its `Ready` condition is `True`.
    pub is_ready: bool,
    /// The message of that condition.
    pub message: String,
}

impl Node {
    /// The one Node in `list`, which is the JSON of `kubectl get nodes`.
    pub fn only_one_in(list: &str) -> anyhow::Result<Self> {
        let list: NodeList = serde_json::from_str(list)?;
        let [node] = &list.items[..] else {
            bail!("the cluster has {} Nodes, and not one", list.items.len())
        };
        let ready = node.status.conditions.iter().find(|condition| condition.r#type == "Ready");
        Ok(Self {
            name: node.metadata.name.clone(),
            provider_id: node.spec.provider_id.clone(),
            kubelet_version: node.status.node_info.kubelet_version.clone(),
            os_image: node.status.node_info.os_image.clone(),
            is_ready: ready.is_some_and(|condition| condition.status == "True"),
            message: ready.map(|condition| condition.message.clone()).unwrap_or_default(),
        })
    }

    /// Checks its name and provider ID. The kubelet sets both as it registers, so waiting would not
    /// mend a wrong one.
    pub fn check_identity(&self, name: &str, provider_id: &str) -> anyhow::Result<()> {
        ensure!(self.name == name, "the Node is named {:?}, and not {name:?}", self.name);
        ensure!(
            self.provider_id == provider_id,
            "the Node's provider ID is {:?}, and not {provider_id:?}",
            self.provider_id
        );
        Ok(())
    }
}

impl fmt::Display for Node {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        writeln!(formatter, "Node:         {}", self.name)?;
        writeln!(formatter, "Status:       {}", if self.is_ready { "Ready" } else { "NotReady" })?;
        writeln!(formatter, "Provider ID:  {}", self.provider_id)?;
        write!(formatter, "Kubelet:      {} on {}", self.kubelet_version, self.os_image)
    }
}

/// The parts of Kubernetes' NodeList that the demo reads. The API leaves out empty fields.
#[derive(Default, Deserialize)]
#[serde(default)]
struct NodeList {
    items: Vec<NodeResource>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct NodeResource {
    metadata: ObjectMeta,
    spec: NodeSpec,
    status: NodeStatus,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ObjectMeta {
    name: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct NodeSpec {
    #[serde(rename = "providerID")]
    provider_id: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct NodeStatus {
    conditions: Vec<NodeCondition>,
    node_info: NodeSystemInfo,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct NodeCondition {
    r#type: String,
    status: String,
    message: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct NodeSystemInfo {
    kubelet_version: String,
    os_image: String,
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn node_with(ready: &str) -> Node {
        let node = json!({
            "metadata": {"name": "a"},
            "spec": {"providerID": "tinkerbell://b/a"},
            "status": {"conditions": [
                {"type": "DiskPressure", "status": "True"},
                {"type": "Ready", "status": ready},
            ]},
        });
        Node::only_one_in(&json!({"items": [node]}).to_string()).unwrap()
    }

    #[test]
    fn only_a_true_ready_condition_makes_a_node_ready() {
        assert!(node_with("True").is_ready);
        assert!(!node_with("False").is_ready);
        assert!(!node_with("Unknown").is_ready);
    }

    #[test]
    fn a_missing_node_or_another_name_or_provider_id_is_an_error() {
        let node = node_with("True");
        node.check_identity("a", "tinkerbell://b/a").unwrap();
        assert!(node.check_identity("c", "tinkerbell://b/a").is_err());
        assert!(node.check_identity("a", "tinkerbell://b/c").is_err());
        assert!(Node::only_one_in(r#"{"items": []}"#).is_err());
    }
}
