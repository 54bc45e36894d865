//! A container image of one static binary, made without a daemon.
//!
//! The archive is an OCI layout that also has the `manifest.json` of older Docker engines. Times
//! and owners are fixed, so one binary always gives one archive.

use std::io::Write;

use flate2::Compression;
use flate2::write::GzEncoder;
use serde_json::{Value, json};

const VERSION: &str = env!("CARGO_PKG_VERSION");

/// The same image as Dockerfile.actions builds, tagged `tinplate/<action>:<version>`.
pub fn build(action: &str, arch: &str, binary: &[u8]) -> anyhow::Result<Vec<u8>> {
    let layer = tar(&[("action".into(), binary.to_vec())], 0o755)?;
    let mut packed = GzEncoder::new(Vec::new(), Compression::default());
    packed.write_all(&layer)?;
    let config = json!({
        "architecture": arch,
        "os": "linux",
        "config": {
            "Entrypoint": ["/action"],
            "Env": ["PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"],
            "Labels": {
                "org.opencontainers.image.title": action,
                "org.opencontainers.image.licenses": env!("CARGO_PKG_LICENSE"),
            },
        },
        "rootfs": {"type": "layers", "diff_ids": [digest(&layer)]},
    });

    let mut files = Vec::new();
    let mut blob = |kind: &str, bytes: Vec<u8>| {
        let media_type = format!("application/vnd.oci.image.{kind}");
        let descriptor =
            json!({"mediaType": media_type, "digest": digest(&bytes), "size": bytes.len()});
        files.push((blob_path(&descriptor), bytes));
        descriptor
    };
    let layer = blob("layer.v1.tar+gzip", packed.finish()?);
    let config = blob("config.v1+json", config.to_string().into());
    let media_type = "application/vnd.oci.image.manifest.v1+json";
    let manifest =
        json!({"schemaVersion": 2, "mediaType": media_type, "config": config, "layers": [layer]});
    let mut manifest = blob("manifest.v1+json", manifest.to_string().into());

    let tag = format!("tinplate/{action}:{VERSION}");
    manifest["platform"] = json!({"architecture": arch, "os": "linux"});
    manifest["annotations"] = json!({
        "io.containerd.image.name": format!("docker.io/{tag}"),
        "org.opencontainers.image.ref.name": VERSION,
    });
    let docker =
        json!([{"Config": blob_path(&config), "RepoTags": [tag], "Layers": [blob_path(&layer)]}]);
    let documents = [
        ("oci-layout", json!({"imageLayoutVersion": "1.0.0"})),
        ("index.json", json!({"schemaVersion": 2, "manifests": [manifest]})),
        ("manifest.json", docker),
    ];
    files.extend(documents.map(|(name, document)| (name.to_owned(), document.to_string().into())));
    tar(&files, 0o644)
}

fn digest(bytes: &[u8]) -> String {
    format!("sha256:{}", hex::encode(ring::digest::digest(&ring::digest::SHA256, bytes)))
}

fn blob_path(descriptor: &Value) -> String {
    format!("blobs/{}", descriptor["digest"].as_str().unwrap_or_default().replace(':', "/"))
}

fn tar(files: &[(String, Vec<u8>)], mode: u32) -> anyhow::Result<Vec<u8>> {
    let mut archive = tar::Builder::new(Vec::new());
    for (path, content) in files {
        let mut header = tar::Header::new_ustar();
        header.set_entry_type(tar::EntryType::Regular);
        header.set_size(content.len() as u64);
        header.set_mode(mode);
        header.set_uid(0);
        header.set_gid(0);
        archive.append_data(&mut header, path, &content[..])?;
    }
    Ok(archive.into_inner()?)
}
