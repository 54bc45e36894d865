//! One handshake that tells which mode a node is in, and whether it is the cluster's.
//!
//! The handshake proves that the server holds its certificate's key, and accepts any certificate.
//! The caller judges the certificate before it sends anything.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use anyhow::{Context, anyhow};
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{ResolvesClientCert, WebPkiServerVerifier};
use rustls::crypto::{self, CryptoProvider};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::sign::CertifiedKey;
use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme,
};
pub use tinplate_fetch::provider;
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;

use crate::endpoint::without_zone;
use crate::pki::Identity;
use crate::{Endpoint, block_on};

const DIAL_TIME: Duration = Duration::from_secs(3);
const HANDSHAKE_TIME: Duration = Duration::from_secs(5);

/// A finished handshake.
pub(crate) struct Handshake {
    pub stream: TlsStream<TcpStream>,
    /// A configured node asks for one, and a node in maintenance does not.
    pub asked_for_certificate: bool,
    pub leaf: CertificateDer<'static>,
    chain: Vec<CertificateDer<'static>>,
    name: ServerName<'static>,
}

impl Handshake {
    /// Connects, and shows `identity` if it is asked for.
    pub fn with(endpoint: &Endpoint, identity: Option<&Identity>) -> anyhow::Result<Self> {
        let observer = Arc::new(Observer {
            identity: identity.map(|identity| identity.certified.clone()),
            asked: AtomicBool::new(false),
            shown: OnceLock::new(),
            provider: provider(),
        });
        let mut config = ClientConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()?
            .dangerous()
            .with_custom_certificate_verifier(observer.clone())
            .with_client_cert_resolver(observer.clone());
        config.alpn_protocols = vec![b"h2".into()];
        let name = ServerName::try_from(without_zone(&endpoint.host).to_owned())?;
        let socket = endpoint.dial(DIAL_TIME)?;
        let connecting = TlsConnector::from(Arc::new(config)).connect(name.clone(), socket);
        let stream = block_on(async { tokio::time::timeout(HANDSHAKE_TIME, connecting).await })?
            .map_err(|_| anyhow!("the port is open, but nothing answers a TLS greeting"))?
            .context("the port is open, but the TLS handshake fails")?;
        let (leaf, chain) = observer.shown.get().cloned().context("it showed no certificate")?;
        let asked_for_certificate = observer.asked.load(Ordering::Relaxed);
        Ok(Self { stream, asked_for_certificate, leaf, chain, name })
    }

    /// Checks the server's certificate against `roots`, the clock and the endpoint's host.
    pub fn verify(&self, roots: &[CertificateDer<'static>]) -> Result<(), CertificateError> {
        let mut store = RootCertStore::empty();
        store.add_parsable_certificates(roots.iter().cloned());
        let verifier =
            WebPkiServerVerifier::builder_with_provider(store.into(), provider()).build();
        let verifier = verifier.map_err(|_| CertificateError::UnknownIssuer)?;
        let now = UnixTime::since_unix_epoch(std::time::UNIX_EPOCH.elapsed().unwrap_or_default());
        match verifier.verify_server_cert(&self.leaf, &self.chain, &self.name, &[], now) {
            Ok(_) => Ok(()),
            Err(Error::InvalidCertificate(problem)) => Err(problem),
            Err(_) => Err(CertificateError::BadEncoding),
        }
    }
}

#[derive(Debug)]
struct Observer {
    identity: Option<Arc<CertifiedKey>>,
    asked: AtomicBool,
    shown: OnceLock<(CertificateDer<'static>, Vec<CertificateDer<'static>>)>,
    provider: Arc<CryptoProvider>,
}

impl ResolvesClientCert for Observer {
    fn resolve(&self, _: &[&[u8]], _: &[SignatureScheme]) -> Option<Arc<CertifiedKey>> {
        self.asked.store(true, Ordering::Relaxed);
        self.identity.clone()
    }

    fn has_certs(&self) -> bool {
        true
    }
}

impl ServerCertVerifier for Observer {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer<'_>,
        chain: &[CertificateDer<'_>],
        _: &ServerName<'_>,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let chain = chain.iter().map(|link| link.clone().into_owned()).collect();
        let _ = self.shown.set((leaf.clone().into_owned(), chain));
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let algorithms = &self.provider.signature_verification_algorithms;
        crypto::verify_tls12_signature(message, leaf, signature, algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let algorithms = &self.provider.signature_verification_algorithms;
        crypto::verify_tls13_signature(message, leaf, signature, algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.provider.signature_verification_algorithms.supported_schemes()
    }
}
