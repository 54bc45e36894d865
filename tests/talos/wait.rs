//! wait-for-endpoint.

use std::io::{BufRead, BufReader};
use std::net::TcpListener;

use tinplate_rig::{ActionRun, Nginx};
use tinplate_talos_sim::Phase;

use crate::bench::Bench;

fn wait(bench: &Bench, endpoint: &str, until: &str) -> ActionRun {
    bench
        .action("wait-for-endpoint")
        .set("ENDPOINT", endpoint)
        .set("UNTIL", until)
        .set("TIMEOUT_SECONDS", "60")
}

/// Asserts that `run` waits with `words` in its log, and succeeds after `change`.
#[track_caller]
fn waits_until<T>(run: ActionRun, words: &str, change: impl FnOnce() -> T) -> T {
    let mut child = run.spawn().unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines().map_while(Result::ok);
    assert!(
        lines.any(|line| line.contains("waiting: ") && line.contains(words)),
        "it never waited with {words:?}"
    );
    let kept = change();
    assert!(child.wait().unwrap().success(), "{:?}", lines.last());
    kept
}

rig_tests! {
    fn ports_and_urls_come_up_and_go_down(bench) {
        let port = tinplate_vm::process::free_port().unwrap();
        let nginx = Nginx::start(bench, "").unwrap();
        let (tcp, url) = (format!("localhost:{port}"), nginx.url("file?token=private"));
        let listener = waits_until(wait(bench, &format!("{tcp} {url}"), "up"), "status 404", || {
            bench.put("file", "");
            TcpListener::bind(("127.0.0.1", port)).unwrap()
        });
        waits_until(wait(bench, &format!("tcp://{tcp}"), "DOWN"), "it is open", || drop(listener));
        wait(bench, &nginx.url("absent"), "up").set("HTTP_STATUS", "401,404").succeeds();
        let late = wait(bench, &format!("{url},{tcp}"), "up").set("TIMEOUT_SECONDS", "2");
        let late = late.fails_with(&["gave up", &tcp, "refuses the connection"]);
        assert!(!late.last_line().contains("http://") && !late.log.contains("private"), "{}", late.log);
        waits_until(wait(bench, &url, "down"), "status 200", || drop(nginx));

        bench.certificate("server").unwrap();
        let secure = Nginx::start_tls(bench, "server").unwrap();
        for until in ["up", "down"] {
            wait(bench, &secure.url("file"), until).set("TIMEOUT_SECONDS", "2").fails_with(&["CA_CERT"]);
        }
        wait(bench, &secure.url("file"), "up").set("CA_CERT", "server-ca.crt").succeeds();
        wait(bench, &tcp, "ready").fails_with(&["talos://"]);
        wait(bench, "localhost", "up").fails_with(&["ENDPOINT", "needs a port"]);
        wait(bench, "", "up").fails_with(&["ENDPOINT or TALOS_ENDPOINT"]);
    }

    fn whatever_else_answers_on_the_address_is_not_taken_for_talos(bench) {
        bench.certificate("server").unwrap();
        let (plain, secure) = (Nginx::start(bench, "").unwrap(), Nginx::start_tls(bench, "server").unwrap());
        for (nginx, words) in [(plain, "the TLS handshake fails"), (secure, "TLS")] {
            let talos = format!("talos://{}", nginx.url("").split('/').nth(2).unwrap());
            wait(bench, &talos, "up").set("TIMEOUT_SECONDS", "2").fails_with(&[words]);
            wait(bench, &talos, "down").succeeds();
        }
    }

    fn a_talos_node_is_followed_through_its_stages(bench) {
        for minor in [8, 14] {
            let site = site!(bench, &[minor, minor]);
            let [plane, worker] = [0, 1].map(|node| format!("talos://{}", site.address(node)));
            let trusted = |node: &str, until| wait(bench, node, until).set("TALOSCONFIG", "talosconfig");
            waits_until(wait(bench, &plane, "maintenance"), "refuses", || site.lan.boot(0));
            wait(bench, &plane, "running").fails_with(&["no credentials"]);
            // Talos calls itself ready in maintenance.
            site.fails(trusted(&plane, "ready").set("TIMEOUT_SECONDS", "2"), &["stage maintenance"]);
            waits_until(wait(bench, &plane, "configured"), "no config", || site.ok(site.apply(0, "controlplane.yaml")));
            site.lan.boot_with(1, &site.text("worker.yaml")).unwrap();
            site.ok(trusted(&worker, "running"));
            site.fails(trusted(&plane, "running").set("TIMEOUT_SECONDS", "2"), &["stage booting"]);
            waits_until(trusted(&worker, "ready"), "nodeReady", || site.ok(site.bootstrap(0, &[0])));
            site.reach(0, Phase::Running);
            waits_until(wait(bench, &plane, "down"), "configured", || site.lan.power_off(0));
        }
    }
}
