//! Making sure that an endpoint always leads to the same node.

use std::net::IpAddr;

use tinplate_action::retry::{AttemptError, bail_permanent};

use crate::endpoint::Endpoint;

/// Refuses an endpoint that may lead to one node now and to another later.
pub fn ensure_names_one_node(endpoint: &Endpoint, vips: &[IpAddr]) -> Result<(), AttemptError> {
    let host = &endpoint.host;
    let addresses = endpoint.resolve().map_err(AttemptError::transient)?;
    if addresses.iter().any(|address| vips.contains(address)) {
        bail_permanent!(
            "{host} is a VIP, which does not exist before etcd does and then moves between nodes; \
             name each node by its own address"
        );
    }
    // One address of each family is a dual-stack node. More are round-robin DNS.
    let ipv4_count = addresses.iter().filter(|address| address.is_ipv4()).count();
    let ipv6_count = addresses.len() - ipv4_count;
    if ipv4_count > 1 || ipv6_count > 1 {
        bail_permanent!("{host} has several addresses; name each node by its own address");
    }
    Ok(())
}
