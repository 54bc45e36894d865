//! Listening, TLS and gRPC framing.

use std::collections::HashMap;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use anyhow::Context;
use hyper::body::Incoming;
use hyper::{Request, Response};
use hyper_util::rt::{TokioExecutor, TokioIo};
use prost::bytes::{Buf, BufMut};
use rustls::server::WebPkiClientVerifier;
use rustls::sign::SingleCertAndKey;
use rustls::{RootCertStore, ServerConfig};
use tinplate_talos::pki::{self, Identity, Purpose};
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::sync::Notify;
use tokio::task::JoinSet;
use tokio_rustls::TlsAcceptor;
use tonic::Status;
use tonic::codec::{Codec, DecodeBuf, Decoder, EncodeBuf, Encoder};

use crate::lan::{Event, Shared, State};
use crate::node::Phase;
use crate::routing::Handler;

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
            roots.add_parsable_certificates(config.roots()?);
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
