//! One template on five machines, in any order, with restarts and cuts at seeded random points.
//!
//! The seed decides the order, the delays and which calls fail. Scheduling still varies.

use std::time::Duration;

use tinplate_rig::Finished;
use tinplate_talos_sim::{Event, Faults, Options, Phase};

use super::Site;
use crate::fixture::Fixture;

const PLANES: [usize; 3] = [0, 1, 2];
const SEEDS: u64 = 24;

/// The second task of the standalone template. It may be killed and handed out again.
fn workflow(site: &Site, node: usize, random: &mut fastrand::Rng) {
    let config = if PLANES.contains(&node) { "controlplane.yaml" } else { "worker.yaml" };
    let actions: [&dyn Fn() -> tinplate_rig::ActionRun; 3] = [
        &|| site.action("wait-for-endpoint", node),
        &|| site.apply(node, config).set("TALOSCONFIG", "controlplane.yaml"),
        &|| site.bootstrap(node, &PLANES).set("KUBECONFIG_OUTPUT", "kubeconfig"),
    ];
    for action in actions {
        if random.u8(..4) == 0 {
            let mut doomed = action().spawn().unwrap();
            std::thread::sleep(Duration::from_millis(random.u64(..400)));
            doomed.kill().unwrap();
            site.checked(Finished::from(doomed.wait_with_output()));
        }
        site.ok(action());
    }
}

/// Gives the number of faults.
fn scenario(seed: u64) -> usize {
    let (fixture, mut random) = (Fixture::new(), fastrand::Rng::with_seed(seed));
    let minors = [8 + (seed % 7) as u8; 5];
    let step = Duration::from_millis(random.u64(10..120));
    // A node that joined at once would leave no time to bootstrap it by mistake.
    let joining = Duration::from_millis(random.u64(..2500));
    let Some(site) =
        Site::with(&fixture, &minors, seed, |options| Options { step, joining, ..options })
    else {
        return usize::MAX;
    };
    site.lan.set_faults(Faults { cut: 0.04, restart: 0.02 });
    let provision = |nodes: &[usize], random: &mut fastrand::Rng| {
        std::thread::scope(|scope| {
            for node in nodes.iter().copied() {
                let (site, mut random) = (&site, random.fork());
                scope.spawn(move || {
                    std::thread::sleep(Duration::from_millis(random.u64(..1000)));
                    site.lan.boot(node);
                    workflow(site, node, &mut random);
                });
            }
        });
        (0..5).for_each(|node| site.reach(node, Phase::Running));
    };
    provision(&[0, 1, 2, 3, 4], &mut random);
    // The first node is imaged anew, while the others restart and repeat their workflows.
    site.lan.reimage(0);
    provision(&[0, 1, 2, random.usize(3..5)], &mut random);
    site.assert_founded(1);
    assert_eq!(PLANES.map(|node| site.lan.cluster(node)), [Some(0); 3], "seed {seed}");
    site.count(&Event::Fault)
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn three_control_planes_and_two_workers_always_end_as_one_cluster() {
    let faults = std::thread::scope(|scope| {
        let start = |seed| {
            std::thread::Builder::new()
                .name(format!("seed {seed}"))
                .spawn_scoped(scope, move || scenario(seed))
        };
        let scenarios: Vec<_> = (0..SEEDS).map(|seed| start(seed).unwrap()).collect();
        scenarios.into_iter().map(|it| it.join().unwrap()).fold(0, usize::saturating_add)
    });
    assert!(faults > 2 * SEEDS as usize, "only {faults} faults were injected");
}
