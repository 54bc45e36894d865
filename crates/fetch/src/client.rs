//! The HTTP client that every network action shares.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, anyhow};
use reqwest::header::{ACCEPT_ENCODING, AUTHORIZATION, HeaderMap, LOCATION};
use reqwest::{Proxy, Response};
use rustls::ClientConfig;
use rustls::pki_types::CertificateDer;
use tinplate_action::retry::{Fault, Policy, RetrySettings};
use tinplate_action::{document, log, redact, settings};
use tokio::runtime::Runtime;
use url::Url;

use crate::failure::Failure;
use crate::proxy::Proxies;
use crate::resource::Resource;
use crate::tls::{self, TrustSettings};
use crate::{Location, RegistrySettings, encoding};

const MAX_REDIRECTS: usize = 10;

/// The settings of every network action.
#[derive(clap::Args, Clone)]
pub struct NetworkSettings {
    /// The proxy for http:// URLs; http_proxy is read too
    #[arg(long, env)]
    http_proxy: Option<String>,
    /// The proxy for https:// URLs; https_proxy is read too
    #[arg(long, env)]
    https_proxy: Option<String>,
    /// Hosts, domains, addresses and CIDR blocks to reach without a proxy; no_proxy is read too
    #[arg(long, env)]
    no_proxy: Option<String>,
    #[command(flatten)]
    trust: TrustSettings,
    /// How long a silent connection is given before it counts as cut; 0 is for ever
    #[arg(long, env, default_value = "30", value_parser = settings::seconds)]
    stall_timeout_seconds: Duration,
    #[command(flatten)]
    retry: RetrySettings,
}

/// Opens [`Location`]s. Clones share their connections.
#[derive(Clone)]
pub struct Client {
    runtime: Arc<Runtime>,
    http: reqwest::Client,
    pub(crate) proxies: Proxies,
    stall: Duration,
    pub(crate) registry: RegistrySettings,
    /// Which faults are retried.
    pub retry: Policy,
}

impl Client {
    /// Checks the settings and contacts nothing.
    pub fn new(network: &NetworkSettings, registry: RegistrySettings) -> anyhow::Result<Self> {
        let proxies = Proxies::new(
            network.http_proxy.as_deref(),
            network.https_proxy.as_deref(),
            network.no_proxy.as_deref(),
        )?;
        if registry.skip_verify {
            log::warn("SKIP_VERIFY is on: server certificates are not checked");
        }
        let http = transport(&proxies, network.trust.client_config(registry.skip_verify)?)?;
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?.into();
        let stall = Some(network.stall_timeout_seconds).filter(|limit| !limit.is_zero());
        let stall = stall.unwrap_or(Duration::MAX);
        Ok(Self { runtime, http, proxies, stall, registry, retry: network.retry.policy() })
    }

    /// A client that trusts `roots` and no others.
    pub fn trusting_only(&self, roots: Vec<CertificateDer<'static>>) -> anyhow::Result<Self> {
        let http = transport(&self.proxies, tls::config(None, roots, false)?)?;
        Ok(Self { http, ..self.clone() })
    }

    /// A client that takes any certificate, for replies that are authenticated in another way.
    pub fn unverified(&self) -> anyhow::Result<Self> {
        let http = transport(&self.proxies, TrustSettings::default().client_config(true)?)?;
        Ok(Self { http, ..self.clone() })
    }

    /// One attempt at a document, with a bearer `token` if there is one, for a caller that has its
    /// own idea of what to try next. The error carries the server's `Retry-After`, if it gave one.
    pub fn read_once(
        &self,
        url: &Url,
        token: Option<&str>,
    ) -> Result<Vec<u8>, (Fault, anyhow::Error)> {
        let mut resource = Resource::new(self, url);
        if let Some(token) = token {
            resource.authorization = Some(format!("Bearer {token}"));
        }
        resource.get(&[]).and_then(|response| resource.body(response)).map_err(|failure| {
            let context = format!("cannot fetch {}", redact::url(url.as_str()));
            (failure.fault, failure.error.context(context))
        })
    }

    /// All of a document, without any Content-Encoding.
    pub fn read(&self, location: &Location) -> anyhow::Result<Vec<u8>> {
        let mut stream = self.open(location)?;
        let mut read = || {
            let sent = document::read_bytes(&mut stream)?;
            // A registry's digest is of the blob, and a proxy on the way may have encoded that.
            let unproven = stream.digest.as_ref().filter(|digest| digest.verify(&sent).is_err());
            let decoded = encoding::decode(sent, stream.encoding.as_deref())?;
            unproven.map_or(Ok(()), |digest| digest.verify(&decoded))?;
            anyhow::Ok(decoded)
        };
        read().with_context(|| format!("cannot read {location}"))
    }

    /// Runs `work`, failing if it takes longer than a connection may stay silent.
    pub(crate) fn wait<T>(
        &self,
        work: impl Future<Output = reqwest::Result<T>>,
    ) -> Result<T, Failure> {
        match self.within(self.stall, work) {
            Some(result) => result.map_err(Failure::from_transport),
            None => Err(Failure::passing(anyhow!(
                "the connection stalled for {} s; check the network, or raise STALL_TIMEOUT_SECONDS",
                self.stall.as_secs()
            ))),
        }
    }

    pub(crate) fn within<T>(&self, limit: Duration, work: impl Future<Output = T>) -> Option<T> {
        self.runtime.block_on(async { tokio::time::timeout(limit, work).await.ok() })
    }

    /// One GET, following redirects. They are followed here and not by reqwest, so that each hop
    /// gets its own proxy's credentials, and an error can name the hop.
    pub(crate) fn get(&self, first: &Url, headers: &HeaderMap) -> Result<Response, Failure> {
        let mut url = first.clone();
        for _ in 0..=MAX_REDIRECTS {
            let mut headers = headers.clone();
            if !may_see_credentials(first, &url) {
                headers.remove(AUTHORIZATION);
            }
            let request = self.http.get(url.clone()).headers(headers);
            let request = request.header(ACCEPT_ENCODING, "identity");
            let response = self.wait(async { request.send().await }).map_err(|mut failure| {
                if let Some(proxy) = self.proxies.for_url(&url) {
                    let proxy = redact::url(proxy.as_str());
                    failure = failure.context(format!("through the proxy {proxy}"));
                }
                if url != *first {
                    failure =
                        failure.context(format!("redirected to {}", redact::url(url.as_str())));
                }
                failure
            })?;
            if !matches!(response.status().as_u16(), 301..=303 | 307 | 308) {
                return Ok(response);
            }
            let target = response.headers().get(LOCATION);
            url = target
                .and_then(|target| url.join(&String::from_utf8_lossy(target.as_bytes())).ok())
                .filter(|target| matches!(target.scheme(), "http" | "https"))
                .context("the server redirects to no http(s) URL; check the URL")?;
        }
        Err(anyhow!("the server redirects more than {MAX_REDIRECTS} times; check the URL").into())
    }
}

fn transport(proxies: &Proxies, tls: ClientConfig) -> reqwest::Result<reqwest::Client> {
    let route = proxies.clone();
    reqwest::Client::builder()
        .tls_backend_preconfigured(tls)
        .proxy(Proxy::custom(move |url| route.for_url(url).cloned()))
        .redirect(reqwest::redirect::Policy::none())
        .user_agent(concat!("tinplate/", env!("CARGO_PKG_VERSION")))
        .build()
}

/// The same origin, or the same host moving from plain HTTP to HTTPS on the usual ports.
fn may_see_credentials(first: &Url, hop: &Url) -> bool {
    let usual_ports = first.port().is_none() && hop.port().is_none();
    hop.origin() == first.origin()
        || hop.host() == first.host() && usual_ports && hop.scheme() == "https"
}
