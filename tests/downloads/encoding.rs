//! Documents, images and archives that come with a Content-Encoding.

use serde_json::json;
use tinplate_rig::scripted::{Reply, Server};
use tinplate_rig::{Nginx, needs};

use super::filesystem::Filesystem;
use crate::fixture::Fixture;

/// nginx, which serves `/as/ENCODINGS/FILE` with that Content-Encoding, and `FILE.gz` for `FILE`.
fn serve(fixture: &Fixture) -> Nginx {
    let directives = "gzip_static always;
        location ~ ^/as/([^/]+)/(.+)$ { gzip_static off; try_files /$2 =404; add_header Content-Encoding $1; }
        location /twice/ { alias ./; add_header Content-Encoding gzip; add_header Content-Encoding zstd; }";
    Nginx::start(fixture, directives).unwrap()
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn a_document_is_decoded_or_refused_by_name() {
    if !needs::root() {
        return;
    }
    let fixture = Fixture::new();
    fixture.sh("seq 5000 >text; gzip <text >packed.gz; pigz -z <text >zlib; zstd <text >zstd
        pzstd -c <text >pzstd; zstd <packed.gz >both; (seq 9 | gzip; seq 10 5000 | gzip) >members
        head -c -4 packed.gz >cut; head -c 17M /dev/zero | zstd >bomb; mkdir -p 2009-04-04
        cp packed.gz 2009-04-04/user-data.gz; cp packed.gz archive");
    let nginx = serve(&fixture);
    let disk = Filesystem::new(&fixture, "disk");
    let fetch = |path: &str| disk.write_file().set("CONTENTS_URL", nginx.url(path));
    for (path, expected) in [
        ("packed", "text"),
        ("as/X-GZIP/members", "text"),
        ("as/deflate/zlib", "text"),
        ("as/zstd/zstd", "text"),
        ("as/zstd/pzstd", "text"),
        ("as/gzip,zstd/both", "text"),
        ("twice/both", "text"),
        ("as/gzip,aws-chunked/archive", "text"),
        // One layer is the server's, and the other is the file's own.
        ("as/zstd/both", "archive"),
        ("archive", "archive"),
        // Labels that uploaders put on plain files.
        ("as/gzip/text", "text"),
        ("as/UTF-8/text", "text"),
    ] {
        fetch(path).succeeds();
        assert!(disk.read("/file") == fixture.get(expected), "{path}");
    }
    disk.write_file().set("HEGEL_URLS", nginx.url("")).succeeds();
    fetch("as/br/zlib").fails_with(&["Content-Encoding br"]);
    fetch("as/xz/zlib").fails_with(&["Content-Encoding xz"]);
    fetch("as/gzip/cut").fails_with(&["Content-Encoding gzip", "cannot be decoded"]);
    fetch("as/zstd/bomb").fails_with(&["16 MiB"]);
    // The file is still what HEGEL_URLS gave: no failure has touched it.
    assert!(disk.read("/file") == fixture.get("text"));
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn sums_files_and_talos_documents_are_decoded() {
    let fixture = Fixture::new();
    fixture.make_image(1);
    fixture.sh("sha256sum raw | gzip >SHA256SUMS.gz; echo 'clusters: []' | gzip >config.gz");
    let nginx = serve(&fixture);
    let image = fixture.image2disk(nginx.url("raw")).set("IMG_CHECKSUM", nginx.url("SHA256SUMS"));
    image.succeeds().assert_logged(&["checksum verified"]);
    // Only a reader of the decoded text can tell what it is.
    let wait = fixture.action("wait-for-endpoint").set("ENDPOINT", nginx.url("raw"));
    wait.set("TALOSCONFIG", nginx.url("config")).fails_with(&["it is a kubeconfig"]);
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn a_registrys_token_and_manifest_are_decoded_before_the_digest_is_checked() {
    let fixture = Fixture::new();
    fixture.make_image(1);
    let digest_of = |name| format!("sha256:{}", fixture.sha256(name));
    let layer = json!({"mediaType": "application/octet-stream", "digest": digest_of("raw")});
    fixture.put("manifest", json!({"schemaVersion": 2, "layers": [layer]}).to_string());
    fixture.put("token", r#"{"token": "t"}"#);
    fixture.sh("gzip -k manifest token");
    let [raw, manifest, token] = ["raw", "manifest.gz", "token.gz"].map(|name| fixture.get(name));
    let registry = Server::start(move |request| {
        let realm = format!("Bearer realm=\"http://{}/token\"", request.header("host").unwrap());
        match &*request.target {
            path if path.starts_with("/token") => {
                Reply::new(200, &*token).with("Content-Encoding", "gzip")
            }
            _ if request.header("authorization") != Some("Bearer t") => {
                Reply::new(401, "").with("WWW-Authenticate", &realm)
            }
            path if path.contains("/blobs/") => Reply::new(200, &*raw),
            _ => Reply::new(200, &*manifest).with("Content-Encoding", "gzip"),
        }
    });
    let registry = registry.unwrap();
    fixture
        .image2disk(format!("oci://{}/os@{}", registry.address(), digest_of("manifest")))
        .succeeds();
    fixture.assert_written("a registry behind a compressing proxy");
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn an_image_in_an_unknown_encoding_is_refused_before_the_disk_is_touched() {
    let fixture = Fixture::new();
    fixture.make_image(1);
    fixture.sh("pigz -z <raw >zlib; xz -0 <raw >xz");
    let nginx = serve(&fixture);
    for name in ["dcb", "x-compress", "br", "deflate"] {
        fixture
            .image2disk(nginx.url(&format!("as/{name}/zlib")))
            .fails_with(&["Content-Encoding", name]);
        fixture.assert_untouched();
    }
    // gzip's magic number starts with \037.
    fixture.sh(r"gzip <raw >damaged; printf '\036' | dd of=damaged conv=notrunc");
    fixture
        .image2disk(nginx.url("as/gzip/damaged"))
        .fails_with(&["Content-Encoding", "probably damaged"]);
    fixture.assert_untouched();
    for path in ["as/x-xz/xz", "as/aws-chunked/xz", "as/binary/raw", "as/raw/raw"] {
        fixture.image2disk(nginx.url(path)).succeeds();
        fixture.assert_written(path);
    }
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn an_archives_checksum_counts_with_or_without_the_servers_encoding() {
    if !needs::root() {
        return;
    }
    let fixture = Fixture::new();
    fixture.sh("echo content >file; tar -cf a.tar file; xz -k a.tar; gzip -k a.tar.xz");
    let nginx = serve(&fixture);
    let disk = Filesystem::new(&fixture, "disk");
    let unpack = |path: &str, summed: &str| {
        let run = disk.action("archive2disk").set("ARCHIVE_URL", nginx.url(path));
        run.set("TARFILE_CHECKSUM", fixture.sh(&format!("sha256sum {summed}")))
    };
    for summed in ["a.tar.xz", "a.tar.xz.gz", "a.tar"] {
        unpack("a.tar.xz", summed).set("DEST_PATH", summed).succeeds();
        assert_eq!(disk.read(&format!("/{summed}/file")), b"content\n");
    }
    unpack("a.tar.xz", "file").fails_with(&["checksum mismatch"]);
    unpack("as/deflate/a.tar", "a.tar").fails_with(&["Content-Encoding deflate"]);
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn a_host_name_that_cannot_be_decoded_is_not_taken_for_none() {
    if !needs::root() {
        return;
    }
    let fixture = Fixture::new();
    fixture.sh("echo '[settings]' | zstd >user-data");
    let user_data = fixture.get("user-data");
    let service = Server::start(move |request| match request.target.rsplit('/').next() {
        Some("user-data") => Reply::new(200, &*user_data).with("Content-Encoding", "zstd"),
        Some("hostname") => Reply::new(200, "node1").with("Content-Encoding", "br"),
        _ => Reply::new(404, ""),
    });
    let service = service.unwrap();
    let disk = Filesystem::bottlerocket(&fixture);
    let run = || disk.user_data(&service.url("2009-04-04/user-data"));
    run().fails_with(&["hostname", "Content-Encoding br"]);
    run().set("NODE_HOSTNAME", "node1").succeeds();
}
