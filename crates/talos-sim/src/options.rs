//! What a test chooses about a node.

use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use tinplate_talos::{Endpoint, MacAddress};

/// A node's identity, version and speed.
#[derive(Clone, Debug)]
pub struct NodeOptions {
    /// Its own address, as its certificates and its peers know it.
    pub address: IpAddr,
    /// Where it really listens.
    pub listen: SocketAddr,
    /// Its host name.
    pub hostname: String,
    /// The minor version of Talos 1.
    pub minor: u8,
    /// The MAC addresses of its network cards.
    pub macs: Vec<MacAddress>,
    /// How long each phase of a boot takes.
    pub step: Duration,
    /// How much longer etcd takes to join a cluster, during which it can be bootstrapped instead.
    pub joining: Duration,
    /// How far ahead its clock is until it has synchronised.
    pub clock_ahead: Duration,
}

impl NodeOptions {
    /// Talos 1.12 on its usual port.
    pub fn at(address: IpAddr) -> Self {
        Self {
            address,
            listen: SocketAddr::new(address, Endpoint::TALOS_PORT),
            hostname: format!("talos-{}", address.to_string().replace(['.', ':'], "-")),
            minor: 12,
            macs: vec![MacAddress::from([0x52, 0x54, 0, 0x12, 0x34, 0x56])],
            step: Duration::from_millis(100),
            joining: Duration::ZERO,
            clock_ahead: Duration::ZERO,
        }
    }
}
