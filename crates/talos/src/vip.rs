//! What a live node says of VIPs.

use std::net::IpAddr;

use tonic::Status;

use crate::api::resources::{ActiveConfig, AddressSpec, Operator};
use crate::api::{Node, optional};
use crate::config::MachineConfig;

/// The config that `node` runs with.
pub fn live_config(node: &Node) -> Result<MachineConfig, Status> {
    let active: ActiveConfig = node.get("v1alpha1")?;
    MachineConfig::parse(&active.yaml)
        .map_err(|error| Status::internal(format!("its config: {error}")))
}

/// The VIPs that `node` is a candidate for, holds, or has in `config`.
pub fn of(node: &Node, config: &MachineConfig) -> Result<Vec<IpAddr>, Status> {
    let candidate = optional(node.list::<Operator>())?.into_iter().flatten();
    let candidate = candidate.filter(|(_, it)| it.operator == 2).map(|(_, it)| it.vip);
    let held = optional(node.list::<AddressSpec>())?.into_iter().flatten();
    let held = held.filter(|(id, _)| id.starts_with("vip/")).map(|(_, spec)| spec);
    Ok(candidate.chain(held).filter_map(|spec| spec.address.ip()).chain(config.vips()).collect())
}
