//! A machine's network, on which there is nothing but what is put there.

use std::collections::BTreeMap;
use std::net::{Ipv4Addr, SocketAddrV4};
use std::path::Path;

use anyhow::Context;
use ipnet::Ipv4Net;

use crate::ipxe::BootServer;
use crate::process::{free_port, shell_quote};
use crate::qemu::escape;

/// Where the guest's Docker listens.
const DOCKER_PORT: u16 = 2375;
/// The smallest subnet that is used, which leaves room for QEMU's own addresses.
const MAX_PREFIX_LEN: u8 = 27;
/// QEMU's addresses are taken from this much around the machine's, however large the subnet grows.
const NEARBY_PREFIX_LEN: u8 = 24;

/// The addresses that QEMU takes for itself.
struct QemuAddresses {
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
    /// The host's loopback port for each address that the machine can connect to.
    services: BTreeMap<SocketAddrV4, u16>,
    /// The host's loopback port for each of the machine's ports.
    forwards: BTreeMap<u16, u16>,
    /// Whether its router leads to all that the host reaches, the host's loopback included.
    pub is_open: bool,
}

impl Network {
    /// The network of a machine with this MAC, address and prefix.
    pub fn new(mac: &str, interface: Ipv4Net) -> Self {
        let interface = with_prefix_len(interface, interface.prefix_len().min(MAX_PREFIX_LEN));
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
        // QEMU forwards only addresses in its subnet, and not the broadcast address.
        let is_inside = |net: Ipv4Net| (net.network()..net.broadcast()).contains(address.ip());
        while !is_inside(self.interface) && self.interface.prefix_len() > 0 {
            self.interface = with_prefix_len(self.interface, self.interface.prefix_len() - 1);
        }
        self.services.insert(address, port);
    }

    /// A port on the host's loopback that leads to the machine's `port`, across its restarts.
    /// Connections to it are accepted even while the machine does not listen.
    pub fn forward(&mut self, port: u16) -> std::io::Result<u16> {
        Ok(*self.forwards.entry(port).or_insert(free_port()?))
    }

    /// The first addresses near the machine's that neither it nor a service has.
    fn qemu_addresses(&self) -> anyhow::Result<QemuAddresses> {
        let prefix_len = self.interface.prefix_len().max(NEARBY_PREFIX_LEN);
        let nearby = with_prefix_len(self.interface, prefix_len);
        let mut unused = nearby.hosts().filter(|address| !self.is_in_use(*address));
        let mut take = || unused.next().context("the subnet is full");
        Ok(QemuAddresses { router: take()?, dns: take()?, boot_server: take()? })
    }

    fn is_in_use(&self, address: Ipv4Addr) -> bool {
        address == self.interface.addr()
            || self.services.keys().any(|service| *service.ip() == address)
    }

    /// Where the machine finds a [`BootServer`].
    pub(crate) fn boot_server_address(&self) -> anyhow::Result<Ipv4Addr> {
        Ok(self.qemu_addresses()?.boot_server)
    }

    /// What the installer needs to know, as a netboot server would put it on the command line.
    pub(crate) fn kernel_arguments(&self) -> anyhow::Result<String> {
        let QemuAddresses { router, dns, .. } = self.qemu_addresses()?;
        let mut arguments = format!("tinplate_address={} hw_addr={}", self.interface, self.mac);
        if self.is_open {
            arguments += &format!(" tinplate_router={router} tinplate_dns={dns}");
        }
        Ok(arguments)
    }

    /// The arguments for QEMU's user network and the machine's card.
    ///
    /// `busybox` relays each connection. The guest's Docker is put on the loopback `docker_port`.
    /// With a `boot_server`, the card has iPXE and is first in the boot order.
    pub(crate) fn qemu_arguments(
        &self,
        busybox: &Path,
        docker_port: u16,
        boot_server: Option<&BootServer>,
    ) -> anyhow::Result<[String; 4]> {
        let QemuAddresses { router, dns, .. } = self.qemu_addresses()?;
        let restrict = if self.is_open { "off" } else { "on" };
        let guest = self.interface.addr();
        let subnet = self.interface.network();
        let netmask = self.interface.netmask();
        let mut backend = format!(
            "user,id=net,restrict={restrict},ipv6=off,net={subnet}/{netmask},host={router},\
             dns={dns},dhcpstart={guest}"
        );
        backend += &format!(",hostfwd=tcp:127.0.0.1:{docker_port}-{guest}:{DOCKER_PORT}");
        for (guest_port, host_port) in &self.forwards {
            backend += &format!(",hostfwd=tcp:127.0.0.1:{host_port}-{guest}:{guest_port}");
        }
        // Given a port, QEMU would make a single connection to it. A command is run for each one.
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
            // Without a ROM the card cannot netboot.
            None => card += ",romfile=",
        }
        Ok(["-netdev".into(), backend, "-device".into(), card])
    }
}

/// The same address in a subnet of another size. `prefix_len` must be at most 32.
fn with_prefix_len(interface: Ipv4Net, prefix_len: u8) -> Ipv4Net {
    Ipv4Net::new_assert(interface.addr(), prefix_len)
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
