//! Finding out whether a cluster exists. What cannot be found out is never taken for a no.

use std::net::IpAddr;

use anyhow::anyhow;
use tonic::Status;

use crate::Endpoint;
use crate::api::messages::{Member, Service};
use crate::api::resources::{MachineType, Role, Stage};
use crate::api::{Credentials, Mode, Node, is_other_name};
use crate::config::MachineConfig;
use crate::patience::{Setback, give_up, wait};
use crate::tls::Handshake;

/// What a control plane's etcd is.
pub enum Etcd {
    /// It runs, or has data to run with.
    Member,
    /// It waits to join or to be bootstrapped.
    Empty,
    /// The node is too early in its boot to tell: etcd's volume may not be mounted yet.
    Undecided(String),
}

/// A service's state and its latest words.
pub fn describe(service: &Service) -> String {
    let event = service.events.events.last().map(|event| &*event.message).unwrap_or_default();
    let state = if service.state.is_empty() { "not started" } else { &service.state };
    let words = [state, event, &service.health.last_message];
    words.into_iter().filter(|words| !words.is_empty()).collect::<Vec<_>>().join(": ")
}

pub fn etcd(node: &Node) -> Result<Etcd, Status> {
    let service = node.etcd()?.unwrap_or_default();
    if service.state == "Running" || node.has_etcd_data()? {
        return Ok(Etcd::Member);
    }
    // Both come after its volume is mounted. It fails when it has tried to join for long.
    Ok(match &*service.state {
        "Preparing" | "Failed" => Etcd::Empty,
        _ => Etcd::Undecided(describe(&service)),
    })
}

/// The node that is to be bootstrapped.
pub struct Survey<'a> {
    pub node: &'a Node,
    /// What the settings call it.
    pub name: &'a Endpoint,
    pub config: &'a MachineConfig,
    pub vips: &'a [IpAddr],
}

impl Survey<'_> {
    /// The evidence that a cluster exists, or `None` if it is sure that none does.
    pub fn existing_cluster(
        &self,
        peers: Option<&[&Endpoint]>,
        credentials: &Credentials,
    ) -> Result<Option<String>, Setback> {
        let mut doubt = None;
        for peer in peers.unwrap_or_default() {
            match ask(peer, credentials) {
                Ok(true) => return Ok(Some(format!("{peer} has a cluster's etcd"))),
                Ok(false) => {}
                Err(error) => {
                    doubt = doubt.or(Some(anyhow!(
                        "cannot tell whether {peer} has a cluster: {error:#}; bring it up, or take \
                         it out of CONTROL_PLANE_NODES if it has none"
                    )));
                }
            }
        }
        // The list of peers may be incomplete.
        if let Some(member) = self.node.members(false).unwrap_or_default().first() {
            return Ok(Some(format!("the node has discovered etcd on {}", member.hostname)));
        }
        let front = self.config.cluster_endpoint();
        let addresses = front.as_ref().and_then(|it| it.resolve().ok()).unwrap_or_default();
        let is_vip = addresses.iter().any(|address| self.vips.contains(address));
        let own = self.node.addresses().map_err(|status| self.node.setback(status))?;
        let is_own = front.as_ref().is_some_and(|front| front.host == self.name.host)
            || !addresses.is_empty() && addresses.iter().all(|address| own.contains(address));
        if let Some(front) = front.filter(|_| !is_vip && !is_own && !addresses.is_empty())
            && self.serves_kubernetes(&front)?
        {
            return Ok(Some(format!("the cluster's Kubernetes answers at {front}")));
        }
        if peers.is_none() && (is_vip || !is_own) {
            give_up!(
                "the cluster's endpoint is not the own address of {}, so there may be other control \
                 planes; list them all in CONTROL_PLANE_NODES, even if this is the only one, and \
                 with several set BOOTSTRAP_NODE",
                self.name.host
            );
        }
        doubt.map_or(Ok(None), |doubt| Err(Setback::Passing(doubt)))
    }

    fn serves_kubernetes(&self, front: &Endpoint) -> anyhow::Result<bool> {
        let roots = self.config.roots("cluster")?;
        let verdict = Handshake::with(front, None).map(|handshake| handshake.verify(&roots));
        Ok(verdict.is_ok_and(|verdict| verdict.err().is_none_or(|problem| is_other_name(&problem))))
    }
}

/// Whether `peer` is part of a cluster.
fn ask(peer: &Endpoint, credentials: &Credentials) -> anyhow::Result<bool> {
    let plain = |status: Status| anyhow!("{}", status.message());
    let node = Node::connect(peer, credentials)?;
    if matches!(node.mode, Mode::Maintenance) {
        let stage = node.status().map_err(plain)?.stage();
        anyhow::ensure!(stage == Stage::Maintenance, "it is {stage}");
        return Ok(false);
    }
    match node.get::<MachineType>("machine-type").map_err(plain)?.role() {
        Role::Worker => anyhow::bail!("it is a worker"),
        // It founds one by itself.
        Role::Init => return Ok(true),
        Role::ControlPlane | Role::Unknown => {}
    }
    match etcd(&node).map_err(plain)? {
        Etcd::Undecided(state) => Err(anyhow!("it is still starting (etcd is {state})")),
        etcd => Ok(matches!(etcd, Etcd::Member)),
    }
}

/// Fails if a peer that can be asked runs an etcd with none of `members`.
pub fn ensure_one_cluster(
    members: &[Member],
    peers: &[&Endpoint],
    credentials: &Credentials,
) -> Result<(), Setback> {
    for peer in peers {
        let node = Node::connect(peer, credentials).ok();
        let running = node.filter(|node| {
            matches!(node.mode, Mode::Configured)
                && node.etcd().is_ok_and(|etcd| etcd.is_some_and(|etcd| etcd.health.healthy))
        });
        let Some(node) = running else { continue };
        let theirs = match node.members(true) {
            Ok(theirs) => theirs,
            Err(status) => wait!("etcd on {peer} lists no members: {}", status.message()),
        };
        if !theirs.iter().any(|their| members.iter().any(|own| own.id == their.id)) {
            give_up!(
                "there are two clusters: etcd on {peer} shares no member with this node's; choose \
                 the one to keep, and reset the other's nodes"
            );
        }
    }
    Ok(())
}
