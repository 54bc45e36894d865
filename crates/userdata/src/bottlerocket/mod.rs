//! Bottlerocket: three files on the private partition.

mod document;
mod join;
mod net;

use anyhow::{Context, anyhow, ensure};
use tinplate_action::log;
use tinplate_boot::bootconfig::Bootconfig;
use tinplate_disk::{Access, Volume};
use tinplate_fetch::Client;

use self::document::{Document, list};
use crate::kind::Kind;
use crate::node::{Node, PLACEHOLDER};
use crate::settings::Settings;
use crate::system::write_files;

const BOOTCONFIG: &str = "/bootconfig.data";
const PROVIDER_ID: &str = "settings.kubernetes.provider-id";
const UNREPLACED: &str = "its provider-id is still the placeholder; set PROVIDER_ID";

pub fn install(
    private: &Volume,
    text: &str,
    node: &Node,
    settings: &Settings,
    client: &Client,
) -> anyhow::Result<()> {
    let interface = (node.interface.as_ref())
        .context("NODE_MAC must be set, since Bottlerocket has no default network")?;
    let user_data = if Kind::of(text) == Some(Kind::CloudInit) {
        let dns = settings.cluster_dns.as_ref().map(|list| &list.0[..]);
        complete(&join::convert(text, node, dns, client)?.to_string(), node)?
    } else {
        complete(text, node)?
    };
    let mut files = vec![("/net.toml", net::config(interface)?.into_bytes())];
    files.push(("/user-data.toml", user_data.into_bytes()));

    let root = private.mount(None, Access::ReadWrite)?;
    // The image's own file may hold settings from its build, so it is replaced only on request.
    let fallback = (!root.has(BOOTCONFIG)).then(Bootconfig::default);
    let bootconfig = settings.bootconfig_contents.as_ref().or(fallback.as_ref());
    files.extend(bootconfig.map(|config| (BOOTCONFIG, config.to_initrd())));
    if root.has("/early-boot-config.ran") {
        log::warn(
            "this system has booted before and will not read user data; write the image again",
        );
    }
    write_files(private, &root, &files)
}

/// `text` with what is known of the machine, where it says nothing itself.
fn complete(text: &str, node: &Node) -> anyhow::Result<String> {
    Kind::Bottlerocket.admit(text)?;
    let mut document = Document::parse(text).map_err(|problem| {
        anyhow!("it is neither TOML nor kubeadm's join data: {problem}; mend it")
    })?;
    ensure!(
        document.get("settings").is_some_and(|item| item.is_table_like()),
        "it has no [settings] table; put each setting under that"
    );
    let untouched = document.to_string();
    if let Some(name) = &node.hostname {
        document.set_default("settings.network.hostname", name.as_str())?;
    }
    if let Some(interface) = node.interface.as_ref().filter(|it| !it.dns.is_empty()) {
        document.set_default("settings.dns.name-servers", list(&interface.dns))?;
    }
    let given = document.get(PROVIDER_ID);
    let is_placeholder = given.is_some_and(|it| it.as_str() == Some(PLACEHOLDER));
    // A variant without Kubernetes refuses all user data that has such a setting.
    let is_missing = given.is_none() && document.get("settings.kubernetes").is_some();
    match &node.provider_id {
        Some(id) if is_placeholder || is_missing => document.set(PROVIDER_ID, id.as_str())?,
        Some(_) => {}
        None => ensure!(!is_placeholder, UNREPLACED),
    }
    Ok(Some(document.to_string()).filter(|made| *made != untouched).unwrap_or_else(|| text.into()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::node::sample;

    #[test]
    fn toml_that_needs_nothing_passes_byte_for_byte() {
        let text = "# mine\nsettings.motd='PROVIDER_ID'\nx = 1\nsettings.network.hostname = 'own'\n[settings.dns]\nname-servers=[]";
        assert_eq!(complete(text, &sample()).unwrap(), text);
    }

    #[test]
    fn the_machines_facts_are_added_to_every_style_of_table() {
        for text in [
            "[settings.kubernetes] # mine\nmax-pods = 9",
            "settings.kubernetes.max-pods = 9 # mine",
            "settings = {kubernetes = {max-pods = 9, provider-id = 'PROVIDER_ID'}} # mine",
        ] {
            let made = complete(text, &sample()).unwrap();
            let read = Document::parse(&made).unwrap();
            let keys = [
                "network.hostname",
                "dns.name-servers",
                "kubernetes.provider-id",
                "kubernetes.max-pods",
            ];
            let values = keys.map(|key| read.get(&format!("settings.{key}")).unwrap().to_string());
            let values = values.each_ref().map(|it| it.split('#').next().unwrap().trim());
            assert_eq!(
                values,
                ["\"node1\"", "[\"192.0.2.53\"]", "\"tinkerbell://default/node1\"", "9"]
            );
            assert!(made.contains("# mine"), "{made}");
        }
    }

    #[test]
    fn the_placeholder_never_becomes_the_nodes_provider_id() {
        let text = "[settings.kubernetes]\nprovider-id = 'PROVIDER_ID'";
        assert_eq!(complete(text, &Node::default()).unwrap_err().to_string(), UNREPLACED);
    }

    #[test]
    fn other_data_is_refused_without_being_quoted() {
        for (text, cause) in [
            ("[settings]\ntoken = hunter2", "line 2"),
            ("token = 'hunter2'", "no [settings] table"),
            ("[settings]\nnetwork = 'hunter2'", "settings.network.hostname"),
            ("version: v1alpha1\nmachine: {token: hunter2}", "it is a Talos machine config"),
        ] {
            let error = complete(text, &sample()).unwrap_err().to_string();
            assert!(error.contains(cause) && !error.contains("hunter2"), "{error}");
        }
    }
}
