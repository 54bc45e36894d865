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
    no_proxy_rules: Vec<String>,
}

impl Proxies {
    /// Takes the values of the three settings. Each falls back on its lower-case variable.
    pub fn new(
        http: Option<&str>,
        https: Option<&str>,
        no_proxy: Option<&str>,
    ) -> anyhow::Result<Self> {
        let no_proxy = setting(no_proxy, "NO_PROXY").unwrap_or_default();
        // Rules are separated by commas, spaces or both.
        let rules = no_proxy.to_lowercase().replace(',', " ");
        Ok(Self {
            http: proxy_setting(http, "HTTP_PROXY")?,
            https: proxy_setting(https, "HTTPS_PROXY")?,
            no_proxy_rules: rules.split_whitespace().map(str::to_owned).collect(),
        })
    }

    /// The proxy for `url`, or `None` if it is reached directly.
    pub fn for_url(&self, url: &Url) -> Option<&Url> {
        if is_loopback(url) || self.no_proxy_rules.iter().any(|rule| rule_covers(rule, url)) {
            return None;
        }
        if url.scheme() == "https" { self.https.as_ref() } else { self.http.as_ref() }
    }
}

/// The `given` value of the setting `name`, or else that of its lower-case variable. A blank value
/// is `None`.
fn setting(given: Option<&str>, name: &str) -> Option<String> {
    let value = match given {
        Some(value) => value.to_owned(),
        None => std::env::var(name.to_lowercase()).ok()?,
    };
    (!value.trim().is_empty()).then_some(value)
}

fn proxy_setting(given: Option<&str>, name: &str) -> anyhow::Result<Option<Url>> {
    let Some(text) = setting(given, name) else { return Ok(None) };
    let url = proxy_url(text.trim()).with_context(|| format!("{name} is not valid"))?;
    Ok(Some(url))
}

fn proxy_url(text: &str) -> anyhow::Result<Url> {
    let full = if text.contains("://") { text.to_owned() } else { format!("http://{text}") };
    let url = Url::parse(&full).with_context(|| format!("{} is not a URL", redact::url(text)))?;
    ensure!(matches!(url.scheme(), "http" | "https"), "only http:// and https:// proxies work");
    Ok(url)
}

/// The host of `url`, if it is written as an address. Names are not looked up.
fn ip_address(url: &Url) -> Option<IpAddr> {
    match url.host()? {
        Host::Ipv4(address) => Some(address.into()),
        Host::Ipv6(address) => Some(address.into()),
        Host::Domain(_) => None,
    }
}

pub fn is_loopback(url: &Url) -> bool {
    url.domain() == Some("localhost") || ip_address(url).is_some_and(|ip| ip.is_loopback())
}

/// A rule of `NO_PROXY` is `*`, an address, a CIDR block, a domain with its subdomains, or
/// `.domain` for those alone. Addresses and domains may have a port.
fn rule_covers(rule: &str, url: &Url) -> bool {
    if let Ok(block) = rule.parse::<IpNet>() {
        return ip_address(url).is_some_and(|ip| block.contains(&ip));
    }
    // The colons of an IPv6 address, bare or in brackets, do not start a port.
    let is_only_an_address = rule.parse::<IpAddr>().is_ok() || rule.ends_with(']');
    match rule.rsplit_once(':') {
        Some((host, port)) if !is_only_an_address => {
            port.parse().ok() == url.port_or_known_default() && host_covers(host, url)
        }
        _ => host_covers(rule, url),
    }
}

/// Whether `host`, a rule without its port, covers `url`.
fn host_covers(host: &str, url: &Url) -> bool {
    if host == "*" {
        return true;
    }
    if let Ok(ip) = host.trim_matches(['[', ']']).parse::<IpAddr>() {
        return ip_address(url) == Some(ip);
    }
    let subdomain_suffix = format!(".{}", host.trim_start_matches(['*', '.']));
    url.domain().is_some_and(|domain| domain == host || domain.ends_with(&subdomain_suffix))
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
        assert!(rule_covers("*", &"http://192.0.2.7/".parse().unwrap()));
    }
}
