//! What is known of the machine, in types that can hold only valid values.

use std::net::IpAddr;
use std::str::FromStr;

use ipnet::IpNet;
use tinplate_action::Mac;

/// What Cluster API's provider replaces in bootstrap data.
pub const PLACEHOLDER: &str = "PROVIDER_ID";

#[derive(Default)]
pub struct Node {
    pub hostname: Option<Hostname>,
    pub instance_id: Option<String>,
    pub provider_id: Option<ProviderId>,
    pub interface: Option<Interface>,
}

impl Node {
    /// `text` with the provider ID in place of its placeholder.
    pub fn with_provider_id(&self, text: &str) -> String {
        match &self.provider_id {
            Some(id) => text.replace(PLACEHOLDER, id.as_str()),
            None => text.to_owned(),
        }
    }

    /// Whether there is a provider ID that `text` neither holds nor asks for.
    pub fn has_unused_provider_id(&self, text: &str) -> bool {
        self.provider_id.as_ref().is_some_and(|id| {
            ![PLACEHOLDER, id.as_str(), "meta_data.provider_id"].iter().any(|it| text.contains(it))
        })
    }
}

pub struct Interface {
    pub mac: Mac,
    /// `None` means DHCP.
    pub address: Option<IpNet>,
    /// Of the same family as the address.
    pub gateway: Option<IpAddr>,
    pub dns: Vec<IpAddr>,
}

impl Interface {
    /// Whether the gateway is outside the subnet, and must be declared to be on the link.
    pub fn has_far_gateway(&self) -> bool {
        self.address.zip(self.gateway).is_some_and(|(subnet, gateway)| !subnet.contains(&gateway))
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Hostname(String);

impl Hostname {
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl FromStr for Hostname {
    type Err = String;

    /// In lower case, as Kubernetes and Bottlerocket demand.
    fn from_str(text: &str) -> Result<Self, String> {
        let name = text.strip_suffix('.').unwrap_or(text).to_ascii_lowercase();
        let is_label = |label: &str| {
            (1..=63).contains(&label.len())
                && label.trim_matches('-') == label
                && label.chars().all(|c| c.is_ascii_alphanumeric() || c == '-')
        };
        if name.len() > 253 || !name.split('.').all(is_label) {
            return Err(format!("{text:?} is no host name; use letters, digits, hyphens and dots"));
        }
        Ok(Self(name))
    }
}

/// A URL of characters that need no quoting inside a string of YAML, JSON, TOML or a shell.
#[derive(Clone, Debug, PartialEq)]
pub struct ProviderId(String);

impl ProviderId {
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl FromStr for ProviderId {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let is_plain = text.chars().all(|c| c.is_ascii_alphanumeric() || "-._:/@".contains(c));
        let is_url = text.contains("://") && text.starts_with(|c: char| c.is_ascii_alphabetic());
        if !is_plain || !is_url || text.ends_with([':', '/']) {
            return Err(format!("{text:?} is not a plain URL, such as tinkerbell://default/node1"));
        }
        Ok(Self(text.into()))
    }
}

/// An interface's address with its prefix length.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Address(pub IpNet);

impl FromStr for Address {
    type Err = String;

    /// A Hardware gives a netmask, so that may stand for the length.
    fn from_str(text: &str) -> Result<Self, String> {
        let with_netmask = || {
            let (address, mask) = text.split_once('/')?;
            IpNet::with_netmask(address.parse().ok()?, mask.parse().ok()?).ok()
        };
        let net =
            text.parse().ok().or_else(with_netmask).filter(|net: &IpNet| net.prefix_len() > 0);
        net.map(Self).ok_or_else(|| {
            format!("{text:?} is not an address with a prefix length, such as 192.0.2.10/24")
        })
    }
}

/// A machine with every fact set.
#[cfg(test)]
pub fn sample() -> Node {
    Node {
        hostname: "node1".parse().ok(),
        instance_id: Some("id-1".into()),
        provider_id: "tinkerbell://default/node1".parse().ok(),
        interface: Some(Interface {
            mac: "52:54:00:12:34:56".parse().unwrap(),
            address: "192.0.2.10/24".parse().ok(),
            gateway: "192.0.2.1".parse().ok(),
            dns: vec!["192.0.2.53".parse().unwrap()],
        }),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn usual_spellings_are_taken() {
        assert_eq!("Node-1.Example.".parse::<Hostname>().unwrap().as_str(), "node-1.example");
        assert_eq!(
            "10.0.0.5/255.255.254.0".parse::<Address>().unwrap().0.to_string(),
            "10.0.0.5/23"
        );
    }

    #[test]
    fn what_could_change_a_file_or_lose_the_machine_is_refused() {
        for name in ["a b", "a\nb: c", "-a", "a..b", "<no value>"] {
            assert!(name.parse::<Hostname>().is_err(), "{name}");
        }
        for id in ["node1", "t://a\"", "t://a #", "t://<no value>/a", "t://default/"] {
            assert!(id.parse::<ProviderId>().is_err(), "{id}");
        }
        for address in ["10.0.0.5", "10.0.0.5/0", "10.0.0.5/255.0.255.0"] {
            assert!(address.parse::<Address>().is_err(), "{address}");
        }
    }
}
