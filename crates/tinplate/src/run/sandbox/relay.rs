//! This program as the gateway's container runs it.

use std::io::{Read, Write};
use std::net::{IpAddr, SocketAddr};

use anyhow::{Context, ensure};
use nix::sys::socket::{AddressFamily, SockFlag, SockProtocol, SockType, socket};
use tokio::io::{AsyncReadExt, copy_bidirectional};
use tokio::net::{TcpListener, UnixStream};

/// Set in the gateway to its addresses. The socket of the nth is called n.
pub const VARIABLE: &str = "TINPLATE_GATEWAY";
/// Where the container has the runner's sockets.
pub const SOCKETS: &str = "/sockets";
/// The gateway connects to it once it listens, and ends when the runner does.
pub const LIFELINE: &str = "lifeline";

/// Does the gateway's job and exits, if this process is the gateway.
pub fn serve_if_gateway() {
    let Ok(addresses) = std::env::var(VARIABLE) else { return };
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let runtime = runtime.map_err(anyhow::Error::from);
    if let Err(error) = runtime.and_then(|runtime| runtime.block_on(serve(&addresses))) {
        eprintln!("{error:#}");
        std::process::exit(1);
    }
    std::process::exit(0);
}

/// Passes each connection to one of `addresses` on to its socket, until the runner ends.
async fn serve(addresses: &str) -> anyhow::Result<()> {
    ensure!(std::process::id() == 1, "{VARIABLE} is only for tinplate's own container; unset it");
    for (number, address) in addresses.split_whitespace().enumerate() {
        let address: SocketAddr = address.parse()?;
        claim(address.ip()).with_context(|| format!("cannot take the address {}", address.ip()))?;
        let listener = TcpListener::bind(address).await?;
        tokio::spawn(async move {
            while let Ok((mut inner, _)) = listener.accept().await {
                let outside = UnixStream::connect(format!("{SOCKETS}/{number}"));
                tokio::spawn(
                    async move { copy_bidirectional(&mut inner, &mut outside.await?).await },
                );
            }
        });
    }
    let _ = UnixStream::connect(format!("{SOCKETS}/{LIFELINE}")).await?.read_u8().await;
    Ok(())
}

/// Adds `address` to the loopback interface, as `ip address replace` does.
fn claim(address: IpAddr) -> anyhow::Result<()> {
    use nix::libc::{AF_INET, AF_INET6, IFA_F_NODAD, IFA_LOCAL, RTM_NEWADDR};
    use nix::libc::{NLM_F_ACK, NLM_F_CREATE, NLM_F_REPLACE, NLM_F_REQUEST};
    const LOOPBACK_INDEX: u32 = 1;
    /// The sizes of `nlmsghdr`, `ifaddrmsg` and `rtattr`.
    const HEADER_LEN: u8 = 16;
    const INTERFACE_LEN: u8 = 8;
    const ATTRIBUTE_HEADER_LEN: u8 = 4;
    let (family, octets) = match address {
        IpAddr::V4(address) => (AF_INET, address.octets().to_vec()),
        IpAddr::V6(address) => (AF_INET6, address.octets().to_vec()),
    };
    let flags = (NLM_F_REQUEST | NLM_F_ACK | NLM_F_CREATE | NLM_F_REPLACE) as u16;
    let size = octets.len() as u8;
    let attribute_len = ATTRIBUTE_HEADER_LEN + size;
    let message = [
        // The header: length, type and flags, and no sequence number or port.
        &u32::from(HEADER_LEN + INTERFACE_LEN + attribute_len).to_ne_bytes()[..],
        &RTM_NEWADDR.to_ne_bytes(),
        &flags.to_ne_bytes(),
        &[0; 8],
        // The interface: family, prefix length, flags, scope and index.
        &[family as u8, size * 8, IFA_F_NODAD as u8, 0],
        &LOOPBACK_INDEX.to_ne_bytes(),
        // One attribute, which is the address.
        &u16::from(attribute_len).to_ne_bytes(),
        &IFA_LOCAL.to_ne_bytes(),
        &octets,
    ];
    let kernel = socket(
        AddressFamily::Netlink,
        SockType::Raw,
        SockFlag::empty(),
        SockProtocol::NetlinkRoute,
    )?;
    let mut kernel = std::fs::File::from(kernel);
    kernel.write_all(&message.concat())?;
    // The answer is a header and then a negated errno, which is 0 for success.
    let mut reply = [0; 256];
    ensure!(kernel.read(&mut reply)? >= 20, "the kernel's answer is short");
    match i32::from_ne_bytes([reply[16], reply[17], reply[18], reply[19]]) {
        0 => Ok(()),
        code => Err(std::io::Error::from_raw_os_error(-code).into()),
    }
}
