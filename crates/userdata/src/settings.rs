//! userdata2disk's settings.

use std::net::IpAddr;

use anyhow::ensure;
use tinplate_action::contract::values::{Hostname, InterfaceAddress, MacAddress, ProviderId};
use tinplate_action::contract::{
    Constraint, DeclareAction, DeclareSetting, Purpose, Role, ValueKind,
};
use tinplate_action::log;
use tinplate_action::settings::List;
use tinplate_bootconfig::Bootconfig;
use tinplate_disk::DiskSelector;
use tinplate_fetch::{Location, NetworkSettings};

use crate::node::{Interface, NodeConfig};
use crate::system::System;

const BOTH_OR_NEITHER: &str = "set both or neither";
const NAMES_THE_INTERFACE: &str = "set that too, to say which interface is meant";

/// Where the user data comes from and goes, and what the machine is called.
#[derive(clap::Args)]
#[command(role = Role::WritesIntoSystem, role = Role::Mounts, role = Role::DeliversConfig)]
#[command(constraint = Constraint::requires("NODE_GATEWAY", &["NODE_ADDRESS"], BOTH_OR_NEITHER))]
#[command(constraint = Constraint::requires("NODE_ADDRESS", &["NODE_MAC"], NAMES_THE_INTERFACE))]
#[command(constraint = Constraint::requires("NODE_DNS", &["NODE_MAC"], NAMES_THE_INTERFACE))]
pub struct Settings {
    /// The disk that holds the system: a device, link or file, or a rule such as serial=… or
    /// type=ssd&pick=smallest
    #[arg(long, env, value_kind = ValueKind::Disk, purpose = Purpose::Target)]
    pub(crate) dest_disk: DiskSelector,
    /// The user data's URL or path; usually the metadata service's /2009-04-04/user-data
    #[arg(long, env)]
    pub(crate) user_data_url: Location,
    /// The system on the disk: cloud-init, talos, flatcar or bottlerocket, or auto to detect it
    #[arg(long, env, default_value = "auto", ignore_case = true)]
    pub(crate) target_os: TargetOs,
    /// The host name; by default, the one that the metadata service gives
    #[arg(long, env)]
    node_hostname: Option<Hostname>,
    /// The MAC address of the interface to configure. Without it the system's own network
    /// configuration stays, and Bottlerocket, which has none, is refused
    #[arg(long, env)]
    node_mac: Option<MacAddress>,
    /// That interface's address with its prefix length, such as 192.0.2.10/24; by default it uses
    /// DHCP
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
    #[arg(long, env, value_kind = ValueKind::Bootconfig)]
    pub(crate) bootconfig_contents: Option<Bootconfig>,
    /// For Bottlerocket with kubeadm's join data: the cluster's DNS addresses; by default they are
    /// read from the cluster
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
    /// What the settings say of the machine.
    pub(crate) fn node(&self) -> anyhow::Result<NodeConfig> {
        let address = self.node_address.map(|InterfaceAddress(address)| address);
        let gateway = self.node_gateway;
        let dns = self.node_dns.clone().map(|List(servers)| servers).unwrap_or_default();
        if let Some(gateway) = gateway
            && let Some(address) = address
        {
            ensure!(
                gateway.is_ipv4() == address.addr().is_ipv4(),
                "NODE_GATEWAY and NODE_ADDRESS must both be IPv4, or both be IPv6"
            );
        }
        Ok(NodeConfig {
            hostname: self.node_hostname.clone(),
            instance_id: None,
            provider_id: self.provider_id.clone(),
            interface: self.node_mac.map(|mac| Interface { mac, address, gateway, dns }),
        })
    }

    /// Warns of the settings that are only for other systems than `system`.
    pub(crate) fn warn_of_unused(&self, system: &System) {
        let warn =
            |variable| log::warn(format_args!("{variable} has no effect on {}", system.name()));
        let is_bottlerocket = matches!(system, System::Bottlerocket { .. });
        if self.bootconfig_contents.is_some() && !is_bottlerocket {
            warn("BOOTCONFIG_CONTENTS");
        }
        if self.cluster_dns.is_some() && !is_bottlerocket {
            warn("CLUSTER_DNS");
        }
        let is_cloud_init = matches!(system, System::CloudInit(_));
        if self.cloud_init_datasource == Datasource::Ec2 && !is_cloud_init {
            warn("CLOUD_INIT_DATASOURCE");
        }
    }
}
