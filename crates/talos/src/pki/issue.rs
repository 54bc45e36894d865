//! Issuing certificates.
//!
//! rcgen is not used, because it cannot repeat a subject attribute, which is how Talos lists roles.

use std::net::IpAddr;
use std::time::{Duration, SystemTime};

use anyhow::{Context, anyhow};
use ring::rand::SystemRandom;
use ring::signature::{ECDSA_P256_SHA256_ASN1_SIGNING, EcdsaKeyPair};
use rustls::SignatureScheme;
use tinplate_action::log;
use x509_cert::attr::AttributeTypeAndValue;
use x509_cert::der::asn1::{Any, BitString, Ia5String, ObjectIdentifier as Oid, OctetString};
use x509_cert::der::asn1::{GeneralizedTime, UtcTime};
use x509_cert::der::oid::db::{rfc4519, rfc5280, rfc5912, rfc8410};
use x509_cert::der::{Decode, Encode, Tag};
use x509_cert::ext::AsExtension;
use x509_cert::ext::pkix::name::GeneralName;
use x509_cert::ext::pkix::{self, KeyUsages};
use x509_cert::name::{Name, RdnSequence};
use x509_cert::serial_number::SerialNumber;
use x509_cert::spki::{AlgorithmIdentifierOwned, SubjectPublicKeyInfoOwned};
use x509_cert::time::{Time, Validity};
use x509_cert::{Certificate, TbsCertificate, Version};

use super::{Identity, load_key, pem};

/// PKCS#8 version 1 up to the seed. Go cannot be relied on to read version 2, which ring writes.
const ED25519_HEADER: &[u8] = b"\x30\x2e\x02\x01\x00\x30\x05\x06\x03\x2b\x65\x70\x04\x22\x04\x20";

const ALGORITHMS: [(SignatureScheme, Oid); 4] = [
    (SignatureScheme::ED25519, rfc8410::ID_ED_25519),
    (SignatureScheme::ECDSA_NISTP256_SHA256, rfc5912::ECDSA_WITH_SHA_256),
    (SignatureScheme::ECDSA_NISTP384_SHA384, rfc5912::ECDSA_WITH_SHA_384),
    (SignatureScheme::RSA_PKCS1_SHA256, rfc5912::SHA_256_WITH_RSA_ENCRYPTION),
];

/// Talos allows no skew between clocks, so a client's certificate starts this much early.
const BACKDATING: Duration = Duration::from_secs(15 * 60);

/// What a new certificate is for.
#[derive(Clone, Copy)]
pub enum Purpose<'a> {
    /// A client with these roles.
    Client(&'a [String]),
    /// A server with these names and addresses.
    Server(&'a [String]),
    /// A CA like Talos's own.
    Authority,
}

impl Identity {
    /// A client's identity from this CA that lasts for `lifetime`.
    pub fn client(&self, roles: &[String], lifetime: Duration) -> anyhow::Result<Self> {
        let start = (log::clock() - BACKDATING).max(SystemTime::UNIX_EPOCH);
        Self::issue(Some(self), Purpose::Client(roles), start, lifetime.saturating_add(BACKDATING))
    }

    /// A new key with a certificate from `issuer`, or signed by itself.
    pub fn issue(
        issuer: Option<&Self>,
        purpose: Purpose,
        start: SystemTime,
        lifetime: Duration,
    ) -> anyhow::Result<Self> {
        let is_ed25519 =
            |it: &Self| it.certified.key.algorithm() == rustls::SignatureAlgorithm::ED25519;
        let (label, der) = new_key(issuer.is_none_or(is_ed25519))?;
        let key = load_key(&der)?;
        let public = key.public_key().context("the new key has no public half")?;
        let signer = issuer.map_or(&key, |issuer| &issuer.certified.key);
        let (signer, oid) = (ALGORITHMS.iter())
            .find_map(|(scheme, oid)| Some((signer.choose_scheme(&[*scheme])?, *oid)))
            .context("the CA's key cannot sign certificates")?;
        let parameters = (signer.scheme() == SignatureScheme::RSA_PKCS1_SHA256).then(Any::null);
        let algorithm = AlgorithmIdentifierOwned { oid, parameters };

        let subject = purpose.subject()?;
        let end = start.checked_add(lifetime).context("the lifetime is too long")?;
        let tbs_certificate = TbsCertificate {
            version: Version::V3,
            serial_number: SerialNumber::new(&random::<16>()?)?,
            signature: algorithm.clone(),
            issuer: issuer.map_or(&subject, |it| &it.parsed.tbs_certificate.subject).clone(),
            validity: Validity { not_before: time(start)?, not_after: time(end)? },
            subject_public_key_info: SubjectPublicKeyInfoOwned::from_der(&public)?,
            issuer_unique_id: None,
            subject_unique_id: None,
            extensions: Some(purpose.extensions(&subject)?),
            subject,
        };
        let signature = BitString::from_bytes(&signer.sign(&tbs_certificate.to_der()?)?)?;
        let signed = Certificate { tbs_certificate, signature_algorithm: algorithm, signature };
        Self::from_pem(pem::encode("CERTIFICATE", &signed.to_der()?), pem::encode(label, &der))
    }
}

impl Purpose<'_> {
    fn subject(self) -> anyhow::Result<Name> {
        let attribute = |oid, text: &str| {
            let value = Any::new(Tag::Utf8String, text.as_bytes())?;
            vec![AttributeTypeAndValue { oid, value }].try_into()
        };
        let attributes: Result<_, _> = match self {
            Self::Client(roles) => roles.iter().map(|role| attribute(rfc4519::O, role)).collect(),
            Self::Server(names) => {
                names.iter().take(1).map(|it| attribute(rfc4519::CN, it)).collect()
            }
            Self::Authority => attribute(rfc4519::O, "talos").map(|it| vec![it]),
        };
        Ok(RdnSequence(attributes?))
    }

    fn extensions(self, subject: &Name) -> anyhow::Result<Vec<x509_cert::ext::Extension>> {
        let usage = |usage: KeyUsages| pkix::KeyUsage(usage.into()).to_extension(subject, &[]);
        let only = |oid| pkix::ExtendedKeyUsage(vec![oid]).to_extension(subject, &[]);
        let general = |name: &String| match name.parse() {
            Ok(IpAddr::V4(address)) => {
                OctetString::new(address.octets()).map(GeneralName::IpAddress)
            }
            Ok(IpAddr::V6(address)) => {
                OctetString::new(address.octets()).map(GeneralName::IpAddress)
            }
            Err(_) => Ia5String::new(name).map(GeneralName::DnsName),
        };
        Ok(match self {
            Self::Client(_) => {
                vec![usage(KeyUsages::DigitalSignature)?, only(rfc5280::ID_KP_CLIENT_AUTH)?]
            }
            Self::Server(names) => {
                let names =
                    pkix::SubjectAltName(names.iter().map(general).collect::<Result<_, _>>()?);
                vec![only(rfc5280::ID_KP_SERVER_AUTH)?, names.to_extension(subject, &[])?]
            }
            Self::Authority => {
                let is_ca = pkix::BasicConstraints { ca: true, path_len_constraint: None };
                vec![usage(KeyUsages::KeyCertSign)?, is_ca.to_extension(subject, &[])?]
            }
        })
    }
}

/// A PEM label and a key. A cluster whose CA avoids Ed25519 may not accept it, and gets P-256.
fn new_key(ed25519: bool) -> anyhow::Result<(&'static str, Vec<u8>)> {
    if ed25519 {
        return Ok(("ED25519 PRIVATE KEY", [ED25519_HEADER, &random::<32>()?].concat()));
    }
    let key = EcdsaKeyPair::generate_pkcs8(&ECDSA_P256_SHA256_ASN1_SIGNING, &SystemRandom::new());
    Ok(("PRIVATE KEY", key.ok().context("cannot make a key")?.as_ref().to_vec()))
}

fn random<const N: usize>() -> anyhow::Result<[u8; N]>
where
    [u8; N]: ring::rand::RandomlyConstructable,
{
    let bytes = ring::rand::generate(&SystemRandom::new());
    Ok(bytes.map_err(|_| anyhow!("the kernel gives no random numbers"))?.expose())
}

/// Certificates write the years to 2049 in one form and later ones in another.
fn time(moment: SystemTime) -> anyhow::Result<Time> {
    let time = UtcTime::from_system_time(moment).map(Time::from);
    let time = time.or_else(|_| GeneralizedTime::from_system_time(moment).map(Time::from));
    time.ok().context("the lifetime is too long")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::pki::{claims_talos, roles};

    #[test]
    fn a_client_has_each_role_and_a_key_that_talos_reads() {
        let day = Duration::from_secs(86_400);
        let ca = Identity::issue(None, Purpose::Authority, log::clock(), day).unwrap();
        let wanted = ["os:reader", "os:operator", "os:etcd:backup"].map(String::from);
        let client = ca.client(&wanted, day).unwrap();
        assert_eq!(roles(&client.certified.cert[0]), wanted);
        assert!(claims_talos(&client.certified.cert[0]));
        assert_eq!(pem::blocks(&client.key, "ED25519 PRIVATE KEY").unwrap()[0].len(), 48);
        assert!(ca.client(&wanted, Duration::MAX).is_err());
        let error = Identity::from_pem(client.certificate, ca.key).err().unwrap();
        assert_eq!(error.to_string(), "the key does not belong to the certificate");
    }
}
