//! Pulls from Debian's docker-registry, filled by oras.

use tinplate_rig::{Service, needs};

use crate::fixture::Fixture;

/// A registry with TLS. `more` is added to its config.
pub fn start(fixture: &Fixture, more: &str) -> Service {
    fixture.certificate("registry").unwrap();
    let config = format!(
        "version: 0.1\nstorage: {{filesystem: {{rootdirectory: store}}}}\n{more}\n\
         http: {{addr: '127.0.0.1:PORT', tls: {{certificate: registry.crt, key: registry.key}}}}\n"
    );
    Service::start(fixture, "registry.yml", &config, "docker-registry serve registry.yml").unwrap()
}

/// The repository in `registry` that the tests use.
fn repository_in(registry: &Service) -> String {
    format!("127.0.0.1:{}/os/disk", registry.port)
}

/// Runs oras, which trusts the registry's CA.
fn oras(fixture: &Fixture, arguments: &str) -> String {
    fixture.sh(&format!("HOME=$PWD oras {arguments} --ca-file registry-ca.crt"))
}

/// oci2disk, set to write `reference` to the file `disk`.
fn pull(fixture: &Fixture, reference: &str) -> tinplate_rig::ActionRun {
    fixture.imaging_action("oci2disk", reference).set("CA_CERT", "registry-ca.crt")
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn a_layer_is_decoded_by_any_tag_or_by_digest() {
    let fixture = &Fixture::new();
    fixture.make_image(4);
    let registry = start(fixture, "");
    let repository = repository_in(&registry);
    fixture.sh("gzip <raw >disk.raw.gz; sha256sum disk.raw.gz >SHA256SUMS");
    oras(fixture, &format!("push {repository}:v1 SHA256SUMS disk.raw.gz"));
    let digest = oras(fixture, &format!("resolve {repository}:v1"));
    for reference in [format!("{repository}:v1"), format!("{repository}@{digest}")] {
        pull(fixture, &reference)
            .set("COMPRESSED", "true")
            .succeeds()
            .assert_logged(&["checksum verified"]);
        fixture.assert_written(&reference);
    }
    let by_url = || fixture.image2disk(format!("oci://{repository}:v1"));
    by_url().fails_with(&["unknown issuer"]);
    by_url().set("SKIP_VERIFY", "true").set("IMG_CHECKSUM", "./SHA256SUMS").succeeds();
    fixture.assert_written("oci://");
    pull(fixture, &format!("{repository}:v2")).fails_with(&["404"]);
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn a_blob_that_is_damaged_in_the_registry_fails() {
    let fixture = &Fixture::new();
    fixture.make_image(4);
    let registry = start(fixture, "");
    let repository = repository_in(&registry);
    oras(fixture, &format!("push {repository}:v1 raw"));
    fixture
        .sh("printf rot | dd of=$(find store -name data -size +1M) bs=1 seek=3000000 conv=notrunc");
    pull(fixture, &format!("{repository}:v1")).fails_with(&["checksum mismatch"]);
    fixture.assert_not_bootable("a rotten blob");
    // The same holds for a blob that is read as a document.
    let run = fixture.image2disk("raw").set("CA_CERT", "registry-ca.crt");
    run.set("IMG_CHECKSUM", format!("oci://{repository}:v1"))
        .fails_with(&["IMG_CHECKSUM", "checksum mismatch"]);
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn an_index_is_chosen_from_by_platform_and_two_images_are_never_mixed() {
    let fixture = &Fixture::new();
    fixture.make_image(2);
    fixture.put("other", tinplate_rig::data::image(9, 1 << 21));
    let registry = start(fixture, "");
    let repository = repository_in(&registry);
    let entries = [("arm64", "other"), ("amd64", "raw")].map(|(arch, file)| {
        oras(fixture, &format!("push {repository}:{arch} {file}"));
        let descriptor = oras(fixture, &format!("manifest fetch --descriptor {repository}:{arch}"));
        let mut entry: serde_json::Value = serde_json::from_str(&descriptor).unwrap();
        entry["platform"] = serde_json::json!({"os": "linux", "architecture": arch});
        entry
    });
    for (tag, entries) in [("both", &entries[..]), ("foreign", &entries[..1])] {
        let kind = "application/vnd.oci.image.index.v1+json";
        fixture.put(
            "index",
            serde_json::json!({"schemaVersion": 2, "mediaType": kind, "manifests": entries})
                .to_string(),
        );
        oras(fixture, &format!("manifest push {repository}:{tag} index"));
    }
    pull(fixture, &format!("{repository}:both")).succeeds();
    fixture.assert_written("an index");
    pull(fixture, &format!("{repository}:foreign")).fails_with(&["linux/amd64", "linux/arm64"]);
    oras(fixture, &format!("push {repository}:two raw other"));
    pull(fixture, &format!("{repository}:two")).fails_with(&["2 layers", "raw, other"]);
    fixture.assert_untouched();
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn a_private_registry_takes_credentials_also_through_a_proxy() {
    let fixture = &Fixture::new();
    if !needs::root() {
        return;
    }
    fixture.isolate().unwrap();
    fixture.make_image(2);
    fixture.sh("htpasswd -cbB users user hunter2");
    let registry = start(fixture, "auth: {htpasswd: {realm: test, path: users}}");
    let repository = repository_in(&registry);
    oras(fixture, &format!("push -u user -p hunter2 {repository}:v1 raw"));
    let config = "Port PORT\nListen 127.0.0.1\nLogLevel Connect\nLogFile \"proxy.log\"\n";
    let proxy =
        Service::start(fixture, "proxy.conf", config, "tinyproxy -d -c proxy.conf").unwrap();
    let login = |password| {
        // A loopback address never goes through a proxy, so the registry is called by a name.
        let run = pull(fixture, &format!("{repository}:v1").replace("127.0.0.1", "images.test"));
        let run = run.set("HTTPS_PROXY", format!("http://127.0.0.1:{}", proxy.port));
        run.set("REGISTRY_USERNAME", "user").set("REGISTRY_PASSWORD", password)
    };
    login("").fails_with(&["wants credentials"]);
    login("wrong").fails_with(&["401", "REGISTRY_PASSWORD"]);
    login("hunter2").succeeds();
    fixture.assert_written("a private registry");
    fixture.sh("grep 'CONNECT images.test' proxy.log");
}
