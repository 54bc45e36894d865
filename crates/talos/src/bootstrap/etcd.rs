//! What a control plane's etcd is doing.

use tinplate_action::retry::{AttemptError, bail_permanent, bail_transient};
use tonic::Status;

use crate::api::messages::{Member, Service};
use crate::api::resources::Stage;
use crate::api::{Credentials, MemberSource, Mode, NodeClient};
use crate::endpoint::Endpoint;

/// Whether a control plane is part of an etcd cluster.
#[derive(PartialEq)]
pub enum Membership {
    /// Its etcd runs, or has data to run with.
    Member,
    /// Its etcd waits to join or to be bootstrapped.
    NotMember,
    /// There is no data to be seen, but etcd's volume may not be mounted.
    Unknown {
        /// From [`describe`].
        service_state: String,
    },
}

/// Asks `node` about its own etcd.
pub fn membership(node: &NodeClient) -> Result<Membership, Status> {
    let service = node.etcd_service()?;
    if service.state == "Running" || node.has_etcd_data()? {
        return Ok(Membership::Member);
    }
    // The service prepares only once its volume is mounted. It fails in that step, which Talos
    // calls the pre stage, when it has tried for long to join.
    let service_state = describe(&service);
    let gave_up_joining = service.state == "Failed" && service_state.contains("pre stage");
    if service.state == "Preparing" || gave_up_joining {
        // A node that is going down may have unmounted the volume again.
        let is_still_up = matches!(node.status()?.stage(), Stage::Booting | Stage::Running);
        if is_still_up {
            return Ok(Membership::NotMember);
        }
    }
    Ok(Membership::Unknown { service_state })
}

/// A service's state, last event and last health message, as far as it has them.
pub fn describe(service: &Service) -> String {
    let state = if service.state.is_empty() { "not started" } else { &service.state };
    let mut parts = vec![state];
    if let Some(event) = service.events.events.last() {
        parts.push(&event.message);
    }
    parts.push(&service.health.last_message);
    parts.retain(|part| !part.is_empty());
    parts.join(": ")
}

/// Fails if a peer runs a healthy etcd that has none of `members`. Peers that cannot be asked are
/// skipped, since they may not have booted yet.
pub fn ensure_no_split_brain(
    members: &[Member],
    peers: &[Endpoint],
    credentials: &Credentials,
) -> Result<(), AttemptError> {
    for peer in peers {
        let Ok(node) = NodeClient::connect(peer, credentials) else { continue };
        let has_healthy_etcd = matches!(node.mode, Mode::Configured)
            && node.etcd_service().is_ok_and(|service| service.health.healthy);
        if !has_healthy_etcd {
            continue;
        }
        let peer_members = match node.etcd_members(MemberSource::OwnEtcd) {
            Ok(members) => members,
            Err(status) => bail_transient!("etcd on {peer} lists no members: {}", status.message()),
        };
        let is_shared = |member: &Member| members.iter().any(|own| own.id == member.id);
        if !peer_members.iter().any(is_shared) {
            bail_permanent!(
                "there are two clusters: etcd on {peer} shares no member with this node's; choose \
                 the one to keep, and reset the other's nodes"
            );
        }
    }
    Ok(())
}
