//! wait-for-endpoint against ports, web servers and simulated nodes.

use std::net::TcpListener;

use tinplate_rig::{ActionRun, Nginx};
use tinplate_talos_sim::Phase;

use super::site::Site;
use crate::fixture::Fixture;
use crate::process::Running;

fn wait(fixture: &Fixture, endpoint: &str, until: &str) -> ActionRun {
    fixture
        .action("wait-for-endpoint")
        .set("ENDPOINT", endpoint)
        .set("UNTIL", until)
        .set("TIMEOUT_SECONDS", "60")
}

/// Asserts that `run` waits with `words` in its log, and succeeds after `change`. What `change`
/// returns, such as a listener, lives until then and is handed back.
#[track_caller]
fn waits_until<T>(run: ActionRun, words: &str, change: impl FnOnce() -> T) -> T {
    let mut running = Running::start(run);
    running.wait_for_line(&["waiting: ", words]);
    let kept = change();
    running.wait().assert_succeeded();
    kept
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn ports_and_urls_are_waited_for_until_they_are_up_or_down() {
    let fixture = &Fixture::new();
    let port = tinplate_vm::process::free_port().unwrap();
    let nginx = Nginx::start(fixture, "").unwrap();
    let tcp = format!("localhost:{port}");
    let url = nginx.url("file?token=private");
    let listener = waits_until(wait(fixture, &format!("{tcp} {url}"), "up"), "status 404", || {
        fixture.put("file", "");
        TcpListener::bind(("127.0.0.1", port)).unwrap()
    });
    waits_until(wait(fixture, &format!("tcp://{tcp}"), "DOWN"), "it is open", || drop(listener));
    wait(fixture, &nginx.url("absent"), "up").set("HTTP_STATUS", "401,404").succeeds();
    let late = wait(fixture, &format!("{url},{tcp}"), "up").set("TIMEOUT_SECONDS", "2");
    let late = late.fails_with(&["gave up", &tcp, "refuses the connection"]);
    assert!(!late.last_line().contains("http://") && !late.log.contains("private"), "{}", late.log);
    waits_until(wait(fixture, &url, "down"), "status 200", || drop(nginx));
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn a_server_whose_certificate_is_not_trusted_counts_as_neither_up_nor_down() {
    let fixture = &Fixture::new();
    fixture.put("file", "");
    fixture.certificate("server").unwrap();
    let secure = Nginx::start_tls(fixture, "server").unwrap();
    for until in ["up", "down"] {
        wait(fixture, &secure.url("file"), until)
            .set("TIMEOUT_SECONDS", "2")
            .fails_with(&["CA_CERT"]);
    }
    wait(fixture, &secure.url("file"), "up").set("CA_CERT", "server-ca.crt").succeeds();
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn an_endpoint_that_is_missing_or_does_not_suit_until_is_refused() {
    let fixture = &Fixture::new();
    let tcp = format!("localhost:{}", tinplate_vm::process::free_port().unwrap());
    wait(fixture, &tcp, "ready").fails_with(&["talos://"]);
    wait(fixture, "localhost", "up").fails_with(&["ENDPOINT", "needs a port"]);
    wait(fixture, "", "up").fails_with(&["ENDPOINT or TALOS_ENDPOINT"]);
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn whatever_else_answers_on_the_address_is_not_taken_for_talos() {
    let fixture = &Fixture::new();
    fixture.certificate("server").unwrap();
    let plain = Nginx::start(fixture, "").unwrap();
    let secure = Nginx::start_tls(fixture, "server").unwrap();
    for (nginx, words) in [(plain, "the TLS handshake fails"), (secure, "TLS")] {
        let talos = format!("talos://{}", nginx.url("").split('/').nth(2).unwrap());
        wait(fixture, &talos, "up").set("TIMEOUT_SECONDS", "2").fails_with(&[words]);
        wait(fixture, &talos, "down").succeeds();
    }
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn a_talos_node_is_followed_through_its_stages() {
    let fixture = &Fixture::new();
    for minor in [8, 14] {
        let Some(site) = Site::new(fixture, &[minor, minor]) else { return };
        let [plane, worker] = [0, 1].map(|node| format!("talos://{}", site.address(node)));
        let trusted =
            |node: &str, until| wait(fixture, node, until).set("TALOSCONFIG", "talosconfig");
        waits_until(wait(fixture, &plane, "maintenance"), "refuses", || site.lan.boot(0));
        wait(fixture, &plane, "running").fails_with(&["no credentials"]);
        // Talos calls itself ready in maintenance.
        site.fails(trusted(&plane, "ready").set("TIMEOUT_SECONDS", "2"), &["stage maintenance"]);
        waits_until(wait(fixture, &plane, "configured"), "no config", || {
            site.ok(site.apply(0, "controlplane.yaml"))
        });
        site.lan.boot_with(1, &site.text("worker.yaml")).unwrap();
        site.ok(trusted(&worker, "running"));
        site.fails(trusted(&plane, "running").set("TIMEOUT_SECONDS", "2"), &["stage booting"]);
        waits_until(trusted(&worker, "ready"), "nodeReady", || site.ok(site.bootstrap(0, &[0])));
        site.wait_for_phase(0, Phase::Running);
        waits_until(wait(fixture, &plane, "down"), "configured", || site.lan.power_off(0));
    }
}
