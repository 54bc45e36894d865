//! Asking a control plane for its cluster's addresses, and for credentials.

use std::net::IpAddr;
use std::time::Duration;

use anyhow::Context;
use tonic::Code;

use crate::api::Node;
use crate::config::MachineConfig;
use crate::pki::Identity;
use crate::{Access, Endpoint, target, vip};
use tinplate_action::retry::{AttemptError, bail_permanent};

/// Credentials for a node to issue.
#[derive(Clone, Copy)]
pub struct Order<'a> {
    pub roles: &'a [String],
    pub lifetime: Duration,
}

/// What is known of the cluster.
#[derive(Default)]
pub struct Facts {
    pub config: Option<MachineConfig>,
    pub vips: Vec<IpAddr>,
    /// From etcd's peer URLs, which are never VIPs.
    pub members: Vec<Endpoint>,
    /// The CA's certificate, and an identity from it.
    pub issued: Option<(String, Identity)>,
}

impl Facts {
    /// From the first of `nodes` that gives them.
    pub fn from_any(
        nodes: &[Endpoint],
        access: &Access,
        order: Option<Order>,
    ) -> anyhow::Result<Self> {
        access.deadline.poll(|| {
            let credentials = access.credentials()?;
            let mut mildest = None;
            for endpoint in nodes {
                match target::connect(endpoint, &credentials)
                    .and_then(|node| Self::ask(&node, order))
                {
                    Ok(facts) => return Ok(facts),
                    Err(_) if mildest.as_ref().is_some_and(AttemptError::is_transient) => {}
                    Err(failure) => mildest = Some(failure),
                }
            }
            Err(mildest.context("there is no node to ask")?)
        })
    }

    fn ask(node: &Node, order: Option<Order>) -> Result<Self, AttemptError> {
        let fail = |status| node.classify(status);
        node.require_config()?;
        let config = vip::live_config(node).map_err(fail)?;
        let vips = vip::of(node, &config).map_err(fail)?;
        let issued = match order.map(|it| node.client_config(it.roles, it.lifetime)).transpose() {
            Ok(issued) => issued,
            Err(status)
                if matches!(status.code(), Code::FailedPrecondition | Code::Unimplemented) =>
            {
                bail_permanent!(
                    "{node} issues no credentials: {}; name a control plane",
                    status.message()
                )
            }
            Err(status) => return Err(fail(status)),
        };
        let issued =
            issued.map(|it| Identity::from_pem(it.certificate, it.key).map(|id| (it.ca, id)));
        let is_healthy = node.etcd().map_err(fail)?.is_some_and(|etcd| etcd.health.healthy);
        let members = if is_healthy { node.members(true).map_err(fail)? } else { Vec::new() };
        let urls = members.iter().filter_map(|member| member.peer_urls.first()?.parse().ok());
        let members = urls.map(|url| Endpoint { port: Endpoint::TALOS_PORT, ..url }).collect();
        Ok(Self { config: Some(config), vips, members, issued: issued.transpose()? })
    }
}
