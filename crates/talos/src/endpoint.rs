//! A host and a port, in the spellings that talosctl takes.

use std::fmt;
use std::net::{IpAddr, SocketAddr, ToSocketAddrs};
use std::str::FromStr;
use std::time::Duration;

use anyhow::Context;
use tinplate_action::contract::values::HostPort;
use tokio::net::TcpStream;

use crate::dial::dial;

/// A host, `host:port`, a bare or bracketed IPv6 address, or a URL of one of those.
#[derive(Clone, Debug, PartialEq)]
pub struct Endpoint {
    /// A name in lower case, or an address in its shortest form and without brackets.
    pub host: String,
    /// The TCP port.
    pub port: u16,
}

impl From<HostPort> for Endpoint {
    fn from(HostPort { host, port }: HostPort) -> Self {
        Self { host, port }
    }
}

impl FromStr for Endpoint {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        HostPort::of_talos(text).map(Self::from)
    }
}

impl Endpoint {
    /// Where Talos listens.
    pub const TALOS_PORT: u16 = HostPort::TALOS_PORT;

    /// A host with an optional port. Without `default_port` the port is required.
    pub fn parse(text: &str, default_port: Option<u16>) -> Result<Self, String> {
        HostPort::parse(text, default_port).map(Self::from)
    }

    /// The host, if it is an address.
    pub fn address(&self) -> Option<IpAddr> {
        self.host_without_zone().parse().ok()
    }

    /// The host as a certificate would name it.
    pub(crate) fn host_without_zone(&self) -> &str {
        without_zone(&self.host)
    }

    /// The same host on Talos's port.
    pub(crate) fn with_talos_port(self) -> Self {
        Self { port: Self::TALOS_PORT, ..self }
    }

    /// The shortest spelling that talosctl reads as this endpoint.
    pub fn to_short_string(&self) -> String {
        if self.port == Self::TALOS_PORT { self.host.clone() } else { self.to_string() }
    }

    fn socket_addresses(&self) -> anyhow::Result<Vec<SocketAddr>> {
        let found = (self.host.as_str(), self.port).to_socket_addrs();
        Ok(found.with_context(|| format!("cannot resolve {}", self.host))?.collect())
    }

    /// The addresses of the host, each once.
    pub fn resolve(&self) -> anyhow::Result<Vec<IpAddr>> {
        let mut addresses: Vec<_> = self.socket_addresses()?.iter().map(SocketAddr::ip).collect();
        addresses.sort();
        addresses.dedup();
        Ok(addresses)
    }

    /// Whether both name the same port of the same host.
    pub fn is_same_as(&self, other: &Self) -> anyhow::Result<bool> {
        Ok(self.port == other.port && self.has_same_host(other)?)
    }

    /// Whether the hosts are spelt alike, or resolve to a common address.
    pub(crate) fn has_same_host(&self, other: &Self) -> anyhow::Result<bool> {
        if self.host == other.host {
            return Ok(true);
        }
        let other_addresses = other.resolve()?;
        Ok(self.resolve()?.iter().any(|address| other_addresses.contains(address)))
    }

    /// Connects to whichever of the host's addresses answers first, within `limit`.
    pub fn dial(&self, limit: Duration) -> anyhow::Result<TcpStream> {
        dial(&self.socket_addresses()?, limit)
    }
}

/// `fe80::1` for `fe80::1%eth0`.
fn without_zone(host: &str) -> &str {
    host.split('%').next().unwrap_or(host)
}

impl From<IpAddr> for Endpoint {
    fn from(address: IpAddr) -> Self {
        Self { host: address.to_string(), port: Self::TALOS_PORT }
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if self.host.contains(':') {
            write!(f, "[{}]:{}", self.host, self.port)
        } else {
            write!(f, "{}:{}", self.host, self.port)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_comes_to_one() {
        for (given, meant) in [
            ("10.0.0.1", "10.0.0.1:50000"),
            ("Node-1.Example.:7", "node-1.example:7"),
            ("2001:DB8:0::1", "[2001:db8::1]:50000"),
            ("[2001:db8::1]", "[2001:db8::1]:50000"),
            ("talos://[::ffff:10.0.0.1]:9/", "10.0.0.1:9"),
            ("fe80::1%eth0", "[fe80::1%eth0]:50000"),
            ("https://node", "node:443"),
        ] {
            assert_eq!(given.parse::<Endpoint>().unwrap().to_string(), meant);
        }
    }

    #[test]
    fn what_is_no_endpoint_is_refused() {
        for given in
            ["10.0.0.1/24", "10.0.0.256", "a:0", "a:b", "[::1]9", "<nil>", ":1", "http://a"]
        {
            assert!(given.parse::<Endpoint>().is_err(), "{given}");
        }
        assert!(Endpoint::parse("node", None).unwrap_err().contains("needs a port"));
    }
}
