//! What keeps the simulator honest: the real client works against it.

use tinplate_talos_sim::{Event, Phase};

use super::site::{ReceivedConfig, Site};
use crate::fixture::Fixture;

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn talosctl_takes_a_simulated_node_from_maintenance_to_a_cluster() {
    let fixture = &Fixture::new();
    for minor in [8, 12, 13, 14] {
        let Some(site) = Site::new(fixture, &[minor, minor]) else { return };
        let assert_says = |script: &str, words: &str| {
            let text = site.sh(script);
            assert!(text.contains(words), "1.{minor}: {script} gave no {words:?}:\n{text}");
        };
        let assert_refused = |script: &str, words: &str| {
            let text = site.try_sh(script).expect_err(script);
            assert!(text.contains(words), "1.{minor}: {script} gave no {words:?}:\n{text}");
        };
        for node in 0..2 {
            site.lan.boot(node);
            site.wait_for_phase(node, Phase::Maintenance);
        }
        match minor {
            ..=12 => assert_refused("talosctl version -i -n $N0", "Unimplemented"),
            _ => assert_says("talosctl version -i -n $N0", &format!("v1.{minor}.0")),
        }
        assert_says(
            "talosctl get machinestatus machine -i -n $N0 -o 'jsonpath={.spec.stage}'",
            "maintenance",
        );
        let wrong = format!("{}=", "A".repeat(43));
        assert_refused(
            &format!(
                "talosctl apply-config -i -n $N0 --cert-fingerprint {wrong} -f controlplane.yaml"
            ),
            "handshake",
        );
        // The fingerprint is the one that our own client reports.
        let ours = site.fails(
            site.apply(0, "controlplane.yaml").set("CERT_FINGERPRINT", &wrong),
            &["fingerprint"],
        );
        let fingerprint = &ours.last_line().split_once("fingerprint ").unwrap().1[..44];
        site.sh(&format!(
            "talosctl apply-config -i -n $N0 --cert-fingerprint {fingerprint} -f controlplane.yaml"
        ));
        site.sh("talosctl apply-config -i -n $N1 -f worker.yaml; talosctl config endpoint $N0; talosctl config node $N0");
        let config = site.text("controlplane.yaml");
        assert_eq!(site.configs_received(0), [ReceivedConfig { config, by_mutual_tls: false }]);
        site.wait_for_phase(0, Phase::Preparing);
        site.wait_for_phase(1, Phase::Running);

        assert_says("talosctl version -n $N0,$N1", &site.address(1).to_string());
        assert_says("talosctl service", "Preparing");
        site.sh("talosctl apply-config -f controlplane.yaml; talosctl bootstrap");
        site.wait_for_phase(0, Phase::Running);
        assert_refused("talosctl bootstrap", "AlreadyExists");
        assert_refused("talosctl bootstrap -n $N1", "control plane");
        assert_refused("talosctl version -e $N1", "PermissionDenied");
        assert_says("talosctl etcd members", &format!("https://{}:2380", site.address(0)));
        assert_says("talosctl etcd status", "100000000");
        assert_says("talosctl ls /var/lib/etcd", "member");
        assert_says("talosctl kubeconfig -", "admin@test");
        assert_says("talosctl get machinestatus -n $N1 -o yaml", "running");
        assert_says(
            "talosctl config new reader-$N0 --roles os:reader --crt-ttl 1h; talosctl --talosconfig reader-$N0 config info",
            "os:reader",
        );
        if minor >= 12 {
            assert_refused(
                "talosctl --talosconfig reader-$N0 -e $N0 -n $N0 kubeconfig -",
                "not authorized",
            );
        }
    }
}

/// Without this, the tests that there is never a second cluster could not fail.
#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn a_simulated_node_founds_a_second_cluster_when_it_is_told_to() {
    let fixture = &Fixture::new();
    let Some(site) = Site::new(fixture, &[12, 12]) else { return };
    site.boot_control_planes(&[0, 1]);
    site.lan.hold(1, Some(Phase::Preparing));
    site.sh("talosctl -e $N0 -n $N0 bootstrap");
    site.wait_for_phase(0, Phase::Running);
    site.sh("talosctl -e $N1 -n $N1 bootstrap");
    site.lan.hold(1, None);
    site.wait_for_phase(1, Phase::Running);
    assert_eq!(site.count(&Event::Founded { rival: true }), 1);
    site.fails(site.bootstrap(0, &[0, 1]), &["there are two clusters"]);
}
