//! Choosing the one disk image that a manifest or an index leads to.

use std::collections::HashMap;

use anyhow::{Context, anyhow, bail};
use serde::Deserialize;

use crate::Checksum;

/// The manifest and index types that are understood, OCI's and Docker's.
pub const MEDIA_TYPES: &str = "application/vnd.oci.image.manifest.v1+json, \
    application/vnd.oci.image.index.v1+json, \
    application/vnd.docker.distribution.manifest.v2+json, \
    application/vnd.docker.distribution.manifest.list.v2+json";

/// The media type that `oras push` gives a file, whether it is a tar or not.
const ORAS_FILE: &str = "application/vnd.oci.image.layer.v1.tar";

/// An index, which has manifests, or a manifest, which has layers.
#[derive(Deserialize)]
struct Document {
    manifests: Option<Vec<Descriptor>>,
    layers: Option<Vec<Descriptor>>,
}

/// One manifest of an index, or one layer of a manifest.
#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Descriptor {
    #[serde(default)]
    media_type: String,
    digest: String,
    platform: Option<Platform>,
    annotations: Option<HashMap<String, String>>,
}

#[derive(Clone, Debug, Deserialize)]
struct Platform {
    #[serde(default)]
    os: String,
    #[serde(default)]
    architecture: String,
}

/// The entry of a document that leads to the image.
#[derive(Debug)]
pub enum Choice {
    /// From an index: the manifest to read next.
    Manifest(Descriptor),
    /// From a manifest: the image itself.
    Layer(Descriptor),
}

/// `arch` is Rust's name for the machine's architecture.
pub fn choose(json: &[u8], arch: &str) -> anyhow::Result<Choice> {
    let document: Document = serde_json::from_slice(json)
        .context("the reply is not an OCI manifest; check that the host is a registry")?;
    match document.manifests {
        Some(manifests) => choose_manifest(&manifests, arch).map(Choice::Manifest),
        None => choose_layer(&document.layers.unwrap_or_default()).map(Choice::Layer),
    }
}

/// The manifest for this machine, or else the one that is for no platform in particular.
fn choose_manifest(manifests: &[Descriptor], arch: &str) -> anyhow::Result<Descriptor> {
    let go_arch = arch.replace("x86_64", "amd64").replace("aarch64", "arm64");
    let is_native = |platform: &Platform| {
        let is_linux = platform.os == "linux" || platform.os.is_empty();
        is_linux && (platform.architecture == arch || platform.architecture == go_arch)
    };
    let mut candidates: Vec<_> =
        manifests.iter().filter(|entry| entry.platform.as_ref().is_some_and(is_native)).collect();
    if candidates.is_empty() {
        candidates = manifests.iter().filter(|entry| entry.platform.is_none()).collect();
    }
    exactly_one(&candidates, manifests, &format!("manifests for linux/{go_arch}"))
}

/// The layer that could be an image. Files that `oras push` added come before other layers.
fn choose_layer(layers: &[Descriptor]) -> anyhow::Result<Descriptor> {
    let mut candidates: Vec<_> = layers.iter().filter(|layer| layer.may_be_image()).collect();
    if candidates.iter().any(|layer| layer.is_pushed_file()) {
        candidates.retain(|layer| layer.is_pushed_file());
    }
    exactly_one(&candidates, layers, "layers that could be a disk image")
}

/// The only one of `candidates`. The error says `what` they are, and lists `all` entries.
fn exactly_one(
    candidates: &[&Descriptor],
    all: &[Descriptor],
    what: &str,
) -> anyhow::Result<Descriptor> {
    if let [only] = *candidates {
        return Ok(only.clone());
    }
    let descriptions: Vec<_> = all.iter().map(Descriptor::describe).collect();
    bail!(
        "it has {} {what} among [{}]; name an artifact with exactly one, such as \
         `oras push REFERENCE disk.raw.zst` makes",
        candidates.len(),
        descriptions.join(", ")
    )
}

impl Descriptor {
    /// The name of the file that was pushed.
    pub fn title(&self) -> Option<&str> {
        self.annotations.as_ref()?.get("org.opencontainers.image.title").map(String::as_str)
    }

    pub fn digest(&self) -> anyhow::Result<Checksum> {
        self.digest.parse().map_err(|_| anyhow!("the digest {:?} cannot be checked", self.digest))
    }

    fn is_pushed_file(&self) -> bool {
        self.media_type == ORAS_FILE && self.title().is_some()
    }

    /// False for the checksums, signatures and notes that are often pushed with an image.
    fn may_be_image(&self) -> bool {
        const COMPANION_ENDINGS: [&str; 12] = [
            ".txt", ".md", ".json", ".yaml", ".yml", ".sig", ".asc", ".sha256", ".sha512", "sums",
            "readme", "license",
        ];
        let title = self.title().unwrap_or_default().to_ascii_lowercase();
        let is_text = self.media_type.starts_with("text/") || self.media_type.ends_with("json");
        !is_text && !COMPANION_ENDINGS.iter().any(|ending| title.ends_with(ending))
    }

    fn describe(&self) -> String {
        match &self.platform {
            Some(Platform { os, architecture }) => format!("{os}/{architecture}"),
            None => self.title().unwrap_or(&self.media_type).to_owned(),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn chosen(document: Value) -> Result<String, String> {
        match choose(document.to_string().as_bytes(), "aarch64") {
            Ok(Choice::Manifest(entry) | Choice::Layer(entry)) => Ok(entry.digest),
            Err(error) => Err(error.to_string()),
        }
    }

    #[test]
    fn an_index_is_chosen_from_by_platform() {
        let entry =
            |arch| json!({"digest": arch, "platform": {"os": "linux", "architecture": arch}});
        assert_eq!(
            chosen(json!({"manifests": [entry("amd64"), entry("arm64")]})).unwrap(),
            "arm64"
        );
        let error = chosen(json!({"manifests": [entry("amd64")]})).unwrap_err();
        assert!(error.contains("0 manifests for linux/arm64 among [linux/amd64]"), "{error}");
    }

    #[test]
    fn one_layer_is_the_image_or_none_is() {
        let layers = |titles: &[&str]| {
            let layer = |title| {
                let annotations = json!({"org.opencontainers.image.title": title});
                json!({"mediaType": ORAS_FILE, "digest": title, "annotations": annotations})
            };
            chosen(json!({"layers": titles.iter().map(layer).collect::<Vec<_>>()}))
        };
        assert_eq!(layers(&["SHA256SUMS", "disk.gz", "README.md"]).unwrap(), "disk.gz");
        assert!(layers(&["a.raw", "b.raw"]).unwrap_err().contains("2 layers"));
        assert!(layers(&["README.md"]).unwrap_err().contains("0 layers"));
    }
}
