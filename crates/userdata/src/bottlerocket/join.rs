//! Bottlerocket's settings for the cluster that a worker's kubeadm data would join.

use std::collections::BTreeMap;
use std::net::IpAddr;

use anyhow::{Context, bail};
use tinplate_action::{Advise, log};
use tinplate_fetch::Client;

use super::document::{Document, list};
use crate::kubeadm::{Cluster, Join};
use crate::node::{Hostname, Node, PLACEHOLDER};

const KUBERNETES: &str = "settings.kubernetes";

/// Contacts the cluster only after all of `text` has been understood.
pub fn convert(
    text: &str,
    node: &Node,
    dns: Option<&[IpAddr]>,
    client: &Client,
) -> anyhow::Result<Document> {
    let mut join = Join::parse(text, node)?;
    let mut document = of_the_node(&mut join, node)?;
    if let Some(addresses) = dns {
        document.insert(KUBERNETES, "cluster-dns-ip", list(addresses))?;
    }
    for what in &join.dropped {
        log::warn(format_args!("dropped, since Bottlerocket has no place for it: {what}"));
    }

    let cluster = Cluster::discover(client, &join.discovery)
        .with_context(|| format!("token discovery at {} failed", join.discovery.server))?;
    document.insert(KUBERNETES, "cluster-certificate", &cluster.certificate_data)?;
    if document.get("settings.kubernetes.cluster-dns-ip").is_none() {
        let dns = cluster.dns().context("cannot learn the cluster's DNS address");
        let (addresses, domain) = dns.advise("or set CLUSTER_DNS")?;
        document.insert(KUBERNETES, "cluster-dns-ip", list(&addresses))?;
        if let Some(domain) = domain {
            document.set_default("settings.kubernetes.cluster-domain", domain)?;
        }
    }
    Ok(document)
}

/// All that `join` says by itself. Kubelet arguments with no setting are added to its dropped list.
fn of_the_node(join: &mut Join, node: &Node) -> anyhow::Result<Document> {
    let mut document = Document::default();
    document.insert(KUBERNETES, "api-server", &join.discovery.server)?;
    document.insert(KUBERNETES, "bootstrap-token", &join.bootstrap_token)?;
    document.insert(KUBERNETES, "authentication-mode", "tls")?;
    document.insert(KUBERNETES, "standalone-mode", false)?;
    if let Some(name) = &join.name {
        let name: Hostname =
            name.parse().map_err(anyhow::Error::msg).context("nodeRegistration.name")?;
        document.set("settings.network.hostname", name.as_str())?;
    }
    for argument in &join.kubelet_arguments {
        let name = &*argument.name;
        let bad = || format!("the kubelet argument {name} is not valid; mend it");
        let items = |text: &str| {
            text.split(',')
                .map(|it| it.trim().to_owned())
                .filter(|it| !it.is_empty())
                .collect::<Vec<_>>()
        };
        match name {
            "provider-id" if argument.value(node)? == PLACEHOLDER && node.provider_id.is_none() => {
                bail!(super::UNREPLACED);
            }
            "provider-id" | "cloud-provider" | "cluster-domain" | "hostname-override" => {
                document.insert(KUBERNETES, name, argument.value(node)?)?;
            }
            "node-ip" => {
                let address: IpAddr = argument.value(node)?.parse().ok().with_context(bad)?;
                document.insert(KUBERNETES, name, address.to_string())?;
            }
            "max-pods" => {
                let count: u32 = argument.value(node)?.parse().ok().with_context(bad)?;
                document.insert(KUBERNETES, name, i64::from(count))?;
            }
            "cluster-dns" => {
                document.insert(
                    KUBERNETES,
                    "cluster-dns-ip",
                    list(&items(&argument.value(node)?)),
                )?;
            }
            "node-labels" => {
                for label in items(&argument.value(node)?) {
                    let (key, value) = label.split_once('=').with_context(bad)?;
                    document.insert("settings.kubernetes.node-labels", key.trim(), value.trim())?;
                }
            }
            _ => join.dropped.push(format!("the kubelet argument {name}")),
        }
    }
    let mut taints = BTreeMap::<_, Vec<_>>::new();
    for [key, value, effect] in &join.taints {
        taints.entry(key).or_default().push(format!("{value}:{effect}"));
    }
    for (key, values) in taints {
        document.insert("settings.kubernetes.node-taints", key, list(&values))?;
    }
    Ok(document)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kubeadm::sample;

    fn settings(registration: &str) -> anyhow::Result<(String, Vec<String>)> {
        let node = crate::node::sample();
        let mut join = Join::parse(&sample(&format!("nodeRegistration: {registration}")), &node)?;
        Ok((of_the_node(&mut join, &node)?.to_string(), join.dropped))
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
