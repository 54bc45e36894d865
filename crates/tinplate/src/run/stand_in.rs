//! The one server that the machine can reach: the image, and Tinkerbell's metadata service.

use std::net::{Ipv4Addr, SocketAddrV4};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, ensure};
use bytes::Bytes;
use http_body_util::{Either, Full};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::{Request, Response, StatusCode};
use hyper_util::rt::TokioIo;
use ipnet::Ipv4Net;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use tinplate_template::{Action, Hardware};
use tinplate_vm::Network;
use tokio::net::TcpListener;
use tower_http::services::ServeFile;
use tower_http::services::fs::ServeFileSystemResponseBody;

use super::report::say;

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'.').remove(b'-').remove(b'_');
const USER_DATA: &str = "user-data";

/// The metadata service's paths, and the fields of the Hardware's `spec` that they give.
const METADATA: [(&str, &str); 7] = [
    (USER_DATA, "/userData"),
    ("meta-data/instance-id", "/metadata/instance/id"),
    ("meta-data/hostname", "/metadata/instance/hostname"),
    ("meta-data/local-hostname", "/metadata/instance/hostname"),
    ("meta-data/local-ipv4", "/metadata/instance/ips/0/address"),
    ("meta-data/plan", "/metadata/facility/plan_slug"),
    ("meta-data/facility", "/metadata/facility/facility_code"),
];

struct StandIn {
    hardware: Hardware,
    image: Option<PathBuf>,
}

/// Starts the server on loopback and returns a network on which every `http://` IPv4 address in
/// `actions` leads to it. Each `IMG_URL` is pointed at `image`.
pub async fn start(
    hardware: &Hardware,
    image: Option<&Path>,
    actions: &mut [Action],
) -> anyhow::Result<Network> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
    let port = listener.local_addr()?.port();
    let interface = interface(hardware)?;
    let mac = hardware.spec("/interfaces/0/dhcp/mac").unwrap_or("52:54:00:12:34:56");
    let mut network = Network::new(mac, interface);

    let settings =
        actions.iter().flat_map(|action| action.environment.values().chain(&action.command));
    for address in settings.flat_map(|text| addresses_in(text)) {
        if *address.ip() != interface.addr() {
            network.serve(address, port);
        }
    }
    let own = network.unused_addresses().last().context("the Hardware's subnet is full")?;
    network.serve(SocketAddrV4::new(own, 80), port);
    for action in actions {
        if action.environment.get("IMG_CHECKSUM").is_some_and(|sums| sums.starts_with("http")) {
            action.environment.remove("IMG_CHECKSUM");
            say(format_args!(
                "The sums file of {} cannot be reached, and is left out",
                action.name
            ));
        }
        let Some(url) = action
            .environment
            .get_mut("IMG_URL")
            .filter(|url| !url.starts_with('/') && !url.starts_with("file:"))
        else {
            continue;
        };
        let image = image.with_context(|| {
            format!(
                "the machine cannot reach the IMG_URL of {:?}; give a file with --image",
                action.name
            )
        })?;
        ensure!(image.is_file(), "--image {} is not a file", image.display());
        let name = image.file_name().unwrap_or_default().to_string_lossy();
        let name = utf8_percent_encode(&name, ESCAPED);
        *url = format!("http://{own}/image/{name}");
        say(format_args!(
            "Serving {} on 127.0.0.1:{port} as the IMG_URL of {}",
            image.display(),
            action.name
        ));
    }

    let stand_in = Arc::new(StandIn { hardware: hardware.clone(), image: image.map(Into::into) });
    tokio::spawn(async move {
        while let Ok((socket, _)) = listener.accept().await {
            let stand_in = stand_in.clone();
            let service =
                hyper::service::service_fn(move |request| stand_in.clone().answer(request));
            // BusyBox's wget closes its half of the connection as soon as it has asked.
            tokio::spawn(
                http1::Builder::new()
                    .half_close(true)
                    .serve_connection(TokioIo::new(socket), service),
            );
        }
    });
    Ok(network)
}

/// The Hardware's first address, or a documentation address if it has none in IPv4.
fn interface(hardware: &Hardware) -> anyhow::Result<Ipv4Net> {
    let field = |name: &str| hardware.spec(&format!("/interfaces/0/dhcp/ip/{name}"))?.parse().ok();
    let address = field("address").unwrap_or(Ipv4Addr::new(192, 0, 2, 10));
    let netmask = field("netmask").unwrap_or(Ipv4Addr::new(255, 255, 255, 0));
    Ipv4Net::with_netmask(address, netmask)
        .with_context(|| format!("the Hardware's netmask {netmask}"))
}

fn addresses_in(text: &str) -> impl Iterator<Item = SocketAddrV4> {
    let address = |rest: &str| {
        let authority =
            rest.split(|c: char| !c.is_ascii_alphanumeric() && !".:-".contains(c)).next()?;
        authority.parse().ok().or(authority.parse().ok().map(|ip| SocketAddrV4::new(ip, 80)))
    };
    let found = text.split("http://").skip(1).filter_map(address);
    found.filter(|address| !address.ip().is_loopback() && !address.ip().is_unspecified())
}

impl StandIn {
    async fn answer(
        self: Arc<Self>,
        request: Request<Incoming>,
    ) -> std::io::Result<Response<Either<ServeFileSystemResponseBody, Full<Bytes>>>> {
        let path = request.uri().path();
        if let Some(image) = self.image.as_ref().filter(|_| path.starts_with("/image/")) {
            return Ok(ServeFile::new(image).try_call(request).await?.map(Either::Left));
        }
        let text = self.metadata(path);
        match &text {
            Some(_) if !path.ends_with(USER_DATA) => {}
            Some(text) => {
                say(format_args!("The machine fetched its user data ({} bytes)", text.len()))
            }
            None => say(format_args!("The machine asked for {path}, which is not served")),
        }
        let mut response = Response::new(Either::Right(text.unwrap_or_default().to_owned().into()));
        *response.status_mut() =
            if text.is_some() { StatusCode::OK } else { StatusCode::NOT_FOUND };
        Ok(response)
    }

    /// As in Tinkerbell, a field that is not set gives an empty answer and no error.
    fn metadata(&self, path: &str) -> Option<&str> {
        let by_id = self
            .hardware
            .spec("/metadata/instance/id")
            .map(|id| format!("/tootles/instanceID/{id}"));
        let path = by_id.and_then(|prefix| path.strip_prefix(&prefix)).unwrap_or(path);
        let path = path.strip_prefix("/2009-04-04/")?;
        let (_, field) = METADATA.iter().find(|(known, _)| *known == path)?;
        Some(self.hardware.spec(field).unwrap_or_default())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_the_addresses_that_a_template_names() {
        let text =
            "a=http://10.0.0.1:7080/x http://10.0.0.2,http://10.0.0.3.example.com http://127.0.0.1";
        let found: Vec<_> = addresses_in(text).map(|address| address.to_string()).collect();
        assert_eq!(found, ["10.0.0.1:7080", "10.0.0.2:80"]);
    }

    #[test]
    fn metadata_is_answered_as_tinkerbell_answers_it() {
        let stand_in = StandIn { hardware: Hardware::sample().unwrap(), image: None };
        let user_data = stand_in.hardware.spec("/userData");
        assert_eq!(stand_in.metadata("/2009-04-04/user-data"), user_data);
        assert_eq!(
            stand_in.metadata("/tootles/instanceID/52:54:00:12:34:56/2009-04-04/user-data"),
            user_data
        );
        assert_eq!(stand_in.metadata("/2009-04-04/meta-data/plan"), Some(""));
        assert_eq!(stand_in.metadata("/latest/user-data"), None);
    }
}
