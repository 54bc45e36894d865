//! A connection to one node, and the calls on it.

mod calls;
pub mod messages;
pub mod resources;

pub(crate) use calls::optional;

use std::task::{Context, Poll};
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use hyper::body::Incoming;
use hyper::client::conn::http2::{self, SendRequest};
use hyper::http::uri::PathAndQuery;
use hyper::{Request, Response};
use hyper_util::rt::{TokioExecutor, TokioIo};
use prost::Message;
use rustls::CertificateError;
use rustls::pki_types::CertificateDer;
use tinplate_action::log;
use tonic::body::Body;
use tonic::metadata::MetadataValue;
use tonic::{Code, Status};
use tonic_prost::ProstCodec;

use crate::pki::{self, Identity};
use crate::tls::Handshake;
use crate::{Endpoint, block_on};

const MAX_MESSAGE: usize = 32 << 20;

/// Whom to trust, and who to be.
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
pub struct Node {
    /// Where it leads.
    pub endpoint: Endpoint,
    /// What the handshake showed.
    pub mode: Mode,
    /// The server's certificate.
    pub certificate: CertificateDer<'static>,
    /// The node that the endpoint relays each call to.
    relay_to: Option<String>,
    channel: Result<Channel, Status>,
}

impl Node {
    /// One attempt to connect.
    pub fn connect(endpoint: &Endpoint, credentials: &Credentials) -> anyhow::Result<Self> {
        let handshake = Handshake::with(endpoint, credentials.identity.as_ref())?;
        let speaks_grpc = handshake.stream.get_ref().1.alpn_protocol() == Some(b"h2");
        anyhow::ensure!(speaks_grpc, "a TLS server answers, but it is not Talos");
        let mode = match handshake.asked_for_certificate {
            false => Mode::Maintenance,
            true => handshake
                .verify(&credentials.roots)
                .map_or_else(Mode::Unverified, |()| Mode::Configured),
        };
        let channel = match &mode {
            Mode::Unverified(problem) => Err(Status::unauthenticated(distrust(problem, endpoint))),
            Mode::Configured if credentials.identity.is_none() => Err(Status::unauthenticated(
                "it is configured already, and there are no credentials for it; give TALOSCONFIG",
            )),
            _ => block_on(Channel::open(handshake.stream))?,
        };
        let certificate = handshake.leaf;
        Ok(Self { endpoint: endpoint.clone(), mode, certificate, relay_to: None, channel })
    }

    pub(crate) fn is_in_maintenance(&self) -> bool {
        matches!(self.mode, Mode::Maintenance)
    }

    /// The same connection, with each call relayed to `node`.
    pub(crate) fn relayed_to(&self, node: &Endpoint) -> Self {
        Self { relay_to: Some(node.host.clone()), ..self.clone() }
    }

    /// Whether it is a configured Talos node, of whichever cluster. This is no verification.
    pub fn seems_configured(&self) -> bool {
        match self.mode {
            Mode::Maintenance => false,
            Mode::Configured => true,
            Mode::Unverified(_) => self.is_of_the_cluster() || pki::claims_talos(&self.certificate),
        }
    }

    /// Whether the cluster's CA issued its certificate, be it for other names than the endpoint's.
    pub(crate) fn is_of_the_cluster(&self) -> bool {
        match &self.mode {
            Mode::Unverified(problem) => is_other_name(problem),
            mode => matches!(mode, Mode::Configured),
        }
    }

    /// The messages that a call gives, unary or streaming.
    fn call<R: Message + Default + 'static>(
        &self,
        path: &'static str,
        request: impl Message + 'static,
        limit: Duration,
    ) -> Result<Vec<R>, Status> {
        let origin = format!("https://{}", self.endpoint).replace('%', "%25").parse();
        let origin = origin.map_err(|_| Status::invalid_argument("the endpoint is no URL"))?;
        let mut grpc = tonic::client::Grpc::with_origin(self.channel.clone()?, origin)
            .max_decoding_message_size(MAX_MESSAGE);
        let mut request = tonic::Request::new(request);
        request.set_timeout(limit);
        request.metadata_mut().insert("runtime", MetadataValue::from_static("Talos"));
        if let Some(node) = &self.relay_to {
            let node = node.parse().map_err(|_| Status::invalid_argument("the node is no host"))?;
            request.metadata_mut().insert("node", node);
        }
        let work = async {
            grpc.ready().await?;
            let path = PathAndQuery::from_static(path);
            let reply = grpc.server_streaming(request, path, ProstCodec::<_, R>::default()).await?;
            let (mut stream, mut messages, mut size) = (reply.into_inner(), Vec::new(), 0);
            while let Some(message) = stream.message().await? {
                size += message.encoded_len() + size_of::<R>() + 1;
                if size > MAX_MESSAGE {
                    return Err(Status::resource_exhausted("the reply is larger than 32 MiB"));
                }
                messages.push(message);
            }
            Ok(messages)
        };
        let late = || Status::deadline_exceeded(format!("no reply in {} s", limit.as_secs()));
        let result = block_on(async { tokio::time::timeout(limit, work).await })?;
        // Only a status that the server sent has no source.
        result.map_err(|_| late())?.map_err(|status| match std::error::Error::source(&status) {
            Some(cause) => broken(cause),
            None if status.message().starts_with("Unexpected EOF") => broken(&status),
            None => status,
        })
    }
}

/// Whether the call may have been carried out though it failed, or was never seen.
pub(crate) fn is_lost(status: &Status) -> bool {
    matches!(status.code(), Code::Unavailable | Code::DeadlineExceeded | Code::Cancelled)
}

pub(crate) fn is_other_name(problem: &CertificateError) -> bool {
    use CertificateError::{NotValidForName, NotValidForNameContext};
    matches!(problem, NotValidForName | NotValidForNameContext { .. })
}

pub(crate) fn is_clock(problem: &CertificateError) -> bool {
    use CertificateError::*;
    matches!(problem, NotValidYet | NotValidYetContext { .. } | Expired | ExpiredContext { .. })
}

fn distrust(problem: &CertificateError, endpoint: &Endpoint) -> String {
    if is_clock(problem) {
        let clock = humantime::format_rfc3339_seconds(log::clock()).to_string();
        format!(
            "its certificate is not valid by this machine's clock, which says {}Z; check NTP here \
             and on the node",
            &clock[..16]
        )
    } else if is_other_name(problem) {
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

fn broken(error: &(dyn std::error::Error + 'static)) -> Status {
    let cause = std::iter::successors(Some(error), |error| error.source()).last();
    let cause = cause.map(ToString::to_string).unwrap_or_default();
    Status::unavailable(match cause.contains("alert") {
        true => {
            format!("it refuses our certificate ({cause}); check both clocks and the credentials")
        }
        false => format!("the connection broke: {cause}"),
    })
}

#[derive(Clone)]
struct Channel(SendRequest<Body>);

impl Channel {
    async fn open(
        stream: tokio_rustls::client::TlsStream<tokio::net::TcpStream>,
    ) -> Result<Self, Status> {
        let opened = http2::handshake(TokioExecutor::new(), TokioIo::new(stream)).await;
        let (sender, connection) = opened.map_err(|error| broken(&error))?;
        tokio::spawn(connection);
        Ok(Self(sender))
    }
}

impl tower_service::Service<Request<Body>> for Channel {
    type Response = Response<Incoming>;
    type Error = Status;
    type Future = BoxFuture<'static, Result<Self::Response, Status>>;

    fn poll_ready(&mut self, context: &mut Context) -> Poll<Result<(), Status>> {
        self.0.poll_ready(context).map_err(|error| broken(&error))
    }

    fn call(&mut self, request: Request<Body>) -> Self::Future {
        self.0.send_request(request).map(|reply| reply.map_err(|error| broken(&error))).boxed()
    }
}
