//! Hosts with their ports, in the spellings that talosctl takes.

use std::net::{IpAddr, Ipv6Addr};
use std::str::FromStr;

use ipnet::IpNet;
use tinplate_redact as redact;
use url::Url;

const HTTPS_PORT: u16 = 443;

/// A host and a TCP port.
#[derive(Clone, Debug, PartialEq)]
pub struct HostPort {
    /// A name in lower case, or an address in its shortest form and without brackets.
    pub host: String,
    /// The TCP port.
    pub port: u16,
}

impl HostPort {
    /// Where Talos listens.
    pub const TALOS_PORT: u16 = 50000;

    /// Reads a host, `host:port`, or a bare or bracketed IPv6 address. Without `default_port` the
    /// port is required.
    pub fn parse(text: &str, default_port: Option<u16>) -> Result<Self, String> {
        let error = |why: &str| format!("{:?} {why}", redact::url(text));
        let authority = Authority::split(text.trim_end_matches('/'));
        let host = normalised_host(authority.host)
            .ok_or_else(|| error("is not a host name or an address"))?;
        let port = match authority.port {
            Some(port) => port.parse().ok().filter(|port| *port > 0),
            None => default_port,
        };
        let port = port.ok_or_else(|| error("needs a port from 1 to 65535"))?;
        Ok(Self { host, port })
    }

    /// Reads the address of Talos's API: as [`HostPort::parse`] does, or as a URL.
    pub fn of_talos(text: &str) -> Result<Self, String> {
        let Some((scheme, rest)) = text.split_once("://") else {
            return Self::parse(text, Some(Self::TALOS_PORT));
        };
        match scheme.to_ascii_lowercase().as_str() {
            "talos" => Self::parse(rest, Some(Self::TALOS_PORT)),
            "https" => Self::parse(rest, Some(HTTPS_PORT)),
            _ => Err(format!("{} is not a Talos address", redact::url(text))),
        }
    }
}

/// The two parts of `host:port`, not yet checked.
struct Authority<'a> {
    host: &'a str,
    port: Option<&'a str>,
}

impl<'a> Authority<'a> {
    fn split(text: &'a str) -> Self {
        let bracketed = text.strip_prefix('[').and_then(|rest| rest.split_once(']'));
        if let Some((host, after_bracket)) = bracketed {
            // Anything but a colon after the bracket counts as an empty port, which is refused.
            let port = after_bracket.strip_prefix(':').unwrap_or_default();
            return Self { host, port: (!after_bracket.is_empty()).then_some(port) };
        }
        match text.split_once(':') {
            Some((host, port)) if !is_ipv6(text) => Self { host, port: Some(port) },
            _ => Self { host: text, port: None },
        }
    }
}

/// Also true for a link-local address with its zone, as in `fe80::1%eth0`.
fn is_ipv6(host: &str) -> bool {
    let address = host.split('%').next().unwrap_or(host);
    address.parse::<Ipv6Addr>().is_ok()
}

/// One spelling for each host, so that hosts can be compared as text.
fn normalised_host(host: &str) -> Option<String> {
    if let Ok(address) = host.parse::<IpAddr>() {
        return Some(address.to_canonical().to_string());
    }
    if is_ipv6(host) {
        return Some(host.to_owned());
    }
    let has_name_characters = host.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c));
    // Digits and dots alone are a mistyped address, and not a name.
    let is_numeric = host.chars().all(|c| c.is_ascii_digit() || c == '.');
    (has_name_characters && !is_numeric).then(|| host.trim_end_matches('.').to_ascii_lowercase())
}

/// Something on the network that can be waited for.
#[derive(Clone, Debug, PartialEq)]
pub enum Service {
    /// `tcp://host:port`, or `host:port`.
    Tcp(HostPort),
    /// An `http://` or `https://` URL.
    Web(Url),
    /// `talos://host`.
    Talos(HostPort),
}

impl FromStr for Service {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (scheme, rest) = text.split_once("://").unwrap_or(("tcp", text));
        let shown = redact::url(text);
        match scheme.to_ascii_lowercase().as_str() {
            "tcp" => HostPort::parse(rest, None).map(Self::Tcp),
            "talos" => HostPort::of_talos(text).map(Self::Talos),
            "http" | "https" => Url::parse(text)
                .map(Self::Web)
                .map_err(|error| format!("{shown} is not a URL: {error}")),
            _ => Err(format!("{shown} is not tcp://, http://, https:// or talos://")),
        }
    }
}

/// Matches Talos endpoints by their host, whatever their port.
#[derive(Clone, Debug, PartialEq)]
pub enum EndpointFilter {
    /// Every address of a CIDR block.
    Block(IpNet),
    /// One name or address.
    Host(HostPort),
}

impl FromStr for EndpointFilter {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.parse() {
            Ok(block) => Ok(Self::Block(block)),
            Err(_) => HostPort::of_talos(text).map(Self::Host),
        }
    }
}
