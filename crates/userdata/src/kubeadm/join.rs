//! What a worker needs to join a cluster, taken from Cluster API's cloud-config.

use anyhow::{Context, ensure};
use tinplate_yaml::Node;

use super::cloud_config::{CloudConfig, INIT_FILE, JOIN_FILE};
use super::discovery::Discovery;
use super::jinja;
use super::join_configuration::{JoinConfiguration, KubeletArgument, Taint};
use super::token::BootstrapToken;
use crate::node::NodeConfig;
use crate::yaml;

const NO_JOIN_CONFIGURATION: &str = "it is cloud-init data without kubeadm's join configuration; \
                                     give Bottlerocket's TOML, or a worker's data from Cluster API";
const FOR_CONTROL_PLANE: &str = "it is for a control-plane node, which needs kubeadm on the node \
                                 itself; use Bottlerocket for workers only";

/// A worker's join data, checked and with its Jinja filled in.
pub struct Join {
    pub discovery: Discovery,
    /// The token with which the kubelet asks for its certificate.
    pub bootstrap_token: String,
    pub node_name: Option<String>,
    pub kubelet_arguments: Vec<KubeletArgument>,
    pub taints: Vec<Taint>,
    /// What else the data asks for, by name and never by content.
    pub dropped: Vec<String>,
}

impl Join {
    /// Reads the cloud-config in `text`. Only a worker that joins by token is accepted.
    pub fn parse(text: &str, node: &NodeConfig) -> anyhow::Result<Self> {
        let cloud_config = CloudConfig::parse(text)?.context(NO_JOIN_CONFIGURATION)?;
        ensure!(cloud_config.file(INIT_FILE).is_none(), FOR_CONTROL_PLANE);
        let content = cloud_config
            .file(JOIN_FILE)
            .and_then(|file| file.content.as_deref())
            .context(NO_JOIN_CONFIGURATION)?;

        // The file may have further documents, such as a KubeletConfiguration.
        let documents = yaml::parse(content).context(JOIN_FILE)?;
        let (join_documents, other_documents): (Vec<&Node>, Vec<&Node>) =
            documents.iter().partition(|document| kind(document) == Some("JoinConfiguration"));
        let document = join_documents.first().context(NO_JOIN_CONFIGURATION)?;

        let config = JoinConfiguration::from_document(document);
        let mut join = Self::from_configuration(&config, node)?;
        for kind in other_documents.into_iter().filter_map(kind) {
            join.dropped.push(format!("the {kind} document"));
        }
        join.dropped.extend(cloud_config.extras());
        Ok(join)
    }

    /// Checks kubeadm's own document, and fills in its Jinja from `node`.
    fn from_configuration(config: &JoinConfiguration, node: &NodeConfig) -> anyhow::Result<Self> {
        ensure!(config.control_plane.is_none(), FOR_CONTROL_PLANE);
        ensure!(
            config.discovery.file.is_none(),
            "it joins by discovery.file, which is not supported; use discovery.bootstrapToken"
        );

        let by_token = &config.discovery.bootstrap_token;
        let token = required(&by_token.token, "discovery.bootstrapToken.token", node)?;
        let endpoint = required(
            &by_token.api_server_endpoint,
            "discovery.bootstrapToken.apiServerEndpoint",
            node,
        )?;
        let discovery = Discovery::new(
            &endpoint,
            BootstrapToken::parse(&token)?,
            &by_token.ca_cert_hashes,
            by_token.unsafe_skip_ca_verification,
        )?;

        // As in kubeadm, the kubelet uses the discovery's token unless it is given another.
        let tls_field = "discovery.tlsBootstrapToken";
        let tls_token = optional(&config.discovery.tls_bootstrap_token, tls_field, node)?;
        let bootstrap_token = tls_token.unwrap_or(token);
        BootstrapToken::parse(&bootstrap_token).context(tls_field)?;

        let registration = &config.node_registration;
        let node_name = optional(&registration.name, "nodeRegistration.name", node)?;
        let mut taints = Vec::new();
        for taint in &registration.taints {
            taints.push(taint.render(node)?);
        }
        Ok(Self {
            discovery,
            bootstrap_token,
            node_name,
            kubelet_arguments: registration.kubelet_arguments(),
            taints,
            dropped: config
                .unused_fields()
                .iter()
                .map(|path| format!("kubeadm's {path}"))
                .collect(),
        })
    }
}

/// The `kind` of a Kubernetes document.
fn kind(document: &Node) -> Option<&str> {
    yaml::text_at(document, "kind")
}

/// The `value` of `field` with its Jinja filled in, or `None` if the field is not set.
fn optional(value: &str, field: &str, node: &NodeConfig) -> anyhow::Result<Option<String>> {
    if value.is_empty() {
        return Ok(None);
    }
    jinja::render(value, node, field).map(Some)
}

/// Like [`optional`], for a field that must be set.
fn required(value: &str, field: &str, node: &NodeConfig) -> anyhow::Result<String> {
    optional(value, field, node)?.with_context(|| format!("it has no {field}; add that"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kubeadm::sample;

    fn parse(text: &str) -> Result<Join, String> {
        Join::parse(text, &crate::node::sample()).map_err(|error| format!("{error:#}"))
    }

    #[test]
    fn all_that_is_dropped_is_listed_by_name() {
        let more = "nodeRegistration: {criSocket: a}\n      patches: {}\n      skipPhases: [a]\n      ---\n      kind: KubeletConfiguration";
        let text = sample(more)
            .replace("write_files:\n", "write_files:\n- {path: /etc/a, content: hunter2}\n")
            + "  - echo hunter2\nusers: [{name: ops, passwd: hunter2}]\nntp: {enabled: true}\nmounts: []";
        let expected = [
            "kubeadm's skipPhases",
            "kubeadm's nodeRegistration.criSocket",
            "the KubeletConfiguration document",
            "the file /etc/a",
            "the user ops",
            "command 2 of runcmd",
            "the section ntp",
        ];
        assert_eq!(parse(&text).unwrap().dropped, expected);
    }

    #[test]
    fn the_cloud_config_is_read_as_cloud_init_reads_it() {
        let earlier = format!(
            "runcmd: []\nwrite_files:\n- {{path: /a, content: !!binary H4sIAAAA}}\n- {{path: {JOIN_FILE}, content: ''}}\n"
        );
        let join = parse(&sample("").replace("write_files:\n", &earlier)).unwrap();
        assert_eq!(join.bootstrap_token, "abcdef.0123456789abcdef");
        assert_eq!(join.dropped, ["the file /a"]);
    }

    #[test]
    fn only_a_workers_token_join_is_taken() {
        let edited = |from, to| sample("").replace(from, to);
        for (text, cause) in [
            (sample("controlPlane: {}"), "control-plane node"),
            (edited("kubeadm-join-config", "kubeadm"), "control-plane node"),
            (sample("  file: {kubeConfigPath: /a}"), "discovery.file"),
            (sample("  tlsBootstrapToken: 0123456789abcdef"), "tlsBootstrapToken"),
            (edited("abcdef.", "abcde."), "not a bootstrap token"),
            (edited("caCertHashes", "hashes"), "no caCertHashes"),
            (edited("sha256:ab", "sha256:"), "64 hex digits"),
            (edited("192.0.2.10:6443", "a/b"), "apiServerEndpoint"),
            ("#cloud-config\nruncmd: []".into(), "without kubeadm's join"),
            ("#!/bin/sh\n[ a".into(), "without kubeadm's join"),
        ] {
            let error = parse(&text).err().unwrap();
            assert!(error.contains(cause) && !error.contains("0123456789abcdef"), "{error}");
        }
    }

    #[test]
    fn only_a_true_boolean_does_without_the_ca_hashes() {
        for (flag, is_taken) in [("true", true), ("yes", true), ("'true'", false), ("no", false)] {
            let fields = format!("unsafeSkipCAVerification: {flag}, unknown");
            let text = sample("").replace("caCertHashes", &fields);
            assert_eq!(parse(&text).is_ok(), is_taken, "{flag}");
        }
    }

    #[test]
    fn a_malformed_taint_is_refused_and_not_dropped() {
        let text = sample("nodeRegistration: {taints: [{key: a, effect: NoSchedule}, b]}");
        assert_eq!(parse(&text).err().unwrap(), "a taint lacks its key or effect");
    }

    #[test]
    fn mutated_data_never_panics() {
        let good = sample(
            "nodeRegistration: {name: '{{ v1.local_hostname }}', taints: [{key: a, effect: b}]}",
        );
        let marks: Vec<char> = "{}[]:-'\"\né. ".chars().collect();
        let mut random = fastrand::Rng::with_seed(9);
        let mut taken = 0;
        for _ in 0..2000 {
            let mut text: Vec<char> = good.chars().collect();
            let at = random.usize(..text.len());
            text[at] = marks[random.usize(..marks.len())];
            taken += usize::from(parse(&String::from_iter(text)).is_ok());
        }
        assert!((100..1900).contains(&taken), "{taken}");
    }
}
