//! Issuing a talosconfig whose endpoints are real nodes.
//!
//! A VIP is held through etcd, so it vanishes just when the API is needed most: during an upgrade
//! of its holder, or a loss of quorum.

mod endpoints;
mod facts;
mod values;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;
use tinplate_action::log;
use tinplate_action::settings::List;

use self::endpoints::{Exclusion, guess};
use self::facts::{Facts, Order};
use self::values::{RoleName, lifetime, object_name};
use crate::config::MachineConfig;
use crate::output::Output;
use crate::talosconfig::Talosconfig;
use crate::{AccessSettings, Endpoint};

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
            let order = authority.is_none().then_some(Order { roles: &roles, lifetime: self.ttl });
            facts = Facts::from_any(&nodes, &access, order)?;
        }
        if let Some(authority) = authority {
            facts.issued =
                Some((authority.certificate.clone(), authority.client(&roles, self.ttl)?));
        }
        facts.vips.extend(access.vips());
        let config = facts.config.as_ref().or(access.plane.as_ref()).or(access.config.as_ref());
        if config.is_none_or(MachineConfig::is_worker) {
            log::warn(
                "no control plane's config is at hand, so VIPs are not known; set TALOS_ENDPOINT to ask a node",
            );
        }

        let exclusions = self.exclude_endpoints.as_ref().map_or(&[][..], |list| &list.0);
        let real = |candidates| endpoints::real(candidates, &facts.vips, exclusions);
        let mut endpoints = real(given.unwrap_or(listed));
        if self.talos_endpoints.is_none() || endpoints.is_empty() {
            endpoints = real([endpoints, facts.members].concat());
        }
        if let Some(config) =
            config.filter(|_| endpoints.is_empty() && self.talos_endpoints.is_none())
        {
            endpoints = real(guess(config));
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
