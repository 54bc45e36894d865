//! Systems with cloud-init: Ubuntu, Debian and their like.

use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use serde_json::{Value, json};
use tinplate_action::{Advise, log};
use tinplate_disk::{Access, Root, Volume, fstab};

use crate::kind::Kind;
use crate::node::Node;
use crate::settings::{Datasource, Settings};
use crate::system::write_files;
use crate::{nocloud, source, yaml};

const SEED: &str = "/var/lib/cloud/seed/nocloud";
/// Named to be read after the files that images come with.
const CONFIG: &str = "/etc/cloud/cloud.cfg.d/99_tinplate.cfg";
const CHOICE: &str = "/etc/cloud/ds-identify.cfg";

pub fn install(
    volume: &Volume,
    text: &str,
    node: &Node,
    settings: &Settings,
) -> anyhow::Result<()> {
    check(text)?;
    let (name, mut config, seed) = match settings.cloud_init_datasource {
        Datasource::Nocloud => ("NoCloud", json!({}), nocloud::seed(text, node)),
        Datasource::Ec2 => ("Ec2", ec2(text, node, settings)?, Vec::new()),
    };
    config["datasource_list"] = json!([name, "None"]);
    config["manage_etc_hosts"] = "localhost".into();

    let root = volume.mount(None, Access::ReadWrite)?;
    ensure!(
        !root.has("/etc/cloud/cloud-init.disabled"),
        "the image has turned cloud-init off; remove /etc/cloud/cloud-init.disabled from it"
    );
    match seed_place(volume, &root) {
        Ok((None, directory)) => write_seed(volume, &root, &directory, seed)?,
        Ok((Some(holder), directory)) => {
            write_seed(&holder, &holder.mount(None, Access::ReadWrite)?, &directory, seed)?;
        }
        Err(_) if seed.is_empty() => {}
        Err(error) => return Err(error),
    }
    // Without the second file, cloud-init finds no cloud on a real machine and stays off.
    let files = [(CONFIG, lines(&config)), (CHOICE, format!("datasource: {name}\n"))];
    write_files(volume, &root, &files)
}

/// Also removes what an earlier run wrote and this one does not.
fn write_seed(
    volume: &Volume,
    root: &Root,
    directory: &Path,
    seed: Vec<(&str, String)>,
) -> anyhow::Result<()> {
    for name in nocloud::FILES.iter().filter(|name| !seed.iter().any(|(new, _)| new == *name)) {
        root.remove(directory.join(name)).with_context(|| format!("cannot remove {name}"))?;
    }
    if seed.is_empty() {
        return Ok(root.sync()?);
    }
    let place = |(name, text)| (directory.join(name).to_string_lossy().into_owned(), text);
    write_files(volume, root, &seed.into_iter().map(place).collect::<Vec<_>>())
}

/// cloud-init passes over data that it cannot read, and the machine comes up with no way in.
fn check(text: &str) -> anyhow::Result<()> {
    Kind::CloudInit.admit(text)?;
    ensure!(
        Kind::of(text).is_some(),
        "cloud-init would ignore it; its first line must be #cloud-config, or #! for a script"
    );
    if text.lines().next().is_some_and(|line| line.trim() == "#cloud-config") {
        let config = yaml::parse_first(text)?;
        ensure!(
            config.is_none_or(|it| it.is_null() || matches!(*it.value, yaml::Value::Map(_))),
            "a #cloud-config must be a map of keys and values; mend it"
        );
    }
    Ok(())
}

/// The configuration that has the system fetch its user data at boot.
fn ec2(text: &str, node: &Node, settings: &Settings) -> anyhow::Result<Value> {
    let service = source::metadata_service(&settings.user_data_url);
    let service = service.filter(|url| url.query().is_none()).context(
        "CLOUD_INIT_DATASOURCE=ec2 needs a USER_DATA_URL that ends in /2009-04-04/user-data",
    )?;
    ensure!(
        node.instance_id.is_some(),
        "the metadata service has no instance ID, and cloud-init would wait for one; set \
         spec.metadata.instance.id in the Hardware"
    );
    if node.with_provider_id(text) != text {
        log::warn("with CLOUD_INIT_DATASOURCE=ec2, PROVIDER_ID stays unreplaced in the user data");
    }
    let url = service.as_str().trim_end_matches('/');
    let mut config = json!({
        "datasource": {"Ec2": {"metadata_urls": [url], "strict_id": false}},
        "warnings": {"dsid_missing_source": "off"},
    });
    if let Some(name) = &node.hostname {
        config["hostname"] = name.as_str().into();
    }
    if let Some(interface) = &node.interface {
        config["network"] = nocloud::network(interface);
    }
    Ok(config)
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

/// The volume that will hold the seed, unless that is the root, and the seed's directory on it.
fn seed_place(volume: &Volume, root: &Root) -> anyhow::Result<(Option<Volume>, PathBuf)> {
    let entries = fstab::read(root);
    let below = |entry: &fstab::Entry| Path::new(SEED).strip_prefix(&entry.point).ok();
    let Some((entry, rest)) = entries.iter().rev().find_map(|it| Some((it, below(it)?))) else {
        return Ok((None, SEED.into()));
    };
    let find = || {
        ensure!(!entry.storage_options().contains("subvol"), "it is a btrfs subvolume");
        entry.find(volume)
    };
    let holder = find()
        .with_context(|| format!("cannot reach the system's {}", entry.point.display()))
        .advise("set CLOUD_INIT_DATASOURCE=ec2, which needs only /etc")?;
    Ok((Some(holder), Path::new("/").join(rest)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_cloud_init_would_pass_over_is_refused_without_being_quoted() {
        for (text, cause) in [
            ("password: hunter2", "first line must be #cloud-config"),
            ("#cloud-config\na: b\npassword: hunter2: x", "line 3"),
            ("#cloud-config\npassword: *hunter2", "line 2: a value starts with *"),
            ("#cloud-config\n- hunter2", "must be a map"),
            ("{\"ignition\": \"hunter2\"}", "it is Ignition JSON"),
        ] {
            let error = format!("{:#}", check(text).unwrap_err());
            assert!(error.contains(cause) && !error.contains("hunter2"), "{error}");
        }
        for text in
            ["#cloud-config\n", "#!/bin/sh\n: :", "## template: jinja\n#cloud-config\n{% if a %}"]
        {
            check(text).unwrap();
        }
    }
}
