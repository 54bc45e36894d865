//! Which servers to trust.

use std::sync::{Arc, OnceLock};

use anyhow::Context;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{WebPkiServerVerifier, verify_server_name};
use rustls::crypto::CryptoProvider;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme,
};
use tinplate_action::log;

use crate::certificates;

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

/// Whether a server whose certificate is not trusted is refused.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Verification {
    Required,
    Skipped,
}

impl TrustSettings {
    /// Trusts the built-in roots, the system's and `CA_CERT`.
    pub(crate) fn client_config(&self, verification: Verification) -> anyhow::Result<ClientConfig> {
        let own_roots = match &self.ca_cert {
            Some(setting) => read_ca_cert(setting).context("CA_CERT is not valid")?,
            None => Vec::new(),
        };
        CertificateVerifier::new(own_roots, Some(self.clone()), verification).into_client_config()
    }

    fn system_roots(&self) -> Vec<CertificateDer<'static>> {
        let mut roots = Vec::new();
        let bundle = self.ssl_cert_file.as_deref().unwrap_or("/etc/ssl/certs/ca-certificates.crt");
        match certificates::read_file(bundle.as_ref()) {
            Ok(bundled) => roots.extend(bundled),
            // The variable is often inherited from a host, so a missing file is only a warning.
            Err(error) if self.ssl_cert_file.is_some() => {
                log::warn(format_args!("SSL_CERT_FILE is ignored: {error:#}"));
            }
            Err(_) => {}
        }
        for directory in self.ssl_cert_dir.as_deref().unwrap_or("/etc/ssl/certs").split(':') {
            let Ok(files) = std::fs::read_dir(directory) else { continue };
            for file in files.flatten() {
                roots.extend(certificates::read_file(&file.path()).unwrap_or_default());
            }
        }
        roots
    }
}

/// The cryptography of every TLS connection.
#[allow(deprecated, reason = "ring lacks post-quantum key exchange, but keeps images small")]
pub fn provider() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}

/// Trusts `roots`, and neither the built-in ones nor the system's.
pub(crate) fn config_trusting_only(
    roots: Vec<CertificateDer<'static>>,
) -> anyhow::Result<ClientConfig> {
    CertificateVerifier::new(roots, None, Verification::Required).into_client_config()
}

/// The certificates in `setting`, which is PEM text or a path.
fn read_ca_cert(setting: &str) -> anyhow::Result<Vec<CertificateDer<'static>>> {
    let roots = if setting.contains("-----BEGIN") {
        certificates::parse_pem(setting)?
    } else {
        certificates::read_file(setting.as_ref())?
    };
    // The real store is filled only at the first connection, and skips what it cannot parse.
    for root in &roots {
        RootCertStore::empty().add(root.clone()).context("it holds a damaged certificate")?;
    }
    Ok(roots)
}

/// The standard verifier of rustls, except that it loads its roots late, takes a trusted
/// self-signed certificate, and can be told to take any.
#[derive(Debug)]
struct CertificateVerifier {
    /// The roots that the user or the caller gave.
    own_roots: Vec<CertificateDer<'static>>,
    /// Where the system's roots are. With `None`, neither those nor the built-in ones are trusted.
    system: Option<TrustSettings>,
    verification: Verification,
    provider: Arc<CryptoProvider>,
    /// Holds `None` if there is not one usable root.
    loaded: OnceLock<Option<LoadedRoots>>,
}

#[derive(Debug)]
struct LoadedRoots {
    /// Trusts all the roots.
    standard: Arc<WebPkiServerVerifier>,
    /// The roots that are not built in.
    added: Vec<CertificateDer<'static>>,
}

impl CertificateVerifier {
    fn new(
        own_roots: Vec<CertificateDer<'static>>,
        system: Option<TrustSettings>,
        verification: Verification,
    ) -> Self {
        Self { own_roots, system, verification, provider: provider(), loaded: OnceLock::new() }
    }

    fn into_client_config(self) -> anyhow::Result<ClientConfig> {
        Ok(ClientConfig::builder_with_provider(self.provider.clone())
            .with_safe_default_protocol_versions()?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(self))
            .with_no_client_auth())
    }

    /// Reading a host's roots takes a while, so it waits for the first TLS connection.
    fn roots(&self) -> Result<&LoadedRoots, Error> {
        let loaded = self.loaded.get_or_init(|| self.load_roots());
        loaded.as_ref().ok_or(CertificateError::UnknownIssuer.into())
    }

    fn load_roots(&self) -> Option<LoadedRoots> {
        let mut store = RootCertStore::empty();
        let mut added = self.own_roots.clone();
        if let Some(settings) = &self.system {
            store.roots = webpki_roots::TLS_SERVER_ROOTS.to_vec();
            added.extend(settings.system_roots());
        }
        store.add_parsable_certificates(added.iter().cloned());
        let builder =
            WebPkiServerVerifier::builder_with_provider(store.into(), self.provider.clone());
        Some(LoadedRoots { standard: builder.build().ok()?, added })
    }
}

impl ServerCertVerifier for CertificateVerifier {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer<'_>,
        chain: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        match self.roots()?.standard.verify_server_cert(leaf, chain, name, ocsp, now) {
            Err(_) if self.verification == Verification::Skipped => {
                Ok(ServerCertVerified::assertion())
            }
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
            result => result,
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
