//! One node's disk and memory, and what time does to them.

use std::net::{IpAddr, SocketAddr};
use std::time::{Duration, Instant};

use tinplate_talos::api::resources::{Role, Stage};
use tinplate_talos::config::MachineConfig;
use tinplate_talos::{Endpoint, Mac};

/// What a node is like.
#[derive(Clone, Debug)]
pub struct Options {
    /// Its own address, as its certificates and its peers know it.
    pub address: IpAddr,
    /// Where it really listens.
    pub listen: SocketAddr,
    /// Its host name.
    pub hostname: String,
    /// The minor version of Talos 1.
    pub minor: u8,
    /// Its cards' addresses.
    pub macs: Vec<Mac>,
    /// How long each step of a boot takes.
    pub step: Duration,
    /// How much longer etcd takes to join a cluster, during which it can be bootstrapped instead.
    pub joining: Duration,
    /// How far ahead its clock is until it has synchronised.
    pub clock_ahead: Duration,
}

impl Options {
    /// Talos 1.12 on its usual port.
    pub fn at(address: IpAddr) -> Self {
        Self {
            address,
            listen: (address, Endpoint::TALOS_PORT).into(),
            hostname: format!("talos-{}", address.to_string().replace(['.', ':'], "-")),
            minor: 12,
            macs: vec![Mac(vec![0x52, 0x54, 0, 0x12, 0x34, 0x56])],
            step: Duration::from_millis(100),
            joining: Duration::ZERO,
            clock_ahead: Duration::ZERO,
        }
    }
}

/// How far a node has come. Each phase follows the one before.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Phase {
    /// Nothing listens.
    Off,
    /// The kernel starts, and nothing listens yet.
    Starting,
    /// It has no config, and takes one from anybody.
    Maintenance,
    /// It has accepted a config, and the maintenance API is about to close.
    Accepted,
    /// Nothing listens. A worker stays here until a control plane gives it a certificate.
    Switching,
    /// The API is up, but the config is not taken up and /var is not mounted.
    Loading,
    /// The container runtime is not up.
    AwaitingRuntime,
    /// The clock is not synchronised.
    AwaitingTime,
    /// etcd waits to join or to be bootstrapped.
    Preparing,
    /// etcd runs, and is not healthy yet.
    Joined,
    /// Everything runs.
    Running,
    /// It has been told to reboot, and still answers.
    Stopping,
}

pub struct Node {
    pub options: Options,
    pub phase: Phase,
    /// When the phase may end.
    pub due: Instant,
    /// Counts the times that it has dropped every connection.
    pub generation: u64,
    /// On disk.
    pub config: Option<MachineConfig>,
    /// On disk: the number of the cluster that its etcd belongs to.
    pub cluster: Option<usize>,
    /// In memory: it has been told to found a cluster.
    pub ordered: bool,
    /// It stays in this phase, whatever is due.
    pub held: Option<Phase>,
    /// Its etcd service shows as failed, with these words.
    pub etcd_failure: Option<&'static str>,
}

impl Node {
    pub fn new(options: Options) -> Self {
        let (phase, due) = (Phase::Off, Instant::now());
        let (config, cluster, held) = (None, None, None);
        Self {
            options,
            phase,
            due,
            generation: 0,
            config,
            cluster,
            ordered: false,
            held,
            etcd_failure: None,
        }
    }

    pub fn enter(&mut self, phase: Phase) {
        if phase <= Phase::Starting || phase == Phase::Switching {
            self.generation += 1;
            self.ordered = false;
        }
        (self.phase, self.due) = (phase, Instant::now() + self.options.step);
    }

    pub fn in_maintenance(&self) -> bool {
        matches!(self.phase, Phase::Maintenance | Phase::Accepted)
    }

    pub fn is_configured(&self) -> bool {
        self.phase >= Phase::Loading
    }

    pub fn setting(&self, path: &str) -> Option<&str> {
        self.config.as_ref()?.main()?.text_at(path)
    }

    /// What its config makes it.
    pub fn role(&self) -> Role {
        match self.setting("machine.type") {
            None => Role::Unknown,
            Some("init") => Role::Init,
            Some("controlplane") => Role::ControlPlane,
            Some(_) => Role::Worker,
        }
    }

    pub fn is_control_plane(&self) -> bool {
        matches!(self.role(), Role::Init | Role::ControlPlane)
    }

    /// Whether both have the same CA.
    pub fn is_kin(&self, other: &Self) -> bool {
        self.setting("machine.ca.crt") == other.setting("machine.ca.crt")
    }

    /// The cluster that its etcd serves now.
    pub fn serving(&self) -> Option<usize> {
        self.cluster.filter(|_| self.phase == Phase::Running)
    }

    pub fn stage(&self) -> Stage {
        match self.phase {
            Phase::Maintenance => Stage::Maintenance,
            Phase::Running => Stage::Running,
            Phase::Stopping => Stage::Rebooting,
            _ => Stage::Booting,
        }
    }

    pub fn vips(&self) -> Vec<IpAddr> {
        self.config.as_ref().map(MachineConfig::vips).unwrap_or_default()
    }

    /// Its etcd member's id, which is new in each cluster.
    pub fn member_id(&self, index: usize) -> u64 {
        (self.cluster.unwrap_or_default() as u64 + 1) << 32 | index as u64
    }
}
