//! `HTTP_PROXY`, `HTTPS_PROXY` and `NO_PROXY`, read as Go reads them.

use std::net::IpAddr;

use anyhow::{Context, ensure};
use ipnet::IpNet;
use tinplate_action::redact;
use url::{Host, Url};

/// Which proxy, if any, each URL goes through.
#[derive(Clone)]
pub struct Proxies {
    http: Option<Url>,
    https: Option<Url>,
    exceptions: Vec<String>,
}

impl Proxies {
    /// Each setting falls back on its lower-case variable.
    pub fn new(
        http: Option<&str>,
        https: Option<&str>,
        exceptions: Option<&str>,
    ) -> anyhow::Result<Self> {
        let setting = |given: Option<&str>, name: &str| {
            let value =
                given.map(str::to_owned).or_else(|| std::env::var(name.to_lowercase()).ok());
            value.filter(|value| !value.trim().is_empty())
        };
        let proxy = |given, name| {
            let url = setting(given, name).map(|text| proxy_url(text.trim()));
            url.transpose().with_context(|| format!("{name} is not valid"))
        };
        let exceptions = setting(exceptions, "NO_PROXY").unwrap_or_default().to_lowercase();
        let exceptions = exceptions.replace(',', " ").split_whitespace().map(Into::into).collect();
        Ok(Self {
            http: proxy(http, "HTTP_PROXY")?,
            https: proxy(https, "HTTPS_PROXY")?,
            exceptions,
        })
    }

    pub fn for_url(&self, url: &Url) -> Option<&Url> {
        let direct = is_loopback(url) || self.exceptions.iter().any(|rule| covers(rule, url));
        let proxy = if url.scheme() == "https" { &self.https } else { &self.http };
        proxy.as_ref().filter(|_| !direct)
    }
}

fn proxy_url(text: &str) -> anyhow::Result<Url> {
    let full = if text.contains("://") { text.to_owned() } else { format!("http://{text}") };
    let url = Url::parse(&full).with_context(|| format!("{} is not a URL", redact::url(text)))?;
    ensure!(matches!(url.scheme(), "http" | "https"), "only http:// and https:// proxies work");
    Ok(url)
}

fn address(url: &Url) -> Option<IpAddr> {
    match url.host()? {
        Host::Ipv4(address) => Some(address.into()),
        Host::Ipv6(address) => Some(address.into()),
        Host::Domain(_) => None,
    }
}

pub fn is_loopback(url: &Url) -> bool {
    url.domain() == Some("localhost") || address(url).is_some_and(|ip| ip.is_loopback())
}

/// `*`, an address, a CIDR block, a domain with its subdomains, or `.domain` for those alone.
/// Addresses and domains may have a port.
fn covers(rule: &str, url: &Url) -> bool {
    if let Ok(block) = rule.parse::<IpNet>() {
        return address(url).is_some_and(|ip| block.contains(&ip));
    }
    let (host, port) = match rule.rsplit_once(':') {
        Some((host, port)) if rule.parse::<IpAddr>().is_err() && !rule.ends_with(']') => {
            (host, Some(port))
        }
        _ => (rule, None),
    };
    if port.is_some_and(|port| port.parse().ok() != url.port_or_known_default()) {
        return false;
    }
    if let Ok(ip) = host.trim_matches(['[', ']']).parse::<IpAddr>() {
        return address(url) == Some(ip);
    }
    let suffix = format!(".{}", host.trim_start_matches(['*', '.']));
    host == "*" || url.domain().is_some_and(|domain| domain == host || domain.ends_with(&suffix))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn exceptions_take_addresses_blocks_domains_and_ports() {
        let rules =
            "192.0.2.1, 10.0.0.0/8,Example.com .sub.test,lab:8080,2001:db8::1,[2001:db8::2]:81";
        let proxies = Proxies::new(Some("proxy:3128"), Some("http://tls"), Some(rules)).unwrap();
        let via = |url: &str| proxies.for_url(&url.parse().unwrap()).and_then(Url::host_str);
        for host in [
            "192.0.2.1",
            "10.9.8.7:81",
            "example.com",
            "a.example.com",
            "a.sub.test",
            "lab:8080",
            "[2001:db8::1]",
            "[2001:db8::2]:81",
            "localhost",
            "127.0.0.9",
            "[::1]",
        ] {
            assert_eq!(via(&format!("http://{host}/")), None, "{host}");
        }
        for host in ["192.0.2.10", "notexample.com", "sub.test", "lab", "[2001:db8::2]"] {
            assert_eq!(via(&format!("http://{host}/")), Some("proxy"), "{host}");
        }
        assert_eq!(via("https://other.test/"), Some("tls"));
        assert!(covers("*", &"http://192.0.2.7/".parse().unwrap()));
    }
}
