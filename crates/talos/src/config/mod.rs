//! Machine configs: reading, patching, and the few facts that the actions need of them.
//!
//! Talos validates a config. Documents and keys that are not known here pass through untouched.

mod json_patch;
mod merge;
mod scrub;
mod tree;

use std::net::IpAddr;

use anyhow::{Context, bail, ensure};
use rustls::pki_types::CertificateDer;

pub use self::tree::Tree;
use crate::Endpoint;
use crate::pki::{self, Identity};

/// A machine config of one or more documents.
#[derive(Clone)]
pub struct MachineConfig {
    documents: Vec<Tree>,
    /// As it was given, until it is patched.
    text: String,
}

/// What pairs a patch's document with a config's: `kind` and `name`. The main one has neither.
fn identity(document: &Tree) -> [Option<&str>; 2] {
    let kind = document.text_at("kind");
    [kind, document.text_at("name").filter(|_| kind.is_some())]
}

fn title(document: &Tree) -> String {
    match identity(document) {
        [None, _] => "the main document".to_owned(),
        [Some(kind), name] => {
            format!("the document {kind} {}", name.unwrap_or_default()).trim().into()
        }
    }
}

/// Checks what Talos asks of the documents of a config and of a patch alike.
fn check(documents: &[Tree]) -> anyhow::Result<()> {
    let mut seen = std::collections::HashSet::new();
    for document in documents {
        ensure!(matches!(document, Tree::Map(_)), "it is not YAML with keys and values");
        let name = title(document);
        ensure!(
            document.get("kind").is_some() == document.get("apiVersion").is_some(),
            "{name} needs both apiVersion and kind, or neither"
        );
        ensure!(seen.insert(identity(document)), "it has {name} twice");
    }
    Ok(())
}

/// What `text` is, if it is something that people mistake for a machine config.
fn impostor(text: &str, documents: &[Tree]) -> Option<&'static str> {
    let start = text.trim_start();
    let has = |path| documents.iter().any(|document| document.at(path).is_some());
    if start.starts_with("#cloud-config") || start.starts_with("## template:") {
        Some("cloud-init user data")
    } else if start.starts_with('<') {
        Some("a web page")
    } else if has("contexts") {
        Some(if has("clusters") { "a kubeconfig" } else { "a talosconfig" })
    } else if has("certs.os") {
        Some("a secrets bundle")
    } else {
        has("metadata.name").then_some("a Kubernetes resource")
    }
}

impl MachineConfig {
    /// Refuses what is no machine config, and says what it is.
    pub fn parse(text: &str) -> anyhow::Result<Self> {
        let documents = Tree::documents(text);
        if let Some(what) = impostor(text, documents.as_deref().unwrap_or_default()) {
            bail!("it is {what}, not a machine config such as controlplane.yaml or worker.yaml");
        }
        let documents = documents?;
        ensure!(
            !documents.is_empty(),
            "it is empty; the metadata service answers so when the Hardware has no userData"
        );
        check(&documents)?;
        Ok(Self { documents, text: text.to_owned() })
    }

    /// Applies a strategic-merge patch or a list of JSON 6902 operations, as talosctl does.
    pub fn patch(&mut self, patch: &str) -> anyhow::Result<()> {
        match (&*Tree::documents(patch)?, &mut *self.documents) {
            ([], _) => bail!("the patch is empty"),
            ([Tree::List(operations)], [document]) => json_patch::apply(document, operations)?,
            ([Tree::List(_)], _) => bail!(
                "Talos refuses JSON 6902 patches for a config of several documents; write it as a \
                 strategic-merge patch"
            ),
            ([Tree::Plain(_) | Tree::Text(_)], _) => bail!("it is no patch; write @ before a path"),
            (patches, _) => {
                check(patches)?;
                merge::apply(&mut self.documents, patches)?;
            }
        }
        self.text = self.documents.iter().map(Tree::to_yaml).collect::<Vec<_>>().join("---\n");
        Ok(())
    }

    /// The config as YAML.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// Its documents.
    pub fn documents(&self) -> &[Tree] {
        &self.documents
    }

    /// The document with `machine` and `cluster`, without which a node stays in maintenance.
    pub fn main(&self) -> Option<&Tree> {
        self.documents.iter().find(|it| it.get("kind").is_none() && it.get("machine").is_some())
    }

    fn of_kind(&self, kinds: &[&str]) -> impl Iterator<Item = &Tree> {
        let is_wanted = |it: &&Tree| it.text_at("kind").is_some_and(|kind| kinds.contains(&kind));
        self.documents.iter().filter(is_wanted)
    }

    /// A setting of the cluster, from its place before or since Talos 1.14.
    fn cluster_setting(&self, old: &str, new: &str) -> Option<&str> {
        let moved = self.of_kind(&["KubeClusterConfig"]).find_map(|it| it.text_at(new));
        moved.or_else(|| self.main()?.text_at(old))
    }

    /// Whether it makes a worker, as it does if it names no type.
    pub fn is_worker(&self) -> bool {
        !matches!(
            self.main().and_then(|it| it.text_at("machine.type")),
            Some("controlplane" | "init")
        )
    }

    /// The cluster's name.
    pub fn cluster_name(&self) -> Option<&str> {
        self.cluster_setting("cluster.clusterName", "clusterName")
    }

    /// Where Kubernetes is reached, which may be a VIP or a load balancer.
    pub fn cluster_endpoint(&self) -> Option<Endpoint> {
        self.cluster_setting("cluster.controlPlane.endpoint", "endpoint")?.parse().ok()
    }

    /// The interfaces and their VLANs.
    fn links(&self) -> impl Iterator<Item = &Tree> {
        let interfaces =
            self.main().into_iter().flat_map(|it| it.items_at("machine.network.interfaces"));
        interfaces
            .flat_map(|interface| std::iter::once(interface).chain(interface.items_at("vlans")))
    }

    /// The VIPs, in every spelling.
    pub fn vips(&self) -> Vec<IpAddr> {
        let old = self.links().filter_map(|link| link.text_at("vip.ip"));
        let new = self.of_kind(&["Layer2VIPConfig", "HCloudVIPConfig"]);
        old.chain(new.filter_map(|it| it.text_at("name"))).filter_map(address).collect()
    }

    /// The addresses that it gives the node.
    pub fn static_addresses(&self) -> Vec<IpAddr> {
        let old = self.links().flat_map(|it| it.items_at("addresses").iter().chain(it.get("cidr")));
        let new = self.of_kind(&["LinkConfig", "VLANConfig", "BondConfig", "BridgeConfig"]);
        let new = new.flat_map(|it| it.items_at("addresses")).filter_map(|it| it.get("address"));
        old.chain(new).filter_map(Tree::text).filter_map(address).collect()
    }

    /// The CAs of Talos's API.
    pub fn roots(&self) -> anyhow::Result<Vec<CertificateDer<'static>>> {
        certificates(self.listed_cas("machine")).context("machine.ca.crt")
    }

    /// The CAs of Kubernetes, from their place before or since Talos 1.14.
    pub fn kubernetes_roots(&self) -> anyhow::Result<Vec<CertificateDer<'static>>> {
        let moved = self.of_kind(&["KubeAPIServerCAConfig"]);
        let moved =
            moved.flat_map(|it| it.items_at("acceptedCAs").iter().chain(it.at("issuingCA.cert")));
        certificates(self.listed_cas("cluster").chain(moved)).context("the CA of Kubernetes")
    }

    fn listed_cas(&self, section: &str) -> impl Iterator<Item = &Tree> {
        let top = self.main().and_then(|main| main.get(section)).into_iter();
        let pairs =
            top.flat_map(|top| top.get("ca").into_iter().chain(top.items_at("acceptedCAs")));
        pairs.filter_map(|pair| pair.get("crt"))
    }

    /// The CA of Talos's API with its key, which only a control plane's config has.
    pub fn authority(&self) -> anyhow::Result<Option<Identity>> {
        let pair = self.main().and_then(|main| main.at("machine.ca"));
        pair.map_or(Ok(None), identity_of).context("machine.ca")
    }
}

/// The certificates in values that are PEM, or base64 of it.
fn certificates<'a>(
    values: impl Iterator<Item = &'a Tree>,
) -> anyhow::Result<Vec<CertificateDer<'static>>> {
    let read = |text: &str| pki::certificates(&pki::unwrap_pem(text)?);
    Ok(values.filter_map(Tree::text).map(read).collect::<Result<Vec<_>, _>>()?.concat())
}

/// The `crt` and `key` of a map, if it has a key.
pub(crate) fn identity_of(pair: &Tree) -> anyhow::Result<Option<Identity>> {
    let Some(key) = pair.text_at("key") else { return Ok(None) };
    let certificate = pki::unwrap_pem(pair.text_at("crt").unwrap_or_default()).context("crt")?;
    Identity::from_pem(certificate, pki::unwrap_pem(key).context("key")?).map(Some)
}

/// An address in any of its spellings, with or without a prefix length.
fn address(text: &str) -> Option<IpAddr> {
    text.split('/').next()?.trim().parse().ok().map(|address: IpAddr| address.to_canonical())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn impostors_are_named() {
        for (text, what) in [
            ("", "it is empty"),
            ("# nothing\n---\n", "it is empty"),
            ("context: a\ncontexts: {a: {}}", "it is a talosconfig"),
            ("contexts: []\nclusters: []", "it is a kubeconfig"),
            ("#cloud-config\nusers: [", "it is cloud-init"),
            ("<html>", "it is a web page"),
            ("bWFjaGluZTo=", "not YAML with keys"),
            ("machine: {}\n---\nmachine: {}", "the main document twice"),
        ] {
            let error = MachineConfig::parse(text).err().unwrap().to_string();
            assert!(error.contains(what), "{error}");
        }
    }

    #[test]
    fn the_cluster_is_found_where_talos_1_14_puts_it() {
        let text = "machine: {}\n---\napiVersion: v1alpha1\nkind: KubeClusterConfig\nclusterName: c\nendpoint: https://[2001:db8::0:1]:6443";
        let config = MachineConfig::parse(text).unwrap();
        assert_eq!(config.cluster_name(), Some("c"));
        assert_eq!(config.cluster_endpoint().unwrap().to_string(), "[2001:db8::1]:6443");
    }

    #[test]
    fn the_ca_of_kubernetes_is_found_where_talos_1_14_puts_it() {
        let day = std::time::Duration::from_secs(86_400);
        let ca =
            Identity::issue(None, pki::Purpose::Authority, std::time::UNIX_EPOCH, day).unwrap();
        let text = serde_json::json!({"apiVersion": "v1alpha1", "kind": "KubeAPIServerCAConfig", "issuingCA": {"cert": ca.certificate}});
        assert_eq!(
            MachineConfig::parse(&text.to_string()).unwrap().kubernetes_roots().unwrap(),
            ca.certified.cert
        );
    }
}
