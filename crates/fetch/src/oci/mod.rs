//! Pulling a disk image from an OCI registry.

mod auth;
mod manifest;
mod reference;

use anyhow::{Context, anyhow, bail};
use reqwest::header::{ACCEPT, HeaderName};

pub(crate) use self::auth::authorize;
use self::manifest::Next;
pub use self::reference::Reference;
use crate::failure::{Failure, NotTls};
use crate::resource::{Resource, header};
use crate::{Checksum, Client, Stream, proxy};

/// Indexes may list indexes, but not without end.
const MAX_DEPTH: usize = 4;

/// How to log in to a registry.
#[derive(clap::Args, Clone, Default)]
pub struct RegistrySettings {
    /// The user for an OCI registry; used only together with the password
    #[arg(long, env)]
    registry_username: Option<String>,
    /// That user's password or token
    #[arg(long, env)]
    registry_password: Option<String>,
    /// Do not check servers' TLS certificates; prefer CA_CERT
    #[arg(long, env)]
    pub(crate) skip_verify: bool,
}

/// Follows `reference` to its one image, checking the digest of each manifest on the way.
pub(crate) fn open(client: &Client, reference: &Reference) -> anyhow::Result<Stream> {
    let repository = &reference.repository;
    let mut resource = Resource::new(client, &reference.api);
    resource.registry_scope = Some(format!("repository:{repository}:pull"));
    let mut digest = reference.digest.clone();
    for _ in 0..MAX_DEPTH {
        let name = digest.as_ref().map_or(reference.tag.clone(), Checksum::to_string);
        resource.url.set_path(&format!("/v2/{repository}/manifests/{name}"));
        let json = fetch_manifest(&mut resource, digest.as_ref())?;
        match manifest::choose(&json, std::env::consts::ARCH)? {
            Next::Manifest(entry) => digest = Some(entry.digest()?),
            Next::Image(layer) => {
                let digest = layer.digest()?;
                resource.url.set_path(&format!("/v2/{repository}/blobs/{digest}"));
                let name = layer.title().unwrap_or(repository).to_owned();
                let mut stream = Stream::download(resource, name)?;
                stream.digest = Some(digest);
                return Ok(stream);
            }
        }
    }
    bail!("its indexes nest more than {MAX_DEPTH} deep; name a manifest by its digest")
}

fn fetch_manifest(resource: &mut Resource, digest: Option<&Checksum>) -> anyhow::Result<Vec<u8>> {
    let mut backoff = resource.client.retry.backoff();
    loop {
        match try_manifest(resource, digest) {
            Ok(json) => return Ok(json),
            // Docker, too, lets a registry on this machine go without TLS.
            Err(failure) if failure.error.is::<NotTls>() => {
                let local = resource.url.scheme() == "https" && proxy::is_loopback(&resource.url);
                if !local || resource.url.set_scheme("http").is_err() {
                    bail!("the registry does not speak TLS; serve it by HTTPS, with CA_CERT here");
                }
            }
            Err(failure) => backoff.wait(failure.fault, failure.error)?,
        }
    }
}

fn try_manifest(resource: &mut Resource, digest: Option<&Checksum>) -> Result<Vec<u8>, Failure> {
    let response = resource.get(&[(ACCEPT, manifest::ACCEPT)])?;
    if matches!(response.status().as_u16(), 401 | 403) {
        let (status, advice) = (response.status(), auth::CREDENTIALS_ADVICE);
        return Err(anyhow!("the registry answered {status}; {advice}").into());
    }
    let declared = header(&response, HeaderName::from_static("docker-content-digest"));
    let expected = digest.cloned().or_else(|| declared?.parse().ok());
    let json = resource.body(response)?;
    if let Some(expected) = expected {
        expected.verify(&json).context("the manifest does not have its digest")?;
    }
    Ok(json)
}
