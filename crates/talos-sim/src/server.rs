//! Listening, TLS, gRPC framing, routing headers and faults.

use std::collections::HashMap;
use std::future::{Ready, ready};
use std::net::SocketAddr;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::{Duration, SystemTime};
use std::vec::IntoIter;

use anyhow::Context as _;
use futures_util::stream::{self, Iter};
use hyper::body::Incoming;
use hyper::{HeaderMap, Request, Response};
use hyper_util::rt::{TokioExecutor, TokioIo};
use prost::Message;
use prost::bytes::{Buf, BufMut};
use rustls::server::WebPkiClientVerifier;
use rustls::sign::SingleCertAndKey;
use rustls::{RootCertStore, ServerConfig};
use tinplate_talos::api::messages::Envelope;
use tinplate_talos::pki::{self, Identity, Purpose};
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::sync::Notify;
use tokio::task::JoinSet;
use tokio_rustls::TlsAcceptor;
use tonic::Status;
use tonic::codec::{Codec, DecodeBuf, Decoder, EncodeBuf, Encoder};

use crate::calls::{self, Call, Reply};
use crate::lan::{Event, Script, Shared, State};
use crate::node::Phase;

const DAY: Duration = Duration::from_secs(86_400);

/// A node's listeners. Dropping one cuts its connections.
#[derive(Default)]
pub struct Listeners(HashMap<(SocketAddr, u64), JoinSet<()>>);

impl Listeners {
    /// Opens and closes them to match the node's state. One that is still closing is retried.
    pub fn follow(&mut self, shared: &Shared, index: usize) {
        let state = shared.lock();
        let (wanted, generation) = (state.sockets(index), state.nodes[index].generation);
        self.0.retain(|(socket, born), _| wanted.contains(socket) && *born == generation);
        for socket in wanted {
            if !self.0.contains_key(&(socket, generation))
                && let Ok(listener) = listen(socket)
            {
                let mut task = JoinSet::new();
                task.spawn(accept(listener, shared.clone(), index, generation));
                self.0.insert((socket, generation), task);
            }
        }
    }
}

fn listen(address: SocketAddr) -> std::io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    socket.listen(128)
}

async fn accept(listener: TcpListener, shared: Shared, index: usize, generation: u64) {
    let mut connections = JoinSet::new();
    // A node in maintenance keeps its key for as long as it listens.
    let mut throwaway = None;
    while let Ok((socket, _)) = listener.accept().await {
        let mut state = shared.lock();
        state.events.extend(socket.local_addr().map(|local| (index, Event::Dialled(local.ip()))));
        if let Ok(tls) = tls(&state, index, &mut throwaway) {
            connections.spawn(serve(socket, tls, shared.clone(), index, generation));
        }
        while connections.try_join_next().is_some() {}
    }
}

fn tls(
    state: &State,
    index: usize,
    throwaway: &mut Option<Identity>,
) -> anyhow::Result<TlsAcceptor> {
    let node = &state.nodes[index];
    let ahead =
        if node.phase <= Phase::AwaitingTime { node.options.clock_ahead } else { Duration::ZERO };
    let start = SystemTime::now() + ahead;
    let mut names = vec![node.options.hostname.clone()];
    names.extend(state.addresses(index).iter().map(ToString::to_string));
    let builder = ServerConfig::builder_with_provider(tinplate_talos::tls::provider());
    let builder = builder.with_safe_default_protocol_versions()?;
    let (builder, leaf) = match node.config.as_ref().filter(|_| node.is_configured()) {
        Some(config) => {
            let extra =
                config.main().into_iter().flat_map(|main| main.items_at("machine.certSANs"));
            names.extend(extra.filter_map(|name| name.text()).map(Into::into));
            // A worker has its certificate signed by a control plane.
            let configs = state.nodes.iter().filter(|it| it.is_kin(node)).flat_map(|it| &it.config);
            let authority = configs.filter_map(|config| config.authority().ok()?).next();
            let leaf = Identity::issue(
                Some(&authority.context("no CA")?),
                Purpose::Server(&names),
                start,
                DAY,
            )?;
            let mut roots = RootCertStore::empty();
            roots.add_parsable_certificates(config.roots("machine")?);
            let clients = WebPkiClientVerifier::builder_with_provider(
                roots.into(),
                tinplate_talos::tls::provider(),
            );
            (builder.with_client_cert_verifier(clients.build()?), leaf)
        }
        None => {
            if throwaway.is_none() {
                names.insert(0, "maintenance-service.talos.dev".into());
                let authority = Identity::issue(None, Purpose::Authority, start, DAY)?;
                *throwaway =
                    Some(Identity::issue(Some(&authority), Purpose::Server(&names), start, DAY)?);
            }
            (builder.with_no_client_auth(), throwaway.clone().context("no key")?)
        }
    };
    let mut config = builder.with_cert_resolver(Arc::new(SingleCertAndKey::from(leaf.certified)));
    (config.alpn_protocols, config.send_tls13_tickets) = (vec![b"h2".into()], 0);
    Ok(Arc::new(config).into())
}

async fn serve(socket: TcpStream, tls: TlsAcceptor, shared: Shared, index: usize, generation: u64) {
    let _ = socket.set_nodelay(true);
    let Ok(stream) = tls.accept(socket).await else { return };
    let roles = stream.get_ref().1.peer_certificates().and_then(|it| Some(pki::roles(it.first()?)));
    let cut = Arc::new(Notify::new());
    let service = hyper::service::service_fn(|request: Request<Incoming>| {
        let name = request.uri().path().trim_start_matches('/').to_owned();
        let (shared, roles, cut) = (shared.clone(), roles.clone(), cut.clone());
        async move {
            let mut handler = Handler { shared, index, generation, name, roles, is_cut: false };
            let mut grpc = tonic::server::Grpc::new(Raw).max_decoding_message_size(32 << 20);
            let response: Response<_> = grpc.server_streaming(&mut handler, request).await;
            if handler.is_cut {
                cut.notify_one();
                // hyper may outlive the connection; the reply must not.
                tokio::time::sleep(Duration::from_secs(1)).await;
            }
            Ok::<_, std::convert::Infallible>(response)
        }
    });
    let builder = hyper::server::conn::http2::Builder::new(TokioExecutor::new());
    tokio::select! {
        _ = builder.serve_connection(TokioIo::new(stream), service) => {}
        () = cut.notified() => {}
    }
}

struct Handler {
    shared: Shared,
    index: usize,
    generation: u64,
    /// The service and the method.
    name: String,
    roles: Option<Vec<String>>,
    is_cut: bool,
}

/// What the proxy puts first in each item of a fan-out.
#[derive(Message)]
struct Tagged {
    #[prost(message, required, tag = "1")]
    metadata: Metadata,
}

#[derive(Message)]
struct Metadata {
    #[prost(string, tag = "1")]
    hostname: String,
    #[prost(string, tag = "2")]
    error: String,
    #[prost(message, optional, tag = "3")]
    status: Option<Failure>,
}

#[derive(Message)]
struct Failure {
    #[prost(int32, tag = "1")]
    code: i32,
    #[prost(string, tag = "2")]
    message: String,
}

impl Handler {
    /// The messages of the reply, unless a fault takes it.
    fn handle(&mut self, headers: &HeaderMap, body: &[u8]) -> Result<Vec<Vec<u8>>, Status> {
        let shared = self.shared.clone();
        let state = &mut *shared.lock();
        let (index, method) = (self.index, self.name.rsplit('/').next().unwrap_or_default());
        let script =
            state.scripts.iter().position(|(node, call, _)| *node == index && call == method);
        let script = script.map(|position| state.scripts.remove(position).2);
        if let Some(Script::Fail(status)) = script {
            return Err(status);
        }
        let restarts = state.random.f64() < state.faults.restart;
        let by_chance = restarts || state.random.f64() < state.faults.cut;
        let is_stale = state.nodes[index].generation != self.generation;
        self.is_cut = by_chance || is_stale || script.is_some();
        let reply = match is_stale || by_chance && state.random.bool() {
            true => Ok(Vec::new()),
            false => self.route(state, headers, body),
        };
        state.events.extend(by_chance.then_some((index, Event::Fault)));
        if restarts && !is_stale {
            state.enter(index, Phase::Starting);
        }
        reply
    }

    fn route(
        &self,
        state: &mut State,
        headers: &HeaderMap,
        body: &[u8],
    ) -> Result<Vec<Vec<u8>>, Status> {
        let values = |name| -> Vec<_> {
            let all = headers.get_all(name).iter().filter_map(|value| value.to_str().ok());
            all.filter(|value| !value.is_empty()).collect()
        };
        let (many, one) = match state.nodes[self.index].in_maintenance() {
            true => Default::default(),
            false => (values("nodes"), values("node")),
        };
        let mut ask = |host: Option<&str>| {
            let index = host.map_or(Ok(self.index), |host| self.relay_target(state, host))?;
            calls::answer(
                state,
                &Call { index, name: &self.name, roles: self.roles.as_deref(), body },
            )
        };
        if many.is_empty() {
            if one.len() > 1 {
                return Err(Status::invalid_argument("the header node takes one value"));
            }
            return Ok(match ask(one.first().copied())? {
                Reply::Item(item) => vec![Envelope { items: vec![item] }.encode_to_vec()],
                Reply::Stream(messages) => messages,
            });
        }
        if self.name.starts_with("cosi.") {
            return Err(Status::invalid_argument("resources cannot be asked of several nodes"));
        }
        // In a fan-out the call succeeds, and each item says how its node fared.
        let mut items = Vec::new();
        for host in many {
            let (parts, status) = match ask(Some(host)) {
                Ok(Reply::Item(item)) => (vec![item], None),
                Ok(Reply::Stream(messages)) => (messages, None),
                Err(it) => (
                    vec![Vec::new()],
                    Some(Failure { code: it.code().into(), message: it.message().into() }),
                ),
            };
            let error = status.as_ref().map(|it| it.message.clone()).unwrap_or_default();
            let tag = Tagged { metadata: Metadata { hostname: host.into(), error, status } }
                .encode_to_vec();
            items.extend(parts.into_iter().map(|part| [&*tag, &part].concat()));
        }
        let is_stream = self.name.ends_with("/Kubeconfig") || self.name.ends_with("/List");
        Ok(if is_stream { items } else { vec![Envelope { items }.encode_to_vec()] })
    }

    fn relay_target(&self, state: &State, host: &str) -> Result<usize, Status> {
        let own = &state.nodes[self.index];
        let is_named = |index: &usize| {
            state.nodes[*index].options.hostname == host
                || host.parse().is_ok_and(|address| state.addresses(*index).contains(&address))
        };
        match (0..state.nodes.len()).find(is_named) {
            Some(index) if index == self.index => Ok(index),
            _ if !own.is_control_plane() => {
                Err(Status::permission_denied("a worker does not relay"))
            }
            Some(index) if state.nodes[index].is_configured() && state.nodes[index].is_kin(own) => {
                Ok(index)
            }
            _ => Err(Status::unavailable(format!("cannot connect to {host}:50000"))),
        }
    }
}

impl tower_service::Service<tonic::Request<Vec<u8>>> for &mut Handler {
    type Response = tonic::Response<Iter<IntoIter<Result<Vec<u8>, Status>>>>;
    type Error = Status;
    type Future = Ready<Result<Self::Response, Status>>;

    fn poll_ready(&mut self, _: &mut Context) -> Poll<Result<(), Status>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: tonic::Request<Vec<u8>>) -> Self::Future {
        let (metadata, _, body) = request.into_parts();
        let messages = self.handle(&metadata.into_headers(), &body);
        ready(messages.map(|all| stream::iter(all.into_iter().map(Ok).collect::<Vec<_>>()).into()))
    }
}

/// Messages as bytes, so that one handler serves every call.
struct Raw;

impl Codec for Raw {
    type Encode = Vec<u8>;
    type Decode = Vec<u8>;
    type Encoder = Self;
    type Decoder = Self;

    fn encoder(&mut self) -> Self {
        Self
    }

    fn decoder(&mut self) -> Self {
        Self
    }
}

impl Encoder for Raw {
    type Item = Vec<u8>;
    type Error = Status;

    fn encode(&mut self, item: Vec<u8>, buffer: &mut EncodeBuf) -> Result<(), Status> {
        buffer.put_slice(&item);
        Ok(())
    }
}

impl Decoder for Raw {
    type Item = Vec<u8>;
    type Error = Status;

    fn decode(&mut self, buffer: &mut DecodeBuf) -> Result<Option<Vec<u8>>, Status> {
        Ok(Some(buffer.copy_to_bytes(buffer.remaining()).into()))
    }
}
