//! Listening, and serving gRPC on each connection.

mod codec;
mod handler;
mod proxy;
mod tls;

use std::collections::HashMap;
use std::convert::Infallible;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use hyper::Request;
use hyper::body::Incoming;
use hyper_util::rt::{TokioExecutor, TokioIo};
use tinplate_talos::pki;
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::sync::Notify;
use tokio::task::JoinSet;
use tokio_rustls::TlsAcceptor;

use self::codec::BytesCodec;
use self::handler::{CallHandler, NodeHandle};
use self::tls::TlsSetup;
use crate::event::Event;
use crate::state::SharedState;

const LISTEN_BACKLOG: u32 = 128;
const MAX_MESSAGE_SIZE: usize = 32 << 20;

/// The listening sockets of one node.
pub struct Listeners {
    index: usize,
    /// The node's generation when they were opened.
    generation: u64,
    /// Each set has one task. Dropping the set ends the task, and cuts its connections.
    tasks: HashMap<SocketAddr, JoinSet<()>>,
}

impl Listeners {
    pub fn new(index: usize) -> Self {
        Self { index, generation: 0, tasks: HashMap::new() }
    }

    /// Opens and closes sockets to match the node's state.
    pub fn update(&mut self, shared: &SharedState) {
        let mut state = shared.lock();
        let generation = state.nodes[self.index].generation;
        if generation != self.generation {
            self.tasks.clear();
            self.generation = generation;
        }
        let wanted = state.listen_addresses(self.index);
        self.tasks.retain(|address, _| wanted.contains(address));
        for address in wanted {
            if self.tasks.contains_key(&address) {
                continue;
            }
            // This fails while an earlier listener is still closing. The next update tries again.
            let Ok(listener) = listen(address) else { continue };
            let node = NodeHandle { state: shared.clone(), index: self.index, generation };
            let mut task = JoinSet::new();
            task.spawn(accept_connections(listener, node));
            self.tasks.insert(address, task);
        }
        state.nodes[self.index].open_sockets = self.tasks.keys().copied().collect();
    }
}

fn listen(address: SocketAddr) -> std::io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4()? } else { TcpSocket::new_v6()? };
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    socket.listen(LISTEN_BACKLOG)
}

async fn accept_connections(listener: TcpListener, node: NodeHandle) {
    let mut connections = JoinSet::new();
    let mut tls = TlsSetup::default();
    while let Ok((socket, _)) = listener.accept().await {
        let mut state = node.state.lock();
        if let Ok(local) = socket.local_addr() {
            state.record(node.index, Event::Dialled(local.ip()));
        }
        if let Ok(acceptor) = tls.acceptor(&state, node.index) {
            connections.spawn(serve_connection(socket, acceptor, node.clone()));
        }
        // A set keeps its finished tasks until they are joined.
        while connections.try_join_next().is_some() {}
    }
}

async fn serve_connection(socket: TcpStream, acceptor: TlsAcceptor, node: NodeHandle) {
    let _ = socket.set_nodelay(true);
    let Ok(stream) = acceptor.accept(socket).await else { return };
    let (_, session) = stream.get_ref();
    let client_certificate = session.peer_certificates().and_then(|chain| chain.first());
    let roles = client_certificate.map(|certificate| pki::roles(certificate));

    let cut = Arc::new(Notify::new());
    let service = hyper::service::service_fn(|request: Request<Incoming>| {
        let mut handler = CallHandler::new(node.clone(), request.uri().path(), roles.clone());
        let cut = cut.clone();
        async move {
            let mut grpc =
                tonic::server::Grpc::new(BytesCodec).max_decoding_message_size(MAX_MESSAGE_SIZE);
            // On the wire, a unary reply is a stream of one message.
            let response = grpc.server_streaming(&mut handler, request).await;
            if handler.cuts_connection {
                cut.notify_one();
                // This task may outlive the connection. The reply is held back so that it is lost.
                tokio::time::sleep(Duration::from_secs(1)).await;
            }
            Ok::<_, Infallible>(response)
        }
    });
    let http2 = hyper::server::conn::http2::Builder::new(TokioExecutor::new());
    tokio::select! {
        _ = http2.serve_connection(TokioIo::new(stream), service) => {}
        () = cut.notified() => {}
    }
}
