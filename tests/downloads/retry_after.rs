//! Servers that ask for a wait.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use serde_json::json;
use tinplate_rig::scripted::{Reply, Request, Server};
use tinplate_rig::{ActionRun, Nginx, needs};

use super::filesystem::Filesystem;
use crate::fixture::Fixture;
use crate::process::Running;

/// The wait that the servers ask for.
const WAIT: Duration = Duration::from_secs(1);

/// Each way to ask for [`WAIT`]. The dates are far from this machine's clock.
fn refusals() -> [Reply; 2] {
    let until = Reply::new(503, "").with("Retry-After", "Sun, 06 Nov 1994 08:49:38 GMT");
    [
        Reply::new(429, "").with("Retry-After", "1"),
        until.with("Date", "Sun, 06 Nov 1994 08:49:37 GMT"),
    ]
}

/// A server that refuses the first request of one kind, and notes when each of that kind comes.
struct BusyServer {
    server: Server,
    arrivals: Arc<Mutex<Vec<Instant>>>,
}

impl BusyServer {
    /// `is_busy_for` chooses the kind, and `script` answers every request that is not refused.
    fn start(
        refusal: Reply,
        is_busy_for: impl Fn(&Request) -> bool + Send + Sync + 'static,
        script: impl Fn(&Request) -> Reply + Send + Sync + 'static,
    ) -> Self {
        let arrivals = Arc::new(Mutex::new(Vec::new()));
        let noted = arrivals.clone();
        let server = Server::start(move |request| {
            let mut noted = noted.lock().unwrap();
            if is_busy_for(request) {
                noted.push(Instant::now());
                if noted.len() == 1 {
                    return refusal.clone();
                }
            }
            script(request)
        });
        Self { server: server.unwrap(), arrivals }
    }

    /// Asserts that the refused request was not repeated before the wait was over.
    #[track_caller]
    fn assert_client_waited(&self, what: &str) {
        let arrivals = self.arrivals.lock().unwrap();
        let gap = arrivals[1] - arrivals[0];
        assert!(gap >= WAIT, "{what} was asked for again after {gap:?}");
    }
}

/// The first line of the log that holds `text`. The action is then stopped.
fn first_line_with(run: ActionRun, text: &str) -> String {
    let mut running = Running::start(run);
    let line = running.wait_for_line(&[text]);
    running.kill();
    line
}

/// The requests that a pull from a registry is made of.
#[derive(Clone, Copy, Debug, PartialEq)]
enum PullStep {
    Challenge,
    Token,
    Manifest,
    Blob,
    RestOfBlob,
    Checksums,
}

impl PullStep {
    fn of(request: &Request) -> Self {
        match &*request.target {
            path if path.starts_with("/token") => Self::Token,
            "/SUMS" => Self::Checksums,
            _ if request.header("authorization").is_none() => Self::Challenge,
            path if path.contains("/manifests/") => Self::Manifest,
            _ if request.header("range").is_none() => Self::Blob,
            _ => Self::RestOfBlob,
        }
    }
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn each_request_of_a_pull_waits_as_long_as_the_server_asks() {
    let fixture = Fixture::new();
    fixture.make_image(1);
    fixture.sh("sha256sum raw >SUMS; truncate -s 2M disk");
    let digest = format!("sha256:{}", fixture.sh("cut -c -64 SUMS"));
    let title = json!({"org.opencontainers.image.title": "raw"});
    let manifest = json!({"layers": [{"digest": digest, "annotations": title}]}).to_string();
    let [raw, sums] = ["raw", "SUMS"].map(|name| fixture.get(name));
    // The blob is cut once, so that its rest is a request of its own.
    let registry = move |request: &Request| {
        let realm = format!("Bearer realm=\"http://{}/token\"", request.header("host").unwrap());
        match PullStep::of(request) {
            PullStep::Token => Reply::new(200, r#"{"token": "t"}"#),
            PullStep::Checksums => Reply::new(200, &*sums),
            PullStep::Challenge => Reply::new(401, "").with("WWW-Authenticate", &realm),
            PullStep::Manifest => Reply::new(200, &*manifest),
            PullStep::Blob => Reply::ranged(request, &raw, Some("\"a\"")).cut_after(9999),
            PullStep::RestOfBlob => Reply::ranged(request, &raw, Some("\"a\"")),
        }
    };
    let steps = [
        PullStep::Token,
        PullStep::Manifest,
        PullStep::Blob,
        PullStep::RestOfBlob,
        PullStep::Checksums,
    ];
    for (step, refusal) in steps.into_iter().zip(refusals().into_iter().cycle()) {
        let is_step = move |request: &Request| PullStep::of(request) == step;
        let busy = BusyServer::start(refusal, is_step, registry.clone());
        let run = fixture.action("image2disk").set("IMG_CHECKSUM", busy.server.url("SUMS"));
        let run = run.set("IMG_URL", format!("oci://{}/os:v1", busy.server.address()));
        let finished = run.set("DEST_DISK", "disk").succeeds();
        busy.assert_client_waited(&format!("{step:?}"));
        finished.assert_logged(&["Retry-After asks for a wait of 1.0 s", "checksum verified"]);
    }
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn wait_for_endpoint_waits_as_long_as_the_server_asks() {
    let fixture = Fixture::new();
    for refusal in refusals() {
        let busy = BusyServer::start(refusal, |_| true, |_| Reply::new(200, ""));
        fixture.action("wait-for-endpoint").set("ENDPOINT", busy.server.url("")).succeeds();
        busy.assert_client_waited("the endpoint");
    }
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn a_wait_ends_at_the_users_deadline_with_one_last_request() {
    let fixture = Fixture::new();
    let start = || Server::start(|_| Reply::new(503, "").with("Retry-After", "86400")).unwrap();
    let wait_for = |server: &Server| {
        fixture
            .action("wait-for-endpoint")
            .set("ENDPOINT", server.url(""))
            .set("TIMEOUT_SECONDS", "3")
    };
    let server = start();
    wait_for(&server).fails_with(&["Retry-After", "more than is left of TIMEOUT_SECONDS"]);
    assert_eq!(server.requests().len(), 2);

    let server = start();
    let finished = wait_for(&server).set("TALOSCONFIG", server.url("config")).fails_with(&[]);
    finished.assert_logged(&["when the time for retries ends", "Retry-After"]);
    assert!(server.requests().len() <= 2, "{}", finished.log);

    let image = fixture.image2disk(server.url("raw")).set("RETRY_DURATION_MINUTES", "2");
    let line = first_line_with(image, "retrying");
    assert!(line.contains("when the time for retries ends"), "{line}");
    fixture
        .image2disk(server.url("raw"))
        .set("RETRY_ENABLED", "false")
        .fails_with(&["Retry-After"]);
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn a_metadata_service_that_asks_for_a_wait_gets_it_and_holds_up_no_other() {
    if !needs::root() {
        return;
    }
    let fixture = Fixture::new();
    let disk = Filesystem::new(&fixture, "disk");
    let [refusal, _] = refusals();
    let overloaded = Server::start(|_| Reply::new(429, "").with("Retry-After", "600")).unwrap();
    let busy = BusyServer::start(refusal, |_| true, |_| Reply::new(200, "content"));
    let urls = [overloaded.url(""), busy.server.url("")].join(",");
    disk.write_file().set("HEGEL_URLS", urls).succeeds();
    assert_eq!(disk.read("/file"), b"content");
    busy.assert_client_waited("the user data");
    assert_eq!(overloaded.requests().len(), 1);
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn userdata2disk_waits_for_the_metadata_service_and_for_kubernetes() {
    if !needs::root() {
        return;
    }
    let fixture = Fixture::new();
    fixture.certificate("api").unwrap();
    let directives = "add_header Retry-After 300 always; return 429;";
    let api = Nginx::start_tls_with(&fixture, "api", directives).unwrap();
    let join = json!({
        "apiVersion": "kubeadm.k8s.io/v1beta4",
        "kind": "JoinConfiguration",
        "discovery": {"bootstrapToken": {
            "apiServerEndpoint": format!("127.0.0.1:{}", api.service.port),
            "token": "abcdef.0123456789abcdef",
            "caCertHashes": [format!("sha256:{}", "0".repeat(64))],
        }},
    });
    let file =
        json!({"path": "/run/kubeadm/kubeadm-join-config.yaml", "content": join.to_string()});
    let user_data = format!("#cloud-config\nwrite_files: [{file}]\n");
    let [refusal, _] = refusals();
    let is_host_name = |request: &Request| request.target.ends_with("/hostname");
    let busy = BusyServer::start(refusal, is_host_name, move |request| {
        Reply::new(200, if request.target.ends_with("/user-data") { &*user_data } else { "node1" })
    });

    let disk = Filesystem::bottlerocket(&fixture);
    let run = disk.user_data(&busy.server.url("2009-04-04/user-data"));
    let line = first_line_with(run, "cluster-info");
    busy.assert_client_waited("the host name");
    assert!(line.contains("retrying in 5 min"), "{line}");
}
