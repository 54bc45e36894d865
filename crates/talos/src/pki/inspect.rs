//! Reading a certificate in DER, without verifying it.

use base64::prelude::{BASE64_STANDARD, Engine};
use ring::digest::{SHA256, digest};
use x509_cert::Certificate;
use x509_cert::der::oid::db::rfc4519;
use x509_cert::der::{Decode, Encode};
use x509_cert::name::Name;

/// The roles that a client's certificate grants. Talos lists them as the subject's organizations.
pub fn roles(certificate: &[u8]) -> Vec<String> {
    match Certificate::from_der(certificate) {
        Ok(parsed) => organizations(&parsed.tbs_certificate.subject),
        Err(_) => Vec::new(),
    }
}

/// Whether the issuer has the name that Talos gives its CAs. This proves nothing.
pub fn has_talos_issuer(certificate: &[u8]) -> bool {
    let Ok(parsed) = Certificate::from_der(certificate) else { return false };
    organizations(&parsed.tbs_certificate.issuer) == ["talos"]
}

/// The fingerprint that Talos prints on its console in maintenance: the public key's SHA-256, in
/// base64.
pub fn fingerprint(certificate: &[u8]) -> anyhow::Result<String> {
    let parsed = Certificate::from_der(certificate)?;
    let public_key = parsed.tbs_certificate.subject_public_key_info.to_der()?;
    Ok(BASE64_STANDARD.encode(digest(&SHA256, &public_key)))
}

/// The values of `O=` in a name, which is a sequence of sets of attributes.
fn organizations(name: &Name) -> Vec<String> {
    let attributes = name.0.iter().flat_map(|set| set.0.iter());
    attributes
        .filter(|attribute| attribute.oid == rfc4519::O)
        .map(|attribute| String::from_utf8_lossy(attribute.value.value()).into_owned())
        .collect()
}
