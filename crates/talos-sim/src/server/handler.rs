//! One call, and the faults that are injected into it.

use std::future::{Ready, ready};
use std::task::{Context, Poll};

use futures_util::StreamExt;
use futures_util::stream::{self, BoxStream};
use hyper::HeaderMap;
use tonic::Status;

use super::proxy;
use crate::api::Call;
use crate::event::Event;
use crate::faults::FaultEffect;
use crate::node::Phase;
use crate::state::SharedState;

/// The node behind a listener or a connection.
#[derive(Clone)]
pub struct NodeHandle {
    pub state: SharedState,
    pub index: usize,
    /// The node's generation when the listener was opened.
    pub generation: u64,
}

/// The gRPC service for one call on one connection.
pub struct CallHandler {
    node: NodeHandle,
    /// As `service/method`.
    name: String,
    /// The roles in the client's certificate, if it showed one.
    roles: Option<Vec<String>>,
    /// Set once the call is handled, if the connection must be cut in place of a reply.
    pub cuts_connection: bool,
}

impl CallHandler {
    pub fn new(node: NodeHandle, path: &str, roles: Option<Vec<String>>) -> Self {
        Self { node, name: path.trim_start_matches('/').to_owned(), roles, cuts_connection: false }
    }

    /// The encoded messages of the reply.
    fn handle(&mut self, headers: &HeaderMap, body: &[u8]) -> Result<Vec<Vec<u8>>, Status> {
        let index = self.node.index;
        let mut state = self.node.state.lock();
        let method = self.name.rsplit('/').next().unwrap_or_default();
        let loses_reply = match state.take_scripted_fault(index, method) {
            Some(FaultEffect::Fail(status)) => return Err(status),
            Some(FaultEffect::LoseReply) => true,
            None => false,
        };

        let restarts = state.random.f64() < state.faults.restart;
        let has_random_fault = restarts || state.random.f64() < state.faults.cut;
        // The node has restarted, and the next tick has yet to close this connection.
        let is_stale = state.nodes[index].generation != self.node.generation;
        self.cuts_connection = has_random_fault || is_stale || loses_reply;

        // Half of the random faults strike before the call is carried out, and half after.
        let never_arrives = is_stale || (has_random_fault && state.random.bool());
        let reply = if never_arrives {
            Ok(Vec::new())
        } else {
            let call = Call { index, name: &self.name, roles: self.roles.as_deref(), body };
            proxy::route(&mut state, &call, headers)
        };

        if has_random_fault {
            state.record(index, Event::Fault);
        }
        if restarts && !is_stale {
            state.enter(index, Phase::Starting);
        }
        reply
    }
}

impl tower_service::Service<tonic::Request<Vec<u8>>> for &mut CallHandler {
    type Response = tonic::Response<BoxStream<'static, Result<Vec<u8>, Status>>>;
    type Error = Status;
    type Future = Ready<Result<Self::Response, Status>>;

    fn poll_ready(&mut self, _: &mut Context) -> Poll<Result<(), Status>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: tonic::Request<Vec<u8>>) -> Self::Future {
        let (metadata, _, body) = request.into_parts();
        let reply = self.handle(&metadata.into_headers(), &body);
        ready(reply.map(|messages| tonic::Response::new(stream::iter(messages).map(Ok).boxed())))
    }
}
