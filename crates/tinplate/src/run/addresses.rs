//! The addresses that a template names, and which of them lead to a stand-in.

use std::collections::BTreeSet;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::path::Path;

use anyhow::{Context, ensure};
use ipnet::Ipv4Net;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use tinplate_lint::METADATA_PORTS;
use tinplate_talos::Endpoint;
use tinplate_tinkerbell::Hardware;
use url::{Host, Url};

use super::report::say;
use super::steps::{self, Step};

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'.').remove(b'-').remove(b'_');

/// Where the template's containers may connect.
pub struct Addresses {
    /// The machine's own address.
    pub node: IpAddr,
    /// The machine's ports that the template may dial.
    pub node_ports: BTreeSet<u16>,
    /// Those that lead to the stand-in server.
    pub served: BTreeSet<SocketAddr>,
    /// Those that are left as they are, on an open network.
    pub real: BTreeSet<SocketAddr>,
    /// Names for the stand-in server, as Docker takes them: `name:address`.
    pub hosts: Vec<String>,
    /// The stand-in server's address, which the template does not use.
    own: Ipv4Addr,
}

/// The Hardware's first address, or a documentation address if it has none in IPv4.
pub fn interface(hardware: &Hardware) -> anyhow::Result<Ipv4Net> {
    let field = |name: &str| hardware.spec(&format!("/interfaces/0/dhcp/ip/{name}"))?.parse().ok();
    let address = field("address").unwrap_or(Ipv4Addr::new(192, 0, 2, 10));
    let netmask = field("netmask").unwrap_or(Ipv4Addr::new(255, 255, 255, 0));
    Ipv4Net::with_netmask(address, netmask)
        .with_context(|| format!("the Hardware's netmask {netmask}"))
}

/// The machine's first MAC address.
pub fn mac(hardware: &Hardware) -> &str {
    hardware.spec("/interfaces/0/dhcp/mac").unwrap_or("52:54:00:12:34:56")
}

/// The hosts and ports of the URLs in `text` with this scheme, and whether each is for metadata.
fn urls_in(text: &str, scheme: &str) -> Vec<(Host, u16, bool)> {
    let url = |rest: &str| {
        let rest = rest.split(|c: char| c.is_whitespace() || ",;'\"`)|&}".contains(c)).next()?;
        // A URL at the end of a list in flow style is followed by its bracket.
        let rest = if rest.contains('[') { rest } else { rest.split(']').next()? };
        let url = Url::parse(&format!("{scheme}://{rest}")).ok()?;
        let port = url.port_or_known_default()?;
        let is_metadata =
            METADATA_PORTS.iter().any(|it| it.1 == port) || url.path().contains("/2009-04-04");
        Some((url.host()?.to_owned(), port, is_metadata))
    };
    text.split(&format!("{scheme}://")).skip(1).filter_map(url).collect()
}

/// The ports that follow `node` in `text`.
fn ports_of(node: IpAddr, text: &str) -> Vec<u16> {
    let host = if node.is_ipv6() { format!("[{node}]:") } else { format!("{node}:") };
    let port = |rest: &str| rest.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok();
    text.split(&host).skip(1).filter_map(port).filter(|port| *port > 0).collect()
}

impl Addresses {
    /// On a closed network every `http://` URL leads to the stand-in server, and on an open one
    /// only the metadata service's.
    pub fn find(hardware: &Hardware, steps: &[Step], is_open: bool) -> anyhow::Result<Self> {
        let interface = interface(hardware)?;
        let node = hardware.spec("/interfaces/0/dhcp/ip/address").and_then(|it| it.parse().ok());
        let node = node.unwrap_or(IpAddr::V4(interface.addr()));
        let actions = steps.iter().map(|step| &step.action);
        let texts: Vec<_> =
            actions.flat_map(|it| it.environment.values().chain(&it.command)).collect();

        let near = Ipv4Net::new_assert(interface.addr(), interface.prefix_len().clamp(24, 27));
        let is_free =
            |ip: &Ipv4Addr| *ip != node && !texts.iter().any(|it| it.contains(&ip.to_string()));
        let own = near.hosts().rfind(is_free).context("the Hardware's subnet is full")?;
        let mut node_ports = BTreeSet::from([Endpoint::TALOS_PORT]);
        node_ports.extend(texts.iter().flat_map(|text| ports_of(node, text)));
        let (mut served, mut real) = (BTreeSet::from([(own, 80).into()]), BTreeSet::new());
        let mut hosts = BTreeSet::new();
        for scheme in ["http", "https"] {
            for (host, port, is_metadata) in texts.iter().flat_map(|text| urls_in(text, scheme)) {
                let is_served = scheme == "http" && (is_metadata || !is_open);
                let address: IpAddr = match host {
                    Host::Ipv4(address) => address.into(),
                    Host::Ipv6(address) => address.into(),
                    Host::Domain(name) if is_served && name != "localhost" => {
                        hosts.insert(format!("{name}:{own}"));
                        own.into()
                    }
                    Host::Domain(_) => continue,
                };
                if address == node {
                    node_ports.insert(port);
                } else if !address.is_loopback() && !address.is_unspecified() {
                    if is_served { &mut served } else { &mut real }.insert((address, port).into());
                }
            }
        }
        real.retain(|address| is_open && !served.contains(address));
        Ok(Self { node, node_ports, served, real, hosts: hosts.into_iter().collect(), own })
    }

    /// Points each `IMG_URL` at `image`, which only an open network can do without.
    pub fn serve_image(
        &self,
        steps: &mut [Step],
        image: Option<&Path>,
        is_open: bool,
    ) -> anyhow::Result<()> {
        for Step { action, .. } in steps {
            let is_remote = |url: &&String| !url.starts_with('/') && !url.starts_with("file:");
            if action.environment.get("IMG_URL").filter(is_remote).is_none()
                || is_open && image.is_none()
            {
                continue;
            }
            let name = &action.name;
            let image = image.with_context(|| {
                format!(
                    "the IMG_URL of {name:?} cannot be reached; give a file with --image, or open \
                     the network with --network"
                )
            })?;
            ensure!(image.is_file(), "--image {} is not a file", image.display());
            say(format_args!("Serving {} on loopback as the IMG_URL of {name}", image.display()));
            let file = image.file_name().unwrap_or_default().to_string_lossy();
            let url = format!("http://{}/image/{}", self.own, utf8_percent_encode(&file, ESCAPED));
            action.environment.insert("IMG_URL".into(), url);
            if action.environment.get("IMG_CHECKSUM").is_some_and(|sums| sums.starts_with("http")) {
                action.environment.remove("IMG_CHECKSUM");
                say(format_args!("The sums file of {name} is for another image, and is left out"));
            }
            if steps::name(action) == "oci2disk" {
                say(format_args!(
                    "There is no registry here, so image2disk stands in for {}",
                    action.image
                ));
                action.image = steps::own_image("image2disk");
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_the_addresses_that_a_template_names() {
        let text =
            "a=http://10.0.0.1:7080/x [http://10.0.0.2,http://u:p@name/2009-04-04] http://[::2]:81";
        let found = urls_in(text, "http")
            .into_iter()
            .map(|(host, port, meta)| format!("{host} {port} {meta}"));
        assert_eq!(
            Vec::from_iter(found),
            ["10.0.0.1 7080 true", "10.0.0.2 80 false", "name 80 true", "[::2] 81 false"]
        );
        assert_eq!(ports_of([10, 0, 0, 1].into(), text), [7080]);
    }
}
