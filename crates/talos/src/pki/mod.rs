//! Certificates and keys as Talos writes them.

mod issue;
pub(crate) mod pem;

use std::sync::Arc;
use std::time::SystemTime;

use anyhow::Context;
use base64::prelude::{BASE64_STANDARD, Engine};
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::CertifiedKey;
use x509_cert::Certificate;
use x509_cert::der::oid::db::rfc4519;
use x509_cert::der::{Decode, Encode};
use x509_cert::name::Name;

pub use self::issue::Purpose;

/// A certificate and its key.
#[derive(Clone)]
pub struct Identity {
    /// The certificate as PEM.
    pub certificate: String,
    /// The key as PEM.
    pub key: String,
    /// Both, ready for a handshake.
    pub certified: Arc<CertifiedKey>,
    parsed: Certificate,
}

/// The certificates in PEM `text`; at least one.
pub(crate) fn certificates(text: &str) -> anyhow::Result<Vec<CertificateDer<'static>>> {
    Ok(pem::blocks(text, "CERTIFICATE")?.into_iter().map(Into::into).collect())
}

/// The roles that a client's certificate grants.
pub fn roles(certificate: &[u8]) -> Vec<String> {
    let subject = Certificate::from_der(certificate).map(|it| it.tbs_certificate.subject);
    organizations(&subject.unwrap_or_default())
}

/// Whether the issuer has the name that Talos gives its CAs. This proves nothing.
pub(crate) fn claims_talos(certificate: &[u8]) -> bool {
    let issuer = Certificate::from_der(certificate).map(|it| it.tbs_certificate.issuer);
    organizations(&issuer.unwrap_or_default()) == ["talos"]
}

/// The fingerprint that Talos prints on its console in maintenance.
pub fn fingerprint(certificate: &[u8]) -> anyhow::Result<String> {
    let key = Certificate::from_der(certificate)?.tbs_certificate.subject_public_key_info;
    Ok(BASE64_STANDARD.encode(ring::digest::digest(&ring::digest::SHA256, &key.to_der()?)))
}

fn organizations(name: &Name) -> Vec<String> {
    let attributes = name.0.iter().flat_map(|set| set.0.iter()).filter(|it| it.oid == rfc4519::O);
    attributes.map(|it| String::from_utf8_lossy(it.value.value()).into()).collect()
}

impl Identity {
    /// Checks that `key` belongs to `certificate`.
    pub(crate) fn from_pem(certificate: String, key: String) -> anyhow::Result<Self> {
        let chain = certificates(&certificate)?;
        let parsed = Certificate::from_der(&chain[0]).context("the certificate is damaged")?;
        let certified = CertifiedKey::new(chain, load_key(&pem::blocks(&key, "PRIVATE KEY")?[0])?);
        certified.keys_match().ok().context("the key does not belong to the certificate")?;
        Ok(Self { certificate, key, certified: certified.into(), parsed })
    }

    /// When the certificate ends.
    pub(crate) fn expiry(&self) -> SystemTime {
        self.parsed.tbs_certificate.validity.not_after.to_system_time()
    }
}

fn load_key(der: &[u8]) -> anyhow::Result<Arc<dyn rustls::sign::SigningKey>> {
    let der = PrivateKeyDer::try_from(der.to_vec()).ok();
    let key = der.and_then(|der| crate::tls::provider().key_provider.load_private_key(der).ok());
    key.context("the key is damaged, or is not Ed25519, ECDSA or RSA")
}
