//! Which node a call is for, and the faults that befall it on the way.

use std::future::{Ready, ready};
use std::task::{Context, Poll};
use std::vec::IntoIter;

use futures_util::stream::{self, Iter};
use hyper::HeaderMap;
use prost::Message;
use tinplate_talos::api::messages::Envelope;
use tonic::Status;

use crate::calls::{self, Call, Reply};
use crate::lan::{Event, Script, Shared, State};
use crate::node::Phase;

/// One call on one node's connection.
pub(crate) struct Handler {
    pub shared: Shared,
    pub index: usize,
    /// The node's, when the connection was made.
    pub generation: u64,
    /// The service and the method.
    pub name: String,
    pub roles: Option<Vec<String>>,
    /// Set if the connection must be cut in place of a reply.
    pub is_cut: bool,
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
