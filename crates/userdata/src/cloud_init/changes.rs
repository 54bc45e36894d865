//! What changes under /etc, decided before anything is written.

use anyhow::Context;
use serde_json::{Value, json};
use tinplate_action::log;
use tinplate_disk::{Root, Volume};

use super::image::{self, CONFIG, OVERRIDES};
use super::network::{self, Choice};
use super::overrides::Overrides;
use crate::nocloud;
use crate::node::Node;
use crate::settings::Datasource;

const CHOICE: &str = "/etc/cloud/ds-identify.cfg";
const GENERATORS: [&str; 2] = [
    "/lib/systemd/system-generators/cloud-init-generator",
    "/usr/lib/systemd/system-generators/cloud-init-generator",
];

pub struct Changes {
    datasource: &'static str,
    config: Value,
    overrides: Value,
    /// What the overrides undo, for the log.
    notes: Vec<String>,
    /// The files of Ubuntu's installer that are in the way.
    pub leftovers: Vec<String>,
    /// Whether the network is to be the one in the settings.
    pub sets_network: bool,
}

impl Changes {
    /// `config` is what `datasource` needs. Fails naming the file if a setting could not apply.
    pub fn plan(
        volume: &Volume,
        root: &Root,
        datasource: Datasource,
        mut config: Value,
        node: &Node,
    ) -> anyhow::Result<Self> {
        let mut leftovers = Vec::from_iter(image::check_enabled(root)?);
        let files = image::config_files(root)?;
        let mut overrides = Overrides::new(&files);
        overrides.allow_user_data()?;

        let name = match datasource {
            Datasource::Nocloud => {
                overrides.seed(&volume.neighbours())?;
                "NoCloud"
            }
            Datasource::Ec2 => {
                for key in ["metadata_urls", "strict_id"] {
                    overrides
                        .repeat(&["datasource", "Ec2", key], &config["datasource"]["Ec2"][key])?;
                }
                "Ec2"
            }
        };
        let datasource_list = json!([name, "None"]);
        // systemd runs ds-identify, whose choice outranks every file. Elsewhere the list counts.
        if !GENERATORS.iter().any(|path| root.has(path)) {
            overrides.repeat(&["datasource_list"], &datasource_list)?;
        }
        if let Some(hostname) = &node.hostname {
            overrides.hostname(hostname, &config)?;
        }

        let mut sets_network = false;
        if let Some(interface) = &node.interface
            && let Choice::Ours { leftover } = network::choose(root, &files, interface)?
        {
            if datasource == Datasource::Ec2 {
                config["network"] = nocloud::network(interface);
            }
            overrides.network(config.get("network"))?;
            leftovers.extend(leftover);
            sets_network = true;
        }
        config["datasource_list"] = datasource_list;
        config["manage_etc_hosts"] = "localhost".into();
        let Overrides { config: overrides, notes, .. } = overrides;
        Ok(Self { datasource: name, config, overrides, notes, leftovers, sets_network })
    }

    /// The text of the file of overrides, if one is needed.
    pub fn overrides(&self) -> Option<String> {
        Some(lines(&self.overrides)).filter(|text| !text.is_empty())
    }

    /// The files to write, by path.
    pub fn files(&self) -> Vec<(&'static str, String)> {
        let mut files = vec![(CONFIG, lines(&self.config))];
        files.extend(self.overrides().map(|text| (OVERRIDES, text)));
        // Without this file, cloud-init finds no cloud on a real machine and stays off.
        files.push((CHOICE, format!("datasource: {}\n", self.datasource)));
        files
    }

    /// Sets aside what is in the way, and removes overrides that an earlier run needed.
    pub fn make_way(&self, root: &Root) -> anyhow::Result<()> {
        for path in &self.leftovers {
            image::set_aside(root, path.as_ref(), "Ubuntu's installer left it, and it would win")?;
        }
        let choice = image::read(root, CHOICE).unwrap_or_default();
        if !["", "datasource: NoCloud", "datasource: Ec2"].contains(&choice.trim()) {
            image::set_aside(root, CHOICE.as_ref(), "ours takes its place")?;
        }
        if self.overrides().is_none() {
            root.remove(OVERRIDES).with_context(|| format!("cannot remove {OVERRIDES}"))?;
        }
        self.notes.iter().for_each(log::warn);
        Ok(())
    }
}

/// YAML with each key on one line and its value as JSON, because ds-identify reads these files with
/// a shell script.
fn lines(config: &Value) -> String {
    config
        .as_object()
        .into_iter()
        .flatten()
        .map(|(key, value)| format!("{key}: {value}\n"))
        .collect()
}
