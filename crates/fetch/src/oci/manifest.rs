//! Choosing the one disk image that a manifest or an index leads to.

use std::collections::HashMap;

use anyhow::{Context, anyhow, bail};
use serde::Deserialize;

use crate::Checksum;

/// The manifest and index types that are understood, OCI's and Docker's.
pub const ACCEPT: &str = "application/vnd.oci.image.manifest.v1+json, \
    application/vnd.oci.image.index.v1+json, \
    application/vnd.docker.distribution.manifest.v2+json, \
    application/vnd.docker.distribution.manifest.list.v2+json";

/// What `oras push` calls a file, tar or not.
const ORAS_FILE: &str = "application/vnd.oci.image.layer.v1.tar";

#[derive(Deserialize)]
struct Document {
    manifests: Option<Vec<Descriptor>>,
    layers: Option<Vec<Descriptor>>,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Descriptor {
    #[serde(default)]
    media_type: String,
    digest: String,
    platform: Option<Platform>,
    annotations: Option<HashMap<String, String>>,
}

#[derive(Debug, Deserialize)]
struct Platform {
    #[serde(default)]
    os: String,
    #[serde(default)]
    architecture: String,
}

/// Where a document leads.
#[derive(Debug)]
pub enum Next {
    Manifest(Descriptor),
    Image(Descriptor),
}

/// `arch` is Rust's name for the machine's architecture.
pub fn choose(json: &[u8], arch: &str) -> anyhow::Result<Next> {
    let document: Document = serde_json::from_slice(json)
        .context("the reply is not an OCI manifest; check that the host is a registry")?;
    if let Some(manifests) = document.manifests {
        let go_arch = arch.replace("x86_64", "amd64").replace("aarch64", "arm64");
        let native = |entry: &Descriptor| {
            entry.platform.as_ref().is_some_and(|Platform { os, architecture }| {
                matches!(&**os, "linux" | "") && [arch, &go_arch].contains(&&**architecture)
            })
        };
        let what = format!("manifests for linux/{go_arch}");
        return only(manifests, &[&native, &|entry| entry.platform.is_none()], &what)
            .map(Next::Manifest);
    }
    let pushed_file = |layer: &Descriptor| {
        layer.may_be_image() && layer.media_type == ORAS_FILE && layer.title().is_some()
    };
    let rules: [&dyn Fn(&Descriptor) -> bool; 2] = [&pushed_file, &Descriptor::may_be_image];
    only(document.layers.unwrap_or_default(), &rules, "layers that could be a disk image")
        .map(Next::Image)
}

/// The one entry that meets the first rule that any entry meets.
fn only(
    mut entries: Vec<Descriptor>,
    rules: &[&dyn Fn(&Descriptor) -> bool],
    what: &str,
) -> anyhow::Result<Descriptor> {
    let meeting = |rule: &&dyn Fn(&Descriptor) -> bool| {
        (0..entries.len()).filter(|at| rule(&entries[*at])).collect::<Vec<_>>()
    };
    let found = rules.iter().map(meeting).find(|found| !found.is_empty()).unwrap_or_default();
    if let [at] = found[..] {
        return Ok(entries.swap_remove(at));
    }
    let all: Vec<_> = entries.iter().map(Descriptor::describe).collect();
    bail!(
        "it has {} {what} among [{}]; name an artifact with exactly one, such as \
         `oras push REFERENCE disk.raw.zst` makes",
        found.len(),
        all.join(", ")
    )
}

impl Descriptor {
    pub fn title(&self) -> Option<&str> {
        self.annotations.as_ref()?.get("org.opencontainers.image.title").map(|title| &**title)
    }

    pub fn digest(&self) -> anyhow::Result<Checksum> {
        self.digest.parse().map_err(|_| anyhow!("the digest {:?} cannot be checked", self.digest))
    }

    /// Checksums, signatures and notes travel beside images.
    fn may_be_image(&self) -> bool {
        const BESIDE: [&str; 12] = [
            ".txt", ".md", ".json", ".yaml", ".yml", ".sig", ".asc", ".sha256", ".sha512", "sums",
            "readme", "license",
        ];
        let title = self.title().unwrap_or_default().to_ascii_lowercase();
        let is_text = self.media_type.starts_with("text/") || self.media_type.ends_with("json");
        !is_text && !BESIDE.iter().any(|ending| title.ends_with(ending))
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
            Ok(Next::Manifest(entry) | Next::Image(entry)) => Ok(entry.digest),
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
