//! The NoCloud seed, which cloud-init and Talos both read.

use serde_json::{Value, json};

use crate::node::{Interface, Node};

pub const NETWORK: &str = "network-config";
/// What our network configuration calls its interface.
pub const INTERFACE: &str = "primary";
pub const FILES: [&str; 3] = [NETWORK, "user-data", "meta-data"];

/// Files by name. `meta-data` comes last, since a seed without it is not used.
pub fn seed(user_data: &str, node: &Node) -> Vec<(&'static str, String)> {
    let contents = [
        node.interface.as_ref().map(|interface| document(&network(interface))),
        Some(node.with_provider_id(user_data)),
        Some(document(&meta_data(node))),
    ];
    FILES.into_iter().zip(contents).filter_map(|(name, text)| Some((name, text?))).collect()
}

/// `value` as JSON, which is YAML too. A YAML 1.2 writer would leave `52:54:00:12:34:56` and `no`
/// without quotes, and cloud-init's YAML 1.1 reads those as a number and a boolean.
pub fn document(value: &Value) -> String {
    format!("{value:#}\n")
}

pub fn instance_id(node: &Node) -> String {
    let hostname = node.hostname.as_ref().map(|name| name.as_str());
    let mac = node.interface.as_ref().map(|interface| interface.mac.to_string());
    node.instance_id.as_deref().or(mac.as_deref()).or(hostname).unwrap_or("tinplate").to_owned()
}

pub fn meta_data(node: &Node) -> Value {
    let hostname = node.hostname.as_ref().map(|name| name.as_str());
    let instance_id = instance_id(node);
    let facts = [
        ("instance-id", Some(&*instance_id)),
        ("local-hostname", hostname),
        ("hostname", hostname),
        ("provider-id", node.provider_id.as_ref().map(|id| id.as_str())),
    ];
    facts.into_iter().filter_map(|(key, value)| Some((key, value?))).collect()
}

/// Version 2 of cloud-init's network configuration.
pub fn network(interface: &Interface) -> Value {
    let mut card = json!({"match": {"macaddress": interface.mac.to_string()}});
    match interface.address {
        Some(address) => card["addresses"] = json!([address.to_string()]),
        None => card["dhcp4"] = true.into(),
    }
    if let Some(gateway) = interface.gateway {
        let everywhere = if gateway.is_ipv4() { "0.0.0.0/0" } else { "::/0" };
        card["routes"] = json!([{"to": everywhere, "via": gateway}]);
        if interface.has_far_gateway() {
            card["routes"][0]["on-link"] = true.into();
        }
    }
    if !interface.dns.is_empty() {
        card["nameservers"] = json!({"addresses": interface.dns});
    }
    json!({"version": 2, "ethernets": {INTERFACE: card}})
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_seed_says_only_what_is_known() {
        let expected = [
            ("user-data", "#!PROVIDER_ID"),
            ("meta-data", "{\n  \"instance-id\": \"tinplate\"\n}\n"),
        ];
        assert_eq!(seed("#!PROVIDER_ID", &Node::default()), expected.map(|(a, b)| (a, b.into())));
        assert_eq!(
            seed("#!PROVIDER_ID", &crate::node::sample())[1].1,
            "#!tinkerbell://default/node1"
        );
    }

    #[test]
    fn a_gateway_outside_the_subnet_is_on_the_link() {
        let mut interface = crate::node::sample().interface.unwrap();
        (interface.address, interface.gateway) =
            ("2001:db8::5/64".parse().ok(), "fe80::1".parse().ok());
        let routes = &network(&interface)["ethernets"]["primary"]["routes"];
        assert_eq!(routes, &json!([{"to": "::/0", "via": "fe80::1", "on-link": true}]));
    }
}
