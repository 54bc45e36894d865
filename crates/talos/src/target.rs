//! The one node that an action works on, and the way to it.

use anyhow::Context;
use tinplate_action::contract::{DeclareSetting, ValueKind};
use tinplate_action::retry::{AttemptError, bail_transient};

use crate::api::{Credentials, NodeClient, is_connection_failure, optional};
use crate::endpoint::Endpoint;

/// The settings that name a node.
#[derive(clap::Args, Clone, Debug)]
pub(crate) struct TargetSettings {
    /// The node's API: a name or address, with a port if it is not 50000
    #[arg(long, env, value_kind = ValueKind::TalosEndpoint)]
    talos_endpoint: Option<Endpoint>,
    /// The node itself, if TALOS_ENDPOINT is a control plane that relays to it
    #[arg(long, env, value_kind = ValueKind::TalosEndpoint)]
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
    /// Either setting stands in for the other.
    pub(crate) fn target(&self) -> anyhow::Result<Target> {
        let endpoint = self.talos_endpoint.as_ref().or(self.talos_node.as_ref());
        let endpoint = endpoint.context("TALOS_ENDPOINT must be set; --help has an example")?;
        let node = match &self.talos_node {
            // Only hosts are compared, since a relay is told a host and no port.
            Some(node) if node.host != endpoint.host => node,
            _ => endpoint,
        };
        Ok(Target { endpoint: endpoint.clone(), node: node.clone() })
    }
}

/// One attempt to connect. Any failure is transient, since the node may still be booting.
pub(crate) fn connect(
    endpoint: &Endpoint,
    credentials: &Credentials,
) -> Result<NodeClient, AttemptError> {
    NodeClient::connect(endpoint, credentials)
        .map_err(|error| AttemptError::transient(error.context(endpoint.clone())))
}

impl Target {
    /// A connection whose calls reach the node and no other.
    pub fn connect(&self, credentials: &Credentials) -> Result<NodeClient, AttemptError> {
        if self.endpoint == self.node {
            return connect(&self.endpoint, credentials);
        }
        let relay_failure = match self.connect_through_relay(credentials) {
            Ok(node) => return Ok(node),
            Err(failure) => failure,
        };
        // Nothing can relay to a node in maintenance, so that is tried directly.
        match NodeClient::connect(&self.node, credentials) {
            Ok(node) if node.is_in_maintenance() => Ok(node),
            _ => Err(relay_failure),
        }
    }

    fn connect_through_relay(&self, credentials: &Credentials) -> Result<NodeClient, AttemptError> {
        let relay = connect(&self.endpoint, credentials)?;
        if relay.is_in_maintenance() {
            // It would ignore the routing header, and take every call as its own.
            self.ensure_is_the_node(&relay)?;
            return Ok(relay);
        }
        let node = relay.relayed_to(&self.node);
        // Only a call shows whether the relay reaches the node. Other errors are for the caller's
        // own calls to find.
        match node.status() {
            Err(status) if is_connection_failure(&status) => Err(node.classify(status)),
            _ => Ok(node),
        }
    }

    /// Fails unless `relay` has one of the node's addresses, and so is the node under another name.
    fn ensure_is_the_node(&self, relay: &NodeClient) -> Result<(), AttemptError> {
        let relay_addresses =
            optional(relay.addresses()).map_err(|status| relay.classify(status))?;
        let node_addresses = self.node.resolve().map_err(AttemptError::transient)?;
        if !relay_addresses.iter().flatten().any(|address| node_addresses.contains(address)) {
            bail_transient!(
                "{relay} is in maintenance, and cannot relay to TALOS_NODE {}",
                self.node.host
            );
        }
        Ok(())
    }
}
