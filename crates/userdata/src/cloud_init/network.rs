//! The network that an image has of its own, and whether ours takes its place.

use anyhow::bail;
use tinplate_action::log;
use tinplate_disk::Root;

use super::image::{self, ConfigFile};
use crate::node::Interface;
use crate::yaml::{self, Node, pairs, text_at};

/// The ends of the names under which Ubuntu's installer leaves the network of the machine that it
/// ran on.
const INSTALLER_FILES: [&str; 5] = [
    "subiquity-disable-cloudinit-networking.cfg",
    "/90-installer-network.cfg",
    "/50-curtin-networking.cfg",
    "/00-installer-config.yaml",
    "/00-installer-config-wifi.yaml",
];
const INSTALLER_NETPLAN: &str = "/etc/netplan/00-installer-config.yaml";
/// Where other programs keep networks, and the end of their files' names.
const OTHER_PLACES: [(&str, &str); 3] = [
    ("/etc/netplan", ".yaml"),
    ("/etc/systemd/network", ".network"),
    ("/etc/NetworkManager/system-connections", ".nmconnection"),
];

pub enum Choice {
    /// The image's own network stays.
    Theirs,
    /// Ours applies, once this file is set aside.
    Ours { leftover: Option<String> },
}

/// An address or name servers always apply. DHCP alone is what every template asks for, so it
/// yields to a network that the image's maker has written.
pub fn choose(root: &Root, files: &[ConfigFile], interface: &Interface) -> anyhow::Result<Choice> {
    let is_only_dhcp = interface.address.is_none() && interface.dns.is_empty();
    if is_only_dhcp && let Some(path) = makers_network(root, files) {
        log::warn(format_args!(
            "NODE_MAC alone has no effect, since the image's {path} keeps a network of its own"
        ));
        return Ok(Choice::Theirs);
    }
    // cloud-init writes its own files anew, and the installer's are set aside.
    let mut staying = interface_files(root);
    staying.retain(|path| !path.contains("cloud-init") && !is_from_installer(path));
    for path in staying.iter().filter(|_| !is_only_dhcp) {
        if path.starts_with("/etc/netplan/") && netplan_takes(root, path, interface) {
            bail!(
                "the image's {path} configures NODE_MAC's interface, and would win over the \
                 settings; remove that from it"
            );
        }
        // It goes by the interface's name, which only the booted system knows.
        log::warn(format_args!(
            "the image's {path} may win over the settings, if it is for NODE_MAC's interface"
        ));
    }
    Ok(Choice::Ours { leftover: root.has(INSTALLER_NETPLAN).then(|| INSTALLER_NETPLAN.into()) })
}

/// The file by which the image's maker has given it a network, or has kept cloud-init from the one
/// that it has.
fn makers_network<'a>(root: &Root, files: &'a [ConfigFile]) -> Option<&'a str> {
    let mut settings =
        files.iter().rev().filter_map(|file| Some((file, file.root.at(&["network"])?)));
    let (file, network) = settings.next()?;
    let is_off = text_at(network, "config") == Some("disabled");
    let is_makers = if is_from_installer(&file.path) {
        // Plain DHCP is for the card of the machine that the installer ran on. More was asked for.
        let netplan = image::read(root, INSTALLER_NETPLAN).unwrap_or_default();
        is_off
            && ["addresses:", "bonds:", "bridges:", "vlans:"]
                .iter()
                .any(|key| netplan.contains(key))
    } else if is_off {
        !interface_files(root).is_empty()
    } else {
        !network.pairs().is_empty()
    };
    is_makers.then_some(&*file.path)
}

fn is_from_installer(path: &str) -> bool {
    INSTALLER_FILES.iter().any(|end| path.ends_with(end))
}

/// The files that configure interfaces.
fn interface_files(root: &Root) -> Vec<String> {
    let mut paths = Vec::new();
    for (directory, end) in OTHER_PLACES {
        paths.extend(
            image::files_in(root, directory).into_iter().filter(|path| path.ends_with(end)),
        );
    }
    // Red Hat's place, and SUSE's.
    for directory in ["/etc/sysconfig/network-scripts", "/etc/sysconfig/network"] {
        let scripts = image::files_in(root, directory).into_iter();
        paths.extend(
            scripts.filter(|path| path.contains("/ifcfg-") && !path.ends_with("/ifcfg-lo")),
        );
    }

    let mut ifupdown = image::files_in(root, "/etc/network/interfaces.d");
    ifupdown.push("/etc/network/interfaces".into());
    let has_interface = |path: &String| {
        image::read(root, path).unwrap_or_default().lines().any(|line| {
            let mut words = line.split_whitespace();
            words.next() == Some("iface") && words.next() != Some("lo")
        })
    };
    paths.extend(ifupdown.into_iter().filter(has_interface));
    paths
}

/// Whether a netplan file has a definition that matches the interface and is tried before ours.
/// netplan names networkd's files after the definitions, and networkd takes the first that matches.
fn netplan_takes(root: &Root, path: &str, interface: &Interface) -> bool {
    let text = image::read(root, path).unwrap_or_default();
    let Ok(Some(netplan)) = yaml::parse_first(&text) else { return false };
    let matches = |definition: &Node| {
        let Some(rule) = definition.at(&["match"]) else { return false };
        match text_at(rule, "macaddress") {
            Some(mac) => mac.eq_ignore_ascii_case(&interface.mac.to_string()),
            None => {
                rule.pairs().len() == 1 && matches!(text_at(rule, "name"), Some("*" | "e*" | "en*"))
            }
        }
    };
    let definitions = pairs(netplan.at(&["network", "ethernets"]));
    definitions
        .iter()
        .any(|(name, definition)| **name <= *crate::nocloud::INTERFACE && matches(definition))
}
