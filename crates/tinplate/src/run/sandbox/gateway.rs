//! A network with nothing on it but the routes that it is given.
//!
//! One container owns it and runs this same program, which takes the routes' addresses as its own
//! and passes each connection out through a Unix socket. No firewall rule or bridge is involved.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{Read, Write};
use std::net::{IpAddr, SocketAddr};
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use bollard::models::{ContainerCreateBody, HostConfig};
use bollard::query_parameters::CreateImageOptions;
use futures_util::TryStreamExt;
use nix::sys::socket::{AddressFamily, SockFlag, SockProtocol, SockType, socket};
use tokio::io::{AsyncReadExt, copy_bidirectional};
use tokio::net::{TcpListener, TcpStream, UnixListener, UnixStream};

use super::confine::bind;
use crate::run::agent::Engine;
use crate::run::report::Output;

/// Set in the gateway to its addresses. The socket of the nth is called n.
const VARIABLE: &str = "TINPLATE_GATEWAY";
const SOCKETS: &str = "/sockets";
/// The gateway connects to it once it listens, and ends when the runner does.
const LIFELINE: &str = "lifeline";

/// Starts the gateway and gives its container's name. On a `network`, other addresses are real.
pub async fn start(
    engine: &Engine,
    directory: &Path,
    routes: &BTreeMap<SocketAddr, SocketAddr>,
    hosts: &[String],
    network: Option<&str>,
) -> anyhow::Result<String> {
    std::fs::create_dir(directory)?;
    // A socket's path is limited to 107 bytes, which the directory's own may pass.
    let handle = std::fs::File::open(directory)?;
    let listen =
        |name: &str| UnixListener::bind(format!("/proc/self/fd/{}/{name}", handle.as_raw_fd()));
    for (number, outside) in routes.values().copied().enumerate() {
        let listener = listen(&number.to_string())?;
        tokio::spawn(async move {
            while let Ok((mut inner, _)) = listener.accept().await {
                tokio::spawn(async move {
                    copy_bidirectional(&mut inner, &mut TcpStream::connect(outside).await?).await
                });
            }
        });
    }
    let lifeline = listen(LIFELINE)?;

    let (repository, name) =
        (super::repository(engine), format!("{}-gateway", super::repository(engine)));
    let options = CreateImageOptions {
        from_src: Some("-".into()),
        repo: Some(repository.clone()),
        ..Default::default()
    };
    let nothing = bollard::body_full(vec![0; 1024].into());
    engine
        .make(|docker| async move {
            docker.create_image(Some(options), Some(nothing), None).try_collect::<Vec<_>>().await
        })
        .await?;
    let (files, command) = own_program()?;
    let mounts = files.iter().map(|(file, place)| bind(file, place, true));
    let addresses: Vec<_> = routes.keys().map(ToString::to_string).collect();
    let has_ipv6 = routes.keys().any(SocketAddr::is_ipv6);
    let config = ContainerCreateBody {
        image: Some(repository),
        entrypoint: Some(command),
        env: Some(vec![format!("{VARIABLE}={}", addresses.join(" "))]),
        host_config: Some(HostConfig {
            mounts: Some(mounts.chain([bind(directory, SOCKETS, false)]).collect()),
            network_mode: Some(network.unwrap_or("none").into()),
            extra_hosts: Some(hosts.to_vec()),
            cap_add: Some(vec!["NET_ADMIN".into()]),
            sysctls: has_ipv6
                .then(|| [("net.ipv6.conf.lo.disable_ipv6".into(), "0".into())].into()),
            ..HostConfig::default()
        }),
        ..ContainerCreateBody::default()
    };
    engine.start(&name, config).await.context("the gateway; Docker must run on this host")?;
    let mut output = Output::default();
    tokio::select! {
        accepted = lifeline.accept() => {
            let (mut line, _) = accepted?;
            tokio::spawn(async move { line.read_u8().await });
            Ok(name)
        }
        code = engine.follow(&name, &mut output) => bail!("the gateway ended with the code {}", code?),
    }
}

/// Files of the host with their places in a container.
type Files = Vec<(PathBuf, String)>;

/// This program with its libraries, and the command that starts it in an empty image.
fn own_program() -> anyhow::Result<(Files, Vec<String>)> {
    let maps = std::fs::read_to_string("/proc/self/maps")?;
    let paths = maps.lines().filter_map(|line| Some(&line[line.find('/')?..]));
    let libraries: BTreeSet<_> = paths.filter(|path| path.contains(".so")).collect();
    let (mut files, mut command) =
        (vec![(std::env::current_exe()?, "/tinplate".to_owned())], Vec::new());
    for path in libraries {
        // The loader asks for libx.so.1, which is mapped as libx.so.1.2.3.
        let name = path.rsplit('/').next().unwrap_or_default();
        let Some((stem, version)) = name.split_once(".so") else { continue };
        let major = version.split('.').take(2).collect::<Vec<_>>().join(".");
        let place = format!("/lib/{stem}.so{major}");
        if name.starts_with("ld-") {
            command = vec![place.clone(), "--library-path".into(), "/lib".into()];
        }
        files.push((path.into(), place));
    }
    command.push("/tinplate".into());
    Ok((files, command))
}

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
