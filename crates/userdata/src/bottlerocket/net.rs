//! net.toml, in version 3, which can name an interface by its MAC.

use std::net::IpAddr;

use ipnet::IpNet;
use toml_edit::{ArrayOfTables, Table};

use super::document::{Document, list};
use crate::node::Interface;

pub fn config(interface: &Interface) -> anyhow::Result<String> {
    let (mut document, mac) = (Document::default(), &interface.mac.to_string());
    document.set("version", 3)?;
    document.insert(mac, "primary", true)?;
    match interface.address {
        None => document.insert(mac, "dhcp4", true)?,
        Some(address) => {
            let family = if address.addr().is_ipv4() { 4 } else { 6 };
            document.set(&format!("{mac}.static{family}.addresses"), list(&[address]))?;
        }
    }
    if let Some(gateway) = interface.gateway {
        let mut routes = ArrayOfTables::new();
        let is_link_local = matches!(gateway, IpAddr::V6(it) if it.is_unicast_link_local());
        // There is no on-link key, but a route without a gateway has the link's scope.
        if interface.has_far_gateway() && !is_link_local {
            routes.push(Table::from_iter([("to", IpNet::from(gateway).to_string())]));
        }
        routes.push(Table::from_iter([("to", "default"), ("via", &gateway.to_string())]));
        document.insert(mac, "route", routes)?;
    }
    Ok(document.to_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn static_and_dhcp_have_bottlerockets_keys() {
        let mut interface = crate::node::sample().interface.unwrap();
        let start = "version = 3\n\n[\"52:54:00:12:34:56\"]\nprimary = true\n";
        let fixed = "\n[\"52:54:00:12:34:56\".static4]\naddresses = [\"192.0.2.10/24\"]\n\n\
                     [[\"52:54:00:12:34:56\".route]]\nto = \"default\"\nvia = \"192.0.2.1\"\n";
        assert_eq!(config(&interface).unwrap(), format!("{start}{fixed}"));
        (interface.address, interface.gateway) = (None, None);
        assert_eq!(config(&interface).unwrap(), format!("{start}dhcp4 = true\n"));
    }

    #[test]
    fn a_gateway_outside_the_subnet_gets_a_route_of_its_own() {
        let destinations = |address: &str, gateway: &str| {
            let mut interface = crate::node::sample().interface.unwrap();
            (interface.address, interface.gateway) = (address.parse().ok(), gateway.parse().ok());
            let text = config(&interface).unwrap();
            text.lines().filter_map(|line| line.strip_prefix("to = ")).collect::<Vec<_>>().join(" ")
        };
        assert_eq!(destinations("192.0.2.10/32", "192.0.2.1"), r#""192.0.2.1/32" "default""#);
        assert_eq!(destinations("2001:db8::5/64", "fe80::1"), r#""default""#);
    }
}
