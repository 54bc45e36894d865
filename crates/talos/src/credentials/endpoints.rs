//! Choosing the endpoints that a talosconfig lists.

use std::net::IpAddr;

use tinplate_action::contract::values::EndpointFilter;
use tinplate_action::log;

use crate::config::MachineConfig;
use crate::endpoint::Endpoint;

/// What must not be listed.
pub struct Exclusions<'a> {
    pub vips: &'a [IpAddr],
    /// The items of `EXCLUDE_ENDPOINTS`.
    pub filters: &'a [EndpointFilter],
}

impl Exclusions<'_> {
    /// `candidates` without VIPs, exclusions and repeats. It logs what it leaves out.
    pub fn apply(&self, candidates: &[Endpoint]) -> Vec<Endpoint> {
        let mut kept = Vec::new();
        for endpoint in candidates {
            // A name that does not resolve here may well do so where the talosconfig is used.
            let addresses = endpoint.resolve().unwrap_or_else(|error| {
                log::warn(format_args!("{error:#}, so it is not known whether that is a VIP"));
                Vec::new()
            });
            let shown = endpoint.to_short_string();
            if addresses.iter().any(|address| self.vips.contains(address)) {
                log::info(format_args!("leaving out {shown}, which is a VIP"));
            } else if self.is_excluded(endpoint, &addresses) {
                log::info(format_args!("leaving out {shown}, which is excluded"));
            } else if !kept.contains(endpoint) {
                kept.push(endpoint.clone());
            }
        }
        kept
    }

    /// An excluded host is excluded on every port.
    fn is_excluded(&self, endpoint: &Endpoint, addresses: &[IpAddr]) -> bool {
        self.filters.iter().any(|exclusion| match exclusion {
            EndpointFilter::Block(block) => addresses.iter().any(|address| block.contains(address)),
            EndpointFilter::Host(host) => {
                Endpoint::from(host.clone()).has_same_host(endpoint).unwrap_or(false)
            }
        })
    }
}

/// The node's static addresses, or else the cluster's endpoint, which may be a load balancer.
pub fn from_config(config: &MachineConfig) -> Vec<Endpoint> {
    let addresses = config.static_addresses();
    if !addresses.is_empty() {
        return addresses.into_iter().map(Endpoint::from).collect();
    }
    let Some(endpoint) = config.cluster_endpoint() else { return Vec::new() };
    log::warn(format_args!(
        "the only address known is the cluster's endpoint, {}; unless that is a node's own, set \
         TALOS_ENDPOINTS",
        endpoint.host
    ));
    vec![endpoint.with_talos_port()]
}
