//! The calls, each with a deadline, since those that need etcd block while it is down.

use std::io::Read;
use std::net::IpAddr;
use std::time::Duration;

use prost::Message;
use tonic::{Code, Status};

use super::messages::{self as wire, path};
use super::resources::{self, Kind};
use super::{Mode, Node, is_clock, is_lost, is_other_name};
use crate::Mac;
use tinplate_action::retry::{AttemptError, bail_transient};

const QUESTION: Duration = Duration::from_secs(5);
const ORDER: Duration = Duration::from_secs(30);

fn decode<M: Message + Default>(bytes: Option<&Vec<u8>>) -> Result<M, Status> {
    let bytes = bytes.ok_or_else(|| Status::unavailable("the reply is empty"))?;
    M::decode(&**bytes).map_err(|error| Status::internal(format!("the reply is damaged: {error}")))
}

impl Node {
    fn unary<R: Message + Default>(
        &self,
        path: &'static str,
        request: impl Message + 'static,
        limit: Duration,
    ) -> Result<R, Status> {
        let replies: Vec<wire::Envelope> = self.call(path, request, limit)?;
        decode(replies.first().and_then(|envelope| envelope.items.first()))
    }

    pub(crate) fn get<K: Kind>(&self, id: &str) -> Result<K, Status> {
        let (namespace, kind) = (K::NAMESPACE.into(), K::NAME.into());
        let request = wire::GetRequest { namespace, kind, id: id.into(), options: () };
        let replies: Vec<wire::ResourceReply> = self.call(path::GET, request, QUESTION)?;
        decode(replies.first().map(|reply| &reply.resource.spec.proto))
    }

    /// All of a kind, with their ids.
    pub(crate) fn list<K: Kind>(&self) -> Result<Vec<(String, K)>, Status> {
        let request =
            wire::ListRequest { namespace: K::NAMESPACE.into(), kind: K::NAME.into(), options: () };
        let replies: Vec<wire::ResourceReply> = self.call(path::LIST, request, QUESTION)?;
        let open = |it: wire::Resource| Ok((it.metadata.id, decode(Some(&it.spec.proto))?));
        replies.into_iter().map(|reply| open(reply.resource)).collect()
    }

    /// The one question that every version answers in both modes.
    pub fn status(&self) -> Result<resources::MachineStatus, Status> {
        self.get("machine")
    }

    /// Its addresses, a VIP that it holds among them.
    pub(crate) fn addresses(&self) -> Result<Vec<IpAddr>, Status> {
        let current: resources::NodeAddresses = self.get("current")?;
        Ok(current.addresses.iter().filter_map(wire::Address::ip).collect())
    }

    /// The MAC addresses of all its cards.
    pub(crate) fn macs(&self) -> Result<Vec<Mac>, Status> {
        let first = optional(self.get::<resources::HardwareAddress>("first"))?;
        let links = optional(self.list::<resources::Link>())?.into_iter().flatten();
        let links = links.flat_map(|(_, link)| [link.mac, link.permanent_mac]);
        let mut macs: Vec<_> = first.map(|first| first.mac).into_iter().chain(links).collect();
        macs.retain(|mac| mac.iter().any(|byte| *byte != 0));
        macs.sort();
        macs.dedup();
        Ok(macs.into_iter().map(Mac).collect())
    }

    pub(crate) fn apply(&self, request: wire::ApplyRequest) -> Result<wire::Applied, Status> {
        self.unary(path::APPLY, request, ORDER)
    }

    pub(crate) fn bootstrap(&self) -> Result<(), Status> {
        self.unary(path::BOOTSTRAP, (), ORDER)
    }

    /// Its etcd service, which is not listed early in a boot.
    pub(crate) fn etcd(&self) -> Result<Option<wire::Service>, Status> {
        let all: wire::Services = self.unary(path::SERVICES, (), QUESTION)?;
        Ok(all.services.into_iter().find(|service| service.id == "etcd"))
    }

    /// Whether etcd's directory holds a member's data.
    pub(crate) fn has_etcd_data(&self) -> Result<bool, Status> {
        let request = wire::FilesRequest { root: "/var/lib/etcd".into() };
        match self.call::<wire::FileInfo>(path::FILES, request, QUESTION) {
            Ok(files) => match files.iter().find(|file| !file.error.is_empty()) {
                Some(file) => Err(Status::unknown(&file.error)),
                None => Ok(files.iter().any(|file| file.name.ends_with("/member"))),
            },
            Err(status) if status.message().contains("no such file") => Ok(false),
            Err(status) => Err(status),
        }
    }

    /// etcd's members, by its own etcd or else by the control planes that it has discovered.
    pub(crate) fn members(&self, query_local: bool) -> Result<Vec<wire::Member>, Status> {
        let request = wire::MembersRequest { query_local };
        Ok(self.unary::<wire::Members>(path::ETCD_MEMBERS, request, QUESTION)?.members)
    }

    /// The archive has neither padding nor end blocks, so nothing is read past its one member.
    pub(crate) fn kubeconfig(&self) -> Result<Vec<u8>, Status> {
        let chunks: Vec<wire::Chunk> = self.call(path::KUBECONFIG, (), ORDER)?;
        let packed: Vec<u8> = chunks.into_iter().flat_map(|chunk| chunk.bytes).collect();
        let unpack = || {
            let mut archive = tar::Archive::new(flate2::read::GzDecoder::new(&*packed));
            let entry = archive.entries().ok()?.next()?.ok()?;
            let (size, mut content) = (entry.size(), Vec::new());
            entry.take(super::MAX_MESSAGE as u64).read_to_end(&mut content).ok()?;
            (size > 0 && size == content.len() as u64).then_some(content)
        };
        unpack().ok_or_else(|| Status::data_loss("the kubeconfig's archive is damaged"))
    }

    pub(crate) fn client_config(
        &self,
        roles: &[String],
        lifetime: Duration,
    ) -> Result<wire::ClientConfig, Status> {
        let lifetime = wire::Seconds { seconds: lifetime.as_secs().try_into().unwrap_or(i64::MAX) };
        let request = wire::ClientConfigRequest { roles: roles.to_vec(), lifetime };
        self.unary(path::CLIENT_CONFIG, request, ORDER)
    }

    /// Has the caller wait for as long as the node has no config.
    pub(crate) fn require_config(&self) -> Result<(), AttemptError> {
        if self.is_in_maintenance() {
            bail_transient!(
                "{self} is in maintenance; it needs a config first, such as from talos-apply"
            );
        }
        Ok(())
    }

    /// What a failed call means, where the call has no rules of its own.
    pub(crate) fn classify(&self, status: Status) -> AttemptError {
        let advice = match status.code() {
            Code::PermissionDenied => "; the credentials need the role os:admin",
            _ => "",
        };
        let error = anyhow::anyhow!("{self}: {}{advice}", status.message());
        match (&self.mode, status.code()) {
            (Mode::Unverified(problem), _) if is_clock(problem) => AttemptError::transient(error),
            // A node takes a moment to put a new address in its certificate.
            (Mode::Unverified(problem), _) if is_other_name(problem) => {
                AttemptError::uncertain(error)
            }
            (_, Code::NotFound) => AttemptError::transient(error),
            _ if is_lost(&status) => AttemptError::transient(error),
            (_, Code::Unknown | Code::Internal | Code::DataLoss) => AttemptError::uncertain(error),
            _ => AttemptError::permanent(error),
        }
    }
}

/// `None` for a resource that is absent, unknown to this version, or closed to these credentials.
pub(crate) fn optional<T>(result: Result<T, Status>) -> Result<Option<T>, Status> {
    match result {
        Err(status) if matches!(status.code(), Code::NotFound | Code::PermissionDenied) => Ok(None),
        result => result.map(Some),
    }
}

impl std::fmt::Display for Node {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match &self.relay_to {
            Some(node) => write!(f, "{node} (through {})", self.endpoint),
            None => self.endpoint.fmt(f),
        }
    }
}
