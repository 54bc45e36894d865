//! Issuing a talosconfig whose endpoints are real nodes.
//!
//! A VIP is held through etcd, so it vanishes just when the API is needed most: during an upgrade
//! of its holder, or a loss of quorum.

mod endpoints;
mod query;
mod secret;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, ensure};
use tinplate_action::contract::values::{EndpointFilter, KubernetesName, TalosRole, lifetime};
use tinplate_action::contract::{DeclareAction, DeclareSetting, Purpose, ValueKind};
use tinplate_action::log;
use tinplate_action::settings::List;

use self::endpoints::Exclusions;
use self::query::{CertificateRequest, ClusterInfo, Issued};
use crate::access::{Access, AccessSettings};
use crate::config::MachineConfig;
use crate::endpoint::Endpoint;
use crate::output::Output;
use crate::talosconfig::Talosconfig;

/// The settings of talos-credentials.
#[derive(clap::Args)]
#[group(id = "credentials")]
#[command(constraint = AccessSettings::need_credentials())]
pub struct Settings {
    /// The file to write, with mode 0600
    #[arg(long, env, purpose = Purpose::Output)]
    output: PathBuf,
    /// talosconfig, or secret for a Kubernetes Secret that holds it under the key talosconfig
    #[arg(long, env, default_value = "talosconfig", ignore_case = true)]
    output_format: Format,
    /// The endpoints to list; otherwise those of the talosconfig, of etcd's members, or of the config
    #[arg(long, env, list_of = ValueKind::TalosEndpoint)]
    talos_endpoints: Option<List<Endpoint>>,
    /// Names, addresses and CIDR blocks to leave out, such as a load balancer or a kube-vip address
    #[arg(long, env)]
    exclude_endpoints: Option<List<EndpointFilter>>,
    /// A control plane to ask for VIPs and members, even if the CA's key was given
    #[arg(long, env, value_kind = ValueKind::TalosEndpoint)]
    talos_endpoint: Option<Endpoint>,
    /// The roles to grant, such as os:admin, os:operator, os:reader and os:etcd:backup
    #[arg(long, env, default_value = "os:admin")]
    roles: List<TalosRole>,
    /// How long the credentials last, such as 90m, 24h or 30d; they cannot be revoked
    #[arg(long, env, default_value = "24h", value_parser = lifetime)]
    #[arg(value_kind = ValueKind::Lifetime)]
    ttl: Duration,
    /// The Secret's name
    #[arg(long, env, default_value = "talosconfig")]
    secret_name: KubernetesName,
    /// The Secret's namespace
    #[arg(long, env)]
    secret_namespace: Option<KubernetesName>,
    #[command(flatten)]
    access: AccessSettings,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Talosconfig,
    Secret,
}

impl Settings {
    /// Issues the talosconfig, and writes it to `OUTPUT`.
    pub fn run(&self) -> anyhow::Result<()> {
        let output = Output::check("OUTPUT", &self.output)?;
        let roles = self.sorted_roles()?;
        let access = self.access.load()?;
        let request = CertificateRequest { roles: &roles, lifetime: self.ttl };
        let mut cluster = self.issue(request, &access)?;

        // The documents that were given add to what a node has said.
        cluster.vips.extend(access.vips());
        let given_config = access.control_plane_config.as_ref().or(access.config.as_ref());
        cluster.config = cluster.config.or_else(|| given_config.cloned());
        if cluster.config.as_ref().is_none_or(MachineConfig::is_worker) {
            log::warn(
                "no control plane's config was given, so VIPs are not known; set TALOS_ENDPOINT to \
                 ask a node",
            );
        }

        let endpoints = self.choose_endpoints(&cluster, &access)?;
        let name = context_name(&roles, cluster.config.as_ref());
        let Issued { ca, identity } = cluster.issued.context("nothing issued a certificate")?;
        let talosconfig = Talosconfig { name, endpoints, ca, identity };
        output.write(self.render(&talosconfig)?.as_bytes())?;

        let expiry = humantime::format_rfc3339_seconds(talosconfig.identity.expiry());
        let hosts: Vec<_> = talosconfig.endpoints.iter().map(Endpoint::to_short_string).collect();
        log::info(format_args!(
            "wrote {output}: {} until {expiry}, through {}",
            roles.join(", "),
            hosts.join(", ")
        ));
        Ok(())
    }

    /// `ROLES`, each once.
    fn sorted_roles(&self) -> anyhow::Result<Vec<String>> {
        let mut roles: Vec<_> = self.roles.0.iter().map(|TalosRole(name)| name.clone()).collect();
        roles.sort();
        roles.dedup();
        ensure!(!roles.is_empty(), "ROLES names no role");
        Ok(roles)
    }

    /// Issues the certificate with the CA's key if a document has that, or else has a node issue it.
    fn issue(&self, request: CertificateRequest, access: &Access) -> anyhow::Result<ClusterInfo> {
        let Some(ca) = access.authority()? else { return self.ask_a_node(Some(request), access) };
        let mut cluster = match self.talos_endpoint {
            Some(_) => self.ask_a_node(None, access)?,
            None => ClusterInfo::default(),
        };
        let identity = ca.issue_client(request.roles, request.lifetime)?;
        cluster.issued = Some(Issued { ca: ca.certificate, identity });
        Ok(cluster)
    }

    /// Asks `TALOS_ENDPOINT`, or else any endpoint that is known.
    fn ask_a_node(
        &self,
        request: Option<CertificateRequest>,
        access: &Access,
    ) -> anyhow::Result<ClusterInfo> {
        access.require_identity()?;
        let nodes = match (&self.talos_endpoint, &self.talos_endpoints) {
            (Some(node), _) => vec![node.clone()],
            (None, Some(List(listed))) => [listed, talosconfig_endpoints(access)].concat(),
            (None, None) => talosconfig_endpoints(access).to_vec(),
        };
        ensure!(!nodes.is_empty(), "the talosconfig has no endpoints to ask; set TALOS_ENDPOINTS");
        query::ask_any(&nodes, access, request)
    }

    /// The endpoints that the talosconfig lists.
    fn choose_endpoints(
        &self,
        cluster: &ClusterInfo,
        access: &Access,
    ) -> anyhow::Result<Vec<Endpoint>> {
        let exclusions = match &self.exclude_endpoints {
            Some(List(exclusions)) => exclusions.as_slice(),
            None => &[],
        };
        let filter = Exclusions { vips: &cluster.vips, filters: exclusions };
        let mut chosen;
        if let Some(List(listed)) = &self.talos_endpoints {
            // A list that was asked for is not added to, unless nothing is left of it.
            chosen = filter.apply(listed);
            if chosen.is_empty() {
                chosen = filter.apply(&cluster.members);
            }
        } else {
            chosen = filter.apply(&[talosconfig_endpoints(access), &cluster.members].concat());
            if chosen.is_empty()
                && let Some(config) = &cluster.config
            {
                chosen = filter.apply(&endpoints::from_config(config));
            }
        }
        ensure!(
            !chosen.is_empty(),
            "no real node address is left for the talosconfig; list the control planes' own \
             addresses in TALOS_ENDPOINTS"
        );
        Ok(chosen)
    }

    /// The text of the file, in `OUTPUT_FORMAT`.
    fn render(&self, talosconfig: &Talosconfig) -> anyhow::Result<String> {
        let text = talosconfig.to_yaml()?;
        match self.output_format {
            Format::Talosconfig => Ok(text),
            Format::Secret => {
                let namespace = self.secret_namespace.as_ref().map(KubernetesName::as_str);
                secret::manifest(self.secret_name.as_str(), namespace, &text)
            }
        }
    }
}

/// The endpoints of the talosconfig that was given; none if there was none.
fn talosconfig_endpoints(access: &Access) -> &[Endpoint] {
    match &access.talosconfig {
        Some(talosconfig) => &talosconfig.endpoints,
        None => &[],
    }
}

/// The name that Talos would give the context: `reader@cluster`, or for several roles `cluster`.
fn context_name(roles: &[String], config: Option<&MachineConfig>) -> String {
    let cluster = config.and_then(MachineConfig::cluster_name).unwrap_or("talos");
    match roles {
        [role] => format!("{}@{cluster}", role.trim_start_matches("os:")),
        _ => cluster.to_owned(),
    }
}
