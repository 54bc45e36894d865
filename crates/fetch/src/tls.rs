//! Which servers to trust.

use std::path::Path;
use std::sync::{Arc, OnceLock};

use anyhow::{Context, ensure};
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{WebPkiServerVerifier, verify_server_name};
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme,
};
use tinplate_action::{document, log};

/// Roots to trust beside the built-in ones.
#[derive(clap::Args, Clone, Debug, Default)]
pub struct TrustSettings {
    /// A CA certificate to trust beside the built-in roots: PEM text, or the path of a PEM file
    #[arg(long, env)]
    ca_cert: Option<String>,
    /// A bundle of roots to add, in place of /etc/ssl/certs/ca-certificates.crt
    #[arg(long, env)]
    ssl_cert_file: Option<String>,
    /// Directories of roots to add, separated by colons, in place of /etc/ssl/certs
    #[arg(long, env)]
    ssl_cert_dir: Option<String>,
}

impl TrustSettings {
    pub(crate) fn client_config(&self, skip_verify: bool) -> anyhow::Result<ClientConfig> {
        let own =
            self.ca_cert.as_deref().map(own_roots).transpose().context("CA_CERT is not valid")?;
        config(Some(self.clone()), own.unwrap_or_default(), skip_verify)
    }

    /// These variables are often inherited from a host, so a missing file is only a warning.
    fn system_roots(&self) -> Vec<CertificateDer<'static>> {
        let bundle = self.ssl_cert_file.as_deref().unwrap_or("/etc/ssl/certs/ca-certificates.crt");
        let mut roots = roots_in(bundle.as_ref()).unwrap_or_else(|error| {
            if self.ssl_cert_file.is_some() {
                log::warn(format_args!("SSL_CERT_FILE is ignored: {error:#}"));
            }
            Vec::new()
        });
        let directories = self.ssl_cert_dir.as_deref().unwrap_or("/etc/ssl/certs").split(':');
        let files = directories.flat_map(std::fs::read_dir).flatten().flatten();
        roots.extend(files.flat_map(|file| roots_in(&file.path())).flatten());
        roots
    }
}

/// The cryptography of every TLS connection.
#[allow(deprecated, reason = "ring lacks post-quantum key exchange, but keeps images small")]
pub fn provider() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}

/// Trusts `own`, and with `settings` the built-in and the system's roots too.
pub(crate) fn config(
    settings: Option<TrustSettings>,
    own: Vec<CertificateDer<'static>>,
    skip_verify: bool,
) -> anyhow::Result<ClientConfig> {
    let provider = provider();
    let trust =
        Trust { settings, own, skip_verify, provider: provider.clone(), loaded: OnceLock::new() };
    Ok(ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(trust))
        .with_no_client_auth())
}

fn own_roots(setting: &str) -> anyhow::Result<Vec<CertificateDer<'static>>> {
    let is_text = setting.contains("-----BEGIN");
    let roots = if is_text { parse_pem(setting)? } else { roots_in(setting.as_ref())? };
    for root in &roots {
        RootCertStore::empty().add(root.clone()).context("it holds a damaged certificate")?;
    }
    Ok(roots)
}

fn roots_in(path: &Path) -> anyhow::Result<Vec<CertificateDer<'static>>> {
    let read = || {
        let bytes = document::read_bytes(std::fs::File::open(path)?)?;
        // Windows exports certificates as DER unless it is told otherwise.
        if bytes.starts_with(&[0x30, 0x82]) {
            return Ok(vec![bytes.into()]);
        }
        parse_pem(&document::decode_lossy(&bytes))
    };
    read().with_context(|| format!("cannot read {}", path.display()))
}

/// Also reads PEM that YAML has indented, or folded onto one line.
fn parse_pem(text: &str) -> anyhow::Result<Vec<CertificateDer<'static>>> {
    const BEGIN: &str = "-----BEGIN CERTIFICATE-----";
    let block = |rest: &str| {
        let body = rest.split_once("-----END")?.0.replace("\\n", "");
        let body: String = body.split_whitespace().collect();
        let pem = format!("{BEGIN}\n{body}\n-----END CERTIFICATE-----\n");
        CertificateDer::from_pem_slice(pem.as_bytes()).ok()
    };
    let roots: Option<Vec<_>> = text.split(BEGIN).skip(1).map(block).collect();
    let roots = roots.context("it holds a damaged PEM block")?;
    ensure!(!roots.is_empty(), "it holds no PEM certificate");
    Ok(roots)
}

#[derive(Debug)]
struct Trust {
    settings: Option<TrustSettings>,
    own: Vec<CertificateDer<'static>>,
    skip_verify: bool,
    provider: Arc<CryptoProvider>,
    loaded: OnceLock<Option<Roots>>,
}

#[derive(Debug)]
struct Roots {
    standard: Arc<WebPkiServerVerifier>,
    added: Vec<CertificateDer<'static>>,
}

impl Trust {
    /// Reading a host's roots takes a while, so it waits for the first TLS connection.
    fn roots(&self) -> Result<&Roots, Error> {
        let load = || {
            let (mut all, mut added) = (RootCertStore::empty(), self.own.clone());
            if let Some(settings) = &self.settings {
                all.roots = webpki_roots::TLS_SERVER_ROOTS.to_vec();
                added.extend(settings.system_roots());
            }
            all.add_parsable_certificates(added.iter().cloned());
            let builder =
                WebPkiServerVerifier::builder_with_provider(all.into(), self.provider.clone());
            Some(Roots { standard: builder.build().ok()?, added })
        };
        self.loaded.get_or_init(load).as_ref().ok_or(CertificateError::UnknownIssuer.into())
    }
}

impl ServerCertVerifier for Trust {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer<'_>,
        chain: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        match self.roots()?.standard.verify_server_cert(leaf, chain, name, ocsp, now) {
            Err(_) if self.skip_verify => Ok(ServerCertVerified::assertion()),
            // `openssl req -x509` marks a self-signed server certificate as a CA. curl and Go take
            // one that is itself trusted. Its dates have passed their check by this point.
            Err(Error::InvalidCertificate(CertificateError::Other(why)))
                if matches!(why.0.downcast_ref(), Some(webpki::Error::CaUsedAsEndEntity)) =>
            {
                if !self.roots()?.added.iter().any(|root| root == leaf) {
                    return Err(CertificateError::UnknownIssuer.into());
                }
                verify_server_name(&ParsedCertificate::try_from(leaf)?, name)?;
                Ok(ServerCertVerified::assertion())
            }
            verdict => verdict,
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.roots()?.standard.verify_tls12_signature(message, leaf, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.roots()?.standard.verify_tls13_signature(message, leaf, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.provider.signature_verification_algorithms.supported_schemes()
    }
}
