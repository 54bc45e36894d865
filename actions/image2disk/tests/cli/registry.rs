use serde_json::json;
use tinplate_rig::data::{MIB, image};
use tinplate_rig::scripted::{Reply, Request, Server};

use crate::{Scratch, gzip, sha256};

/// A registry that always challenges, and redirects its one blob to `store`. Each token works once.
fn registry(blob: &[u8], store: &Server) -> Server {
    let (digest, blob_url) = (sha256(blob), store.url("blob?signature=hunter2"));
    let layer = json!({"mediaType": "application/vnd.oci.image.layer.v1.tar", "digest": digest});
    let manifest = json!({"schemaVersion": 2, "layers": [layer]}).to_string();
    let script = move |request: &Request| {
        let authorization = request.header("authorization");
        let token = format!("Bearer t{}", request.number.saturating_sub(1));
        if request.target == "/token?service=test&scope=repository%3Aos%2Fdisk%3Apull" {
            return match authorization {
                None | Some("Basic dXNlcjpodW50ZXIy") => {
                    Reply::new(200, json!({"token": format!("t{}", request.number)}).to_string())
                }
                Some(_) => Reply::new(401, ""),
            };
        }
        if authorization != Some(&token) {
            let realm = format!("http://{}/token", request.header("host").unwrap());
            return Reply::new(401, "")
                .with("WWW-Authenticate", &format!("Bearer realm=\"{realm}\",service=\"test\""));
        }
        match request.target.strip_prefix("/v2/os/disk/").and_then(|rest| rest.split_once('/')) {
            Some(("manifests", _)) => Reply::new(200, &*manifest),
            Some(("blobs", asked)) if asked == digest => {
                Reply::new(307, "").with("Location", &blob_url)
            }
            _ => Reply::new(404, ""),
        }
    };
    Server::start(script).unwrap()
}

#[test]
fn case_12_tokens_work_with_and_without_credentials_and_stay_with_the_registry() {
    let raw = image(3, 4 * MIB);
    let blob = gzip(&raw);
    for (user, password) in [("", ""), ("user", "hunter2")] {
        let served = blob.clone();
        let cut_once = move |it: &Request| {
            Reply::ranged(it, &served, None).cut_after(it.number * 100 * MIB + 9999)
        };
        let (scratch, store) = (Scratch::new(), Server::start(cut_once).unwrap());
        let registry = registry(&blob, &store);
        let run = scratch.write(format!("oci://{}/os/disk:v1", registry.address()));
        let finished =
            run.set("REGISTRY_USERNAME", user).set("REGISTRY_PASSWORD", password).succeeds();
        scratch.assert_holds(&raw);
        assert!(!finished.log.contains("hunter2"), "{}", finished.log);
        assert_eq!(store.requests()[1].header("range"), Some("bytes=9999-"));
        assert!(store.requests().iter().all(|request| request.header("authorization").is_none()));
    }
}

#[test]
fn wrong_credentials_and_wrong_digests_fail() {
    let store = Server::start(|_| Reply::new(200, image(4, 4 * MIB))).unwrap();
    let (scratch, registry) = (Scratch::new(), registry(&image(5, 4 * MIB), &store));
    let pull = |name: &str| scratch.write(format!("oci://{}/os/disk{name}", registry.address()));
    let run = pull(":v1").set("REGISTRY_USERNAME", "user").set("REGISTRY_PASSWORD", "wrong");
    run.fails_with(&["401", "REGISTRY_PASSWORD"]);
    pull(&format!("@{}", sha256(b"another manifest")))
        .fails_with(&["manifest does not have its digest"]);
    scratch.assert_untouched();
    pull(":v1").fails_with(&["checksum mismatch"]);
    scratch.assert_blank();
}
