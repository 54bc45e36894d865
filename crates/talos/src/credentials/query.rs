//! Asking a control plane for its cluster's addresses, and for credentials.

use std::net::IpAddr;
use std::time::Duration;

use anyhow::Context;
use tinplate_action::retry::{AttemptError, bail_permanent};
use tonic::{Code, Status};

use crate::access::Access;
use crate::api::{MemberSource, NodeClient};
use crate::config::MachineConfig;
use crate::endpoint::Endpoint;
use crate::pki::Identity;
use crate::target;

/// The client certificate that is wanted.
#[derive(Clone, Copy)]
pub struct CertificateRequest<'a> {
    pub roles: &'a [String],
    pub lifetime: Duration,
}

/// New credentials.
pub struct Issued {
    /// The CA's certificate as PEM.
    pub ca: String,
    pub identity: Identity,
}

/// What is known of the cluster.
#[derive(Default)]
pub struct ClusterInfo {
    /// The config of one of its nodes.
    pub config: Option<MachineConfig>,
    pub vips: Vec<IpAddr>,
    /// The Talos endpoints of etcd's members.
    pub members: Vec<Endpoint>,
    pub issued: Option<Issued>,
}

/// Asks `nodes` in turn, again and again, until one of them answers. With a `request`, it also has
/// that node issue credentials.
pub fn ask_any(
    nodes: &[Endpoint],
    access: &Access,
    request: Option<CertificateRequest>,
) -> anyhow::Result<ClusterInfo> {
    access.deadline.poll(|| {
        let credentials = access.credentials()?;
        let mut reported: Option<AttemptError> = None;
        for endpoint in nodes {
            let answer = target::connect(endpoint, &credentials);
            let failure = match answer.and_then(|node| ask(&node, request)) {
                Ok(cluster) => return Ok(cluster),
                Err(failure) => failure,
            };
            // One node that may yet answer is a reason to go on, so a transient error is kept.
            if !reported.as_ref().is_some_and(AttemptError::is_transient) {
                reported = Some(failure);
            }
        }
        Err(reported.context("there is no node to ask")?)
    })
}

fn ask(
    node: &NodeClient,
    request: Option<CertificateRequest>,
) -> Result<ClusterInfo, AttemptError> {
    let classify = |status| node.classify(status);
    node.require_config()?;
    let config = node.active_config().map_err(classify)?;
    let vips = node.vips(&config).map_err(classify)?;
    let issued = match request {
        Some(request) => Some(request_certificate(node, request)?),
        None => None,
    };
    let members = member_endpoints(node).map_err(classify)?;
    Ok(ClusterInfo { config: Some(config), vips, members, issued })
}

fn request_certificate(
    node: &NodeClient,
    request: CertificateRequest,
) -> Result<Issued, AttemptError> {
    let reply = match node.client_config(request.roles, request.lifetime) {
        Ok(reply) => reply,
        // A worker refuses with one or the other, by its version.
        Err(status) if matches!(status.code(), Code::FailedPrecondition | Code::Unimplemented) => {
            bail_permanent!(
                "{node} issues no credentials: {}; name a control plane",
                status.message()
            )
        }
        Err(status) => return Err(node.classify(status)),
    };
    Ok(Issued { ca: reply.ca, identity: Identity::from_pem(reply.certificate, reply.key)? })
}

/// From etcd's peer URLs, which are never VIPs. There are none while etcd is not healthy.
fn member_endpoints(node: &NodeClient) -> Result<Vec<Endpoint>, Status> {
    if !node.etcd_service()?.health.healthy {
        return Ok(Vec::new());
    }
    let members = node.etcd_members(MemberSource::OwnEtcd)?;
    let peer_urls = members.iter().filter_map(|member| member.peer_urls.first());
    let peers = peer_urls.filter_map(|url| url.parse::<Endpoint>().ok());
    Ok(peers.map(Endpoint::with_talos_port).collect())
}
