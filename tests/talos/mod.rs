//! The Talos actions against simulated nodes, and both against the real talosctl.

mod apply;
mod bootstrap;
mod chaos;
mod credentials;
mod patches;
mod talosctl;
mod templates;
mod wait;

use std::net::IpAddr;
use std::path::PathBuf;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU8, Ordering};
use std::time::{Duration, Instant};

use tinplate_rig::{ActionRun, Finished, conda};
use tinplate_talos_sim::{Event, Lan, Options, Phase};

use crate::fixture::Fixture;

/// The last byte of each site's VIP, which is also its cluster's endpoint.
const VIP: usize = 99;

/// Blank nodes on loopback addresses of their own, and the files that `talosctl gen` makes for
/// them: secrets.yaml, controlplane.yaml, worker.yaml and talosconfig.
pub struct Site<'a> {
    pub fixture: &'a Fixture,
    pub lan: Lan,
    subnet: [u8; 3],
    talosctl: PathBuf,
}

impl<'a> Site<'a> {
    /// One node for each minor version in `minors`.
    pub fn new(fixture: &'a Fixture, minors: &[u8]) -> Option<Self> {
        Self::with(fixture, minors, 0, |options| options)
    }

    pub fn with(
        fixture: &'a Fixture,
        minors: &[u8],
        seed: u64,
        change: impl Fn(Options) -> Options,
    ) -> Option<Self> {
        static SITES: AtomicU8 = AtomicU8::new(0);
        // Making them takes seconds.
        static SECRETS: OnceLock<String> = OnceLock::new();
        let talosctl = conda::programs(&["talosctl=1.12.6"]).unwrap()?;
        let subnet =
            [127, (std::process::id() % 250) as u8 + 1, SITES.fetch_add(1, Ordering::Relaxed)];
        let options = (1..).zip(minors).map(|(last, minor)| {
            let usual = Options::at([subnet[0], subnet[1], subnet[2], last].into());
            change(Options { minor: *minor, step: Duration::from_millis(30), ..usual })
        });
        let site = Self { fixture, lan: Lan::new(options, seed).unwrap(), subnet, talosctl };
        fixture.put(
            "secrets.yaml",
            SECRETS.get_or_init(|| site.sh("talosctl gen secrets --force; cat secrets.yaml")),
        );
        let vip = site.address(VIP);
        fixture.put("vip.yaml", format!("machine: {{network: {{interfaces: [{{interface: eth0, dhcp: true, vip: {{ip: {vip}}}}}]}}}}"));
        site.generate(&format!("https://{vip}:6443 --config-patch-control-plane @vip.yaml"));
        Some(site)
    }

    /// Makes the configs anew, for an endpoint and with more flags.
    pub fn generate(&self, arguments: &str) {
        self.sh(&format!(
            "talosctl gen config --force --with-secrets secrets.yaml test {arguments}"
        ));
    }

    pub fn address(&self, node: usize) -> IpAddr {
        [self.subnet[0], self.subnet[1], self.subnet[2], node as u8 + 1].into()
    }

    pub fn list(&self, nodes: &[usize]) -> String {
        nodes.iter().map(|node| self.address(*node).to_string()).collect::<Vec<_>>().join(",")
    }

    /// A shell with talosctl, where `$N0`, `$N1` and `$N2` are nodes.
    pub fn try_sh(&self, script: &str) -> Result<String, String> {
        let nodes: String = (0..3).map(|node| format!(" N{node}={}", self.address(node))).collect();
        let script = format!(
            "export PATH={:?}:$PATH HOME=$PWD TALOSCONFIG=talosconfig{nodes}\n{script}",
            self.talosctl
        );
        let finished = Finished::from(self.fixture.shell(&script).output());
        let stdout = finished.log.trim().to_owned();
        if finished.code == Some(0) { Ok(stdout) } else { Err(stdout) }
    }

    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        self.try_sh(script).unwrap_or_else(|log| panic!("{script}\n{log}"))
    }

    pub fn text(&self, name: &str) -> String {
        String::from_utf8(self.fixture.get(name)).unwrap()
    }

    /// An action that is aimed at `node`.
    pub fn action(&self, name: &str, node: usize) -> ActionRun {
        let run =
            self.fixture.action(name).set("TIMEOUT_SECONDS", "120").set("TEXT_LOGGING", "true");
        run.set("TALOS_ENDPOINT", self.address(node).to_string())
    }

    pub fn apply(&self, node: usize, config: &str) -> ActionRun {
        self.action("talos-apply", node).set("MACHINE_CONFIG", config)
    }

    /// talos-bootstrap, with the first of `planes` as the bootstrap node.
    pub fn bootstrap(&self, node: usize, planes: &[usize]) -> ActionRun {
        let run = self.action("talos-bootstrap", node).set("TALOSCONFIG", "talosconfig");
        run.set("BOOTSTRAP_NODE", self.list(&planes[..1]))
            .set("CONTROL_PLANE_NODES", self.list(planes))
    }

    /// Every log goes through here, and must hold no key or token.
    #[track_caller]
    pub fn checked(&self, finished: Finished) -> Finished {
        let secrets = self.text("secrets.yaml");
        let values =
            secrets.split_whitespace().filter(|word| word.len() > 20 && !word.ends_with(':'));
        // The first is how every PEM block starts in base64.
        for secret in
            ["LS0tLS1CRUdJTi", "PRIVATE KEY"].into_iter().chain(values.map(|it| &it[..20]))
        {
            assert!(!finished.log.contains(secret), "a secret is in:\n{}", finished.log);
        }
        finished
    }

    #[track_caller]
    pub fn ok(&self, run: ActionRun) -> Finished {
        self.checked(run.succeeds())
    }

    #[track_caller]
    pub fn fails(&self, run: ActionRun, words: &[&str]) -> Finished {
        self.checked(run.fails_with(words))
    }

    #[track_caller]
    pub fn reach(&self, node: usize, phase: Phase) {
        let deadline = Instant::now() + Duration::from_secs(60);
        while self.lan.phase(node) != phase {
            assert!(
                Instant::now() < deadline,
                "node {node} is {:?}, not {phase:?}",
                self.lan.phase(node)
            );
            std::thread::sleep(Duration::from_millis(5));
        }
        // It listens from its next tick.
        std::thread::sleep(Duration::from_millis(50));
    }

    /// Boots control planes with their config, up to waiting for a cluster.
    pub fn prepare(&self, nodes: &[usize]) {
        nodes
            .iter()
            .for_each(|node| self.lan.boot_with(*node, &self.text("controlplane.yaml")).unwrap());
        nodes.iter().for_each(|node| self.reach(*node, Phase::Preparing));
    }

    /// The configs that `node` was sent, and whether by mutual TLS.
    pub fn received(&self, node: usize) -> Vec<(String, bool)> {
        let received = |(index, event)| match event {
            Event::Received { config, mutual } if index == node => Some((config, mutual)),
            _ => None,
        };
        self.lan.events().into_iter().filter_map(received).collect()
    }

    pub fn count(&self, wanted: &Event) -> usize {
        self.lan.events().iter().filter(|(_, event)| event == wanted).count()
    }

    /// Asserts how many clusters were founded, that none was a rival, and that no VIP was dialled.
    #[track_caller]
    pub fn assert_founded(&self, count: usize) {
        assert_eq!(self.count(&Event::Founded { rival: true }), 0, "a second cluster was founded");
        assert_eq!(self.count(&Event::Founded { rival: false }), count);
        assert_eq!(self.count(&Event::Dialled(self.address(VIP))), 0, "the VIP was dialled");
    }
}
