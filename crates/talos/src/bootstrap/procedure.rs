//! Bootstrapping the chosen node unless a cluster exists, and waiting for its etcd.

use anyhow::anyhow;
use tinplate_action::retry::{AttemptError, ErrorClass, bail_permanent, bail_transient};
use tinplate_action::{log, signal};
use tonic::{Code, Status};

use super::addresses::ensure_names_one_node;
use super::etcd::{self, Membership};
use super::existing_cluster::ClusterSearch;
use crate::access::Access;
use crate::api::resources::Role;
use crate::api::{MemberSource, NodeClient};
use crate::endpoint::Endpoint;
use crate::target::Target;

/// The work on the bootstrap node.
pub struct Bootstrap<'a> {
    pub access: &'a Access,
    pub target: &'a Target,
    /// The other control planes, if they were listed.
    pub peers: Option<&'a [Endpoint]>,
    pub bootstrap_node_is_set: bool,
}

/// How the node's etcd is going to start.
#[derive(Clone, Copy)]
enum EtcdStart {
    /// It has been bootstrapped, now or earlier.
    Bootstrapped,
    /// It joins a cluster that exists.
    Joining,
}

impl EtcdStart {
    /// What to do if etcd does not become healthy.
    fn advice(self) -> &'static str {
        match self {
            Self::Bootstrapped => {
                "if that lasts, check that the node can pull etcd's image and reach its peers"
            }
            Self::Joining => {
                "if it was a member before, remove the old member with `talosctl etcd remove-member`"
            }
        }
    }
}

/// A connection on which nothing is left to do but wait for etcd.
struct Waiting {
    node: NodeClient,
    start: EtcdStart,
}

impl Bootstrap<'_> {
    /// Gives the connection on which etcd was seen healthy.
    pub fn run(&self) -> anyhow::Result<NodeClient> {
        let mut waiting = None;
        self.access.deadline.poll(|| self.attempt(&mut waiting))
    }

    /// `waiting` is kept only while its connection works. A node that restarts forgets a request to
    /// bootstrap, so on a new connection everything is decided again.
    fn attempt(&self, waiting: &mut Option<Waiting>) -> Result<NodeClient, AttemptError> {
        let Waiting { node, start } = match waiting.take() {
            Some(waiting) => waiting,
            None => {
                let node = self.target.connect(&self.access.credentials()?)?;
                let start = self.bootstrap_if_needed(&node)?;
                Waiting { node, start }
            }
        };
        let service = node.etcd_service().map_err(|status| node.classify(status))?;
        if service.state != "Running" || !service.health.healthy {
            let state = etcd::describe(&service);
            let error = anyhow!("etcd on {node} is not healthy yet ({state}); {}", start.advice());
            *waiting = Some(Waiting { node, start });
            return Err(AttemptError::transient(error));
        }
        self.confirm_members(&node)?;
        Ok(node)
    }

    fn bootstrap_if_needed(&self, node: &NodeClient) -> Result<EtcdStart, AttemptError> {
        let classify = |status| node.classify(status);
        node.require_config()?;
        let role = node.role().map_err(classify)?;
        match role {
            Role::Unknown => bail_transient!("{node} has not loaded its config yet"),
            Role::Worker => {
                bail_permanent!("{node} is a worker; set BOOTSTRAP_NODE to a control plane")
            }
            Role::Init | Role::ControlPlane => {}
        }

        // The node may know of VIPs that the action's own documents did not show.
        let config = node.active_config().map_err(classify)?;
        let vips = node.vips(&config).map_err(classify)?;
        ensure_names_one_node(&self.target.endpoint, &vips)?;
        ensure_names_one_node(&self.target.node, &vips)?;
        for peer in self.peers.unwrap_or_default() {
            ensure_names_one_node(peer, &vips)?;
        }

        if role == Role::Init {
            log::info(format_args!("{node} is of type init, and bootstraps itself"));
            return Ok(EtcdStart::Bootstrapped);
        }
        // An unknown membership may go on: Talos itself refuses the request if there is data.
        if etcd::membership(node).map_err(classify)? == Membership::Member {
            log::info(format_args!("{node} is bootstrapped already"));
            return Ok(EtcdStart::Bootstrapped);
        }
        let search = ClusterSearch {
            node,
            config: &config,
            vips: &vips,
            peers: self.peers,
            bootstrap_node_is_set: self.bootstrap_node_is_set,
            credentials: &self.access.credentials()?,
        };
        if let Some(evidence) = search.run()? {
            log::info(format_args!("not bootstrapping, since {evidence}; {node} is to join"));
            return Ok(EtcdStart::Joining);
        }
        request_bootstrap(node)?;
        Ok(EtcdStart::Bootstrapped)
    }

    /// Checks that the node's healthy etcd is the only cluster, and logs its members.
    fn confirm_members(&self, node: &NodeClient) -> Result<(), AttemptError> {
        let members = match node.etcd_members(MemberSource::OwnEtcd) {
            Ok(members) if !members.is_empty() => members,
            Ok(_) => bail_transient!("etcd on {node} lists no members yet"),
            Err(status) => {
                bail_transient!("etcd on {node} lists no members yet: {}", status.message())
            }
        };
        let credentials = self.access.credentials()?;
        etcd::ensure_no_split_brain(&members, self.peers.unwrap_or_default(), &credentials)?;
        let names: Vec<&str> = members.iter().map(|member| member.hostname.as_str()).collect();
        log::info(format_args!("etcd on {node} is healthy; its members are {}", names.join(", ")));
        Ok(())
    }
}

fn request_bootstrap(node: &NodeClient) -> Result<(), AttemptError> {
    signal::stop_leaves("the node may have been bootstrapped");
    match node.bootstrap() {
        Ok(()) => log::info(format_args!("{node} is bootstrapping a new cluster")),
        Err(status) if says_etcd_has_data(&status) => {
            log::info(format_args!("{node} is bootstrapped already"));
        }
        Err(status) => return Err(classify_refusal(node, status)),
    }
    Ok(())
}

fn says_etcd_has_data(status: &Status) -> bool {
    status.code() == Code::AlreadyExists || status.message().contains("not empty")
}

/// Versions of Talos give one code for several causes, and several codes for one, so the message
/// has to decide.
fn classify_refusal(node: &NodeClient, status: Status) -> AttemptError {
    use ErrorClass::{Permanent, Transient};
    let message = status.message();
    let error = |class, advice: &str| {
        AttemptError::new(class, anyhow!("{node} does not bootstrap: {message}{advice}"))
    };
    match status.code() {
        Code::FailedPrecondition | Code::Unimplemented if message.contains("control plane") => {
            error(Permanent, "; set BOOTSTRAP_NODE to a control plane")
        }
        Code::InvalidArgument => error(Permanent, "; apply a control plane's whole config"),
        Code::FailedPrecondition if message.contains("not in sync") => {
            error(Transient, "; check that it can reach its NTP servers")
        }
        // These three say that the node is still booting or installing.
        Code::FailedPrecondition => error(Transient, ""),
        Code::Unimplemented if message.contains("type is not set") => error(Transient, ""),
        Code::Unknown if message.contains("unattended install") => error(Transient, ""),
        _ => node.classify(status),
    }
}
