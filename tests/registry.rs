//! Pulls from Debian's docker-registry, filled by oras.

use tinplate_rig::{Service, needs};

use crate::bench::Bench;

/// A registry with TLS. `more` is added to its config.
pub fn start(bench: &Bench, more: &str) -> Service {
    bench.certificate("registry").unwrap();
    let config = format!(
        "version: 0.1\nstorage: {{filesystem: {{rootdirectory: store}}}}\n{more}\n\
         http: {{addr: '127.0.0.1:PORT', tls: {{certificate: registry.crt, key: registry.key}}}}\n"
    );
    Service::start(bench, "registry.yml", &config, "docker-registry serve registry.yml").unwrap()
}

/// Such a registry, and a repository in it.
fn registry(bench: &Bench, more: &str) -> (Service, String) {
    let service = start(bench, more);
    let repository = format!("127.0.0.1:{}/os/disk", service.port);
    (service, repository)
}

fn oras(bench: &Bench, arguments: &str) -> String {
    bench.sh(&format!("HOME=$PWD oras {arguments} --ca-file registry-ca.crt"))
}

fn pull(bench: &Bench, reference: &str) -> tinplate_rig::ActionRun {
    bench.write_with("oci2disk", reference).set("CA_CERT", "registry-ca.crt")
}

rig_tests! {
    fn case_03_a_layer_is_decoded_by_any_tag_or_by_digest(bench) {
        bench.raw(4);
        let (_service, repository) = registry(bench, "");
        bench.sh("gzip <raw >disk.raw.gz; sha256sum disk.raw.gz >SHA256SUMS");
        oras(bench, &format!("push {repository}:v1 SHA256SUMS disk.raw.gz"));
        let digest = oras(bench, &format!("resolve {repository}:v1"));
        for reference in [format!("{repository}:v1"), format!("{repository}@{digest}")] {
            pull(bench, &reference).set("COMPRESSED", "true").succeeds().assert_logged(&["checksum verified"]);
            bench.assert_written(&reference);
        }
        let by_url = || bench.write(format!("oci://{repository}:v1"));
        by_url().fails_with(&["unknown issuer"]);
        by_url().set("SKIP_VERIFY", "true").set("IMG_CHECKSUM", "./SHA256SUMS").succeeds();
        bench.assert_written("oci://");
        pull(bench, &format!("{repository}:v2")).fails_with(&["404"]);
    }

    fn a_blob_that_has_rotted_in_the_registry_fails(bench) {
        bench.raw(4);
        let (_service, repository) = registry(bench, "");
        oras(bench, &format!("push {repository}:v1 raw"));
        bench.sh("printf rot | dd of=$(find store -name data -size +1M) bs=1 seek=3000000 conv=notrunc");
        pull(bench, &format!("{repository}:v1")).fails_with(&["checksum mismatch"]);
        bench.assert_harmless("a rotten blob");
        // The same holds for a blob that is read as a document.
        let run = bench.write("raw").set("CA_CERT", "registry-ca.crt");
        run.set("IMG_CHECKSUM", format!("oci://{repository}:v1")).fails_with(&["IMG_CHECKSUM", "checksum mismatch"]);
    }

    fn an_index_is_chosen_from_by_platform_and_two_images_are_never_mixed(bench) {
        bench.raw(2);
        bench.put("other", tinplate_rig::data::image(9, 1 << 21));
        let (_service, repository) = registry(bench, "");
        let entries = [("arm64", "other"), ("amd64", "raw")].map(|(arch, file)| {
            oras(bench, &format!("push {repository}:{arch} {file}"));
            let descriptor = oras(bench, &format!("manifest fetch --descriptor {repository}:{arch}"));
            let mut entry: serde_json::Value = serde_json::from_str(&descriptor).unwrap();
            entry["platform"] = serde_json::json!({"os": "linux", "architecture": arch});
            entry
        });
        for (tag, entries) in [("both", &entries[..]), ("foreign", &entries[..1])] {
            let kind = "application/vnd.oci.image.index.v1+json";
            bench.put("index", serde_json::json!({"schemaVersion": 2, "mediaType": kind, "manifests": entries}).to_string());
            oras(bench, &format!("manifest push {repository}:{tag} index"));
        }
        pull(bench, &format!("{repository}:both")).succeeds();
        bench.assert_written("an index");
        pull(bench, &format!("{repository}:foreign")).fails_with(&["linux/amd64", "linux/arm64"]);
        oras(bench, &format!("push {repository}:two raw other"));
        pull(bench, &format!("{repository}:two")).fails_with(&["2 layers", "raw, other"]);
        bench.assert_untouched();
    }

    fn a_private_registry_takes_credentials_also_through_a_proxy(bench) {
        if !needs::root() {
            return;
        }
        bench.isolate().unwrap();
        bench.raw(2);
        bench.sh("htpasswd -cbB users user hunter2");
        let (_service, repository) = registry(bench, "auth: {htpasswd: {realm: test, path: users}}");
        oras(bench, &format!("push -u user -p hunter2 {repository}:v1 raw"));
        let config = "Port PORT\nListen 127.0.0.1\nLogLevel Connect\nLogFile \"proxy.log\"\n";
        let proxy = Service::start(bench, "proxy.conf", config, "tinyproxy -d -c proxy.conf").unwrap();
        let login = |password| {
            let run = pull(bench, &format!("{repository}:v1").replace("127.0.0.1", "images.test"));
            let run = run.set("HTTPS_PROXY", format!("http://127.0.0.1:{}", proxy.port));
            run.set("REGISTRY_USERNAME", "user").set("REGISTRY_PASSWORD", password)
        };
        login("").fails_with(&["wants credentials"]);
        login("wrong").fails_with(&["401", "REGISTRY_PASSWORD"]);
        login("hunter2").succeeds();
        bench.assert_written("a private registry");
        bench.sh("grep 'CONNECT images.test' proxy.log");
    }
}
