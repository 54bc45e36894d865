//! kubeadm's JoinConfiguration, in the API versions v1beta3 and v1beta4.

use anyhow::ensure;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_yaml::Value;
use tinplate_yaml::Node;

use super::jinja;
use crate::node::NodeConfig;
use crate::yaml::{self, OtherFields};

/// The fields have kubeadm's names. Text that is absent is empty.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct JoinConfiguration {
    /// Present, even if empty, on a node that is to be a control plane.
    pub control_plane: Option<IgnoredAny>,
    #[serde(deserialize_with = "yaml::lenient")]
    pub discovery: DiscoverySection,
    #[serde(deserialize_with = "yaml::lenient")]
    pub node_registration: NodeRegistration,
    #[serde(flatten)]
    other: OtherFields,
}

/// How the node finds the cluster and comes to trust it.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct DiscoverySection {
    /// Discovery by a kubeconfig file, which is not supported.
    pub file: Option<IgnoredAny>,
    #[serde(deserialize_with = "yaml::lenient")]
    pub bootstrap_token: BootstrapTokenDiscovery,
    #[serde(deserialize_with = "yaml::lenient")]
    pub tls_bootstrap_token: String,
    #[serde(flatten)]
    other: OtherFields,
}

/// Discovery by a token and the hashes of the CA.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct BootstrapTokenDiscovery {
    #[serde(deserialize_with = "yaml::lenient")]
    pub token: String,
    #[serde(deserialize_with = "yaml::lenient")]
    pub api_server_endpoint: String,
    #[serde(deserialize_with = "yaml::lenient_list")]
    pub ca_cert_hashes: Vec<String>,
    /// Set by [`JoinConfiguration::from_document`].
    #[serde(skip)]
    pub unsafe_skip_ca_verification: bool,
}

/// How the kubelet registers its node.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct NodeRegistration {
    #[serde(deserialize_with = "yaml::lenient")]
    pub name: String,
    /// Its shape depends on the API version. [`NodeRegistration::kubelet_arguments`] reads both.
    kubelet_extra_args: Value,
    #[serde(deserialize_with = "yaml::lenient_list")]
    pub taints: Vec<Taint>,
    #[serde(flatten)]
    other: OtherFields,
}

/// A taint, which keeps pods that do not tolerate it off the node.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Taint {
    #[serde(deserialize_with = "yaml::lenient")]
    pub key: String,
    #[serde(deserialize_with = "yaml::lenient")]
    pub value: String,
    #[serde(deserialize_with = "yaml::lenient")]
    pub effect: String,
}

/// One command-line argument of the kubelet, without its dashes.
pub struct KubeletArgument {
    pub name: String,
    /// The value as it is written, with any Jinja still in it.
    template: String,
}

impl JoinConfiguration {
    /// Reads a document of the kind JoinConfiguration.
    pub fn from_document(document: &Node) -> Self {
        let mut config: Self = yaml::deserialize(document);
        // The struct is given every scalar as text, but this flag counts only as a boolean of YAML
        // 1.1: `yes` sets it, and a quoted `"true"` does not.
        let flag = document.at(&["discovery", "bootstrapToken", "unsafeSkipCAVerification"]);
        config.discovery.bootstrap_token.unsafe_skip_ca_verification =
            flag.is_some_and(|flag| flag.to_json() == true);
        config
    }

    /// The paths of the fields that are set, but that nothing here reads.
    pub fn unused_fields(&self) -> Vec<String> {
        let mut paths = Vec::new();
        for name in self.other.names_of_set_fields() {
            if name != "apiVersion" && name != "kind" {
                paths.push(name.to_owned());
            }
        }
        for name in self.discovery.other.names_of_set_fields() {
            paths.push(format!("discovery.{name}"));
        }
        for name in self.node_registration.other.names_of_set_fields() {
            paths.push(format!("nodeRegistration.{name}"));
        }
        paths
    }
}

impl NodeRegistration {
    /// The arguments in `kubeletExtraArgs`, in their order.
    pub fn kubelet_arguments(&self) -> Vec<KubeletArgument> {
        let argument = |name: &Value, value: &Value| KubeletArgument {
            name: name.as_str().unwrap_or_default().to_owned(),
            template: value.as_str().unwrap_or_default().to_owned(),
        };
        match &self.kubelet_extra_args {
            // v1beta3 has a map from names to values.
            Value::Mapping(map) => map.iter().map(|(name, value)| argument(name, value)).collect(),
            // v1beta4 has a list, so that a name can be repeated.
            Value::Sequence(list) => {
                list.iter().map(|entry| argument(&entry["name"], &entry["value"])).collect()
            }
            _ => Vec::new(),
        }
    }
}

impl Taint {
    /// The same taint with its Jinja filled in.
    pub fn render(&self, node: &NodeConfig) -> anyhow::Result<Self> {
        let taint = Self {
            key: jinja::render(&self.key, node, "a taint")?,
            value: jinja::render(&self.value, node, "a taint")?,
            effect: jinja::render(&self.effect, node, "a taint")?,
        };
        ensure!(
            !taint.key.is_empty() && !taint.effect.is_empty(),
            "a taint lacks its key or effect"
        );
        Ok(taint)
    }
}

impl KubeletArgument {
    /// Its Jinja is filled in only here, so that an argument which is dropped may hold any.
    pub fn value(&self, node: &NodeConfig) -> anyhow::Result<String> {
        jinja::render(&self.template, node, &format!("the kubelet argument {}", self.name))
    }
}
