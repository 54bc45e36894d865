//! Issuing a talosconfig whose endpoints are real nodes.
//!
//! A VIP is held through etcd, so it vanishes just when the API is needed most: during an upgrade
//! of its holder, or a loss of quorum.

use std::net::IpAddr;
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use anyhow::{Context, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use ipnet::IpNet;
use serde_json::json;
use tinplate_action::log;
use tinplate_action::settings::List;
use tonic::Code;

use crate::api::{Mode, Node};
use crate::config::MachineConfig;
use crate::output::Output;
use crate::patience::{Setback, give_up, wait};
use crate::pki::Identity;
use crate::talosconfig::Talosconfig;
use crate::{Access, AccessSettings, Endpoint, target, vip};

const ROLES: [&str; 7] = [
    "os:admin",
    "os:operator",
    "os:reader",
    "os:etcd:backup",
    "os:impersonator",
    "os:image:verifier",
    "os:meta:writer",
];

/// The settings of talos-credentials.
#[derive(clap::Args)]
#[group(id = "credentials")]
pub struct Settings {
    /// The file to write, with mode 0600
    #[arg(long, env)]
    output: PathBuf,
    /// talosconfig, or secret for a Kubernetes Secret that holds it under the key talosconfig
    #[arg(long, env, default_value = "talosconfig", ignore_case = true)]
    output_format: Format,
    /// The endpoints to list; otherwise those of the talosconfig, of etcd's members, or of the config
    #[arg(long, env)]
    talos_endpoints: Option<List<Endpoint>>,
    /// Names, addresses and CIDR blocks to leave out, such as a load balancer or a kube-vip address
    #[arg(long, env)]
    exclude_endpoints: Option<List<Exclusion>>,
    /// A control plane to ask for VIPs and members, even though the CA's key is at hand
    #[arg(long, env)]
    talos_endpoint: Option<Endpoint>,
    /// The roles to grant, such as os:admin, os:operator, os:reader and os:etcd:backup
    #[arg(long, env, default_value = "os:admin")]
    roles: List<RoleName>,
    /// How long the credentials last, such as 90m, 24h or 30d; they cannot be revoked
    #[arg(long, env, default_value = "24h", value_parser = lifetime)]
    ttl: Duration,
    /// The Secret's name
    #[arg(long, env, default_value = "talosconfig", value_parser = object_name)]
    secret_name: String,
    /// The Secret's namespace
    #[arg(long, env, value_parser = object_name)]
    secret_namespace: Option<String>,
    #[command(flatten)]
    access: AccessSettings,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Talosconfig,
    Secret,
}

#[derive(Clone)]
struct RoleName(String);

impl FromStr for RoleName {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let full = format!("os:{}", text.strip_prefix("os:").unwrap_or(text));
        match ROLES.contains(&&*full) {
            true => Ok(Self(full)),
            false => Err(format!("{text:?} is not one of {}", ROLES.join(", "))),
        }
    }
}

#[derive(Clone)]
enum Exclusion {
    Block(IpNet),
    Host(Endpoint),
}

impl FromStr for Exclusion {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        text.parse().map(Self::Block).or_else(|_| text.parse().map(Self::Host))
    }
}

fn lifetime(text: &str) -> Result<Duration, String> {
    let seconds = text.parse().map(Duration::from_secs).ok();
    let time = seconds.or_else(|| humantime::parse_duration(text).ok());
    time.filter(|time| time.as_secs() > 0).ok_or(format!("{text:?} is not a time such as 24h"))
}

fn object_name(text: &str) -> Result<String, String> {
    let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    let is_valid = text.chars().all(|c| is_plain(c) || ".-".contains(c))
        && text.starts_with(is_plain)
        && text.ends_with(is_plain);
    is_valid.then(|| text.into()).ok_or(format!("{text:?} is not a name that Kubernetes takes"))
}

/// What is known of the cluster.
#[derive(Default)]
struct Facts {
    config: Option<MachineConfig>,
    vips: Vec<IpAddr>,
    /// From etcd's peer URLs, which are never VIPs.
    members: Vec<Endpoint>,
    /// The CA's certificate, and an identity from it.
    issued: Option<(String, Identity)>,
}

impl Settings {
    /// Does the action's job.
    pub fn run(&self) -> anyhow::Result<()> {
        let output = Output::check("OUTPUT", &self.output)?;
        let mut roles: Vec<_> = self.roles.0.iter().map(|role| role.0.clone()).collect();
        roles.sort();
        roles.dedup();
        ensure!(!roles.is_empty(), "ROLES names no role");
        let access = self.access.load()?;
        let authority = access.authority()?;
        let given = self.talos_endpoints.as_ref().map(|list| list.0.clone());
        let listed = access.talosconfig.as_ref().map(|it| it.endpoints.clone()).unwrap_or_default();

        let mut facts = Facts::default();
        if authority.is_none() || self.talos_endpoint.is_some() {
            access.require_identity()?;
            let nodes = match &self.talos_endpoint {
                Some(one) => vec![one.clone()],
                None => given.iter().flatten().chain(&listed).cloned().collect(),
            };
            ensure!(
                !nodes.is_empty(),
                "the talosconfig has no endpoints to ask; set TALOS_ENDPOINTS"
            );
            facts = self.ask_any(&nodes, &access, authority.is_none().then_some(&roles))?;
        }
        if let Some(authority) = authority {
            facts.issued =
                Some((authority.certificate.clone(), authority.client(&roles, self.ttl)?));
        }
        facts.vips.extend(access.config.iter().flat_map(MachineConfig::vips));
        let config = facts.config.as_ref().or(access.config.as_ref());

        let mut endpoints = self.real(given.unwrap_or(listed), &facts.vips);
        if self.talos_endpoints.is_none() || endpoints.is_empty() {
            endpoints = self.real([endpoints, facts.members].concat(), &facts.vips);
        }
        if let Some(config) =
            config.filter(|_| endpoints.is_empty() && self.talos_endpoints.is_none())
        {
            endpoints = self.real(guess(config), &facts.vips);
        }
        ensure!(
            !endpoints.is_empty(),
            "no real node address is left for the talosconfig; list the control planes' own \
             addresses in TALOS_ENDPOINTS"
        );

        let cluster = config.and_then(MachineConfig::cluster_name).unwrap_or("talos");
        let name = match &*roles {
            [only] => format!("{}@{cluster}", only.trim_start_matches("os:")),
            _ => cluster.to_owned(),
        };
        let (ca, identity) = facts.issued.context("nothing issued a certificate")?;
        let until = humantime::format_rfc3339_seconds(identity.expiry());
        let shown = endpoints.iter().map(Endpoint::short).collect::<Vec<_>>().join(", ");
        output.write(
            self.wrap(Talosconfig { name, endpoints, ca, identity }.to_yaml()?).as_bytes(),
        )?;
        log::info(format_args!(
            "wrote {output}: {} until {until}, through {shown}",
            roles.join(", ")
        ));
        Ok(())
    }

    /// The facts from the first of `nodes` that gives them, with credentials for `roles` if asked.
    fn ask_any(
        &self,
        nodes: &[Endpoint],
        access: &Access,
        roles: Option<&Vec<String>>,
    ) -> anyhow::Result<Facts> {
        access.patience.until(|| {
            let credentials = access.credentials()?;
            let mut mildest = None;
            for endpoint in nodes {
                match target::connect(endpoint, &credentials)
                    .and_then(|node| self.ask(&node, roles))
                {
                    Ok(facts) => return Ok(facts),
                    Err(_) if matches!(mildest, Some(Setback::Passing(_))) => {}
                    Err(setback) => mildest = Some(setback),
                }
            }
            Err(mildest.context("there is no node to ask")?)
        })
    }

    fn ask(&self, node: &Node, roles: Option<&Vec<String>>) -> Result<Facts, Setback> {
        let fail = |status| node.setback(status);
        if matches!(node.mode, Mode::Maintenance) {
            wait!("{node} is in maintenance; it needs a config first, such as from talos-apply");
        }
        let config = vip::live_config(node).map_err(fail)?;
        let vips = vip::of(node, &config).map_err(fail)?;
        let issued = match roles.map(|roles| node.client_config(roles, self.ttl)).transpose() {
            Ok(issued) => issued,
            Err(status)
                if matches!(status.code(), Code::FailedPrecondition | Code::Unimplemented) =>
            {
                give_up!("{node} issues no credentials: {}; name a control plane", status.message())
            }
            Err(status) => return Err(fail(status)),
        };
        let issued =
            issued.map(|it| Identity::from_pem(it.certificate, it.key).map(|id| (it.ca, id)));
        let is_healthy = node.etcd().map_err(fail)?.is_some_and(|etcd| etcd.health.healthy);
        let members = if is_healthy { node.members(true).map_err(fail)? } else { Vec::new() };
        let urls = members.iter().filter_map(|member| member.peer_urls.first()?.parse().ok());
        let members = urls.map(|url| Endpoint { port: Endpoint::TALOS_PORT, ..url }).collect();
        Ok(Facts { config: Some(config), vips, members, issued: issued.transpose()? })
    }

    /// `endpoints` without VIPs, exclusions and repeats.
    fn real(&self, endpoints: Vec<Endpoint>, vips: &[IpAddr]) -> Vec<Endpoint> {
        let exclusions = self.exclude_endpoints.as_ref().map_or(&[][..], |list| &list.0);
        let mut real: Vec<Endpoint> = Vec::new();
        for endpoint in endpoints {
            let addresses = endpoint.resolve().unwrap_or_else(|error| {
                log::warn(format_args!("{error:#}, so it is not known whether that is a VIP"));
                Vec::new()
            });
            let excludes = |exclusion: &Exclusion| match exclusion {
                Exclusion::Block(block) => addresses.iter().any(|address| block.contains(address)),
                Exclusion::Host(host) => {
                    host.is(&Endpoint { port: host.port, ..endpoint.clone() }).unwrap_or(false)
                }
            };
            if addresses.iter().any(|address| vips.contains(address)) {
                log::info(format_args!("leaving out {}, which is a VIP", endpoint.short()));
            } else if exclusions.iter().any(excludes) {
                log::info(format_args!("leaving out {}, which is excluded", endpoint.short()));
            } else if !real.contains(&endpoint) {
                real.push(endpoint);
            }
        }
        real
    }

    fn wrap(&self, talosconfig: String) -> String {
        let Format::Secret = self.output_format else { return talosconfig };
        // Quoted by hand, since Kubernetes reads an unquoted `no` or `on` as a boolean.
        let namespace =
            self.secret_namespace.iter().map(|it| format!("  namespace: {}\n", json!(it)));
        format!(
            "apiVersion: v1\nkind: Secret\nmetadata:\n  name: {}\n{}type: Opaque\ndata:\n  talosconfig: {}\n",
            json!(self.secret_name),
            namespace.collect::<String>(),
            BASE64_STANDARD.encode(talosconfig)
        )
    }
}

/// The node's own addresses. The cluster's endpoint comes last, as it may be a load balancer.
fn guess(config: &MachineConfig) -> Vec<Endpoint> {
    let own: Vec<_> = config.static_addresses().into_iter().map(Endpoint::from).collect();
    let front = config.cluster_endpoint().filter(|_| own.is_empty());
    let front = front.map(|front| Endpoint { port: Endpoint::TALOS_PORT, ..front });
    if let Some(front) = &front {
        log::warn(format_args!(
            "the only address known is the cluster's endpoint, {}; unless that is a node's own, set \
             TALOS_ENDPOINTS",
            front.host
        ));
    }
    own.into_iter().chain(front).collect()
}
