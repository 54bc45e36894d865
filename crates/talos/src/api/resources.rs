//! The resources that are read from a node.
#![allow(missing_docs, reason = "the names are the API's own")]

use prost::{Enumeration, Message};

use super::messages::Address;

/// The content of a kind of resource.
pub trait Kind: Message + Default {
    const NAMESPACE: &str;
    /// In full: the server knows no aliases.
    const NAME: &str;
}

macro_rules! kinds {
    ($($kind:ty = $namespace:literal $name:literal,)*) => {$(
        impl Kind for $kind {
            const NAMESPACE: &str = $namespace;
            const NAME: &str = $name;
        }
    )*};
}

kinds! {
    MachineStatus = "runtime" "MachineStatuses.runtime.talos.dev",
    MachineType = "config" "MachineTypes.config.talos.dev",
    ActiveConfig = "config" "MachineConfigs.config.talos.dev",
    NodeAddresses = "network" "NodeAddresses.net.talos.dev",
    HardwareAddress = "network" "HardwareAddresses.net.talos.dev",
    Link = "network" "LinkStatuses.net.talos.dev",
    Operator = "network" "OperatorSpecs.net.talos.dev",
    AddressSpec = "network-config" "AddressSpecs.net.talos.dev",
}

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

#[derive(Clone, PartialEq, Message)]
pub struct MachineStatus {
    #[prost(enumeration = "Stage", tag = "1")]
    pub stage: i32,
    #[prost(message, required, tag = "2")]
    pub status: Readiness,
}

#[derive(Clone, PartialEq, Message)]
pub struct Readiness {
    /// Also true in maintenance, where nothing is evaluated.
    #[prost(bool, tag = "1")]
    pub ready: bool,
    #[prost(message, repeated, tag = "2")]
    pub unmet: Vec<Condition>,
}

#[derive(Clone, PartialEq, Message)]
pub struct Condition {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(string, tag = "2")]
    pub reason: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Enumeration)]
pub enum Role {
    Unknown = 0,
    /// A control plane that bootstraps itself.
    Init = 1,
    ControlPlane = 2,
    Worker = 3,
}

#[derive(Clone, PartialEq, Message)]
pub struct MachineType {
    #[prost(enumeration = "Role", tag = "1")]
    pub role: i32,
}

#[derive(Clone, PartialEq, Message)]
#[prost(skip_debug)]
pub struct ActiveConfig {
    #[prost(string, tag = "1")]
    pub yaml: String,
}

/// A VIP that the node holds is among them, unmarked.
#[derive(Clone, PartialEq, Message)]
pub struct NodeAddresses {
    #[prost(message, repeated, tag = "1")]
    pub addresses: Vec<Address>,
}

#[derive(Clone, PartialEq, Message)]
pub struct HardwareAddress {
    #[prost(bytes, tag = "2")]
    pub mac: Vec<u8>,
}

#[derive(Clone, PartialEq, Message)]
pub struct Link {
    #[prost(bytes, tag = "5")]
    pub mac: Vec<u8>,
    /// A bond gives its links one address; this is the card's own.
    #[prost(bytes, tag = "30")]
    pub permanent_mac: Vec<u8>,
}

#[derive(Clone, PartialEq, Message)]
pub struct Operator {
    /// 2 is a VIP.
    #[prost(int32, tag = "1")]
    pub operator: i32,
    #[prost(message, required, tag = "6")]
    pub vip: AddressSpec,
}

#[derive(Clone, PartialEq, Message)]
pub struct AddressSpec {
    #[prost(message, required, tag = "1")]
    pub address: Address,
}
