//! Nodes that can reach each other, and the levers that a test pulls.

use std::net::{IpAddr, SocketAddr};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use tinplate_talos::api::resources::Role;
use tinplate_talos::config::MachineConfig;
use tonic::Status;

use crate::node::{Node, Options, Phase};
use crate::{apply, server};

const TICK: Duration = Duration::from_millis(10);

/// Something that happened to a node.
#[derive(Clone, Debug, PartialEq)]
pub enum Event {
    /// A connection came in at this address.
    Dialled(IpAddr),
    /// A call with this name was carried out.
    Called(String),
    /// It was sent a config.
    Received {
        /// The config.
        config: String,
        /// Whether the client showed a certificate.
        mutual: bool,
    },
    /// Its etcd founded a cluster.
    Founded {
        /// Whether another node still held a cluster with the same CA.
        rival: bool,
    },
    /// A call of its was cut, or it restarted, by [`Faults`].
    Fault,
    /// It came to a phase.
    Entered(Phase),
}

/// What goes wrong by chance. Each is a share of the calls.
#[derive(Clone, Copy, Debug, Default)]
pub struct Faults {
    /// The connection is cut, before or after the call is carried out.
    pub cut: f64,
    /// The node restarts, before or after the call is carried out.
    pub restart: f64,
}

/// What befalls the next call with a name.
pub(crate) enum Script {
    LoseReply,
    Fail(Status),
}

pub(crate) struct State {
    pub nodes: Vec<Node>,
    pub events: Vec<(usize, Event)>,
    pub faults: Faults,
    pub scripts: Vec<(usize, String, Script)>,
    pub random: fastrand::Rng,
    /// Whether nodes can find the other control planes to ask them for etcd's members.
    pub discovery: bool,
    founded: usize,
    stopped: bool,
}

#[derive(Clone)]
pub(crate) struct Shared(Arc<Mutex<State>>);

impl Shared {
    pub fn lock(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Nodes on one network, served by a thread until this is dropped. They are known by number.
pub struct Lan {
    shared: Shared,
    thread: Option<JoinHandle<()>>,
}

impl Lan {
    /// Blank nodes, switched off. `seed` decides the faults.
    pub fn new(nodes: impl IntoIterator<Item = Options>, seed: u64) -> std::io::Result<Self> {
        let state = State {
            nodes: nodes.into_iter().map(Node::new).collect(),
            events: Vec::new(),
            faults: Faults::default(),
            scripts: Vec::new(),
            random: fastrand::Rng::with_seed(seed),
            discovery: false,
            founded: 0,
            stopped: false,
        };
        let mut listeners: Vec<_> =
            state.nodes.iter().map(|_| server::Listeners::default()).collect();
        let shared = Shared(Arc::new(Mutex::new(state)));
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let own = shared.clone();
        let serve = async move {
            while !own.lock().stopped {
                own.lock().advance();
                for (index, listeners) in listeners.iter_mut().enumerate() {
                    listeners.follow(&own, index);
                }
                tokio::time::sleep(TICK).await;
            }
        };
        let thread = std::thread::Builder::new().spawn(move || runtime.block_on(serve))?;
        Ok(Self { shared, thread: Some(thread) })
    }

    /// Switches a node on, or restarts it.
    pub fn boot(&self, node: usize) {
        self.shared.lock().enter(node, Phase::Starting);
    }

    /// Switches a node off.
    pub fn power_off(&self, node: usize) {
        self.shared.lock().enter(node, Phase::Off);
    }

    /// Gives a node a fresh disk, and leaves it off.
    pub fn reimage(&self, node: usize) {
        let mut state = self.shared.lock();
        (state.nodes[node].config, state.nodes[node].cluster) = (None, None);
        state.enter(node, Phase::Off);
    }

    /// Boots a node that fetches `config` by itself. With a bad one, its API stays closed.
    pub fn boot_with(&self, node: usize, config: &str) -> anyhow::Result<()> {
        let mut state = self.shared.lock();
        let config = MachineConfig::parse(config)?;
        apply::validate(&config, state.nodes[node].options.minor <= 13)?;
        state.nodes[node].config = config.main().is_some().then_some(config);
        state.enter(node, Phase::Starting);
        Ok(())
    }

    /// Keeps a node from going past a phase, or lets it go on.
    pub fn hold(&self, node: usize, phase: Option<Phase>) {
        self.shared.lock().nodes[node].held = phase;
    }

    /// Has a node's etcd service show as failed with these words, or no longer.
    pub fn fail_etcd(&self, node: usize, words: Option<&'static str>) {
        self.shared.lock().nodes[node].etcd_failure = words;
    }

    /// Sets what goes wrong by chance.
    pub fn set_faults(&self, faults: Faults) {
        self.shared.lock().faults = faults;
    }

    /// Lets nodes ask each other for etcd's members, as they can with a discovery service.
    pub fn enable_discovery(&self) {
        self.shared.lock().discovery = true;
    }

    /// Has the next call with this name carried out, and its connection cut before the reply.
    pub fn lose_reply(&self, node: usize, call: &str) {
        self.shared.lock().scripts.push((node, call.into(), Script::LoseReply));
    }

    /// Has the next call with this name fail with a gRPC code, without being carried out.
    pub fn fail(&self, node: usize, call: &str, code: i32, message: &str) {
        let status = Status::new(code.into(), message);
        self.shared.lock().scripts.push((node, call.into(), Script::Fail(status)));
    }

    /// How far a node has come.
    pub fn phase(&self, node: usize) -> Phase {
        self.shared.lock().nodes[node].phase
    }

    /// The number of the cluster that a node's etcd belongs to.
    pub fn cluster(&self, node: usize) -> Option<usize> {
        self.shared.lock().nodes[node].cluster
    }

    /// All that has happened, with the node that it happened to.
    pub fn events(&self) -> Vec<(usize, Event)> {
        self.shared.lock().events.clone()
    }

    /// What has happened since this was last called.
    pub fn take_events(&self) -> Vec<(usize, Event)> {
        std::mem::take(&mut self.shared.lock().events)
    }
}

impl Drop for Lan {
    fn drop(&mut self) {
        self.shared.lock().stopped = true;
        let _ = self.thread.take().map(JoinHandle::join);
    }
}

impl State {
    pub fn enter(&mut self, index: usize, phase: Phase) {
        self.nodes[index].enter(phase);
        self.events.push((index, Event::Entered(phase)));
    }

    fn advance(&mut self) {
        for index in 0..self.nodes.len() {
            let node = &self.nodes[index];
            if node.due <= Instant::now()
                && node.held != Some(node.phase)
                && let Some(phase) = self.next_phase(index)
            {
                self.enter(index, phase);
            }
        }
    }

    fn next_phase(&mut self, index: usize) -> Option<Phase> {
        let node = &self.nodes[index];
        let mut kin = self.nodes.iter().filter(|other| other.is_kin(node));
        Some(match node.phase {
            Phase::Off | Phase::Maintenance | Phase::Running => return None,
            Phase::Starting if node.config.is_none() => Phase::Maintenance,
            Phase::Starting | Phase::Accepted => Phase::Switching,
            Phase::Switching if node.is_control_plane() => Phase::Loading,
            Phase::Switching => kin
                .find(|it| it.is_control_plane() && it.is_configured())
                .map(|_| Phase::Loading)?,
            Phase::Stopping => Phase::Starting,
            Phase::Loading => Phase::AwaitingRuntime,
            Phase::AwaitingRuntime => Phase::AwaitingTime,
            Phase::AwaitingTime if node.is_control_plane() => Phase::Preparing,
            Phase::AwaitingTime | Phase::Joined => Phase::Running,
            Phase::Preparing if node.cluster.is_some() => Phase::Joined,
            Phase::Preparing if node.ordered || node.role() == Role::Init => {
                let rival = kin.any(|other| other.cluster.is_some());
                self.events.push((index, Event::Founded { rival }));
                self.nodes[index].cluster = Some(self.founded);
                self.founded += 1;
                Phase::Joined
            }
            Phase::Preparing if node.due.elapsed() < node.options.joining => return None,
            Phase::Preparing => {
                self.nodes[index].cluster = Some(kin.find_map(Node::serving)?);
                Phase::Joined
            }
        })
    }

    /// The VIPs that a node holds. They go to the first candidate whose etcd is healthy.
    pub fn held_vips(&self, index: usize) -> Vec<IpAddr> {
        let holder = |vip: &IpAddr| {
            self.nodes.iter().position(|node| node.serving().is_some() && node.vips().contains(vip))
        };
        self.nodes[index].vips().into_iter().filter(|vip| holder(vip) == Some(index)).collect()
    }

    /// Its own address, then the VIPs that it holds.
    pub fn addresses(&self, index: usize) -> Vec<IpAddr> {
        [vec![self.nodes[index].options.address], self.held_vips(index)].concat()
    }

    /// Where it listens now. A VIP is really listened on only if it is on loopback.
    pub fn sockets(&self, index: usize) -> Vec<SocketAddr> {
        let node = &self.nodes[index];
        let listen = node.options.listen;
        let is_possible = |vip: &IpAddr| vip.is_loopback() && listen.ip() == node.options.address;
        let vips = self.held_vips(index).into_iter().filter(is_possible);
        let all = [listen].into_iter().chain(vips.map(|vip| (vip, listen.port()).into()));
        all.filter(|_| node.in_maintenance() || node.is_configured()).collect()
    }

    /// The nodes in the same etcd as this one.
    pub fn members(&self, index: usize) -> impl Iterator<Item = (usize, &Node)> {
        let cluster = self.nodes[index].cluster;
        self.nodes
            .iter()
            .enumerate()
            .filter(move |(_, it)| cluster.is_some() && it.cluster == cluster)
    }
}
