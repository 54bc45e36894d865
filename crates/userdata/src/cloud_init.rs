//! Systems with cloud-init: Ubuntu, Debian and their like.

use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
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
/// How far cloud-init looks for the header that marks a MIME message.
const MIME_WINDOW: usize = 4096;

pub fn install(
    volume: &Volume,
    text: &str,
    node: &Node,
    settings: &Settings,
) -> anyhow::Result<()> {
    check(text)?;
    let (name, mut config, seed) = match settings.cloud_init_datasource {
        Datasource::Nocloud => {
            check_facts(text, node)?;
            ("NoCloud", json!({}), nocloud::seed(text, node))
        }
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
    let template = template(text);
    let body = template.unwrap_or(text).trim_start();
    let is_made_at_boot = template.is_some() && body.starts_with('{');
    ensure!(
        is_made_at_boot || Kind::of(body) == Some(Kind::CloudInit),
        "cloud-init would ignore it; its {} must be #cloud-config, or #! for a script",
        if template.is_some() { "line below the Jinja header" } else { "first line" }
    );
    let start: String = body.chars().take(MIME_WINDOW).map(|c| c.to_ascii_lowercase()).collect();
    ensure!(
        !start.starts_with("content-type:") || start.contains("mime-version:"),
        "cloud-init would ignore it; add MIME-Version: 1.0 to its headers"
    );
    let has_jinja = template.is_some() && ["{{", "{%", "{#"].iter().any(|it| body.contains(it));
    if !has_jinja && start.lines().next().is_some_and(|line| line.trim() == "#cloud-config") {
        let documents = yaml::parse(text)?;
        if let Some(second) = documents.get(1) {
            bail!(
                "cloud-init would ignore it, since a second YAML document starts by line {}; \
                 remove the --- there",
                second.line
            );
        }
        ensure!(
            documents.iter().all(|it| it.is_null() || matches!(*it.value, yaml::Value::Map(_))),
            "a #cloud-config must be a map of keys and values; mend it"
        );
    }
    Ok(())
}

/// What follows the Jinja header, if `text` has one.
fn template(text: &str) -> Option<&str> {
    let (first, rest) = text.split_once('\n').unwrap_or((text, ""));
    first.trim().eq_ignore_ascii_case("## template: jinja").then_some(rest)
}

/// The seed has fewer facts than the metadata service, and for one that it lacks cloud-init writes
/// `CI_MISSING_JINJA_VAR` and carries on. A template with statements may allow for that itself.
fn check_facts(text: &str, node: &Node) -> anyhow::Result<()> {
    let Some(body) = template(text).filter(|body| !body.contains("{%")) else { return Ok(()) };
    let facts = nocloud::meta_data(node);
    let lines = body.lines().filter(|line| !line.trim_start().starts_with('#'));
    for part in lines.flat_map(|line| line.split("{{").skip(1)) {
        let expression = part.split_once("}}").unwrap_or_default().0.trim();
        let Some(name) = expression.strip_prefix("ds.meta_data.") else { continue };
        let is_bare = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        let advice = match name {
            "hostname" | "local_hostname" => "set NODE_HOSTNAME",
            "provider_id" => "set PROVIDER_ID",
            _ => "write the value out, or set CLOUD_INIT_DATASOURCE=ec2",
        };
        ensure!(
            !is_bare || facts.get(name.replace('_', "-")).is_some(),
            "it uses {expression}, which the seed lacks; {advice}"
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
            ("#cloud-config\npassword: *hunter2", "line 2: an alias has no anchor"),
            ("#cloud-config\n- hunter2", "must be a map"),
            (
                "#cloud-config\na: b\n---\npassword: hunter2",
                "second YAML document starts by line 4",
            ),
            ("## template: jinja\npassword: hunter2", "below the Jinja header must be"),
            ("## template: jinja\n#cloud-config\na: b\npassword: hunter2: x", "line 4"),
            ("Content-Type: multipart/mixed; boundary=hunter2\n\n", "add MIME-Version"),
            ("{\"ignition\": \"hunter2\"}", "it is Ignition JSON"),
        ] {
            let error = format!("{:#}", check(text).unwrap_err());
            assert!(error.contains(cause) && !error.contains("hunter2"), "{error}");
        }
        for text in [
            "#cloud-config\n",
            "#cloud-config\n---\na: b\n...\n",
            "#!/bin/sh\n: :",
            "## template: jinja\n#cloud-config\n{% if a %}",
            "## template: jinja\n{% set a = 1 %}\n#cloud-config",
            "Content-Type: multipart/mixed; boundary=a\nMIME-Version: 1.0\n\n",
            &crate::kubeadm::sample(""),
        ] {
            check(text).unwrap();
        }
    }

    #[test]
    fn a_template_may_use_only_the_facts_in_the_seed() {
        let verdict = |body: &str, node: &Node| {
            let text = format!("## template: jinja\n#cloud-config\n{body}");
            check_facts(&text, node).map_err(|error| error.to_string())
        };
        let (known, unknown) = (crate::node::sample(), Node::default());
        let name = "a: {{ ds.meta_data.instance_id }} {{ds.meta_data.local_hostname}}";
        assert_eq!(verdict(name, &known), Ok(()));
        assert_eq!(
            verdict(name, &unknown).unwrap_err(),
            "it uses ds.meta_data.local_hostname, which the seed lacks; set NODE_HOSTNAME"
        );
        assert!(verdict("a: {{ ds.meta_data.local_ipv4 }}", &known).unwrap_err().ends_with("=ec2"));
        for body in [
            "a: {{ ds.meta_data.plan | default('b') }}",
            "# {{ ds.meta_data.plan }}",
            "{% if ds.meta_data.plan %}a: {{ ds.meta_data.plan }}{% endif %}",
        ] {
            assert_eq!(verdict(body, &known), Ok(()), "{body}");
        }
        check_facts("#!/bin/sh\necho '{{ ds.meta_data.plan }}'", &known).unwrap();
    }
}
