//! What a config says of its node and its cluster.

use std::net::IpAddr;

use super::{MachineConfig, Tree};
use crate::Endpoint;

impl MachineConfig {
    /// A setting of the cluster, from its place before or since Talos 1.14.
    fn cluster_setting(&self, old: &str, new: &str) -> Option<&str> {
        let moved = self.of_kind(&["KubeClusterConfig"]).find_map(|it| it.text_at(new));
        moved.or_else(|| self.main()?.text_at(old))
    }

    /// Whether it makes a worker, as it does if it names no type.
    pub(crate) fn is_worker(&self) -> bool {
        !matches!(
            self.main().and_then(|it| it.text_at("machine.type")),
            Some("controlplane" | "init")
        )
    }

    /// The cluster's name.
    pub(crate) fn cluster_name(&self) -> Option<&str> {
        self.cluster_setting("cluster.clusterName", "clusterName")
    }

    /// Where Kubernetes is reached, which may be a VIP or a load balancer.
    pub(crate) fn cluster_endpoint(&self) -> Option<Endpoint> {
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
    pub(crate) fn static_addresses(&self) -> Vec<IpAddr> {
        let old = self.links().flat_map(|it| it.items_at("addresses").iter().chain(it.get("cidr")));
        let new = self.of_kind(&["LinkConfig", "VLANConfig", "BondConfig", "BridgeConfig"]);
        let new = new.flat_map(|it| it.items_at("addresses")).filter_map(|it| it.get("address"));
        old.chain(new).filter_map(Tree::text).filter_map(address).collect()
    }
}

/// An address in any of its spellings, with or without a prefix length.
fn address(text: &str) -> Option<IpAddr> {
    text.split('/').next()?.trim().parse().ok().map(|address: IpAddr| address.to_canonical())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_cluster_is_found_where_talos_1_14_puts_it() {
        let text = "machine: {}\n---\napiVersion: v1alpha1\nkind: KubeClusterConfig\nclusterName: c\nendpoint: https://[2001:db8::0:1]:6443";
        let config = MachineConfig::parse(text).unwrap();
        assert_eq!(config.cluster_name(), Some("c"));
        assert_eq!(config.cluster_endpoint().unwrap().to_string(), "[2001:db8::1]:6443");
    }
}
