//! A machine's network, on which there is nothing but what is put there.

use std::collections::BTreeMap;
use std::net::{Ipv4Addr, SocketAddrV4};
use std::path::Path;

use anyhow::Context;
use ipnet::Ipv4Net;

use crate::ipxe::BootServer;
use crate::process::{free_port, shell_quote};
use crate::qemu::escape;

const DOCKER_PORT: u16 = 2375;

/// The addresses that QEMU takes for itself.
struct OwnAddresses {
    router: Ipv4Addr,
    dns: Ipv4Addr,
    boot_server: Ipv4Addr,
}

/// One link with DHCP and, unless it is opened, no way out.
#[derive(Clone, Debug)]
pub struct Network {
    mac: String,
    /// The machine's address, and a prefix that has grown to take in every service.
    interface: Ipv4Net,
    services: BTreeMap<SocketAddrV4, u16>,
    /// The host's loopback port for each of the machine's ports.
    forwards: BTreeMap<u16, u16>,
    /// Whether its router leads to all that the host reaches, the host's loopback included.
    pub is_open: bool,
}

impl Network {
    /// The network of a machine with this MAC, address and prefix.
    pub fn new(mac: &str, interface: Ipv4Net) -> Self {
        // QEMU needs a few addresses of its own.
        let interface = Ipv4Net::new_assert(interface.addr(), interface.prefix_len().min(27));
        Self {
            mac: mac.to_owned(),
            interface,
            services: BTreeMap::new(),
            forwards: BTreeMap::new(),
            is_open: false,
        }
    }

    /// Makes `address`, for the machine, lead to `port` on the host's loopback.
    pub fn serve(&mut self, address: SocketAddrV4, port: u16) {
        let is_inside = |net: Ipv4Net| (net.network()..net.broadcast()).contains(address.ip());
        while !is_inside(self.interface) && self.interface.prefix_len() > 0 {
            self.interface =
                Ipv4Net::new_assert(self.interface.addr(), self.interface.prefix_len() - 1);
        }
        self.services.insert(address, port);
    }

    /// A port on the host's loopback that leads to the machine's `port`, across its restarts.
    /// Connections to it are accepted even while the machine does not listen.
    pub fn forward(&mut self, port: u16) -> std::io::Result<u16> {
        Ok(*self.forwards.entry(port).or_insert(free_port()?))
    }

    fn own_addresses(&self) -> anyhow::Result<OwnAddresses> {
        let near = Ipv4Net::new_assert(self.interface.addr(), self.interface.prefix_len().max(24));
        let is_used =
            |ip| ip == self.interface.addr() || self.services.keys().any(|it| *it.ip() == ip);
        let mut unused = near.hosts().filter(|ip| !is_used(*ip));
        let mut take = || unused.next().context("the subnet is full");
        Ok(OwnAddresses { router: take()?, dns: take()?, boot_server: take()? })
    }

    /// Where the machine finds a [`BootServer`].
    pub(crate) fn boot_server_address(&self) -> anyhow::Result<Ipv4Addr> {
        Ok(self.own_addresses()?.boot_server)
    }

    /// What the installer needs to know, as a netboot server would put it on the command line.
    pub(crate) fn kernel_arguments(&self) -> anyhow::Result<String> {
        let OwnAddresses { router, dns, .. } = self.own_addresses()?;
        let way_out = self.is_open.then(|| format!(" tinplate_router={router} tinplate_dns={dns}"));
        Ok(format!(
            "tinplate_address={} hw_addr={}{}",
            self.interface,
            self.mac,
            way_out.unwrap_or_default()
        ))
    }

    /// `busybox` relays each connection. The guest's Docker is put on the loopback `docker_port`.
    /// With a `boot_server`, the card has iPXE and is first in the boot order.
    pub(crate) fn qemu_arguments(
        &self,
        busybox: &Path,
        docker_port: u16,
        boot_server: Option<&BootServer>,
    ) -> anyhow::Result<[String; 4]> {
        let OwnAddresses { router, dns, .. } = self.own_addresses()?;
        let restrict = if self.is_open { "off" } else { "on" };
        let (own, net) = (self.interface.addr(), self.interface);
        let mut backend = format!(
            "user,id=net,restrict={restrict},ipv6=off,net={}/{},host={router},dns={dns},dhcpstart={own},\
             hostfwd=tcp:127.0.0.1:{docker_port}-{own}:{DOCKER_PORT}",
            net.network(),
            net.netmask(),
        );
        for (port, outside) in &self.forwards {
            backend += &format!(",hostfwd=tcp:127.0.0.1:{outside}-{own}:{port}");
        }
        let relay = escape(shell_quote(busybox.display()));
        for (address, port) in &self.services {
            backend += &format!(",guestfwd=tcp:{address}-cmd:{relay} nc 127.0.0.1 {port}");
        }
        let mut card = format!("virtio-net-pci,netdev=net,mac={}", escape(&self.mac));
        match boot_server {
            Some(server) => {
                backend += &server.backend_options(busybox);
                card += ",bootindex=0";
            }
            None => card += ",romfile=",
        }
        Ok(["-netdev".into(), backend, "-device".into(), card])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_subnet_grows_to_hold_its_services_and_stays_closed() {
        let mut network = Network::new("52:54:00:00:00:01", "10.1.1.2/24".parse().unwrap());
        network.serve("10.1.1.1:7080".parse().unwrap(), 1000);
        network.serve("10.1.2.9:80".parse().unwrap(), 1001);
        let [_, backend, ..] = network.qemu_arguments("/a,b/busybox".as_ref(), 2000, None).unwrap();
        assert!(
            backend.contains("restrict=on,ipv6=off,net=10.1.0.0/255.255.252.0,host=10.1.1.3,"),
            "{backend}"
        );
        assert!(
            backend.ends_with("guestfwd=tcp:10.1.2.9:80-cmd:'/a,,b/busybox' nc 127.0.0.1 1001")
        );
    }
}
