//! Flatcar: an Ignition config on the OEM partition.

use anyhow::{Context, anyhow, bail};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use tinplate_action::log;
use tinplate_disk::{Access, Fat, Volume};

use crate::kind::Kind;
use crate::node::{Interface, Node};
use crate::system::write_files;

const NETWORK: &str = "/etc/systemd/network/10-tinplate.network";

pub fn install(oem: &Volume, text: &str, node: &Node) -> anyhow::Result<()> {
    let config = config(text, node)?;
    let esp = oem.neighbours().into_iter().find(|volume| volume.name() == "EFI-SYSTEM");
    let esp = esp.and_then(|volume| Fat::open(&volume, Access::ReadOnly).ok());
    if esp.is_some_and(|esp| esp.file("flatcar/first_boot").is_err()) {
        log::warn("this system has booted before, so Ignition will not run; write the image again");
    }
    write_files(oem, &oem.mount(None, Access::ReadWrite)?, &[("/config.ign", config)])
}

/// The user's config, with files for the host name and the network unless it has its own.
fn config(text: &str, node: &Node) -> anyhow::Result<String> {
    Kind::Ignition.admit(text)?;
    let mut config: Value = serde_json::from_str(&node.with_provider_id(text))
        .map_err(|error| anyhow!("it is not Ignition's JSON: {error}; mend it"))?;
    let version = config.pointer("/ignition/version").and_then(Value::as_str);
    let (key, value) = match version.and_then(|version| version.split_once('.')) {
        Some(("2", _)) => ("filesystem", json!("root")),
        Some(("3", _)) => ("overwrite", json!(true)),
        _ => bail!("its ignition.version is not 2.x or 3.x; set one such as \"3.3.0\""),
    };
    let additions = [
        node.hostname.as_ref().map(|name| ("/etc/hostname", format!("{}\n", name.as_str()))),
        node.interface.as_ref().map(|interface| (NETWORK, network(interface))),
    ];
    for (path, content) in additions.into_iter().flatten() {
        if let Some(why) = reason_to_leave_out(&config, path) {
            log::warn(format_args!("{path} is not added, because the user data {why}"));
            continue;
        }
        let source = format!("data:;base64,{}", BASE64_STANDARD.encode(content));
        let file = json!({"path": path, "mode": 0o644, key: value, "contents": {"source": source}});
        files(&mut config).context("its storage.files is not a list; mend it")?.push(file);
    }
    Ok(format!("{config}\n"))
}

fn reason_to_leave_out(config: &Value, path: &str) -> Option<&'static str> {
    let listed = |pointer| config.pointer(pointer).and_then(Value::as_array).into_iter().flatten();
    let entries = || listed("/storage/files").chain(listed("/storage/links"));
    let paths = || entries().filter_map(|entry| entry["path"].as_str());
    let has_network = listed("/networkd/units").next().is_some()
        || paths().any(|it| it.starts_with("/etc/systemd/network/") && it.ends_with(".network"));
    if config.pointer("/ignition/config/replace/source").is_some_and(Value::is_string) {
        Some("has itself replaced by another config")
    } else if path == NETWORK && has_network {
        Some("configures the network itself")
    } else {
        paths().any(|it| it == path).then_some("has its own")
    }
}

/// `storage.files`, made if need be.
fn files(config: &mut Value) -> Option<&mut Vec<Value>> {
    let mut place = config;
    for (key, empty) in [("storage", json!({})), ("files", json!([]))] {
        place = place.as_object_mut()?.entry(key).or_insert(Value::Null);
        if place.is_null() {
            *place = empty;
        }
    }
    place.as_array_mut()
}

/// A systemd-networkd unit. Its values are addresses, which need no quoting.
fn network(interface: &Interface) -> String {
    let mut unit = format!("[Match]\nMACAddress={}\n\n[Network]\n", interface.mac);
    unit += &interface.address.map_or("DHCP=yes\n".into(), |it| format!("Address={it}\n"));
    unit.extend(interface.dns.iter().map(|server| format!("DNS={server}\n")));
    if let Some(gateway) = interface.gateway {
        let on_link = if interface.has_far_gateway() { "GatewayOnLink=yes\n" } else { "" };
        unit += &format!("\n[Route]\nGateway={gateway}\n{on_link}");
    }
    unit
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::node::sample;

    fn files_of(given: &Value) -> Value {
        let mut made: Value =
            serde_json::from_str(&config(&given.to_string(), &sample()).unwrap()).unwrap();
        made["storage"]["files"].take()
    }

    #[test]
    fn additions_suit_the_version_and_yield_to_the_users_own() {
        let hostname = json!({"path": "/etc/hostname", "mode": 420, "filesystem": "root", "contents": {"source": "data:;base64,bm9kZTEK"}});
        let old =
            json!({"ignition": {"version": "2.3.0"}, "storage": null, "networkd": {"units": [{}]}});
        assert_eq!(files_of(&old), json!([hostname]));

        let own = json!({"path": "/etc/hostname"});
        let files =
            files_of(&json!({"ignition": {"version": "3.3.0"}, "storage": {"files": [own]}}));
        assert_eq!(
            (&files[0], &files[1]["path"], &files[1]["overwrite"]),
            (&own, &json!(NETWORK), &json!(true))
        );
        let replaced =
            json!({"ignition": {"version": "3.3.0", "config": {"replace": {"source": "a"}}}});
        assert_eq!(files_of(&replaced), Value::Null);
    }

    #[test]
    fn the_unit_has_the_address_route_and_servers() {
        assert_eq!(
            network(&sample().interface.unwrap()),
            "[Match]\nMACAddress=52:54:00:12:34:56\n\n[Network]\nAddress=192.0.2.10/24\nDNS=192.0.2.53\n\n[Route]\nGateway=192.0.2.1\n"
        );
    }

    #[test]
    fn other_data_is_refused_without_being_quoted() {
        for (text, cause) in [
            ("#cloud-config\npassword: hunter2", "it is cloud-init data"),
            ("variant: flatcar\n# hunter2", "`butane`"),
            ("{\"ignition\":\n hunter2", "line 2"),
            ("[\"hunter2\"]", "ignition.version"),
            ("{\"ignition\": {\"version\": \"3.0.0\"}, \"storage\": \"hunter2\"}", "storage.files"),
        ] {
            let error = config(text, &sample()).unwrap_err().to_string();
            assert!(error.contains(cause) && !error.contains("hunter2"), "{error}");
        }
    }
}
