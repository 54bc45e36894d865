//! The resources that are read from a node.
#![allow(missing_docs, reason = "the names are the API's own")]

use prost::{Enumeration, Message};

use super::messages::Address;
pub use crate::deprecated::Kind;

/// The content of a kind of resource, and where such resources are found.
pub trait ResourceKind: Message + Default {
    const NAMESPACE: &str;
    /// In full: the server knows no aliases.
    const NAME: &str;
}

/// Implements [`ResourceKind`] for each line of `Type = "namespace" "name",`.
macro_rules! resource_kinds {
    ($($kind:ty = $namespace:literal $name:literal,)*) => {$(
        impl ResourceKind for $kind {
            const NAMESPACE: &str = $namespace;
            const NAME: &str = $name;
        }
    )*};
}

resource_kinds! {
    MachineStatus = "runtime" "MachineStatuses.runtime.talos.dev",
    MachineType = "config" "MachineTypes.config.talos.dev",
    ActiveConfig = "config" "MachineConfigs.config.talos.dev",
    ClusterMember = "cluster" "Members.cluster.talos.dev",
    NodeAddresses = "network" "NodeAddresses.net.talos.dev",
    HardwareAddress = "network" "HardwareAddresses.net.talos.dev",
    Link = "network" "LinkStatuses.net.talos.dev",
    Operator = "network" "OperatorSpecs.net.talos.dev",
    AddressSpec = "network-config" "AddressSpecs.net.talos.dev",
}

/// What a node is doing, as its dashboard shows it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Enumeration)]
pub enum Stage {
    Unknown = 0,
    Booting = 1,
    Installing = 2,
    Maintenance = 3,
    Running = 4,
    Rebooting = 5,
    ShuttingDown = 6,
    Resetting = 7,
    Upgrading = 8,
}

impl std::fmt::Display for Stage {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::ShuttingDown => f.write_str("shutting down"),
            _ => f.write_str(&format!("{self:?}").to_lowercase()),
        }
    }
}

/// A node's stage, and whether it is ready.
#[derive(Clone, PartialEq, Message)]
pub struct MachineStatus {
    #[prost(enumeration = "Stage", tag = "1")]
    pub stage: i32,
    #[prost(message, required, tag = "2")]
    pub status: Readiness,
}

/// Whether a node is ready, and if not, what it waits for.
#[derive(Clone, PartialEq, Message)]
pub struct Readiness {
    /// Also true in maintenance, where nothing is evaluated.
    #[prost(bool, tag = "1")]
    pub ready: bool,
    #[prost(message, repeated, tag = "2")]
    pub unmet: Vec<Condition>,
}

/// Something that a node waits for.
#[derive(Clone, PartialEq, Message)]
pub struct Condition {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(string, tag = "2")]
    pub reason: String,
}

/// `machine.type` in a node's config.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Enumeration)]
pub enum Role {
    Unknown = 0,
    /// A control plane that bootstraps itself.
    Init = 1,
    ControlPlane = 2,
    Worker = 3,
}

/// A node's role.
#[derive(Clone, PartialEq, Message)]
pub struct MachineType {
    #[prost(enumeration = "Role", tag = "1")]
    pub role: i32,
}

/// The config that a node runs with, secrets and all.
#[derive(Clone, PartialEq, Message)]
#[prost(skip_debug)]
pub struct ActiveConfig {
    #[prost(string, tag = "1")]
    pub yaml: String,
}

/// A node that discovery has found, or the node itself.
#[derive(Clone, PartialEq, Message)]
pub struct ClusterMember {
    #[prost(enumeration = "Role", tag = "4")]
    pub role: i32,
}

/// A node's addresses. A VIP that it holds is among them, unmarked.
#[derive(Clone, PartialEq, Message)]
pub struct NodeAddresses {
    #[prost(message, repeated, tag = "1")]
    pub addresses: Vec<Address>,
}

/// The MAC address of a node's first network card.
#[derive(Clone, PartialEq, Message)]
pub struct HardwareAddress {
    #[prost(bytes, tag = "2")]
    pub mac: Vec<u8>,
}

/// A network interface.
#[derive(Clone, PartialEq, Message)]
pub struct Link {
    #[prost(bytes, tag = "5")]
    pub mac: Vec<u8>,
    /// A bond gives its links one address; this is the card's own.
    #[prost(bytes, tag = "30")]
    pub permanent_mac: Vec<u8>,
}

/// Something that assigns addresses to an interface.
#[derive(Clone, PartialEq, Message)]
pub struct Operator {
    /// Which operator it is, such as [`Operator::VIP`].
    #[prost(int32, tag = "1")]
    pub operator: i32,
    #[prost(message, required, tag = "6")]
    pub vip: AddressSpec,
}

impl Operator {
    /// The operator that competes for a VIP. The others are DHCP clients.
    pub const VIP: i32 = 2;
}

/// An address that is to be assigned.
#[derive(Clone, PartialEq, Message)]
pub struct AddressSpec {
    #[prost(message, required, tag = "1")]
    pub address: Address,
}
