//! Choosing the endpoints that a talosconfig lists.

use std::net::IpAddr;
use std::str::FromStr;

use ipnet::IpNet;
use tinplate_action::log;

use crate::Endpoint;
use crate::config::MachineConfig;

/// One of `EXCLUDE_ENDPOINTS`.
#[derive(Clone)]
pub enum Exclusion {
    Block(IpNet),
    Host(Endpoint),
}

impl FromStr for Exclusion {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        text.parse().map(Self::Block).or_else(|_| text.parse().map(Self::Host))
    }
}

/// `endpoints` without VIPs, exclusions and repeats.
pub fn real(endpoints: Vec<Endpoint>, vips: &[IpAddr], exclusions: &[Exclusion]) -> Vec<Endpoint> {
    let mut real: Vec<Endpoint> = Vec::new();
    for endpoint in endpoints {
        let addresses = endpoint.resolve().unwrap_or_else(|error| {
            log::warn(format_args!("{error:#}, so it is not known whether that is a VIP"));
            Vec::new()
        });
        let excludes = |exclusion: &Exclusion| match exclusion {
            Exclusion::Block(block) => addresses.iter().any(|address| block.contains(address)),
            Exclusion::Host(host) => {
                host.is(&Endpoint { port: host.port, ..endpoint.clone() }).unwrap_or(false)
            }
        };
        if addresses.iter().any(|address| vips.contains(address)) {
            log::info(format_args!("leaving out {}, which is a VIP", endpoint.short()));
        } else if exclusions.iter().any(excludes) {
            log::info(format_args!("leaving out {}, which is excluded", endpoint.short()));
        } else if !real.contains(&endpoint) {
            real.push(endpoint);
        }
    }
    real
}

/// The node's own addresses. The cluster's endpoint comes last, as it may be a load balancer.
pub fn guess(config: &MachineConfig) -> Vec<Endpoint> {
    let own: Vec<_> = config.static_addresses().into_iter().map(Endpoint::from).collect();
    let front = config.cluster_endpoint().filter(|_| own.is_empty());
    let front = front.map(|front| Endpoint { port: Endpoint::TALOS_PORT, ..front });
    if let Some(front) = &front {
        log::warn(format_args!(
            "the only address known is the cluster's endpoint, {}; unless that is a node's own, set \
             TALOS_ENDPOINTS",
            front.host
        ));
    }
    own.into_iter().chain(front).collect()
}
