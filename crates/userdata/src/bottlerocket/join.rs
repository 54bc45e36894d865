//! Turning a worker's kubeadm data into the Bottlerocket settings that join the same cluster.

use std::collections::BTreeMap;
use std::net::IpAddr;

use anyhow::{Context, ensure};
use tinplate_action::contract::values::Hostname;
use tinplate_action::{Advise, log};
use tinplate_fetch::Client;

use super::document::{Document, string_array};
use super::user_data::UNREPLACED_PLACEHOLDER;
use crate::kubeadm::{Cluster, Join, KubeletArgument, Taint};
use crate::node::{NodeConfig, PROVIDER_ID_PLACEHOLDER};

const KUBERNETES: &str = "settings.kubernetes";

/// Converts the cloud-config in `text`. The cluster is asked for what that lacks, but only after
/// all of it has been understood.
pub fn convert(
    text: &str,
    node: &NodeConfig,
    cluster_dns: Option<&[IpAddr]>,
    client: &Client,
) -> anyhow::Result<Document> {
    let mut join = Join::parse(text, node)?;
    let mut document = settings_from_join(&mut join, node)?;
    if let Some(addresses) = cluster_dns {
        document.insert(KUBERNETES, "cluster-dns-ip", string_array(addresses))?;
    }
    for what in &join.dropped {
        log::warn(format_args!("dropped, since Bottlerocket has no place for it: {what}"));
    }

    // Bottlerocket needs the CA's certificate, and the join data has only a hash of its key.
    let cluster = Cluster::discover(client, &join.discovery)
        .with_context(|| format!("token discovery at {} failed", join.discovery.server))?;
    document.insert(KUBERNETES, "cluster-certificate", &cluster.certificate_data)?;

    if document.get("settings.kubernetes.cluster-dns-ip").is_none() {
        let dns = cluster
            .dns()
            .context("cannot learn the cluster's DNS address")
            .advise("or set CLUSTER_DNS")?;
        document.insert(KUBERNETES, "cluster-dns-ip", string_array(&dns.addresses))?;
        if let Some(domain) = dns.domain {
            document.set_if_absent("settings.kubernetes.cluster-domain", domain)?;
        }
    }
    Ok(document)
}

/// The settings that need no contact with the cluster. Kubelet arguments for which Bottlerocket has
/// no setting are added to `join.dropped`.
fn settings_from_join(join: &mut Join, node: &NodeConfig) -> anyhow::Result<Document> {
    let mut document = Document::default();
    document.insert(KUBERNETES, "api-server", &join.discovery.server)?;
    document.insert(KUBERNETES, "bootstrap-token", &join.bootstrap_token)?;
    document.insert(KUBERNETES, "authentication-mode", "tls")?;
    document.insert(KUBERNETES, "standalone-mode", false)?;
    if let Some(name) = &join.node_name {
        let hostname: Hostname =
            name.parse().map_err(anyhow::Error::msg).context("nodeRegistration.name")?;
        document.set("settings.network.hostname", hostname.as_str())?;
    }
    for argument in &join.kubelet_arguments {
        add_kubelet_argument(&mut document, argument, node, &mut join.dropped)?;
    }
    add_taints(&mut document, &join.taints)?;
    Ok(document)
}

/// Adds the setting that stands for `argument`, or names it in `dropped` if there is none.
fn add_kubelet_argument(
    document: &mut Document,
    argument: &KubeletArgument,
    node: &NodeConfig,
    dropped: &mut Vec<String>,
) -> anyhow::Result<()> {
    let name = argument.name.as_str();
    let invalid = || format!("the kubelet argument {name} is not valid; mend it");
    match name {
        "provider-id" => {
            // A placeholder is replaced later, along with that of any other user data.
            let id = argument.value(node)?;
            ensure!(
                id != PROVIDER_ID_PLACEHOLDER || node.provider_id.is_some(),
                UNREPLACED_PLACEHOLDER
            );
            document.insert(KUBERNETES, name, id)?;
        }
        "cloud-provider" | "cluster-domain" | "hostname-override" => {
            document.insert(KUBERNETES, name, argument.value(node)?)?;
        }
        "node-ip" => {
            let address: IpAddr = argument.value(node)?.parse().ok().with_context(invalid)?;
            document.insert(KUBERNETES, name, address.to_string())?;
        }
        "max-pods" => {
            let count: u32 = argument.value(node)?.parse().ok().with_context(invalid)?;
            document.insert(KUBERNETES, name, i64::from(count))?;
        }
        "cluster-dns" => {
            let addresses = string_array(&split_at_commas(&argument.value(node)?));
            document.insert(KUBERNETES, "cluster-dns-ip", addresses)?;
        }
        "node-labels" => {
            for label in split_at_commas(&argument.value(node)?) {
                let (key, value) = label.split_once('=').with_context(invalid)?;
                document.insert("settings.kubernetes.node-labels", key.trim(), value.trim())?;
            }
        }
        _ => dropped.push(format!("the kubelet argument {name}")),
    }
    Ok(())
}

fn split_at_commas(list: &str) -> Vec<&str> {
    list.split(',').map(str::trim).filter(|item| !item.is_empty()).collect()
}

/// Bottlerocket has one setting for each key, which lists its taints as `value:effect`.
fn add_taints(document: &mut Document, taints: &[Taint]) -> anyhow::Result<()> {
    let mut by_key: BTreeMap<&str, Vec<String>> = BTreeMap::new();
    for Taint { key, value, effect } in taints {
        by_key.entry(key).or_default().push(format!("{value}:{effect}"));
    }
    for (key, values) in by_key {
        document.insert("settings.kubernetes.node-taints", key, string_array(&values))?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kubeadm::sample;

    fn settings(registration: &str) -> anyhow::Result<(String, Vec<String>)> {
        let node = crate::node::sample();
        let mut join = Join::parse(&sample(&format!("nodeRegistration: {registration}")), &node)?;
        Ok((settings_from_join(&mut join, &node)?.to_string(), join.dropped))
    }

    #[test]
    fn both_api_versions_give_the_same_settings() {
        let rest = "name: '{{ ds.meta_data.local_hostname }}', taints: [{key: a.io/b, effect: NoSchedule}, {key: a.io/b, value: v, effect: NoExecute}]";
        let old = "{max-pods: '50', node-labels: 'a.io/b=\"c, id={{v1.instance_id}}', v: '{{ unknown }}'}";
        let new = "[{name: max-pods, value: '50'}, {name: node-labels, value: 'a.io/b=\"c'}, {name: node-labels, value: 'id={{ ds.meta_data[\"instance-id\"] }}'}, {name: v, value: '2'}]";
        let expected = r#"[settings.kubernetes]
api-server = "https://192.0.2.10:6443"
bootstrap-token = "abcdef.0123456789abcdef"
authentication-mode = "tls"
standalone-mode = false
max-pods = 50

[settings.kubernetes.node-labels]
"a.io/b" = '"c'
id = "id-1"

[settings.kubernetes.node-taints]
"a.io/b" = [":NoSchedule", "v:NoExecute"]

[settings.network]
hostname = "node1"
"#;
        for arguments in [old, new] {
            let made = settings(&format!("{{{rest}, kubeletExtraArgs: {arguments}}}")).unwrap();
            assert_eq!(made, (expected.into(), vec!["the kubelet argument v".into()]));
        }
    }

    #[test]
    fn a_value_that_is_used_must_be_understood() {
        for (registration, cause) in [
            (
                "{kubeletExtraArgs: {node-ip: '{{ ds.meta_data.local_ipv4 }}'}}",
                "node-ip has a Jinja",
            ),
            ("{kubeletExtraArgs: {max-pods: many}}", "max-pods is not valid"),
            ("{name: 'a b'}", "nodeRegistration.name"),
        ] {
            assert!(
                format!("{:#}", settings(registration).unwrap_err()).contains(cause),
                "{cause}"
            );
        }
    }
}
