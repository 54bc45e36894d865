//! A host and a port, in the spellings that talosctl takes.

use std::fmt;
use std::io::{self, ErrorKind};
use std::net::{IpAddr, Ipv6Addr, SocketAddr, ToSocketAddrs};
use std::str::FromStr;
use std::time::Duration;

use anyhow::{Context, anyhow};
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use tinplate_action::redact;
use tokio::net::TcpStream;

/// How soon an unanswered connection attempt is joined by another. The kernel alone would wait
/// for seconds before it tried a host that has just come up.
const REDIAL: Duration = Duration::from_millis(250);

/// A host, `host:port`, a bare or bracketed IPv6 address, or a URL of one of those.
#[derive(Clone, Debug, PartialEq)]
pub struct Endpoint {
    /// A name in lower case, or an address in its shortest form and without brackets.
    pub host: String,
    /// The TCP port.
    pub port: u16,
}

impl FromStr for Endpoint {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.split_once("://") {
            None => Self::parse(text, Some(Self::TALOS_PORT)),
            Some((scheme, rest)) => match &*scheme.to_ascii_lowercase() {
                "talos" => Self::parse(rest, Some(Self::TALOS_PORT)),
                "https" => Self::parse(rest, Some(443)),
                _ => Err(format!("{} is not a Talos address", redact::url(text))),
            },
        }
    }
}

impl Endpoint {
    /// Where Talos listens.
    pub const TALOS_PORT: u16 = 50000;

    /// A host with an optional port. Without `default_port` the port is required.
    pub fn parse(text: &str, default_port: Option<u16>) -> Result<Self, String> {
        let refuse = |why: &str| format!("{:?} {why}", redact::url(text));
        let is_v6 = |host: &str| without_zone(host).parse::<Ipv6Addr>().is_ok();
        let authority = text.trim_end_matches('/');
        let (host, port) = match authority.strip_prefix('[').and_then(|it| it.split_once(']')) {
            Some((host, "")) => (host, None),
            Some((host, port)) => (host, Some(port.strip_prefix(':').unwrap_or("?"))),
            None if is_v6(authority) => (authority, None),
            None => authority.split_once(':').map_or((authority, None), |(a, b)| (a, Some(b))),
        };
        let is_name = host.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
            && !host.chars().all(|c| c.is_ascii_digit() || c == '.');
        let host = match host.parse::<IpAddr>() {
            Ok(address) => address.to_canonical().to_string(),
            Err(_) if is_v6(host) => host.to_owned(),
            Err(_) if is_name => host.trim_end_matches('.').to_ascii_lowercase(),
            Err(_) => return Err(refuse("is not a host name or an address")),
        };
        let port = match port {
            Some(port) => port.parse().ok().filter(|port| *port > 0),
            None => default_port,
        };
        Ok(Self { host, port: port.ok_or_else(|| refuse("needs a port from 1 to 65535"))? })
    }

    /// The host, if it is an address.
    pub fn address(&self) -> Option<IpAddr> {
        without_zone(&self.host).parse().ok()
    }

    /// The shortest spelling that talosctl reads as this endpoint.
    pub fn short(&self) -> String {
        if self.port == Self::TALOS_PORT { self.host.clone() } else { self.to_string() }
    }

    fn sockets(&self) -> anyhow::Result<Vec<SocketAddr>> {
        let found = (&*self.host, self.port).to_socket_addrs();
        Ok(found.with_context(|| format!("cannot resolve {}", self.host))?.collect())
    }

    /// The addresses of the host, each once.
    pub fn resolve(&self) -> anyhow::Result<Vec<IpAddr>> {
        let mut addresses: Vec<_> = self.sockets()?.iter().map(SocketAddr::ip).collect();
        addresses.sort();
        addresses.dedup();
        Ok(addresses)
    }

    /// Whether both name the same port of the same host.
    pub fn is(&self, other: &Self) -> anyhow::Result<bool> {
        if self.port != other.port || self.host == other.host {
            return Ok(self == other);
        }
        let theirs = other.resolve()?;
        Ok(self.resolve()?.iter().any(|address| theirs.contains(address)))
    }

    /// Connects to whichever of the host's addresses answers first, within `limit`.
    pub fn dial(&self, limit: Duration) -> anyhow::Result<TcpStream> {
        let sockets = self.sockets()?;
        let connected =
            crate::block_on(async { tokio::time::timeout(limit, race(&sockets)).await })?;
        match connected {
            Ok(Err(error)) if error.kind() == ErrorKind::ConnectionRefused => Err(Refused.into()),
            Ok(stream) => stream.context("cannot connect"),
            Err(_) => Err(anyhow!("nothing answers; the machine may be off or restarting")),
        }
    }
}

/// The host is up, and nothing listens on the port.
#[derive(Debug)]
pub(crate) struct Refused;

impl fmt::Display for Refused {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("the machine is up, but refuses the connection")
    }
}

impl std::error::Error for Refused {}

/// Fails once every socket has failed.
async fn race(sockets: &[SocketAddr]) -> io::Result<TcpStream> {
    let mut left = sockets.to_vec();
    let attempt = |socket: SocketAddr| async move { (socket, TcpStream::connect(socket).await) };
    let mut attempts: FuturesUnordered<_> = sockets.iter().copied().map(attempt).collect();
    let mut redial = tokio::time::interval_at(tokio::time::Instant::now() + REDIAL, REDIAL);
    let mut failure = io::Error::other("the name has no address");
    while !left.is_empty() {
        tokio::select! {
            biased;
            Some((socket, result)) = attempts.next() => match result {
                // A port in the ephemeral range can connect to itself on loopback.
                Ok(stream) if stream.local_addr()? == socket => {}
                Ok(stream) => return stream.set_nodelay(true).map(|()| stream),
                Err(error) => {
                    left.retain(|other| *other != socket);
                    if failure.kind() != ErrorKind::ConnectionRefused {
                        failure = error;
                    }
                }
            },
            _ = redial.tick() => attempts.extend(left.iter().copied().map(attempt)),
        }
    }
    Err(failure)
}

pub(crate) fn without_zone(host: &str) -> &str {
    host.split('%').next().unwrap_or(host)
}

impl From<IpAddr> for Endpoint {
    fn from(address: IpAddr) -> Self {
        Self { host: address.to_string(), port: Self::TALOS_PORT }
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.host.contains(':') {
            true => write!(f, "[{}]:{}", self.host, self.port),
            false => write!(f, "{}:{}", self.host, self.port),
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
