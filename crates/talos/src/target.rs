//! The one node that an action works on, and the way to it.

use anyhow::Context;

use crate::Endpoint;
use crate::api::{Credentials, Node, is_lost, optional};
use tinplate_action::retry::{AttemptError, bail_transient};

/// The settings that name a node.
#[derive(clap::Args, Clone, Debug)]
pub(crate) struct TargetSettings {
    /// The node's API: a name or address, with a port if it is not 50000
    #[arg(long, env)]
    talos_endpoint: Option<Endpoint>,
    /// The node itself, if TALOS_ENDPOINT is a control plane that relays to it
    #[arg(long, env)]
    talos_node: Option<Endpoint>,
}

/// A node, and the endpoint through which it is reached.
#[derive(Clone, Debug)]
pub(crate) struct Target {
    pub endpoint: Endpoint,
    /// The same as `endpoint`, unless that relays.
    pub node: Endpoint,
}

impl TargetSettings {
    pub(crate) fn target(&self) -> anyhow::Result<Target> {
        let endpoint = self.talos_endpoint.as_ref().or(self.talos_node.as_ref());
        let endpoint = endpoint.context("TALOS_ENDPOINT must be set; --help has an example")?;
        let node = self.talos_node.as_ref().filter(|node| node.host != endpoint.host);
        Ok(Target { endpoint: endpoint.clone(), node: node.unwrap_or(endpoint).clone() })
    }
}

/// One attempt, whose failure passes.
pub(crate) fn connect(
    endpoint: &Endpoint,
    credentials: &Credentials,
) -> Result<Node, AttemptError> {
    Node::connect(endpoint, credentials)
        .map_err(|error| AttemptError::transient(error.context(endpoint.clone())))
}

impl Target {
    /// A connection whose calls reach the node and no other.
    pub fn reach(&self, credentials: &Credentials) -> Result<Node, AttemptError> {
        let first = connect(&self.endpoint, credentials);
        if self.endpoint == self.node {
            return first;
        }
        // Nothing can relay to a node in maintenance, so that is tried directly.
        first.and_then(|first| self.through(first)).or_else(|failure| {
            let direct = Node::connect(&self.node, credentials).ok();
            direct.filter(|node| node.is_in_maintenance()).ok_or(failure)
        })
    }

    fn through(&self, endpoint: Node) -> Result<Node, AttemptError> {
        if !endpoint.is_in_maintenance() {
            let relayed = endpoint.relayed_to(&self.node);
            return match relayed.status() {
                Err(status) if is_lost(&status) => Err(relayed.classify(status)),
                _ => Ok(relayed),
            };
        }
        // It would ignore the routing header, and take the call as its own.
        let own = optional(endpoint.addresses()).map_err(|status| endpoint.classify(status))?;
        let wanted = self.node.resolve().map_err(AttemptError::transient)?;
        if !own.iter().flatten().any(|address| wanted.contains(address)) {
            bail_transient!(
                "{endpoint} is in maintenance, and cannot relay to TALOS_NODE {}",
                self.node.host
            );
        }
        Ok(endpoint)
    }
}
