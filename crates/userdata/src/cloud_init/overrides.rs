//! Settings that undo those of the image's which would defeat ours. The image's files stay as they
//! are.
//!
//! cloud-init merges its files from the last name to the first. The first value that it meets for a
//! key stays, but maps are merged, so only `null` hides a whole map.

use std::path::Path;

use anyhow::{bail, ensure};
use serde_json::{Value, json};
use tinplate_disk::Volume;

use super::image::{CONFIG, ConfigFile, OVERRIDES};
use super::instance::STATE;
use crate::node::Hostname;
use crate::yaml::Node;

pub struct Overrides<'a> {
    files: &'a [ConfigFile],
    /// What the file of overrides is to hold.
    pub config: Value,
    /// What is overridden, for the log.
    pub notes: Vec<String>,
}

impl<'a> Overrides<'a> {
    pub fn new(files: &'a [ConfigFile]) -> Self {
        Self { files, config: json!({}), notes: Vec::new() }
    }

    /// The file of the highest rank that has the key at `path`, and its value.
    fn find(&self, path: &[&str]) -> Option<(&'a ConfigFile, &'a Node)> {
        let mut files = self.files.iter().rev();
        files.find_map(|file| Some((file, value_at(&file.root, path)?)))
    }

    /// Makes `value` win at `path`, or fails naming the file that it cannot win against.
    fn set(&mut self, path: &[&str], value: Value) -> anyhow::Result<()> {
        let key = path.join(".");
        for file in self.files.iter().filter(|file| value_at(&file.root, path).is_some()) {
            let name = &file.path;
            ensure!(
                !file.outranks(OVERRIDES),
                "the image's {name} sets {key} and outranks {OVERRIDES}; remove {key} from it"
            );
            self.notes.push(format!("{key} in the image's {name} is overridden by {OVERRIDES}"));
        }
        *path.iter().fold(&mut self.config, |map, key| &mut map[key]) = value;
        Ok(())
    }

    /// Repeats a `value` of our own file if a later file has another.
    pub fn repeat(&mut self, path: &[&str], value: &Value) -> anyhow::Result<()> {
        let differs = |file: &ConfigFile| {
            value_at(&file.root, path).is_some_and(|theirs| !has_same_effect(theirs, value))
        };
        if self.files.iter().any(|file| file.outranks(CONFIG) && differs(file)) {
            self.set(path, value.clone())?;
        }
        Ok(())
    }

    /// Keeps cloud-init from discarding the user data.
    pub fn allow_user_data(&mut self) -> anyhow::Result<()> {
        match self.find(&["allow_userdata"]) {
            Some((_, allowed)) if !is_true(allowed) => self.set(&["allow_userdata"], true.into()),
            _ => Ok(()),
        }
    }

    /// Makes the host name apply, unless the user data sets another. `config` is our own file's.
    pub fn hostname(&mut self, name: &Hostname, config: &Value) -> anyhow::Result<()> {
        if self.find(&["preserve_hostname"]).is_some_and(|(_, preserve)| is_true(preserve)) {
            self.set(&["preserve_hostname"], false.into())?;
        }
        let has_fqdn = self.find(&["fqdn"]).is_some();
        if has_fqdn {
            self.set(&["fqdn"], name.as_str().into())?;
        }
        if self.find(&["hostname"]).is_some() || has_fqdn && config.get("hostname").is_some() {
            // Beside an `fqdn`, cloud-init does not cut the domain off by itself.
            let short = name.as_str().split('.').next().filter(|_| has_fqdn);
            self.set(&["hostname"], short.unwrap_or(name.as_str()).into())?;
        }
        Ok(())
    }

    /// Hides the image's `network`. `ours` is given if it is not in the seed.
    pub fn network(&mut self, ours: Option<&Value>) -> anyhow::Result<()> {
        if self.find(&["network"]).is_none() {
            return Ok(());
        }
        let Some(ours) = ours else { return self.set(&["network"], Value::Null) };
        // A map would be merged with the image's. But if it has an inner `network`, cloud-init
        // takes that and ignores what stands beside it.
        if let Some((file, _)) = self.find(&["network", "network"]) {
            bail!("the image's {} has a network of its own; remove that from it", file.path);
        }
        self.set(&["network"], json!({"network": ours}))
    }

    /// Leaves NoCloud no other source than our seed. `volumes` are those of the system's disk.
    pub fn seed(&mut self, volumes: &[Volume]) -> anyhow::Result<()> {
        if let Some((file, directory)) = self.find(&["system_info", "paths", "cloud_dir"]) {
            ensure!(
                directory.text().map(Path::new) == Some(Path::new(STATE)),
                "the image's {} has cloud-init look for a seed elsewhere than in {STATE}; remove \
                 cloud_dir from it, or set CLOUD_INIT_DATASOURCE=ec2",
                file.path
            );
        }
        let setting = |key| self.find(&["datasource", "NoCloud", key]);
        let inline_seed = setting("user-data").filter(|_| setting("meta-data").is_some());
        let has_address = setting("seedfrom").is_some_and(|(_, url)| !url.is_null());
        if let Some((file, _)) = inline_seed {
            // Only `null` hides that, and it hides our `fs_label` too.
            let is_seed = |volume: &&Volume| volume.label().eq_ignore_ascii_case("cidata");
            if let Some(volume) = volumes.iter().find(is_seed) {
                bail!("the image has seeds in {} and on {volume}; remove one", file.path);
            }
            return self.set(&["datasource", "NoCloud"], Value::Null);
        }
        if has_address {
            self.set(&["datasource", "NoCloud", "seedfrom"], Value::Null)?;
        }
        self.repeat(&["datasource", "NoCloud", "fs_label"], &Value::Null)
    }
}

/// Whether cloud-init takes `value` for a yes.
fn is_true(value: &Node) -> bool {
    value.text().is_some_and(|text| ["true", "yes", "on", "1"].contains(&&*text.to_lowercase()))
}

/// Unlike [`Node::at`], this finds a null, which hides the values of other files.
fn value_at<'a>(root: &'a Node, path: &[&str]) -> Option<&'a Node> {
    path.iter().try_fold(root, |node, wanted| {
        node.pairs().iter().find(|(key, _)| key == wanted).map(|(_, value)| value)
    })
}

/// A list that starts with our entry does as well as ours, since cloud-init tries them in order.
fn has_same_effect(theirs: &Node, ours: &Value) -> bool {
    let theirs = theirs.to_json();
    theirs == *ours || ours.get(0).is_some_and(|first| theirs.get(0) == Some(first))
}
