//! One handshake that tells which mode a node is in, and whether it is the cluster's.
//!
//! The handshake proves that the server holds its certificate's key, and accepts any certificate.
//! The caller judges the certificate before it sends anything.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, UNIX_EPOCH};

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
use tokio::time::timeout;
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;

use crate::endpoint::Endpoint;
use crate::pki::Identity;
use crate::runtime::block_on;

const DIAL_TIMEOUT: Duration = Duration::from_secs(3);
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(5);

/// The ALPN name of HTTP/2, which gRPC runs on.
const HTTP2: &[u8] = b"h2";

/// A finished handshake, whose certificate has not been verified.
pub(crate) struct Handshake {
    pub stream: TlsStream<TcpStream>,
    /// A configured node asks for the client's certificate, and a node in maintenance does not.
    pub asked_for_certificate: bool,
    pub certificates: ServerCertificates,
    /// What the server's certificate should name.
    name: ServerName<'static>,
}

/// What a server has shown.
#[derive(Clone, Debug)]
pub(crate) struct ServerCertificates {
    pub leaf: CertificateDer<'static>,
    intermediates: Vec<CertificateDer<'static>>,
}

impl Handshake {
    /// Connects, and shows `identity` if the server asks for one.
    pub fn perform(endpoint: &Endpoint, identity: Option<&Identity>) -> anyhow::Result<Self> {
        let recorder = Arc::new(Recorder::new(identity));
        let mut config = ClientConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()?
            .dangerous()
            .with_custom_certificate_verifier(recorder.clone())
            .with_client_cert_resolver(recorder.clone());
        config.alpn_protocols = vec![HTTP2.into()];

        let name = ServerName::try_from(endpoint.host_without_zone().to_owned())?;
        let socket = endpoint.dial(DIAL_TIMEOUT)?;
        let connecting = TlsConnector::from(Arc::new(config)).connect(name.clone(), socket);
        let stream = block_on(async { timeout(HANDSHAKE_TIMEOUT, connecting).await })?
            .map_err(|_| anyhow!("the port is open, but nothing answers the TLS handshake"))?
            .context("the port is open, but the TLS handshake fails")?;

        let certificates = recorder.certificates.get().context("it showed no certificate")?;
        Ok(Self {
            stream,
            asked_for_certificate: recorder.asked_for_certificate.load(Ordering::Relaxed),
            certificates: certificates.clone(),
            name,
        })
    }

    /// Whether the server has agreed to HTTP/2.
    pub fn speaks_http2(&self) -> bool {
        let (_socket, session) = self.stream.get_ref();
        session.alpn_protocol() == Some(HTTP2)
    }

    /// Checks the server's certificate against `roots`, the clock and the endpoint's host.
    pub fn verify(&self, roots: &[CertificateDer<'static>]) -> Result<(), CertificateError> {
        let mut store = RootCertStore::empty();
        store.add_parsable_certificates(roots.iter().cloned());
        // This fails only when there are no roots, and then no issuer is known.
        let verifier = WebPkiServerVerifier::builder_with_provider(store.into(), provider())
            .build()
            .map_err(|_| CertificateError::UnknownIssuer)?;
        // `UnixTime::now` would panic on a clock that is before 1970.
        let now = UnixTime::since_unix_epoch(UNIX_EPOCH.elapsed().unwrap_or_default());
        let ServerCertificates { leaf, intermediates } = &self.certificates;
        match verifier.verify_server_cert(leaf, intermediates, &self.name, &[], now) {
            Ok(_) => Ok(()),
            Err(Error::InvalidCertificate(problem)) => Err(problem),
            Err(_) => Err(CertificateError::BadEncoding),
        }
    }
}

/// Whether the certificate is from a trusted CA and in date, and fails only for its names. The names
/// are the last thing that verification checks.
pub(crate) fn is_name_mismatch(problem: &CertificateError) -> bool {
    use CertificateError::{NotValidForName, NotValidForNameContext};
    matches!(problem, NotValidForName | NotValidForNameContext { .. })
}

/// Whether this machine's clock is outside the certificate's period of validity.
pub(crate) fn is_outside_validity(problem: &CertificateError) -> bool {
    use CertificateError::{Expired, ExpiredContext, NotValidYet, NotValidYetContext};
    matches!(problem, NotValidYet | NotValidYetContext { .. } | Expired | ExpiredContext { .. })
}

/// Takes part in one handshake through rustls's two hooks, and notes what the server does.
#[derive(Debug)]
struct Recorder {
    identity: Option<Arc<CertifiedKey>>,
    provider: Arc<CryptoProvider>,
    asked_for_certificate: AtomicBool,
    certificates: OnceLock<ServerCertificates>,
}

impl Recorder {
    fn new(identity: Option<&Identity>) -> Self {
        Self {
            identity: identity.map(|identity| identity.certified.clone()),
            provider: provider(),
            asked_for_certificate: AtomicBool::new(false),
            certificates: OnceLock::new(),
        }
    }
}

impl ResolvesClientCert for Recorder {
    fn resolve(&self, _: &[&[u8]], _: &[SignatureScheme]) -> Option<Arc<CertifiedKey>> {
        self.asked_for_certificate.store(true, Ordering::Relaxed);
        self.identity.clone()
    }

    fn has_certs(&self) -> bool {
        true
    }
}

impl ServerCertVerifier for Recorder {
    /// Accepts any certificate, and keeps it for [`Handshake::verify`].
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        _: &ServerName<'_>,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        self.certificates.get_or_init(|| ServerCertificates {
            leaf: leaf.clone().into_owned(),
            intermediates: intermediates.iter().cloned().map(CertificateDer::into_owned).collect(),
        });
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
