//! Relaying a call to the nodes that its headers name, as Talos's apid does.
//!
//! The header `node` names one node, whose reply is passed on as it is. `nodes` asks for a fan-out,
//! in which the call succeeds and each part of the reply says how its node fared.

use hyper::HeaderMap;
use prost::Message;
use tinplate_talos::api::messages::Envelope;
use tonic::Status;

use crate::api::{self, Call, Reply};
use crate::state::LanState;

/// The first field of every message in a fan-out's reply.
#[derive(Message)]
struct MetadataField {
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
    status: Option<RpcStatus>,
}

#[derive(Message)]
struct RpcStatus {
    #[prost(int32, tag = "1")]
    code: i32,
    #[prost(string, tag = "2")]
    message: String,
}

/// Has the right nodes carry out `call`, and gives the encoded messages of the reply.
pub fn route(
    state: &mut LanState,
    call: &Call,
    headers: &HeaderMap,
) -> Result<Vec<Vec<u8>>, Status> {
    // The maintenance API ignores both headers, and takes every call as its own.
    if state.nodes[call.index].in_maintenance() {
        return api::answer(state, call).map(into_messages);
    }
    let hosts = header_values(headers, "nodes");
    if !hosts.is_empty() {
        return fan_out(state, call, &hosts);
    }
    let reply = match header_values(headers, "node").as_slice() {
        [] => api::answer(state, call)?,
        [host] => relay(state, call, host)?,
        _ => return Err(Status::invalid_argument("the header node takes one value")),
    };
    Ok(into_messages(reply))
}

fn header_values<'a>(headers: &'a HeaderMap, name: &str) -> Vec<&'a str> {
    let values = headers.get_all(name).iter().filter_map(|value| value.to_str().ok());
    values.filter(|value| !value.is_empty()).collect()
}

fn into_messages(reply: Reply) -> Vec<Vec<u8>> {
    match reply {
        Reply::Unary(item) => vec![Envelope { items: vec![item] }.encode_to_vec()],
        Reply::Stream(messages) => messages,
    }
}

fn fan_out(state: &mut LanState, call: &Call, hosts: &[&str]) -> Result<Vec<Vec<u8>>, Status> {
    if call.name.starts_with("cosi.") {
        return Err(Status::invalid_argument("resources cannot be asked of several nodes"));
    }
    let mut items = Vec::new();
    for host in hosts {
        let mut metadata = Metadata { hostname: (*host).to_owned(), ..Metadata::default() };
        let messages = match relay(state, call, host) {
            Ok(Reply::Unary(item)) => vec![item],
            Ok(Reply::Stream(messages)) => messages,
            Err(status) => {
                let message = status.message().to_owned();
                metadata.error = message.clone();
                metadata.status = Some(RpcStatus { code: status.code().into(), message });
                // One empty message, to carry the metadata.
                vec![Vec::new()]
            }
        };
        // Protobuf reads two encoded messages in a row as one with the fields of both.
        let prefix = MetadataField { metadata }.encode_to_vec();
        for message in messages {
            items.push([prefix.as_slice(), &message].concat());
        }
    }
    let is_stream = call.name.ends_with("/Kubeconfig") || call.name.ends_with("/List");
    Ok(if is_stream { items } else { vec![Envelope { items }.encode_to_vec()] })
}

fn relay(state: &mut LanState, call: &Call, host: &str) -> Result<Reply, Status> {
    let index = relay_target(state, call.index, host)?;
    api::answer(state, &Call { index, ..*call })
}

/// The node that `host` names, if the node at `proxy_index` can reach it.
fn relay_target(state: &LanState, proxy_index: usize, host: &str) -> Result<usize, Status> {
    let is_named = |index: &usize| {
        state.nodes[*index].options.hostname == host
            || host.parse().is_ok_and(|address| state.addresses(*index).contains(&address))
    };
    let target = (0..state.nodes.len()).find(is_named);
    if target == Some(proxy_index) {
        return Ok(proxy_index);
    }
    let proxy = &state.nodes[proxy_index];
    if !proxy.is_control_plane() {
        return Err(Status::permission_denied("a worker does not relay"));
    }
    let trusts_proxy = |index: &usize| {
        let node = &state.nodes[*index];
        node.is_configured() && node.has_same_ca(proxy)
    };
    let unreachable = || Status::unavailable(format!("cannot connect to {host}:50000"));
    target.filter(trusts_proxy).ok_or_else(unreachable)
}
