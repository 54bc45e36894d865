//! userdata2disk's settings.

use std::net::IpAddr;

use anyhow::{Context, ensure};
use tinplate_action::contract::values::{Hostname, InterfaceAddress, MacAddress, ProviderId};
use tinplate_action::log;
use tinplate_action::settings::List;
use tinplate_bootconfig::Bootconfig;
use tinplate_disk::DiskSelector;
use tinplate_fetch::{Location, NetworkSettings};

use crate::node::{Interface, NodeConfig};
use crate::system::System;

/// Where the user data comes from and goes, and what the machine is called.
#[derive(clap::Args)]
pub struct Settings {
    /// The disk that holds the system: a device, link or file, or serial=…, wwn=… or model=…
    #[arg(long, env)]
    pub(crate) dest_disk: DiskSelector,
    /// The user data's URL or path; usually the metadata service's /2009-04-04/user-data
    #[arg(long, env)]
    pub(crate) user_data_url: Location,
    /// auto, cloud-init, talos, flatcar or bottlerocket
    #[arg(long, env, default_value = "auto", ignore_case = true)]
    pub(crate) target_os: TargetOs,
    /// The host name; unset takes the metadata service's
    #[arg(long, env)]
    node_hostname: Option<Hostname>,
    /// The MAC address of the interface to configure; unset leaves the network to the system, which
    /// Bottlerocket does not allow
    #[arg(long, env)]
    node_mac: Option<MacAddress>,
    /// That interface's address with its prefix length, such as 192.0.2.10/24; unset means DHCP
    #[arg(long, env)]
    node_address: Option<InterfaceAddress>,
    /// The default gateway, with NODE_ADDRESS
    #[arg(long, env)]
    node_gateway: Option<IpAddr>,
    /// The name servers' addresses
    #[arg(long, env)]
    node_dns: Option<List<IpAddr>>,
    /// The Kubernetes provider ID; it replaces each PROVIDER_ID in the user data
    #[arg(long, env)]
    provider_id: Option<ProviderId>,
    /// For cloud-init: nocloud copies the user data to the disk; ec2 has it fetched from the
    /// metadata service at boot
    #[arg(long, env, default_value = "nocloud", ignore_case = true)]
    pub(crate) cloud_init_datasource: Datasource,
    /// For Bottlerocket: kernel boot configuration that replaces the image's bootconfig.data
    #[arg(long, env)]
    pub(crate) bootconfig_contents: Option<Bootconfig>,
    /// For Bottlerocket with kubeadm's join data: the cluster's DNS addresses; unset asks the cluster
    #[arg(long, env)]
    pub(crate) cluster_dns: Option<List<IpAddr>>,
    #[command(flatten)]
    pub(crate) network: NetworkSettings,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum TargetOs {
    Auto,
    CloudInit,
    Talos,
    Flatcar,
    Bottlerocket,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Datasource {
    Nocloud,
    Ec2,
}

impl Settings {
    pub(crate) fn node(&self) -> anyhow::Result<NodeConfig> {
        let (address, gateway) = (self.node_address.map(|it| it.0), self.node_gateway);
        let dns = self.node_dns.clone().map(|list| list.0).unwrap_or_default();
        if let Some(gateway) = gateway {
            let address =
                address.context("NODE_GATEWAY needs NODE_ADDRESS; set both or neither")?;
            ensure!(
                gateway.is_ipv4() == address.addr().is_ipv4(),
                "NODE_GATEWAY and NODE_ADDRESS are not both IPv4 or both IPv6; make them so"
            );
        }
        ensure!(
            self.node_mac.is_some() || address.is_none() && dns.is_empty(),
            "NODE_ADDRESS and NODE_DNS need NODE_MAC, which says what interface they are for"
        );
        Ok(NodeConfig {
            hostname: self.node_hostname.clone(),
            instance_id: None,
            provider_id: self.provider_id.clone(),
            interface: self.node_mac.map(|mac| Interface { mac, address, gateway, dns }),
        })
    }

    pub(crate) fn warn_of_unused(&self, system: &System) {
        let is_bottlerocket = matches!(system, System::Bottlerocket { .. });
        let is_ec2 = self.cloud_init_datasource == Datasource::Ec2;
        let unused = [
            ("BOOTCONFIG_CONTENTS", self.bootconfig_contents.is_some() && !is_bottlerocket),
            ("CLUSTER_DNS", self.cluster_dns.is_some() && !is_bottlerocket),
            ("CLOUD_INIT_DATASOURCE", is_ec2 && !matches!(system, System::CloudInit(_))),
        ];
        for (name, _) in unused.iter().filter(|(_, is_unused)| *is_unused) {
            log::warn(format_args!("{name} has no effect on {}", system.name()));
        }
    }
}
