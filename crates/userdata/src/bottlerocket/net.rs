//! net.toml, which holds Bottlerocket's network.

use std::net::IpAddr;

use ipnet::IpNet;
use toml_edit::{ArrayOfTables, Table};

use super::document::{Document, string_array};
use crate::node::Interface;

/// The first version of the format that can name an interface by its MAC address.
const VERSION: i64 = 3;

/// The text of net.toml.
pub fn config(interface: &Interface) -> anyhow::Result<String> {
    let mac = interface.mac.to_string();
    let mut document = Document::default();
    document.set("version", VERSION)?;
    document.insert(&mac, "primary", true)?;
    match interface.address {
        None => document.insert(&mac, "dhcp4", true)?,
        Some(address) => {
            let table = if address.addr().is_ipv4() { "static4" } else { "static6" };
            document.set(&format!("{mac}.{table}.addresses"), string_array(&[address]))?;
        }
    }
    if let Some(gateway) = interface.gateway {
        document.insert(&mac, "route", routes(interface, gateway))?;
    }
    Ok(document.to_string())
}

/// The routes that make `gateway` the default.
fn routes(interface: &Interface, gateway: IpAddr) -> ArrayOfTables {
    let mut routes = ArrayOfTables::new();
    // The format cannot mark a gateway as on-link, but a route without `via` has the link's scope.
    // A link-local gateway is on the link anyway.
    let is_link_local = matches!(gateway, IpAddr::V6(address) if address.is_unicast_link_local());
    if interface.is_gateway_outside_subnet() && !is_link_local {
        routes.push(Table::from_iter([("to", IpNet::from(gateway).to_string())]));
    }
    routes.push(Table::from_iter([("to", "default"), ("via", &gateway.to_string())]));
    routes
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::node::sample;

    #[test]
    fn static_and_dhcp_have_bottlerockets_keys() {
        let mut interface = sample().interface.unwrap();
        let start = "version = 3\n\n[\"52:54:00:12:34:56\"]\nprimary = true\n";
        let fixed = "\n[\"52:54:00:12:34:56\".static4]\naddresses = [\"192.0.2.10/24\"]\n\n\
                     [[\"52:54:00:12:34:56\".route]]\nto = \"default\"\nvia = \"192.0.2.1\"\n";
        assert_eq!(config(&interface).unwrap(), format!("{start}{fixed}"));
        interface.address = None;
        interface.gateway = None;
        assert_eq!(config(&interface).unwrap(), format!("{start}dhcp4 = true\n"));
    }

    #[test]
    fn a_gateway_outside_the_subnet_gets_a_route_of_its_own() {
        let destinations = |address: &str, gateway: &str| {
            let mut interface = sample().interface.unwrap();
            interface.address = address.parse().ok();
            interface.gateway = gateway.parse().ok();
            let text = config(&interface).unwrap();
            text.lines().filter_map(|line| line.strip_prefix("to = ")).collect::<Vec<_>>().join(" ")
        };
        assert_eq!(destinations("192.0.2.10/32", "192.0.2.1"), r#""192.0.2.1/32" "default""#);
        assert_eq!(destinations("2001:db8::5/64", "fe80::1"), r#""default""#);
    }
}
