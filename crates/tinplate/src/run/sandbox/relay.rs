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
    let result =
        runtime.map_err(Into::into).and_then(|runtime| runtime.block_on(serve(&addresses)));
    std::process::exit(result.inspect_err(|error| eprintln!("{error:#}")).is_err().into());
}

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
    const LOOPBACK: u32 = 1;
    let (family, octets) = match address {
        IpAddr::V4(address) => (AF_INET, address.octets().to_vec()),
        IpAddr::V6(address) => (AF_INET6, address.octets().to_vec()),
    };
    let flags = (NLM_F_REQUEST | NLM_F_ACK | NLM_F_CREATE | NLM_F_REPLACE) as u16;
    let size = octets.len() as u8;
    // A header of 16 bytes, the interface in 8, and one attribute.
    let message = [
        &u32::from(28 + size).to_ne_bytes()[..],
        &RTM_NEWADDR.to_ne_bytes(),
        &flags.to_ne_bytes(),
        &[0; 8],
        &[family as u8, size * 8, IFA_F_NODAD as u8, 0],
        &LOOPBACK.to_ne_bytes(),
        &u16::from(4 + size).to_ne_bytes(),
        &IFA_LOCAL.to_ne_bytes(),
        &octets,
    ];
    let kernel = socket(
        AddressFamily::Netlink,
        SockType::Raw,
        SockFlag::empty(),
        SockProtocol::NetlinkRoute,
    )?;
    let (mut kernel, mut reply) = (std::fs::File::from(kernel), [0; 256]);
    kernel.write_all(&message.concat())?;
    ensure!(kernel.read(&mut reply)? >= 20, "the kernel's answer is short");
    match i32::from_ne_bytes([reply[16], reply[17], reply[18], reply[19]]) {
        0 => Ok(()),
        code => Err(std::io::Error::from_raw_os_error(-code).into()),
    }
}
