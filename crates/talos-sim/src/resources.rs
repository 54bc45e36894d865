//! The resources that a node has in each phase.

use std::net::IpAddr;

use prost::Message;
use serde_json::{Value, json};
use tinplate_talos::api::messages as wire;
use tinplate_talos::api::resources::*;
use tonic::Status;

use crate::calls::{ADMIN, Call, READERS, Reply};
use crate::lan::State;
use crate::node::Phase;

/// How talosctl learns the kinds and their short names.
#[derive(Message)]
struct Definition {
    #[prost(string, tag = "1")]
    kind: String,
    #[prost(string, tag = "2")]
    display: String,
    #[prost(string, tag = "3")]
    namespace: String,
    #[prost(string, repeated, tag = "5")]
    aliases: Vec<String>,
}

impl Kind for Definition {
    const NAMESPACE: &str = "meta";
    const NAME: &str = "ResourceDefinitions.meta.cosi.dev";
}

/// Each kind with its namespace and singular.
const KINDS: [(&str, &str, &str); 9] = [
    (Definition::NAME, Definition::NAMESPACE, "ResourceDefinition"),
    (MachineStatus::NAME, MachineStatus::NAMESPACE, "MachineStatus"),
    (MachineType::NAME, MachineType::NAMESPACE, "MachineType"),
    (ActiveConfig::NAME, ActiveConfig::NAMESPACE, "MachineConfig"),
    (NodeAddresses::NAME, NodeAddresses::NAMESPACE, "NodeAddress"),
    (HardwareAddress::NAME, HardwareAddress::NAMESPACE, "HardwareAddress"),
    (Link::NAME, Link::NAMESPACE, "LinkStatus"),
    (Operator::NAME, Operator::NAMESPACE, "OperatorSpec"),
    (AddressSpec::NAME, AddressSpec::NAMESPACE, "AddressSpec"),
];

pub fn answer(state: &State, call: &Call) -> Result<Reply, Status> {
    let (id, wanted) = match call.name.ends_with("/Get") {
        true => {
            let wire::GetRequest { namespace, kind, id, options } = call.request()?;
            (Some(id), wire::ListRequest { namespace, kind, options })
        }
        false => (None, call.request()?),
    };
    if !KINDS
        .iter()
        .any(|(kind, namespace, _)| *kind == wanted.kind && *namespace == wanted.namespace)
    {
        return Err(Status::permission_denied(format!("{} is not supported", wanted.kind)));
    }
    let is_private = [ActiveConfig::NAME, Operator::NAME].contains(&&*wanted.kind);
    call.require(&state.nodes[call.index], if is_private { ADMIN } else { READERS })?;
    let mut found = all(state, call.index);
    found.retain(|resource| resource.metadata.kind == wanted.kind);
    if let Some(id) = id {
        found.retain(|resource| resource.metadata.id == id);
        if found.is_empty() {
            return Err(Status::not_found(format!(
                "the resource {} {id} does not exist",
                wanted.kind
            )));
        }
    }
    let encode = |resource| wire::ResourceReply { resource }.encode_to_vec();
    Ok(Reply::Stream(found.into_iter().map(encode).collect()))
}

/// talosctl shows `shown`, which Talos writes as YAML.
fn resource<K: Kind>(id: impl Into<String>, spec: K, shown: Value) -> wire::Resource {
    let (namespace, kind, id) = (K::NAMESPACE.into(), K::NAME.into(), id.into());
    wire::Resource {
        metadata: wire::ResourceMetadata {
            namespace,
            kind,
            id,
            version: "1".into(),
            phase: "running".into(),
        },
        spec: wire::ResourceSpec { proto: spec.encode_to_vec(), yaml: format!("{shown}\n") },
    }
}

fn host(address: IpAddr) -> wire::Address {
    match address {
        IpAddr::V4(address) => wire::Address { octets: address.octets().into(), prefix_length: 32 },
        IpAddr::V6(address) => {
            wire::Address { octets: address.octets().into(), prefix_length: 128 }
        }
    }
}

fn all(state: &State, index: usize) -> Vec<wire::Resource> {
    let node = &state.nodes[index];
    let mut all = Vec::from(KINDS.map(|(kind, namespace, singular)| {
        let aliases = vec![singular.to_lowercase()];
        let spec = Definition {
            kind: kind.into(),
            display: singular.into(),
            namespace: namespace.into(),
            aliases,
        };
        resource(kind.to_lowercase(), spec, json!({"type": kind}))
    }));

    // Readiness is not evaluated in maintenance, and so is true there.
    let has_cluster =
        state.nodes.iter().any(|other| other.is_kin(node) && other.serving().is_some());
    let ready = node.phase == Phase::Maintenance || node.phase == Phase::Running && has_cluster;
    let unmet = (!ready)
        .then(|| Condition { name: "nodeReady".into(), reason: "the node is not ready".into() });
    let status = Readiness { ready, unmet: unmet.into_iter().collect() };
    let shown = json!({"stage": node.stage().to_string(), "status": {"ready": ready}});
    all.push(resource("machine", MachineStatus { stage: node.stage().into(), status }, shown));

    let addresses = state.addresses(index);
    let spec = NodeAddresses { addresses: addresses.iter().copied().map(host).collect() };
    all.push(resource("current", spec, json!({"addresses": addresses})));
    for (number, mac) in node.options.macs.iter().map(|mac| mac.0.clone()).enumerate() {
        all.extend(
            (number == 0)
                .then(|| resource("first", HardwareAddress { mac: mac.clone() }, json!({}))),
        );
        all.push(resource(
            format!("eth{number}"),
            Link { permanent_mac: mac.clone(), mac },
            json!({}),
        ));
    }

    let config = node.config.as_ref().filter(|_| node.phase > Phase::Loading);
    let role = config.map_or(Role::Unknown, |_| node.role());
    all.push(resource(
        "machine-type",
        MachineType { role: role.into() },
        json!(format!("{role:?}").to_lowercase()),
    ));
    let Some(config) = config else { return all };
    all.push(resource(
        "v1alpha1",
        ActiveConfig { yaml: config.text().into() },
        json!(config.text()),
    ));
    for vip in node.vips() {
        let id =
            if node.options.minor < 12 { "vip/eth0".into() } else { format!("vip/eth0/{vip}") };
        let spec = Operator { operator: 2, vip: AddressSpec { address: host(vip) } };
        all.push(resource(id, spec, json!({"operator": "vip", "vip": {"ip": vip}})));
    }
    for address in state.held_vips(index).into_iter().map(host) {
        let prefix = format!(
            "{}/{}",
            address.ip().map(|it| it.to_string()).unwrap_or_default(),
            address.prefix_length
        );
        all.push(resource(
            format!("vip/eth0/eth0/{prefix}"),
            AddressSpec { address },
            json!({"address": prefix}),
        ));
    }
    all
}
