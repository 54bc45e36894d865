//! One template on five machines, in any order, with kills, restarts and cut connections.
//!
//! A seed fixes a [`Schedule`]: when each machine starts, and which actions are killed and when. It
//! also seeds the simulator's faults, although which call one of them hits depends on the order in
//! which the calls arrive. A failure names its seed, and `TINPLATE_TEST_SEED` runs that one alone.

use std::time::Duration;

use fastrand::Rng;
use tinplate_rig::{ActionRun, Finished};
use tinplate_talos_sim::{Event, Faults, NodeOptions, Phase};

use super::site::Site;
use crate::fixture::Fixture;
use crate::random::{chosen_seed, one_in};

const NODE_COUNT: usize = 5;
const CONTROL_PLANES: [usize; 3] = [0, 1, 2];
const SEED_COUNT: u64 = 24;

/// All that the test does at random, drawn before anything runs.
#[derive(Debug)]
struct Schedule {
    /// The minor version of Talos on every node.
    minor: u8,
    /// How long a node stays in each phase of its boot.
    step: Duration,
    /// How long a node takes to join. One that joined at once would leave no time to bootstrap it
    /// by mistake.
    joining: Duration,
    /// Every machine is provisioned.
    first_round: Vec<WorkflowRun>,
    /// The first node is imaged anew, while the other control planes and a worker restart and
    /// repeat their workflows.
    second_round: Vec<WorkflowRun>,
}

/// One run of the workflow on one machine.
#[derive(Debug)]
struct WorkflowRun {
    node: usize,
    /// How long after the round's start the machine is switched on.
    delay: Duration,
    /// For each action, how long it runs before it is killed and handed out again, if it is.
    kills: [Option<Duration>; 3],
}

impl Schedule {
    fn from_seed(seed: u64) -> Self {
        let random = &mut Rng::with_seed(seed);
        let step = Duration::from_millis(random.u64(10..120));
        let joining = Duration::from_millis(random.u64(..2500));
        let first_round = (0..NODE_COUNT).map(|node| WorkflowRun::draw(node, random)).collect();
        let worker = random.usize(CONTROL_PLANES.len()..NODE_COUNT);
        let repeating = CONTROL_PLANES.into_iter().chain([worker]);
        let second_round = repeating.map(|node| WorkflowRun::draw(node, random)).collect();
        // The seeds take the versions from 1.8 to 1.14 in turn.
        let minor = 8 + (seed % 7) as u8;
        Self { minor, step, joining, first_round, second_round }
    }
}

impl WorkflowRun {
    fn draw(node: usize, random: &mut Rng) -> Self {
        let mut random = random.fork();
        let delay = Duration::from_millis(random.u64(..1000));
        let kills = std::array::from_fn(|_| {
            one_in(&mut random, 4).then(|| Duration::from_millis(random.u64(..400)))
        });
        Self { node, delay, kills }
    }

    /// Boots the machine, and runs the second task of the standalone template on it. The sleeps
    /// await nothing: they are the schedule.
    fn perform(&self, site: &Site) {
        let node = self.node;
        let is_control_plane = CONTROL_PLANES.contains(&node);
        let config = if is_control_plane { "controlplane.yaml" } else { "worker.yaml" };
        let actions: [&dyn Fn() -> ActionRun; 3] = [
            &|| site.action("wait-for-endpoint", node),
            &|| site.apply(node, config).set("TALOSCONFIG", "controlplane.yaml"),
            &|| site.bootstrap(node, &CONTROL_PLANES).set("KUBECONFIG_OUTPUT", "kubeconfig"),
        ];
        std::thread::sleep(self.delay);
        site.lan.boot(node);
        for (action, kill) in actions.into_iter().zip(self.kills) {
            if let Some(lifetime) = kill {
                let mut child = action().spawn().unwrap();
                std::thread::sleep(lifetime);
                child.kill().unwrap();
                site.assert_no_secrets(Finished::from(child.wait_with_output()));
            }
            site.ok(action());
        }
    }
}

/// Performs `runs` side by side, and waits until every node is running.
fn provision(site: &Site, seed: u64, runs: &[WorkflowRun]) {
    std::thread::scope(|scope| {
        for run in runs {
            // A panic prints its thread's name.
            let thread = std::thread::Builder::new().name(format!("seed {seed}: {run:?}"));
            thread.spawn_scoped(scope, || run.perform(site)).unwrap();
        }
    });
    for node in 0..NODE_COUNT {
        site.wait_for_phase(node, Phase::Running);
    }
}

/// Asserts that the schedule of `seed` ends in one cluster. Returns the number of faults that the
/// simulator injected, or `None` if the test is skipped.
fn run_schedule(seed: u64) -> Option<usize> {
    let Schedule { minor, step, joining, first_round, second_round } = Schedule::from_seed(seed);
    let fixture = Fixture::new();
    let with_timing = |options| NodeOptions { step, joining, ..options };
    let site = Site::with(&fixture, &[minor; NODE_COUNT], seed, with_timing)?;
    site.lan.set_faults(Faults { cut: 0.04, restart: 0.02 });

    provision(&site, seed, &first_round);
    site.lan.reimage(0);
    provision(&site, seed, &second_round);

    site.assert_founded(1);
    assert_eq!(CONTROL_PLANES.map(|node| site.lan.cluster(node)), [Some(0); 3], "seed {seed}");
    Some(site.count(&Event::Fault))
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn three_control_planes_and_two_workers_always_end_as_one_cluster() {
    if let Some(seed) = chosen_seed() {
        run_schedule(seed);
        return;
    }
    // The schedules mostly wait, so all of them run at once.
    let faults: Option<usize> = std::thread::scope(|scope| {
        let mut threads = Vec::new();
        for seed in 0..SEED_COUNT {
            let thread = std::thread::Builder::new().name(format!("seed {seed}"));
            threads.push(thread.spawn_scoped(scope, move || run_schedule(seed)).unwrap());
        }
        threads.into_iter().map(|thread| thread.join().unwrap()).sum()
    });
    let Some(faults) = faults else { return };
    assert!(faults > 2 * SEED_COUNT as usize, "only {faults} faults were injected");
}
