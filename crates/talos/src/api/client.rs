//! Connecting to a node, and finding out which mode it is in.

use std::fmt;
use std::time::Duration;

use anyhow::ensure;
use prost::Message;
use rustls::CertificateError;
use rustls::pki_types::CertificateDer;
use tinplate_action::log;
use tonic::Status;
use tonic::metadata::MetadataValue;

use super::grpc::Channel;
use crate::endpoint::Endpoint;
use crate::pki::{self, Identity};
use crate::runtime::block_on;
use crate::tls::{Handshake, is_name_mismatch, is_outside_validity};

/// The CAs that a client trusts, and the certificate that it shows.
#[derive(Clone, Default)]
pub struct Credentials {
    /// The cluster's CAs.
    pub roots: Vec<CertificateDer<'static>>,
    /// Without one, a configured node can be recognised but not asked anything.
    pub identity: Option<Identity>,
}

/// What the handshake showed.
#[derive(Clone, Debug)]
pub enum Mode {
    /// The server asks for no client certificate, and cannot be verified.
    Maintenance,
    /// The server asks for one, and has passed verification.
    Configured,
    /// The server asks for one, and has failed verification. It is sent nothing.
    Unverified(CertificateError),
}

/// A connection to a Talos API. Once it has broken, every call fails.
#[derive(Clone)]
pub struct NodeClient {
    /// Where it leads.
    pub endpoint: Endpoint,
    /// What the handshake showed.
    pub mode: Mode,
    /// The server's certificate.
    pub certificate: CertificateDer<'static>,
    /// The host that the endpoint relays each call to.
    relay_to: Option<String>,
    /// An error if nothing may be sent. Every call then fails with it.
    channel: Result<Channel, Status>,
}

impl NodeClient {
    /// One attempt to connect. It succeeds with a server that fails verification too, so that the
    /// caller can look at its [`Mode`].
    pub fn connect(endpoint: &Endpoint, credentials: &Credentials) -> anyhow::Result<Self> {
        let handshake = Handshake::perform(endpoint, credentials.identity.as_ref())?;
        ensure!(handshake.speaks_http2(), "a TLS server answers, but it is not Talos");
        let mode = mode_of(&handshake, credentials);
        let channel = match &mode {
            Mode::Unverified(problem) => {
                Err(Status::unauthenticated(explain_unverified(problem, endpoint)))
            }
            Mode::Configured if credentials.identity.is_none() => Err(Status::unauthenticated(
                "it is configured already, and there are no credentials for it; give TALOSCONFIG",
            )),
            Mode::Configured | Mode::Maintenance => block_on(Channel::open(handshake.stream))?,
        };
        let certificate = handshake.certificates.leaf;
        Ok(Self { endpoint: endpoint.clone(), mode, certificate, relay_to: None, channel })
    }

    /// The same connection, with each call relayed to `node`.
    pub(crate) fn relayed_to(&self, node: &Endpoint) -> Self {
        Self { relay_to: Some(node.host.clone()), ..self.clone() }
    }

    pub(crate) fn is_in_maintenance(&self) -> bool {
        matches!(self.mode, Mode::Maintenance)
    }

    /// Whether it is a configured Talos node, of whichever cluster. This is no verification.
    pub fn seems_configured(&self) -> bool {
        if self.is_in_maintenance() {
            return false;
        }
        self.has_cluster_certificate() || pki::has_talos_issuer(&self.certificate)
    }

    /// Whether the cluster's CA issued its certificate, even if for other names than the endpoint's.
    pub(crate) fn has_cluster_certificate(&self) -> bool {
        match &self.mode {
            Mode::Maintenance => false,
            Mode::Configured => true,
            Mode::Unverified(problem) => is_name_mismatch(problem),
        }
    }

    /// The messages that a call gives, unary or streaming.
    pub(super) fn call<R: Message + Default + 'static>(
        &self,
        path: &'static str,
        message: impl Message + 'static,
        limit: Duration,
    ) -> Result<Vec<R>, Status> {
        // In a URL, the `%` before an IPv6 zone is escaped.
        let origin = format!("https://{}", self.endpoint).replace('%', "%25").parse();
        let origin = origin.map_err(|_| Status::invalid_argument("the endpoint is not a URL"))?;
        let channel = self.channel.clone()?;

        let mut request = tonic::Request::new(message);
        // talosctl sends this with every call.
        request.metadata_mut().insert("runtime", MetadataValue::from_static("Talos"));
        if let Some(host) = &self.relay_to {
            let host =
                host.parse().map_err(|_| Status::invalid_argument("the node is not a host"))?;
            request.metadata_mut().insert("node", host);
        }
        channel.call(origin, path, request, limit)
    }
}

impl fmt::Display for NodeClient {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match &self.relay_to {
            Some(host) => write!(f, "{host} (through {})", self.endpoint),
            None => self.endpoint.fmt(f),
        }
    }
}

fn mode_of(handshake: &Handshake, credentials: &Credentials) -> Mode {
    if !handshake.asked_for_certificate {
        return Mode::Maintenance;
    }
    match handshake.verify(&credentials.roots) {
        Ok(()) => Mode::Configured,
        Err(problem) => Mode::Unverified(problem),
    }
}

/// Why a node's certificate is not trusted, and what to do about it.
fn explain_unverified(problem: &CertificateError, endpoint: &Endpoint) -> String {
    if is_outside_validity(problem) {
        let now = humantime::format_rfc3339_seconds(log::clock()).to_string();
        // With seconds in it, the message would be new, and so be logged, every second of a wait.
        let to_the_minute = &now[.."YYYY-MM-DDThh:mm".len()];
        format!(
            "its certificate is not valid by this machine's clock, which says {to_the_minute}Z; \
             check NTP here and on the node"
        )
    } else if is_name_mismatch(problem) {
        format!(
            "its certificate does not name {}; use an address of the node, or add this one to \
             machine.certSANs",
            endpoint.host
        )
    } else {
        "it is configured with another cluster's CA; check the address and the credentials, or \
         reset the node"
            .to_owned()
    }
}
