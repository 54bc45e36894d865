//! The cloud-config that Cluster API's kubeadm bootstrap provider writes for a machine.

use serde::Deserialize;
use serde_yaml::Value;
use tinplate_yaml::python;

use crate::yaml::{self, OtherFields};

/// The kubeadm configuration of a machine that joins a cluster.
pub const JOIN_FILE: &str = "/run/kubeadm/kubeadm-join-config.yaml";
/// The kubeadm configuration of a cluster's first control plane.
pub const INIT_FILE: &str = "/run/kubeadm/kubeadm.yaml";
/// Cluster API writes this file only to make its directory.
const PLACEHOLDER_FILE: &str = "/run/cluster-api/placeholder";

/// The sections of a cloud-config that hold the join, or that users often add to it.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct CloudConfig {
    #[serde(deserialize_with = "yaml::lenient_list")]
    write_files: Vec<WriteFile>,
    /// Each is a name, or a map that has one.
    #[serde(deserialize_with = "yaml::lenient_list")]
    users: Vec<Value>,
    /// Each is a command line, or a list of words.
    #[serde(deserialize_with = "yaml::lenient_list")]
    runcmd: Vec<Value>,
    #[serde(flatten)]
    other: OtherFields,
}

/// An entry of `write_files`.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct WriteFile {
    #[serde(deserialize_with = "yaml::lenient")]
    path: Option<String>,
    #[serde(deserialize_with = "yaml::lenient")]
    pub content: Option<String>,
}

impl CloudConfig {
    /// `None` if `text` is another of cloud-init's formats, or is empty.
    pub fn parse(text: &str) -> anyhow::Result<Option<Self>> {
        // The header is on the second line if the first is `## template: jinja`.
        if !text.lines().take(2).any(|line| line.trim() == "#cloud-config") {
            return Ok(None);
        }
        // It is written for cloud-init, so PyYAML's rules come first. But cloud-init never reads it
        // here, so it may also have what only other YAML readers take, such as a tab after a value.
        let root = match python::parse(text) {
            Ok(document) => document.root,
            Err(_) => yaml::parse_first(text)?,
        };
        Ok(root.as_ref().map(yaml::deserialize))
    }

    /// The entry for `path`. Of two with one path, the later replaces the earlier.
    pub fn file(&self, path: &str) -> Option<&WriteFile> {
        self.write_files.iter().rfind(|file| file.path.as_deref() == Some(path))
    }

    /// Names all that it asks for beside joining the cluster.
    pub fn extras(&self) -> Vec<String> {
        let mut extras = Vec::new();
        for path in self.write_files.iter().filter_map(|file| file.path.as_deref()) {
            if path != JOIN_FILE && path != PLACEHOLDER_FILE {
                extras.push(format!("the file {path}"));
            }
        }
        for user in &self.users {
            let name = user["name"].as_str().or(user.as_str()).unwrap_or("?");
            extras.push(format!("the user {name}"));
        }
        // Commands go by number, since they may hold secrets.
        for (number, command) in (1..).zip(&self.runcmd) {
            let is_join = command.as_str().is_some_and(|line| line.starts_with("kubeadm join "));
            if !is_join {
                extras.push(format!("command {number} of runcmd"));
            }
        }
        for name in self.other.names_of_set_fields() {
            extras.push(format!("the section {name}"));
        }
        extras
    }
}
