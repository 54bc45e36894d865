//! Machine configs: reading and patching them.
//!
//! Talos validates a config. Documents and keys that are not known here pass through untouched.

mod document;
mod facts;
mod json_patch;
mod keys;
mod merge;
mod scrub;
mod tree;

use anyhow::{bail, ensure};

pub(crate) use self::keys::identity_of;
pub use self::tree::Tree;

/// A machine config of one or more documents.
#[derive(Clone)]
pub struct MachineConfig {
    documents: Vec<Tree>,
    /// As it was given, until it is patched.
    text: String,
}

/// What `text` is, if it is something that people mistake for a machine config.
fn impostor(text: &str, documents: &[Tree]) -> Option<&'static str> {
    let start = text.trim_start();
    let has = |path| documents.iter().any(|document| document.at(path).is_some());
    if start.starts_with("#cloud-config") || start.starts_with("## template:") {
        Some("cloud-init user data")
    } else if start.starts_with('<') {
        Some("a web page")
    } else if has("contexts") {
        Some(if has("clusters") { "a kubeconfig" } else { "a talosconfig" })
    } else if has("certs.os") {
        Some("a secrets bundle")
    } else {
        has("metadata.name").then_some("a Kubernetes resource")
    }
}

impl MachineConfig {
    /// Refuses what is no machine config, and says what it is.
    pub fn parse(text: &str) -> anyhow::Result<Self> {
        let documents = Tree::documents(text);
        if let Some(what) = impostor(text, documents.as_deref().unwrap_or_default()) {
            bail!("it is {what}, not a machine config such as controlplane.yaml or worker.yaml");
        }
        let documents = documents?;
        ensure!(
            !documents.is_empty(),
            "it is empty; the metadata service answers so when the Hardware has no userData"
        );
        document::check(&documents)?;
        Ok(Self { documents, text: text.to_owned() })
    }

    /// Applies a strategic-merge patch or a list of JSON 6902 operations, as talosctl does.
    pub fn patch(&mut self, patch: &str) -> anyhow::Result<()> {
        match (&*Tree::documents(patch)?, &mut *self.documents) {
            ([], _) => bail!("the patch is empty"),
            ([Tree::List(operations)], [document]) => json_patch::apply(document, operations)?,
            ([Tree::List(_)], _) => bail!(
                "Talos refuses JSON 6902 patches for a config of several documents; write it as a \
                 strategic-merge patch"
            ),
            ([Tree::Plain(_) | Tree::Text(_)], _) => bail!("it is no patch; write @ before a path"),
            (patches, _) => {
                document::check(patches)?;
                merge::apply(&mut self.documents, patches)?;
            }
        }
        self.text = self.documents.iter().map(Tree::to_yaml).collect::<Vec<_>>().join("---\n");
        Ok(())
    }

    /// The config as YAML.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// Its documents.
    pub fn documents(&self) -> &[Tree] {
        &self.documents
    }

    /// The document with `machine` and `cluster`, without which a node stays in maintenance.
    pub fn main(&self) -> Option<&Tree> {
        self.documents.iter().find(|it| it.get("kind").is_none() && it.get("machine").is_some())
    }

    fn of_kind(&self, kinds: &[&str]) -> impl Iterator<Item = &Tree> {
        let is_wanted = |it: &&Tree| it.text_at("kind").is_some_and(|kind| kinds.contains(&kind));
        self.documents.iter().filter(is_wanted)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn impostors_are_named() {
        for (text, what) in [
            ("", "it is empty"),
            ("# nothing\n---\n", "it is empty"),
            ("context: a\ncontexts: {a: {}}", "it is a talosconfig"),
            ("contexts: []\nclusters: []", "it is a kubeconfig"),
            ("#cloud-config\nusers: [", "it is cloud-init"),
            ("<html>", "it is a web page"),
            ("bWFjaGluZTo=", "not YAML with keys"),
            ("machine: {}\n---\nmachine: {}", "the main document twice"),
        ] {
            let error = MachineConfig::parse(text).err().unwrap().to_string();
            assert!(error.contains(what), "{error}");
        }
    }
}
