//! Founding a cluster's etcd exactly once.
//!
//! Talos only checks that the node's own etcd directory is empty, so a second control plane or a
//! re-imaged first one would found a rival. Two things prevent that here: the node is chosen in
//! advance, since no check can stop a race, and [`survey`] asks the others before every attempt.

mod survey;

use std::net::IpAddr;
use std::path::PathBuf;

use anyhow::{anyhow, bail, ensure};
use tinplate_action::settings::List;
use tinplate_action::{log, signal};
use tonic::{Code, Status};

use self::survey::{Etcd, Survey};
use crate::api::Node;
use crate::api::resources::{MachineType, Role};
use crate::output::Output;
use crate::target::Target;
use crate::{Access, AccessSettings, Endpoint, TargetSettings, vip};
use tinplate_action::retry::{AttemptError, bail_permanent, bail_transient};

/// The settings of talos-bootstrap.
#[derive(clap::Args)]
#[group(id = "bootstrap")]
pub struct Settings {
    #[command(flatten)]
    target: TargetSettings,
    /// The one control plane that founds the cluster; on any other node the action does nothing
    #[arg(long, env)]
    bootstrap_node: Option<Endpoint>,
    /// The real addresses of all control planes; only a cluster of one can do without it
    #[arg(long, env)]
    control_plane_nodes: Option<List<Endpoint>>,
    /// Where the bootstrap node's action writes the kubeconfig, with mode 0600
    #[arg(long, env)]
    kubeconfig_output: Option<PathBuf>,
    #[command(flatten)]
    access: AccessSettings,
}

impl Settings {
    /// Does the action's job.
    pub fn run(&self) -> anyhow::Result<()> {
        let target = self.target.target()?;
        let planes = self.control_plane_nodes.as_ref().map_or(&[][..], |list| &list.0);
        let chosen = match (&self.bootstrap_node, planes) {
            (Some(chosen), _) | (None, [chosen]) => chosen,
            (None, []) => &target.node,
            (None, _) => bail!(
                "with several CONTROL_PLANE_NODES, BOOTSTRAP_NODE must name the one that founds the \
                 cluster; set it to the same address in every workflow"
            ),
        };
        let access = self.access.load()?;
        let vips = access.vips();
        let (is_chosen, peers) = access.deadline.poll(|| {
            [&target.endpoint, &target.node, chosen]
                .into_iter()
                .try_for_each(|it| check_real(it, &vips))?;
            let others = planes
                .iter()
                .filter_map(|it| it.is(chosen).map(|is| (!is).then_some(it)).transpose());
            let peers: anyhow::Result<Vec<_>> = others.collect();
            let is_chosen = chosen.is(&target.node).map_err(AttemptError::transient)?;
            Ok((is_chosen, peers.map_err(AttemptError::transient)?))
        })?;
        ensure!(
            planes.is_empty() || peers.len() < planes.len(),
            "BOOTSTRAP_NODE {chosen} is none of CONTROL_PLANE_NODES, so no node would bootstrap; \
             mend one of them"
        );
        if !is_chosen {
            ensure!(
                chosen.host != target.node.host
                    || chosen.port != Endpoint::TALOS_PORT
                    || planes.contains(&target.node),
                "BOOTSTRAP_NODE {chosen} and {} differ only in their ports; write the same in both",
                target.node
            );
            log::info(format_args!(
                "nothing to do: {} is not the bootstrap node, {chosen}",
                target.node
            ));
            return Ok(());
        }

        access.require_identity()?;
        let path = self.kubeconfig_output.as_ref();
        let output = path.map(|path| Output::check("KUBECONFIG_OUTPUT", path)).transpose()?;
        let peers = (!planes.is_empty()).then_some(&*peers);
        let mut founding = Founding {
            access: &access,
            target,
            peers,
            was_chosen: self.bootstrap_node.is_some(),
            settled: None,
        };
        let node = access.deadline.poll(|| founding.attempt())?;
        let Some(output) = output else { return Ok(()) };
        let mut connection = Some(node);
        output.write(&access.deadline.poll(|| {
            let node = connection
                .take()
                .map_or_else(|| founding.target.reach(&access.credentials()?), Ok)?;
            node.kubeconfig().map_err(|status| node.classify(status))
        })?)?;
        log::info(format_args!("wrote the kubeconfig to {output}"));
        Ok(())
    }
}

/// Refuses an address that may lead to one node now and to another later.
fn check_real(endpoint: &Endpoint, vips: &[IpAddr]) -> Result<(), AttemptError> {
    let addresses = endpoint.resolve().map_err(AttemptError::transient)?;
    if addresses.iter().any(|address| vips.contains(address)) {
        bail_permanent!(
            "{} is a VIP, which does not exist before etcd does and then moves between nodes; name \
             each node by its own address",
            endpoint.host
        );
    }
    if addresses.windows(2).any(|pair| pair[0].is_ipv4() == pair[1].is_ipv4()) {
        bail_permanent!(
            "{} has several addresses; name each node by its own address",
            endpoint.host
        );
    }
    Ok(())
}

struct Founding<'a> {
    access: &'a Access,
    target: Target,
    /// The other control planes, if they are known.
    peers: Option<&'a [&'a Endpoint]>,
    was_chosen: bool,
    /// A connection on which there is nothing left but to wait. A node forgets its order when it
    /// restarts, so a new connection starts over.
    settled: Option<(Node, &'static str)>,
}

impl Founding<'_> {
    /// Gives the connection on which etcd was seen healthy.
    fn attempt(&mut self) -> Result<Node, AttemptError> {
        let (node, advice) = match self.settled.take() {
            Some(settled) => settled,
            None => {
                let node = self.target.reach(&self.access.credentials()?)?;
                let advice = self.found(&node)?;
                (node, advice)
            }
        };
        let service = node.etcd().map_err(|status| node.classify(status))?.unwrap_or_default();
        if service.state != "Running" || !service.health.healthy {
            let etcd = survey::describe(&service);
            let error = anyhow!("etcd on {node} is not healthy yet ({etcd}); {advice}");
            self.settled = Some((node, advice));
            return Err(AttemptError::transient(error));
        }
        let members = match node.members(true) {
            Ok(members) if !members.is_empty() => members,
            Ok(_) => bail_transient!("etcd on {node} lists no members yet"),
            Err(status) => {
                bail_transient!("etcd on {node} lists no members yet: {}", status.message())
            }
        };
        let credentials = self.access.credentials()?;
        survey::ensure_one_cluster(&members, self.peers.unwrap_or_default(), &credentials)?;
        let names: Vec<_> = members.iter().map(|member| &*member.hostname).collect();
        log::info(format_args!("etcd on {node} is healthy; its members are {}", names.join(", ")));
        Ok(node)
    }

    /// Bootstraps if no cluster exists. Gives the advice for an etcd that then stays unhealthy.
    fn found(&self, node: &Node) -> Result<&'static str, AttemptError> {
        const OWN: &str =
            "if that lasts, check that the node can pull etcd's image and reach its peers";
        let fail = |status| node.classify(status);
        node.require_config()?;
        let role = node.get::<MachineType>("machine-type").map_err(fail)?.role();
        match role {
            Role::Unknown => bail_transient!("{node} has not taken up its config yet"),
            Role::Worker => {
                bail_permanent!("{node} is a worker; set BOOTSTRAP_NODE to a control plane")
            }
            Role::Init | Role::ControlPlane => {}
        }
        let config = vip::live_config(node).map_err(fail)?;
        let vips = vip::of(node, &config).map_err(fail)?;
        let named = [&self.target.endpoint, &self.target.node].into_iter();
        named
            .chain(self.peers.unwrap_or_default().iter().copied())
            .try_for_each(|it| check_real(it, &vips))?;

        if role == Role::Init {
            log::info(format_args!("{node} is of type init, and bootstraps itself"));
            return Ok(OWN);
        }
        if matches!(survey::etcd(node).map_err(fail)?, Etcd::Member) {
            log::info(format_args!("{node} is bootstrapped already"));
            return Ok(OWN);
        }
        let survey = Survey { node, was_chosen: self.was_chosen, config: &config, vips: &vips };
        if let Some(evidence) = survey.existing_cluster(self.peers, &self.access.credentials()?)? {
            log::info(format_args!("not bootstrapping, since {evidence}; {node} is to join"));
            return Ok(
                "if it was a member before, remove its old self with `talosctl etcd remove-member`",
            );
        }
        signal::stop_leaves("the node may have been bootstrapped");
        match node.bootstrap() {
            Ok(()) => log::info(format_args!("{node} is founding the cluster")),
            Err(status)
                if status.code() == Code::AlreadyExists
                    || status.message().contains("not empty") =>
            {
                log::info(format_args!("{node} is bootstrapped already"));
            }
            Err(status) => return Err(refusal(node, status)),
        }
        Ok(OWN)
    }
}

/// Versions give one code for several causes, and several codes for one, so words decide.
fn refusal(node: &Node, status: Status) -> AttemptError {
    let error = |advice: &str| anyhow!("{node} does not bootstrap: {}{advice}", status.message());
    let says = |words| status.message().contains(words);
    match status.code() {
        Code::FailedPrecondition | Code::Unimplemented if says("control plane") => {
            AttemptError::permanent(error("; set BOOTSTRAP_NODE to a control plane"))
        }
        Code::FailedPrecondition if says("not in sync") => {
            AttemptError::transient(error("; check that it can reach its NTP servers"))
        }
        Code::FailedPrecondition => AttemptError::transient(error("")),
        Code::Unimplemented if says("type is not set") => AttemptError::transient(error("")),
        Code::Unknown if says("unattended install") => AttemptError::transient(error("")),
        Code::InvalidArgument => {
            AttemptError::permanent(error("; apply a control plane's whole config"))
        }
        _ => node.classify(status),
    }
}
