//! talos-credentials, with talosctl as the judge of what it writes.

use tinplate_rig::ActionRun;
use tinplate_talos_sim::Phase;

use super::site::{Site, VIP};
use crate::fixture::Fixture;
use crate::poll::wait_until;

/// talos-credentials, set to take its CA from `file` by `variable`, and to write the file `issued`.
fn issue(site: &Site, variable: &str, file: &str) -> ActionRun {
    site.fixture
        .action("talos-credentials")
        .set("TEXT_LOGGING", "1")
        .set(variable, file)
        .set("OUTPUT", "issued")
}

/// What talosctl reads in the file `issued`.
fn info(site: &Site) -> serde_json::Value {
    serde_json::from_str(&site.sh("talosctl --talosconfig issued config info -o json")).unwrap()
}

/// The endpoints in the file `issued`, with commas between them.
fn endpoints(site: &Site) -> String {
    let all = info(site)["endpoints"].as_array().unwrap().clone();
    all.iter().map(|endpoint| endpoint.as_str().unwrap()).collect::<Vec<_>>().join(",")
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn vips_are_left_out_in_every_spelling_with_no_node_at_hand() {
    let fixture = &Fixture::new();
    let Some(site) = Site::new(fixture, &[]) else { return };
    fixture.put("vips", "machine: {network: {interfaces: [
              {interface: a, addresses: [192.0.2.1/24], vip: {ip: 192.0.2.51}, vlans: [{vlanId: 1, vip: {ip: '2001:DB8:0::52'}}]},
              {interface: b, vip: {ip: 127.0.0.1}}]}}\n\
            ---\n{apiVersion: v1alpha1, kind: Layer2VIPConfig, name: 192.0.2.53, link: a}\n\
            ---\n{apiVersion: v1alpha1, kind: HCloudVIPConfig, name: 192.0.2.54, link: a, apiToken: t}");
    site.generate_configs("https://192.0.2.51:6443 --config-patch-control-plane @vips");
    let offline = || issue(&site, "MACHINE_CONFIG", "controlplane.yaml");
    let all = "192.0.2.51 [2001:db8::52]:50000 192.0.2.53:50000 https://192.0.2.54 localhost 192.0.2.1 2001:db8::2 192.0.2.3:7 192.0.2.1 192.0.2.70 192.0.2.80";
    site.ok(offline()
        .set("TALOS_ENDPOINTS", all)
        .set("EXCLUDE_ENDPOINTS", "192.0.2.64/28,192.0.2.80"));
    assert_eq!(endpoints(&site), "192.0.2.1,2001:db8::2,192.0.2.3:7");
    assert_eq!(site.sh("stat -c %a issued"), "600");

    // The generated file of a cluster whose upgrades fail.
    site.sh("talosctl config endpoint 192.0.2.51 192.0.2.2");
    site.ok(offline().set("TALOSCONFIG", "talosconfig"));
    assert_eq!(endpoints(&site), "192.0.2.2");
    site.ok(issue(&site, "TALOSCONFIG", "controlplane.yaml")
        .set("MACHINE_CONFIG", "worker.yaml")
        .set("TALOS_ENDPOINTS", "192.0.2.51,192.0.2.3"));
    assert_eq!(endpoints(&site), "192.0.2.3");
    site.ok(issue(&site, "TALOSCONFIG", "secrets.yaml").set("TALOS_ENDPOINTS", "192.0.2.3"))
        .assert_logged(&["VIPs are not known"]);
    site.ok(offline());
    assert_eq!(endpoints(&site), "192.0.2.1");
    site.fails(offline().set("TALOS_ENDPOINTS", "192.0.2.51"), &["no real node address"]);
    site.fails(offline().set("ROLES", "root"), &["ROLES", "os:reader"]);
    site.fails(offline().set("TTL", "0"), &["TTL"]);
    site.fails(issue(&site, "MACHINE_CONFIG", "worker.yaml"), &["no credentials"]);
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn talosctl_works_with_issued_credentials_and_no_further_than_their_roles() {
    let fixture = &Fixture::new();
    let Some(site) = Site::new(fixture, &[12]) else { return };
    site.boot_control_planes(&[0]);
    for (variable, file) in [
        ("MACHINE_CONFIG", "controlplane.yaml"),
        ("TALOSCONFIG", "secrets.yaml"),
        ("TALOS_CONFIG", "talosconfig"),
    ] {
        let run = || issue(&site, variable, file).set("TALOS_ENDPOINTS", site.addresses(&[0]));
        site.ok(run().set("ROLES", "reader, os:etcd:backup os:operator").set("TTL", "1h31m"));
        let read = info(&site);
        assert_eq!(
            read["roles"],
            serde_json::json!(["os:etcd:backup", "os:operator", "os:reader"])
        );
        assert_eq!(read["certTTL"], "1 hour from now");
        site.sh("talosctl --talosconfig issued -n $N0 service");
        assert!(
            site.try_sh("talosctl --talosconfig issued -n $N0 kubeconfig -")
                .unwrap_err()
                .contains("not authorized")
        );
        site.fails(site.bootstrap(0, &[0]).set("TALOSCONFIG", "issued"), &["os:admin"]);

        site.ok(run()
            .set("OUTPUT_FORMAT", "secret")
            .set("SECRET_NAMESPACE", "no")
            .set("OUTPUT", "secret"));
        assert!(site.text("secret").contains("  name: talosconfig\n  namespace: \"no\"\n"));
        site.sh("sed -n 's/^  talosconfig: //p' secret | base64 -d >issued; talosctl --talosconfig issued -n $N0 kubeconfig -");
    }
    // OpenSSL reads the certificate as one for clients only.
    let text = site.sh("sed -n 's/.* ca: //p' issued | base64 -d >ca; sed -n 's/.* crt: //p' issued | base64 -d >crt
            openssl verify -purpose sslclient -CAfile ca crt; openssl x509 -in crt -noout -ext extendedKeyUsage");
    assert!(text.ends_with("  TLS Web Client Authentication"), "{text}");
    site.ok(issue(&site, "MACHINE_CONFIG", "controlplane.yaml")
        .set("TALOS_ENDPOINTS", "192.0.2.1")
        .set("TTL", "1"));
    wait_until("the certificate has expired", || {
        let script = "sed -n 's/.* crt: //p' issued | base64 -d >crt
            openssl x509 -in crt -noout -checkend 0 || true";
        site.sh(script).contains("Certificate will expire")
    });
    site.fails(
        site.bootstrap(0, &[0]).set("TALOSCONFIG", "issued"),
        &["expired at", "talos-credentials"],
    );
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn a_ca_with_an_ecdsa_or_rsa_key_issues_credentials_too() {
    let fixture = &Fixture::new();
    let Some(site) = Site::new(fixture, &[12]) else { return };
    for key in ["ecparam -genkey -name prime256v1 -noout", "genrsa -traditional 2048"] {
        site.sh(&format!(
            "openssl {key} >ca.key; openssl req -x509 -key ca.key -subj /O=talos -out ca.crt
                 talosctl machineconfig patch controlplane.yaml -o own.yaml -p \"machine: {{ca: {{crt: $(base64 -w0 ca.crt), key: $(base64 -w0 ca.key)}}}}\""
        ));
        site.lan.boot_with(0, &site.text("own.yaml")).unwrap();
        site.wait_for_phase(0, Phase::Preparing);
        site.ok(
            issue(&site, "MACHINE_CONFIG", "own.yaml").set("TALOS_ENDPOINTS", site.addresses(&[0]))
        );
        site.sh("talosctl --talosconfig issued -n $N0 service");
    }
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn a_talosconfig_that_lists_only_the_vip_is_mended_from_a_live_node() {
    let fixture = &Fixture::new();
    for minor in [8, 14] {
        let Some(site) = Site::new(fixture, &[minor; 4]) else { return };
        site.boot_control_planes(&[0, 1, 2]);
        site.lan.boot_with(3, &site.text("worker.yaml")).unwrap();
        site.ok(site.bootstrap(0, &[0, 1, 2]));
        for node in 0..4 {
            site.wait_for_phase(node, Phase::Running);
        }
        site.sh(&format!("talosctl config endpoint {}", site.address(VIP)));
        site.ok(issue(&site, "TALOSCONFIG", "talosconfig")).assert_logged(&["which is a VIP"]);
        assert_eq!(endpoints(&site), site.addresses(&[0, 1, 2]));
        assert_eq!(info(&site)["context"], "admin@test");
        // As in an upgrade of the VIP's holder.
        site.lan.power_off(0);
        site.sh("talosctl --talosconfig issued -n $N1 etcd members");

        // The VIP came from a patch, so that only the nodes know of it.
        site.generate_configs("https://192.0.2.1:6443");
        let both = issue(&site, "MACHINE_CONFIG", "controlplane.yaml")
            .set("TALOS_ENDPOINT", site.addresses(&[2]));
        site.ok(both.set("TALOS_ENDPOINTS", site.addresses(&[VIP, 1])));
        assert_eq!(endpoints(&site), site.addresses(&[1]));
        site.fails(
            issue(&site, "TALOSCONFIG", "talosconfig").set("TALOS_ENDPOINTS", site.addresses(&[3])),
            &["name a control plane"],
        );
    }
}
