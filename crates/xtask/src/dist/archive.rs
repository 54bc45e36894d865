//! Container images of one static binary, made without a daemon.
//!
//! Times, owners and the order of everything are fixed, so one binary always gives one archive.

use std::collections::BTreeMap;
use std::io::Write;

use flate2::Compression;
use flate2::write::GzEncoder;
use serde_json::{Value, json};

use super::Arch;

/// The images' tag.
pub const VERSION: &str = env!("CARGO_PKG_VERSION");
const EPOCH: &str = "1970-01-01T00:00:00Z";

/// The content of a tar, by path.
#[derive(Clone, Default)]
struct Files(BTreeMap<String, Vec<u8>>);

/// The same image as Dockerfile.actions builds, named `tinplate/<action>:<version>`.
pub struct Image {
    name: String,
    labels: Value,
    blobs: Files,
    /// The descriptor of its manifest.
    manifest: Value,
    /// Its entry in the `manifest.json` that older Docker engines need.
    for_docker: Value,
}

impl Image {
    pub fn new(
        action: &str,
        arch: Arch,
        binary: &[u8],
        more_labels: &[(String, String)],
    ) -> anyhow::Result<Self> {
        let own_labels = [
            ("title", action),
            ("description", &format!("The {action} action for Tinkerbell, from tinplate")),
            ("version", VERSION),
            ("licenses", env!("CARGO_PKG_LICENSE")),
        ]
        .map(|(key, value)| (format!("org.opencontainers.image.{key}"), value.to_owned()));
        let labels = own_labels.into_iter().chain(more_labels.iter().cloned());
        let labels = json!(labels.collect::<BTreeMap<_, _>>());

        let layer = Files([("action".into(), binary.to_vec())].into()).tar(0o755)?;
        let mut packed = GzEncoder::new(Vec::new(), Compression::default());
        packed.write_all(&layer)?;
        let config = json!({
            "created": EPOCH,
            "architecture": arch.name(),
            "os": "linux",
            "config": {
                "Entrypoint": ["/action"],
                "Env": ["PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"],
                "Labels": labels,
            },
            "rootfs": {"type": "layers", "diff_ids": [digest(&layer)]},
            "history": [{"created": EPOCH, "created_by": "cargo xtask dist"}],
        });

        let mut blobs = Files::default();
        let layer = blobs.add_blob("layer.v1.tar+gzip", packed.finish()?);
        let config = blobs.add_blob("config.v1+json", config.to_string().into());
        let mut manifest = blobs.add_listing(
            "manifest.v1+json",
            json!({"config": config, "layers": [layer], "annotations": labels}),
        );
        manifest["platform"] = json!({"architecture": arch.name(), "os": "linux"});
        let name = format!("tinplate/{action}:{VERSION}");
        let for_docker = json!({"Config": blob_path(&config), "RepoTags": [name], "Layers": [blob_path(&layer)]});
        Ok(Self { name, labels, blobs, manifest, for_docker })
    }

    /// An OCI layout that `docker load` also takes.
    pub fn archive(&self) -> anyhow::Result<Vec<u8>> {
        let mut files = self.blobs.clone();
        files.add_document("manifest.json", &json!([self.for_docker]));
        files.into_layout(&self.name, self.manifest.clone())
    }
}

/// An OCI layout of one index over `images`, which are one action's for several architectures.
pub fn of_all(images: &[Image]) -> anyhow::Result<Vec<u8>> {
    let [first, ..] = images else { anyhow::bail!("there is no image") };
    let mut files = Files(images.iter().flat_map(|image| image.blobs.0.clone()).collect());
    let manifests: Vec<_> = images.iter().map(|image| &image.manifest).collect();
    let listing = json!({"manifests": manifests, "annotations": first.labels});
    let index = files.add_listing("index.v1+json", listing);
    files.into_layout(&first.name, index)
}

impl Files {
    fn add_document(&mut self, path: &str, document: &Value) {
        self.0.insert(path.to_owned(), document.to_string().into());
    }

    /// Gives the blob's descriptor.
    fn add_blob(&mut self, kind: &str, bytes: Vec<u8>) -> Value {
        let descriptor =
            json!({"mediaType": media_type(kind), "digest": digest(&bytes), "size": bytes.len()});
        self.0.insert(blob_path(&descriptor), bytes);
        descriptor
    }

    /// Adds a manifest or an index, and gives its descriptor.
    fn add_listing(&mut self, kind: &str, mut listing: Value) -> Value {
        listing["schemaVersion"] = 2.into();
        listing["mediaType"] = media_type(kind).into();
        self.add_blob(kind, listing.to_string().into())
    }

    /// A tar in which `name`, and its tag alone, lead to the blob that `top` describes.
    fn into_layout(mut self, name: &str, mut top: Value) -> anyhow::Result<Vec<u8>> {
        top["annotations"] = json!({
            "io.containerd.image.name": format!("docker.io/{name}"),
            "org.opencontainers.image.ref.name": VERSION,
        });
        self.add_document("oci-layout", &json!({"imageLayoutVersion": "1.0.0"}));
        self.add_document("index.json", &json!({"schemaVersion": 2, "manifests": [top]}));
        self.tar(0o644)
    }

    fn tar(&self, mode: u32) -> anyhow::Result<Vec<u8>> {
        let mut archive = tar::Builder::new(Vec::new());
        for (path, content) in &self.0 {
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
}

fn media_type(kind: &str) -> String {
    format!("application/vnd.oci.image.{kind}")
}

fn digest(bytes: &[u8]) -> String {
    format!("sha256:{}", hex::encode(ring::digest::digest(&ring::digest::SHA256, bytes)))
}

fn blob_path(descriptor: &Value) -> String {
    format!("blobs/{}", descriptor["digest"].as_str().unwrap_or_default().replace(':', "/"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_archive_depends_on_its_binary_and_labels_and_not_on_their_order() {
        let archive = |binary: &[u8], keys: &[&str]| {
            let labels: Vec<_> = keys.iter().map(|key| (key.to_string(), "1".into())).collect();
            let images = Arch::ALL.map(|arch| Image::new("a", arch, binary, &labels).unwrap());
            of_all(&images).unwrap()
        };
        let first = archive(b"one", &["x", "y"]);
        assert!(first == archive(b"one", &["y", "x"]));
        assert!(first != archive(b"two", &["x", "y"]) && first != archive(b"one", &["x"]));
        for entry in tar::Archive::new(&first[..]).entries().unwrap() {
            assert_eq!(entry.unwrap().header().mtime().unwrap(), 0);
        }
    }
}
