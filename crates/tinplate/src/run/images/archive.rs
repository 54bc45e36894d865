//! The list of images in an archive, as `docker save` writes it.

use anyhow::{Context, bail};
use serde_json::Value;

fn name_of(entry: &tar::Entry<&[u8]>) -> String {
    String::from_utf8_lossy(&entry.path_bytes()).trim_start_matches("./").to_owned()
}

/// Each image in `archive`, with its tags.
pub fn manifest_of(archive: &[u8]) -> anyhow::Result<Vec<Value>> {
    for entry in tar::Archive::new(archive).entries()? {
        let entry = entry.context("it is not a plain tar")?;
        if name_of(&entry) == "manifest.json" {
            return Ok(serde_json::from_reader(entry)?);
        }
    }
    bail!("it has no manifest.json; make it with `docker save`")
}

/// `archive` with `manifest` as its only list of tags.
pub fn with_manifest(archive: &[u8], manifest: &[Value]) -> anyhow::Result<Vec<u8>> {
    let mut copy = tar::Builder::new(Vec::new());
    for entry in tar::Archive::new(archive).entries()? {
        let entry = entry?;
        let mut header = entry.header().clone();
        match &*name_of(&entry) {
            // Docker would take the old tags from these.
            "index.json" | "oci-layout" | "repositories" => {}
            "manifest.json" => {
                let text = serde_json::to_vec(manifest)?;
                header.set_size(text.len() as u64);
                copy.append_data(&mut header, "manifest.json", &*text)?;
            }
            _ => copy.append(&header, entry)?,
        }
    }
    Ok(copy.into_inner()?)
}
