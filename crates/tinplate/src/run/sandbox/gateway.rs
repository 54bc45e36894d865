//! A network with nothing on it but the routes that it is given.
//!
//! One container owns it and runs this same program, which takes the routes' addresses as its own
//! and passes each connection out through a Unix socket. No firewall rule or bridge is involved.

use std::collections::{BTreeMap, BTreeSet};
use std::net::SocketAddr;
use std::os::fd::AsRawFd;
use std::path::Path;

use anyhow::{Context, bail, ensure};
use bollard::models::{ContainerCreateBody, HostConfig, Mount};
use bollard::query_parameters::{CreateImageOptions, InspectNetworkOptions};
use futures_util::TryStreamExt;
use tokio::io::{AsyncReadExt, copy_bidirectional};
use tokio::net::{TcpStream, UnixListener};

use super::confine::bind;
use super::relay::{LIFELINE, SOCKETS, VARIABLE};
use crate::run::agent::Engine;
use crate::run::terminal::Output;

/// For each address in the containers' network, the address on the host that it leads to.
pub type Routes = BTreeMap<SocketAddr, SocketAddr>;

/// The two blocks of zeros that end a tar archive, and so an image with no files.
const EMPTY_TAR: [u8; 1024] = [0; 1024];

/// Starts the gateway and gives its container's name. On a `network`, other addresses are real.
pub async fn start(
    engine: &Engine,
    directory: &Path,
    routes: &Routes,
    hosts: &[String],
    network: Option<&str>,
) -> anyhow::Result<String> {
    if let Some(name) = network {
        // The gateway would give the host's own interfaces the stand-ins' addresses.
        let found = engine.docker.inspect_network(name, None::<InspectNetworkOptions>).await.ok();
        let is_apart = found.is_some_and(|network| network.driver.as_deref() != Some("host"));
        ensure!(
            is_apart,
            "--network={name} must be one of `docker network ls`, and not the host's own"
        );
    }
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

    let repository = engine.prefix();
    let name = format!("{repository}-gateway");
    let options = CreateImageOptions {
        from_src: Some("-".into()),
        repo: Some(repository.clone()),
        ..Default::default()
    };
    let no_files = bollard::body_full(EMPTY_TAR.to_vec().into());
    engine
        .make(|docker| async move {
            docker.create_image(Some(options), Some(no_files), None).try_collect::<Vec<_>>().await
        })
        .await?;
    let Program { mut mounts, command } = own_program()?;
    mounts.push(bind(directory, SOCKETS, false));
    let addresses: Vec<_> = routes.keys().map(ToString::to_string).collect();
    let has_ipv6 = routes.keys().any(SocketAddr::is_ipv6);
    let config = ContainerCreateBody {
        image: Some(repository),
        entrypoint: Some(command),
        env: Some(vec![format!("{VARIABLE}={}", addresses.join(" "))]),
        host_config: Some(HostConfig {
            mounts: Some(mounts),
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
            // Nothing is ever sent. This only keeps the line open for as long as the run lasts.
            tokio::spawn(async move { line.read_u8().await });
            Ok(name)
        }
        code = engine.follow(&name, &mut output) => bail!("the gateway ended with the code {}", code?),
    }
}

/// What it takes to run this program in an empty image.
struct Program {
    /// The executable and its libraries.
    mounts: Vec<Mount>,
    command: Vec<String>,
}

fn own_program() -> anyhow::Result<Program> {
    let maps = std::fs::read_to_string("/proc/self/maps")?;
    let paths = maps.lines().filter_map(|line| Some(&line[line.find('/')?..]));
    let libraries: BTreeSet<_> = paths.filter(|path| path.contains(".so")).collect();
    let mut mounts = vec![bind(&std::env::current_exe()?, "/tinplate", true)];
    let mut command = Vec::new();
    for path in libraries {
        // The loader asks for libx.so.1, which is mapped as libx.so.1.2.3.
        let name = path.rsplit('/').next().unwrap_or_default();
        let Some((stem, version)) = name.split_once(".so") else { continue };
        let major = version.split('.').take(2).collect::<Vec<_>>().join(".");
        let place = format!("/lib/{stem}.so{major}");
        // The loader is started by name, since the path in the executable may not exist here.
        if name.starts_with("ld-") {
            command = vec![place.clone(), "--library-path".into(), "/lib".into()];
        }
        mounts.push(bind(Path::new(path), &place, true));
    }
    command.push("/tinplate".into());
    Ok(Program { mounts, command })
}
