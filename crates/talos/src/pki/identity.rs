//! A certificate with its private key.

use std::sync::Arc;
use std::time::SystemTime;

use anyhow::{Context, ensure};
use rustls::pki_types::PrivateKeyDer;
use rustls::sign::{CertifiedKey, SigningKey};
use x509_cert::Certificate;
use x509_cert::der::Decode;
use x509_cert::name::Name;

use super::pem;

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

impl Identity {
    /// Checks that `key` belongs to `certificate`.
    pub(crate) fn from_pem(certificate: String, key: String) -> anyhow::Result<Self> {
        // Neither list can be empty: reading PEM fails when it finds no block.
        let chain = pem::certificates(&certificate)?;
        let parsed = Certificate::from_der(&chain[0]).context("the certificate is damaged")?;
        let keys = pem::blocks(&key, "PRIVATE KEY")?;
        let certified = CertifiedKey::new(chain, load_key(&keys[0])?);
        ensure!(certified.keys_match().is_ok(), "the key does not belong to the certificate");
        Ok(Self { certificate, key, certified: Arc::new(certified), parsed })
    }

    /// From the fields `crt` and `key` of one of Talos's documents.
    pub(crate) fn from_base64(crt: &str, key: &str) -> anyhow::Result<Self> {
        let certificate = pem::from_base64(crt).context("crt")?;
        let key = pem::from_base64(key).context("key")?;
        Self::from_pem(certificate, key)
    }

    /// When the certificate expires.
    pub(crate) fn expiry(&self) -> SystemTime {
        self.parsed.tbs_certificate.validity.not_after.to_system_time()
    }

    pub(super) fn subject(&self) -> &Name {
        &self.parsed.tbs_certificate.subject
    }
}

/// A private key in PKCS#1, PKCS#8 or SEC1, ready to sign.
pub(super) fn load_key(der: &[u8]) -> anyhow::Result<Arc<dyn SigningKey>> {
    const UNUSABLE: &str = "the key is damaged, or is not Ed25519, ECDSA or RSA";
    let der = PrivateKeyDer::try_from(der.to_vec()).ok().context(UNUSABLE)?;
    tinplate_fetch::provider().key_provider.load_private_key(der).ok().context(UNUSABLE)
}
