//! Finding out whether a cluster exists. What cannot be found out is never taken for a no.

use std::net::IpAddr;

use anyhow::anyhow;
use tonic::Status;

use crate::Endpoint;
use crate::api::messages::{Member, Service};
use crate::api::resources::{ClusterMember, MachineType, Role, Stage};
use crate::api::{Credentials, Mode, Node, is_other_name, optional};
use crate::config::MachineConfig;
use crate::tls::Handshake;
use tinplate_action::retry::{AttemptError, bail_permanent, bail_transient};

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
    // It prepares once its volume is mounted, and fails there when it has long tried to join. A
    // node that is going down may have unmounted the volume again.
    let gave_up = service.state == "Failed" && describe(&service).contains("pre stage");
    Ok(match service.state == "Preparing" || gave_up {
        true if matches!(node.status()?.stage(), Stage::Booting | Stage::Running) => Etcd::Empty,
        _ => Etcd::Undecided(describe(&service)),
    })
}

/// The node that is to be bootstrapped.
pub struct Survey<'a> {
    pub node: &'a Node,
    /// Whether BOOTSTRAP_NODE is set, which says that there are others to choose from.
    pub was_chosen: bool,
    pub config: &'a MachineConfig,
    pub vips: &'a [IpAddr],
}

impl Survey<'_> {
    /// The evidence that a cluster exists, or `None` if it is sure that none does.
    pub fn existing_cluster(
        &self,
        peers: Option<&[&Endpoint]>,
        credentials: &Credentials,
    ) -> Result<Option<String>, AttemptError> {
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
        let own = self.node.addresses().map_err(|status| self.node.classify(status))?;
        let is_own = !addresses.is_empty() && addresses.iter().all(|address| own.contains(address));
        if let Some(front) = front.filter(|_| !is_vip && !is_own && !addresses.is_empty())
            && self.serves_kubernetes(&front)?
        {
            return Ok(Some(format!("the cluster's Kubernetes answers at {front}")));
        }
        if peers.is_none() {
            self.ensure_alone(is_own && !is_vip)?;
        }
        doubt.map_or(Ok(None), |doubt| Err(AttemptError::transient(doubt)))
    }

    /// With no list of control planes, all that can be seen must say that this is the only one.
    fn ensure_alone(&self, is_cluster_endpoint: bool) -> Result<(), AttemptError> {
        let known = optional(self.node.list::<ClusterMember>())
            .map_err(|status| self.node.classify(status))?;
        let planes = known.iter().flatten().filter(|(_, member)| member.role() != Role::Worker);
        let sign = match () {
            () if self.was_chosen => "BOOTSTRAP_NODE is set",
            () if !is_cluster_endpoint => "the cluster's endpoint is not this node's own address",
            () if planes.count() > 1 => "the node has discovered others",
            () => return Ok(()),
        };
        bail_permanent!(
            "there may be more control planes, since {sign}, and one of them may have a cluster; \
             list them all in CONTROL_PLANE_NODES, even if this is the only one"
        );
    }

    fn serves_kubernetes(&self, front: &Endpoint) -> anyhow::Result<bool> {
        let roots = self.config.kubernetes_roots()?;
        let verdict = Handshake::with(front, None).map(|handshake| handshake.verify(&roots));
        Ok(verdict.is_ok_and(|verdict| verdict.err().is_none_or(|problem| is_other_name(&problem))))
    }
}

/// Whether `peer` is part of a cluster.
fn ask(peer: &Endpoint, credentials: &Credentials) -> anyhow::Result<bool> {
    let plain = |status: Status| anyhow!("{}", status.message());
    let node = Node::connect(peer, credentials)?;
    if node.is_in_maintenance() {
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
) -> Result<(), AttemptError> {
    for peer in peers {
        let node = Node::connect(peer, credentials).ok();
        let running = node.filter(|node| {
            matches!(node.mode, Mode::Configured)
                && node.etcd().is_ok_and(|etcd| etcd.is_some_and(|etcd| etcd.health.healthy))
        });
        let Some(node) = running else { continue };
        let theirs = match node.members(true) {
            Ok(theirs) => theirs,
            Err(status) => bail_transient!("etcd on {peer} lists no members: {}", status.message()),
        };
        if !theirs.iter().any(|their| members.iter().any(|own| own.id == their.id)) {
            bail_permanent!(
                "there are two clusters: etcd on {peer} shares no member with this node's; choose \
                 the one to keep, and reset the other's nodes"
            );
        }
    }
    Ok(())
}
