//! Bootstrapping a cluster's etcd once, and only once.
//!
//! Talos only checks that the node's own etcd directory is empty, so a second control plane or a
//! re-imaged first one would start a second cluster: a split brain. Two things prevent that here.
//! The node is chosen in advance, since no check can stop a race. And before every attempt,
//! `existing_cluster` asks the other nodes whether they have a cluster.

mod addresses;
mod etcd;
mod existing_cluster;
mod procedure;

use std::path::PathBuf;

use anyhow::{bail, ensure};
use tinplate_action::contract::{self, Constraint, DeclareAction, DeclareSetting, ValueKind};
use tinplate_action::log;
use tinplate_action::retry::AttemptError;
use tinplate_action::settings::List;

use self::addresses::ensure_names_one_node;
use self::procedure::Bootstrap;
use crate::access::{Access, AccessSettings};
use crate::api::NodeClient;
use crate::endpoint::Endpoint;
use crate::output::Output;
use crate::target::{Target, TargetSettings};

/// The settings of talos-bootstrap.
#[derive(clap::Args)]
#[group(id = "bootstrap")]
#[command(role = contract::Role::NeedsRunningSystem, role = contract::Role::BootstrapsEtcd)]
#[command(constraint = Constraint::any_of(&["TALOS_ENDPOINT", "TALOS_NODE"], "--help has an example"))]
#[command(constraint = AccessSettings::need_credentials())]
#[command(constraint = Constraint::several_require(
    "CONTROL_PLANE_NODES",
    &["BOOTSTRAP_NODE"],
    "BOOTSTRAP_NODE must name the one that bootstraps etcd, and be the same for every machine",
))]
// Only the bootstrap node needs the list, and only if its etcd is not running yet.
#[command(constraint = Constraint::requires(
    "BOOTSTRAP_NODE",
    &["CONTROL_PLANE_NODES"],
    "list the own address of every control plane in CONTROL_PLANE_NODES, even if there is only one",
).checked_late())]
pub struct Settings {
    #[command(flatten)]
    target: TargetSettings,
    /// The one control plane that bootstraps etcd; on any other node the action does nothing
    #[arg(long, env, value_kind = ValueKind::TalosEndpoint)]
    bootstrap_node: Option<Endpoint>,
    /// The control planes' own addresses, and not a VIP; required unless the cluster has only one
    #[arg(long, env, list_of = ValueKind::TalosEndpoint)]
    control_plane_nodes: Option<List<Endpoint>>,
    /// Where the bootstrap node's action writes the kubeconfig, with mode 0600
    #[arg(long, env)]
    kubeconfig_output: Option<PathBuf>,
    #[command(flatten)]
    access: AccessSettings,
}

/// What the names in the settings come to, once they are resolved.
struct Resolved {
    target_is_bootstrap_node: bool,
    /// `CONTROL_PLANE_NODES` without the bootstrap node.
    peers: Vec<Endpoint>,
}

impl Settings {
    /// If the target is the bootstrap node, sees to it that its etcd is healthy.
    pub fn run(&self) -> anyhow::Result<()> {
        let target = self.target.target()?;
        let bootstrap_node = self.choose_bootstrap_node(&target)?;
        let access = self.access.load()?;
        // DNS may not know a node before it has booted, so this is retried.
        let resolved = access.deadline.poll(|| self.resolve(&target, bootstrap_node, &access))?;

        let has_list = !self.control_planes().is_empty();
        let list_has_bootstrap_node = resolved.peers.len() < self.control_planes().len();
        ensure!(
            !has_list || list_has_bootstrap_node,
            "BOOTSTRAP_NODE {bootstrap_node} is none of CONTROL_PLANE_NODES, so no node would \
             bootstrap; correct one of the two settings"
        );
        if !resolved.target_is_bootstrap_node {
            return self.skip(&target.node, bootstrap_node);
        }

        // What can fail without the node is checked before the node is changed.
        access.require_identity()?;
        let output = match &self.kubeconfig_output {
            Some(path) => Some(Output::check("KUBECONFIG_OUTPUT", path)?),
            None => None,
        };
        let bootstrap = Bootstrap {
            access: &access,
            target: &target,
            peers: has_list.then_some(&resolved.peers),
            bootstrap_node_is_set: self.bootstrap_node.is_some(),
        };
        let node = bootstrap.run()?;

        if let Some(output) = output {
            output.write(&fetch_kubeconfig(node, &target, &access)?)?;
            log::info(format_args!("wrote the kubeconfig to {output}"));
        }
        Ok(())
    }

    fn control_planes(&self) -> &[Endpoint] {
        match &self.control_plane_nodes {
            Some(List(nodes)) => nodes,
            None => &[],
        }
    }

    /// `BOOTSTRAP_NODE`, which may be left out where there is no choice.
    fn choose_bootstrap_node<'a>(&'a self, target: &'a Target) -> anyhow::Result<&'a Endpoint> {
        if let Some(node) = &self.bootstrap_node {
            return Ok(node);
        }
        match self.control_planes() {
            [] => Ok(&target.node),
            [only] => Ok(only),
            _ => bail!(
                "with several CONTROL_PLANE_NODES, BOOTSTRAP_NODE must name the one that bootstraps \
                 the cluster; set it to the same address in every workflow"
            ),
        }
    }

    fn resolve(
        &self,
        target: &Target,
        bootstrap_node: &Endpoint,
        access: &Access,
    ) -> Result<Resolved, AttemptError> {
        let vips = access.vips();
        for endpoint in [&target.endpoint, &target.node, bootstrap_node] {
            ensure_names_one_node(endpoint, &vips)?;
        }
        let target_is_bootstrap_node =
            bootstrap_node.is_same_as(&target.node).map_err(AttemptError::transient)?;
        let mut peers = Vec::new();
        for node in self.control_planes() {
            if !node.is_same_as(bootstrap_node).map_err(AttemptError::transient)? {
                peers.push(node.clone());
            }
        }
        Ok(Resolved { target_is_bootstrap_node, peers })
    }

    /// Succeeds without doing anything, unless `node` is probably the bootstrap node, misspelt.
    fn skip(&self, node: &Endpoint, bootstrap_node: &Endpoint) -> anyhow::Result<()> {
        // Nodes may share a host and differ in their ports, but then each is in the list.
        let port_was_left_out = bootstrap_node.host == node.host
            && bootstrap_node.port == Endpoint::TALOS_PORT
            && !self.control_planes().contains(node);
        ensure!(
            !port_was_left_out,
            "BOOTSTRAP_NODE {bootstrap_node} and {node} differ only in their ports; write the same \
             in both"
        );
        log::info(format_args!(
            "nothing to do: {node} is not the bootstrap node, {bootstrap_node}"
        ));
        Ok(())
    }
}

/// The first attempt uses the connection that is open, and each later one a new one.
fn fetch_kubeconfig(open: NodeClient, target: &Target, access: &Access) -> anyhow::Result<Vec<u8>> {
    let mut open = Some(open);
    access.deadline.poll(|| {
        let node = match open.take() {
            Some(node) => node,
            None => target.connect(&access.credentials()?)?,
        };
        node.kubeconfig().map_err(|status| node.classify(status))
    })
}
