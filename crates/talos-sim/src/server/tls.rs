//! The certificate that a node shows, and whether it asks for the client's.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use anyhow::Context;
use rustls::server::WebPkiClientVerifier;
use rustls::server::danger::ClientCertVerifier;
use rustls::sign::SingleCertAndKey;
use rustls::{RootCertStore, ServerConfig};
use tinplate_talos::config::{MachineConfig, Tree};
use tinplate_talos::pki::{Identity, Purpose};
use tinplate_talos::tls::provider;
use tokio_rustls::TlsAcceptor;

use crate::node::{Phase, SimulatedNode};
use crate::state::LanState;

const CERTIFICATE_LIFETIME: Duration = Duration::from_secs(24 * 3600);

/// The TLS side of one listener.
#[derive(Default)]
pub struct TlsSetup {
    /// Kept for as long as the node listens, so that its fingerprint can be pinned.
    maintenance_identity: Option<Identity>,
}

impl TlsSetup {
    /// For one connection, since the node's addresses and clock change while it listens.
    pub fn acceptor(&mut self, state: &LanState, index: usize) -> anyhow::Result<TlsAcceptor> {
        let node = &state.nodes[index];
        match &node.config {
            Some(config) if node.is_configured() => {
                acceptor_for(configured_identity(state, index, config)?, client_verifier(config)?)
            }
            _ => {
                let identity = self.maintenance_identity(state, index)?;
                acceptor_for(identity, WebPkiClientVerifier::no_client_auth())
            }
        }
    }

    /// A certificate from a CA that is made up on the spot, so that no client can verify it.
    fn maintenance_identity(&mut self, state: &LanState, index: usize) -> anyhow::Result<Identity> {
        if let Some(identity) = &self.maintenance_identity {
            return Ok(identity.clone());
        }
        let now = clock(&state.nodes[index]);
        let mut names = vec!["maintenance-service.talos.dev".to_owned()];
        names.extend(own_names(state, index));
        let ca = Identity::issue(None, Purpose::Authority, now, CERTIFICATE_LIFETIME)?;
        let identity =
            Identity::issue(Some(&ca), Purpose::Server(&names), now, CERTIFICATE_LIFETIME)?;
        self.maintenance_identity = Some(identity.clone());
        Ok(identity)
    }
}

/// A certificate from the cluster's CA.
fn configured_identity(
    state: &LanState,
    index: usize,
    config: &MachineConfig,
) -> anyhow::Result<Identity> {
    let mut names = own_names(state, index);
    if let Some(main) = config.main_document() {
        let extra_names = main.items_at("machine.certSANs").iter().filter_map(Tree::text);
        names.extend(extra_names.map(str::to_owned));
    }
    // A worker's config has no CA key, so a control plane signs for it.
    let mut configs = state.nodes_with_ca_of(index).filter_map(|node| node.config.as_ref());
    let ca = configs.find_map(|config| config.authority().ok().flatten()).context("no CA")?;
    let now = clock(&state.nodes[index]);
    Identity::issue(Some(&ca), Purpose::Server(&names), now, CERTIFICATE_LIFETIME)
}

fn own_names(state: &LanState, index: usize) -> Vec<String> {
    let mut names = vec![state.nodes[index].options.hostname.clone()];
    names.extend(state.addresses(index).iter().map(ToString::to_string));
    names
}

/// What the node's clock says, which may be wrong until it has synchronised.
fn clock(node: &SimulatedNode) -> SystemTime {
    if node.phase <= Phase::AwaitingTime {
        return SystemTime::now() + node.options.clock_ahead;
    }
    SystemTime::now()
}

fn client_verifier(config: &MachineConfig) -> anyhow::Result<Arc<dyn ClientCertVerifier>> {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(config.roots()?);
    Ok(WebPkiClientVerifier::builder_with_provider(roots.into(), provider()).build()?)
}

fn acceptor_for(
    identity: Identity,
    client_verifier: Arc<dyn ClientCertVerifier>,
) -> anyhow::Result<TlsAcceptor> {
    let mut config = ServerConfig::builder_with_provider(provider())
        .with_safe_default_protocol_versions()?
        .with_client_cert_verifier(client_verifier)
        .with_cert_resolver(Arc::new(SingleCertAndKey::from(identity.certified)));
    config.alpn_protocols = vec![b"h2".into()];
    // Each connection has a `ServerConfig` of its own, so no session could be resumed.
    config.send_tls13_tickets = 0;
    Ok(Arc::new(config).into())
}
