//! The Node, as the API server reports it.

use std::fmt;

use anyhow::{bail, ensure};
use serde_json::Value;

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
        let list: Value = serde_json::from_str(list)?;
        let nodes = list["items"].as_array().map_or(&[][..], Vec::as_slice);
        let [node] = nodes else { bail!("the cluster has {} Nodes, and not one", nodes.len()) };
        let mut conditions = node["status"]["conditions"].as_array().into_iter().flatten();
        let ready =
            conditions.find(|condition| condition["type"] == "Ready").unwrap_or(&Value::Null);
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        Ok(Self {
            name: text(&node["metadata"]["name"]),
            provider_id: text(&node["spec"]["providerID"]),
            kubelet_version: text(&node["status"]["nodeInfo"]["kubeletVersion"]),
            os_image: text(&node["status"]["nodeInfo"]["osImage"]),
            is_ready: ready["status"] == "True",
            message: text(&ready["message"]),
        })
    }

    /// The kubelet sets both as it registers, so a wrong one is not worth waiting on.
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
