//! What each call does, by version, mode and role.

use std::io::Write;
use std::net::SocketAddr;
use std::time::Duration;

use prost::Message;
use tinplate_talos::Talosconfig;
use tinplate_talos::api::messages as wire;
use tonic::Status;

use crate::lan::{Event, State};
use crate::node::{Node, Phase};
use crate::{apply, resources};

const MACHINE: &str = "machine.MachineService/";

pub struct Call<'a> {
    pub index: usize,
    /// The service and the method.
    pub name: &'a str,
    /// Those of the client's certificate, if it showed one.
    pub roles: Option<&'a [String]>,
    pub body: &'a [u8],
}

pub enum Reply {
    /// It goes in an envelope.
    Item(Vec<u8>),
    Stream(Vec<Vec<u8>>),
}

impl Call<'_> {
    pub fn request<M: Message + Default>(&self) -> Result<M, Status> {
        M::decode(self.body).map_err(|error| Status::internal(error.to_string()))
    }

    /// In maintenance the caller is a reader. Up to 1.11, roles count only with RBAC on.
    pub fn require(&self, node: &Node, allowed: &[&str]) -> Result<(), Status> {
        let is_open =
            node.options.minor <= 11 && node.setting("machine.features.rbac") != Some("true");
        let is_allowed = match self.roles {
            Some(roles) => is_open || roles.iter().any(|role| allowed.contains(&&**role)),
            None => allowed.contains(&"os:reader"),
        };
        is_allowed.then_some(()).ok_or_else(|| Status::permission_denied("not authorized"))
    }
}

pub const ADMIN: &[&str] = &["os:admin"];
pub const READERS: &[&str] = &["os:admin", "os:operator", "os:reader"];
const ETCD_READERS: &[&str] = &["os:admin", "os:operator", "os:reader", "os:etcd:backup"];

fn item(message: impl Message) -> Result<Reply, Status> {
    Ok(Reply::Item(message.encode_to_vec()))
}

fn internal(error: impl std::fmt::Display) -> Status {
    Status::internal(format!("{error:#}"))
}

pub fn answer(state: &mut State, call: &Call) -> Result<Reply, Status> {
    let method = call.name.strip_prefix(MACHINE).unwrap_or(call.name);
    state.events.push((call.index, Event::Called(method.into())));
    let node = &state.nodes[call.index];
    let allowed = match method {
        "cosi.resource.State/Get" | "cosi.resource.State/List" => {
            return resources::answer(state, call);
        }
        "ApplyConfiguration" => return apply::answer(state, call).and_then(item),
        _ if node.in_maintenance() && node.options.minor <= 12 => None,
        "Version" | "ServiceList" | "List" => Some(READERS),
        "EtcdMemberList" | "EtcdStatus" => Some(ETCD_READERS),
        "Bootstrap" | "Kubeconfig" | "GenerateClientConfiguration" => Some(ADMIN),
        _ => None,
    };
    call.require(
        node,
        allowed.ok_or_else(|| Status::unimplemented(format!("{method} is not implemented")))?,
    )?;
    let only_control_planes = || format!("{method} is only available on control plane nodes");
    match method {
        "Version" => item(version(node)),
        "ServiceList" => item(services(node)),
        "List" => files(node, &call.request::<wire::FilesRequest>()?.root),
        "Bootstrap" => bootstrap(&mut state.nodes[call.index]).and_then(item),
        "GenerateClientConfiguration" if !node.is_control_plane() && node.options.minor < 14 => {
            Err(Status::failed_precondition(only_control_planes()))
        }
        _ if !node.is_control_plane() || !node.is_configured() => {
            Err(Status::unimplemented(only_control_planes()))
        }
        "GenerateClientConfiguration" => client_config(node, &call.request()?).and_then(item),
        "Kubeconfig" => kubeconfig(node).map_err(internal),
        "EtcdStatus" if node.serving().is_some() => {
            let id = node.member_id(call.index);
            item(EtcdStatus { member: MemberStatus { leader: id, id } })
        }
        "EtcdStatus" => Err(Status::unknown("etcd does not answer")),
        _ => members(state, call.index, call.request::<wire::MembersRequest>()?.query_local)
            .and_then(item),
    }
}

#[derive(Message)]
struct Version {
    #[prost(message, required, tag = "2")]
    info: VersionInfo,
}

#[derive(Message)]
struct VersionInfo {
    #[prost(string, tag = "1")]
    tag: String,
}

#[derive(Message)]
struct EtcdStatus {
    #[prost(message, required, tag = "2")]
    member: MemberStatus,
}

#[derive(Message)]
struct MemberStatus {
    #[prost(uint64, tag = "4")]
    leader: u64,
    #[prost(uint64, tag = "10")]
    id: u64,
}

fn version(node: &Node) -> Version {
    Version { info: VersionInfo { tag: format!("v1.{}.0", node.options.minor) } }
}

fn services(node: &Node) -> wire::Services {
    let service = |id: &str, state: &str, healthy, event: &str| wire::Service {
        id: id.into(),
        state: state.into(),
        events: wire::Events { events: vec![wire::Event { message: event.into() }] },
        health: wire::Health { healthy, last_message: String::new() },
    };
    let etcd = match node.phase {
        _ if !node.is_control_plane() => None,
        Phase::AwaitingRuntime => Some(("Waiting", "waiting for the service cri")),
        Phase::AwaitingTime => Some(("Waiting", "waiting for time sync")),
        Phase::Preparing => Some(("Preparing", "waiting to join the cluster")),
        Phase::Joined | Phase::Running => Some(("Running", "started")),
        _ => None,
    };
    let etcd =
        etcd.map(|(state, event)| service("etcd", state, node.phase == Phase::Running, event));
    wire::Services {
        services: [service("apid", "Running", true, "started")].into_iter().chain(etcd).collect(),
    }
}

/// Only etcd's directory exists, and only once /var is mounted.
fn files(node: &Node, root: &str) -> Result<Reply, Status> {
    if root != "/var/lib/etcd" || node.phase < Phase::AwaitingTime {
        return Err(Status::unknown(format!("lstat {root}: no such file or directory")));
    }
    let member = node.cluster.map(|_| (format!("{root}/member"), "member"));
    let files = [(root.to_owned(), ".")].into_iter().chain(member).map(|(name, relative)| {
        wire::FileInfo { name, error: String::new(), relative_name: relative.into() }
            .encode_to_vec()
    });
    Ok(Reply::Stream(files.collect()))
}

/// As in Talos, no peer is consulted.
fn bootstrap(node: &mut Node) -> Result<(), Status> {
    let minor = node.options.minor;
    let not_a_plane = "bootstrap can only be performed on a control plane node";
    Err(match node.phase {
        Phase::Loading if minor >= 13 => Status::unimplemented("machine type is not set"),
        Phase::Loading | Phase::AwaitingRuntime => {
            Status::failed_precondition("bootstrap is not available yet")
        }
        _ if !node.is_control_plane() && minor >= 13 => Status::unimplemented(not_a_plane),
        _ if !node.is_control_plane() => Status::failed_precondition(not_a_plane),
        _ if minor >= 14 && node.setting("cluster.etcd.ca.crt").is_none() => {
            Status::invalid_argument("etcd is not configured")
        }
        Phase::AwaitingTime => Status::failed_precondition("time is not in sync yet"),
        _ if node.cluster.is_some() => Status::already_exists("etcd data directory is not empty"),
        _ => {
            // etcd restarts, and pulls its image before it writes anything.
            node.enter(Phase::Preparing);
            node.ordered = true;
            return Ok(());
        }
    })
}

fn members(state: &State, index: usize, query_local: bool) -> Result<wire::Members, Status> {
    let is_asked = |other: &usize| {
        *other == index
            || !query_local && state.discovery && state.nodes[*other].is_kin(&state.nodes[index])
    };
    let source =
        (0..state.nodes.len()).filter(is_asked).find(|it| state.nodes[*it].serving().is_some());
    let source = source.ok_or_else(|| Status::unknown("no etcd endpoint answers"))?;
    let members = state.members(source).map(|(index, node)| wire::Member {
        id: node.member_id(index),
        hostname: node.options.hostname.clone(),
        peer_urls: vec![format!("https://{}", SocketAddr::new(node.options.address, 2380))],
    });
    Ok(wire::Members { members: members.collect() })
}

fn client_config(
    node: &Node,
    request: &wire::ClientConfigRequest,
) -> Result<wire::ClientConfig, Status> {
    let seconds = u64::try_from(request.lifetime.seconds).ok().filter(|seconds| *seconds > 0);
    let seconds = seconds.ok_or_else(|| Status::invalid_argument("the TTL must be positive"))?;
    let authority = node.config.as_ref().and_then(|config| config.authority().ok()?);
    let authority = authority.ok_or_else(|| internal("there is no CA"))?;
    let identity =
        authority.client(&request.roles, Duration::from_secs(seconds)).map_err(internal)?;
    let cluster = node.setting("cluster.clusterName").unwrap_or_default();
    let name = match &*request.roles {
        [only] => format!("{}@{cluster}", only.trim_start_matches("os:")),
        _ => cluster.into(),
    };
    let file = Talosconfig { name, endpoints: Vec::new(), ca: authority.certificate, identity };
    let talosconfig = file.to_yaml().map_err(internal)?;
    Ok(wire::ClientConfig {
        ca: file.ca,
        certificate: file.identity.certificate,
        key: file.identity.key,
        talosconfig,
    })
}

/// A tar with neither padding nor end blocks, gzipped, in small pieces. Its user is a placeholder.
fn kubeconfig(node: &Node) -> std::io::Result<Reply> {
    let cluster = node.setting("cluster.clusterName").unwrap_or_default();
    let (server, user) =
        (node.setting("cluster.controlPlane.endpoint"), format!("admin@{cluster}"));
    let ca = node.setting("cluster.ca.crt");
    let content = serde_json::json!({
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": cluster, "cluster": {"server": server, "certificate-authority-data": ca}}],
        "users": [{"name": user, "user": {"token": "simulated"}}],
        "contexts": [{"name": user, "context": {"cluster": cluster, "user": user}}],
        "current-context": user,
    });
    let content = format!("{content}\n");
    let mut header = tar::Header::new_ustar();
    header.set_path("kubeconfig")?;
    header.set_mode(0o600);
    header.set_size(content.len() as u64);
    header.set_cksum();
    let mut packed = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    packed.write_all(&[header.as_bytes(), content.as_bytes()].concat())?;
    let chunk = |bytes: &[u8]| wire::Chunk { bytes: bytes.into() }.encode_to_vec();
    Ok(Reply::Stream(packed.finish()?.chunks(256).map(chunk).collect()))
}
