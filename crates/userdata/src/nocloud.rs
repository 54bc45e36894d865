//! The seed of cloud-init's NoCloud datasource, which Talos reads too.

use std::collections::BTreeMap;
use std::net::IpAddr;

use serde::Serialize;

use crate::files::NewFile;
use crate::node::{Interface, NodeConfig};

pub const NETWORK_CONFIG: &str = "network-config";
const USER_DATA: &str = "user-data";
const META_DATA: &str = "meta-data";
/// All the files that a seed of ours can have.
pub const FILE_NAMES: [&str; 3] = [NETWORK_CONFIG, USER_DATA, META_DATA];

/// What our network configuration calls its interface.
pub const INTERFACE_ID: &str = "primary";

/// The seed's files, with paths that are relative to its directory.
pub fn seed(user_data: &str, node: &NodeConfig) -> anyhow::Result<Vec<NewFile>> {
    let mut files = Vec::new();
    if let Some(interface) = &node.interface {
        files.push(NewFile::new(NETWORK_CONFIG, to_text(&NetworkConfig::new(interface))?));
    }
    files.push(NewFile::new(USER_DATA, node.substitute_provider_id(user_data)));
    // A seed without `meta-data` is not used, so writing that last keeps half a seed from counting.
    files.push(NewFile::new(META_DATA, to_text(&MetaData::new(node))?));
    Ok(files)
}

/// Writes `document` as JSON, which is YAML too. A YAML 1.2 writer would leave `52:54:00:12:34:56`
/// and `no` without quotes, and cloud-init's YAML 1.1 reads those as a number and a boolean.
pub fn to_text(document: &impl Serialize) -> anyhow::Result<String> {
    Ok(serde_json::to_string_pretty(document)? + "\n")
}

/// The ID by which cloud-init tells a first boot from a later one. Without one from the metadata
/// service, it is whatever else identifies the machine.
pub fn instance_id(node: &NodeConfig) -> String {
    if let Some(id) = &node.instance_id {
        id.clone()
    } else if let Some(interface) = &node.interface {
        interface.mac.to_string()
    } else if let Some(hostname) = &node.hostname {
        hostname.as_str().to_owned()
    } else {
        "tinplate".to_owned()
    }
}

/// The file `meta-data`.
#[derive(Serialize)]
#[serde(rename_all = "kebab-case")]
pub struct MetaData<'a> {
    instance_id: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    local_hostname: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    hostname: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    provider_id: Option<&'a str>,
}

impl<'a> MetaData<'a> {
    pub fn new(node: &'a NodeConfig) -> Self {
        let hostname = node.hostname.as_ref().map(|name| name.as_str());
        Self {
            instance_id: instance_id(node),
            local_hostname: hostname,
            hostname,
            provider_id: node.provider_id.as_ref().map(|id| id.as_str()),
        }
    }

    /// Whether the file will have `key`, such as `local-hostname`.
    pub fn has_key(&self, key: &str) -> bool {
        serde_json::to_value(self).is_ok_and(|file| file.get(key).is_some())
    }
}

/// Version 2 of cloud-init's network configuration, which has the keys of netplan.
#[derive(Serialize)]
pub struct NetworkConfig {
    version: u8,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    ethernets: BTreeMap<&'static str, Ethernet>,
}

/// One interface. Fields that are not set are left out of the file.
#[derive(Serialize)]
struct Ethernet {
    r#match: Match,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    addresses: Vec<String>,
    #[serde(skip_serializing_if = "is_false")]
    dhcp4: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    routes: Vec<Route>,
    #[serde(skip_serializing_if = "Option::is_none")]
    nameservers: Option<Nameservers>,
}

/// The conditions by which the interface is found.
#[derive(Serialize)]
struct Match {
    macaddress: String,
}

#[derive(Serialize)]
#[serde(rename_all = "kebab-case")]
struct Route {
    to: &'static str,
    via: IpAddr,
    #[serde(skip_serializing_if = "is_false")]
    on_link: bool,
}

#[derive(Serialize)]
struct Nameservers {
    addresses: Vec<IpAddr>,
}

fn is_false(flag: &bool) -> bool {
    !flag
}

impl NetworkConfig {
    /// A configuration with no interfaces.
    pub fn empty() -> Self {
        Self { version: 2, ethernets: BTreeMap::new() }
    }

    /// A configuration with just `interface`, which is found by its MAC address.
    pub fn new(interface: &Interface) -> Self {
        let mut ethernet = Ethernet {
            r#match: Match { macaddress: interface.mac.to_string() },
            addresses: interface.address.iter().map(ToString::to_string).collect(),
            dhcp4: interface.address.is_none(),
            routes: Vec::new(),
            nameservers: None,
        };
        if let Some(gateway) = interface.gateway {
            ethernet.routes.push(Route {
                to: if gateway.is_ipv4() { "0.0.0.0/0" } else { "::/0" },
                via: gateway,
                on_link: interface.is_gateway_outside_subnet(),
            });
        }
        if !interface.dns.is_empty() {
            ethernet.nameservers = Some(Nameservers { addresses: interface.dns.clone() });
        }
        let mut config = Self::empty();
        config.ethernets.insert(INTERFACE_ID, ethernet);
        config
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::node::sample;

    #[test]
    fn a_seed_says_only_what_is_known() {
        let expected = [
            NewFile::new("user-data", "#!PROVIDER_ID"),
            NewFile::new("meta-data", "{\n  \"instance-id\": \"tinplate\"\n}\n"),
        ];
        assert_eq!(seed("#!PROVIDER_ID", &NodeConfig::default()).unwrap(), expected);
    }

    #[test]
    fn the_provider_id_replaces_its_placeholder() {
        let files = seed("#!PROVIDER_ID", &sample()).unwrap();
        assert_eq!(files[1], NewFile::new("user-data", "#!tinkerbell://default/node1"));
    }

    #[test]
    fn meta_data_has_the_keys_that_cloud_init_and_talos_read() {
        assert_eq!(
            json!(MetaData::new(&sample())).to_string(),
            r#"{"instance-id":"id-1","local-hostname":"node1","hostname":"node1","provider-id":"tinkerbell://default/node1"}"#
        );
    }

    #[test]
    fn an_interface_has_a_static_address_or_dhcp() {
        let mut interface = sample().interface.unwrap();
        assert_eq!(
            json!(NetworkConfig::new(&interface)).to_string(),
            r#"{"version":2,"ethernets":{"primary":{"match":{"macaddress":"52:54:00:12:34:56"},"addresses":["192.0.2.10/24"],"routes":[{"to":"0.0.0.0/0","via":"192.0.2.1"}],"nameservers":{"addresses":["192.0.2.53"]}}}}"#
        );
        interface.address = None;
        interface.gateway = None;
        interface.dns.clear();
        assert_eq!(
            json!(NetworkConfig::new(&interface)).to_string(),
            r#"{"version":2,"ethernets":{"primary":{"match":{"macaddress":"52:54:00:12:34:56"},"dhcp4":true}}}"#
        );
    }

    #[test]
    fn a_gateway_outside_the_subnet_is_on_the_link() {
        let mut interface = sample().interface.unwrap();
        interface.address = "2001:db8::5/64".parse().ok();
        interface.gateway = "fe80::1".parse().ok();
        let config = json!(NetworkConfig::new(&interface));
        let routes = &config["ethernets"]["primary"]["routes"];
        assert_eq!(routes, &json!([{"to": "::/0", "via": "fe80::1", "on-link": true}]));
    }
}
