//! Issuing certificates.
//!
//! rcgen is not used, because it cannot repeat a subject attribute, which is how Talos lists roles.

use std::time::{Duration, SystemTime};

use anyhow::{Context, anyhow};
use ring::rand::{SecureRandom, SystemRandom};
use ring::signature::{ECDSA_P256_SHA256_ASN1_SIGNING, EcdsaKeyPair};
use rustls::sign::{Signer, SigningKey};
use rustls::{SignatureAlgorithm, SignatureScheme};
use tinplate_action::log;
use x509_cert::der::asn1::{Any, BitString, GeneralizedTime, ObjectIdentifier, UtcTime};
use x509_cert::der::oid::db::{rfc5912, rfc8410};
use x509_cert::der::{Decode, Encode};
use x509_cert::serial_number::SerialNumber;
use x509_cert::spki::{AlgorithmIdentifierOwned, SubjectPublicKeyInfoOwned};
use x509_cert::time::{Time, Validity};
use x509_cert::{Certificate, TbsCertificate, Version};

use super::identity::{Identity, load_key};
use super::pem;
use super::purpose::Purpose;

/// PKCS#8 version 1 up to the seed. Go cannot be relied on to read version 2, which ring writes.
const ED25519_HEADER: &[u8] = b"\x30\x2e\x02\x01\x00\x30\x05\x06\x03\x2b\x65\x70\x04\x22\x04\x20";

/// The ways to sign, by their names in TLS and in X.509.
const ALGORITHMS: [(SignatureScheme, ObjectIdentifier); 4] = [
    (SignatureScheme::ED25519, rfc8410::ID_ED_25519),
    (SignatureScheme::ECDSA_NISTP256_SHA256, rfc5912::ECDSA_WITH_SHA_256),
    (SignatureScheme::ECDSA_NISTP384_SHA384, rfc5912::ECDSA_WITH_SHA_384),
    (SignatureScheme::RSA_PKCS1_SHA256, rfc5912::SHA_256_WITH_RSA_ENCRYPTION),
];

/// Talos allows no skew between clocks, so a client's certificate starts this much early.
const BACKDATING: Duration = Duration::from_secs(15 * 60);

impl Identity {
    /// A client's identity from this CA that lasts for `lifetime` from now.
    pub fn issue_client(&self, roles: &[String], lifetime: Duration) -> anyhow::Result<Self> {
        // A machine without a battery may start in 1970, and nothing earlier can be encoded.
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
        let new_key = NewKey::suited_to(issuer)?;
        let key = load_key(&new_key.der)?;
        let public_key = key.public_key().context("the new key has no public half")?;
        let subject = purpose.subject()?;

        let issuer_key = issuer.map_or(&key, |issuer| &issuer.certified.key);
        let issuer_name = issuer.map_or(&subject, Self::subject).clone();
        let signer = CertificateSigner::new(issuer_key.as_ref())?;

        let to_be_signed = TbsCertificate {
            version: Version::V3,
            serial_number: SerialNumber::new(&random_bytes::<16>()?)?,
            signature: signer.algorithm.clone(),
            issuer: issuer_name,
            validity: validity(start, lifetime).context("the lifetime is too long")?,
            subject_public_key_info: SubjectPublicKeyInfoOwned::from_der(&public_key)?,
            issuer_unique_id: None,
            subject_unique_id: None,
            extensions: Some(purpose.extensions(&subject)?),
            subject,
        };
        let certificate = signer.sign(to_be_signed)?.to_der()?;
        Self::from_pem(
            pem::encode("CERTIFICATE", &certificate),
            pem::encode(new_key.pem_label, &new_key.der),
        )
    }
}

/// A private key in PKCS#8.
struct NewKey {
    pem_label: &'static str,
    der: Vec<u8>,
}

impl NewKey {
    /// Ed25519, as Talos makes them. A cluster whose CA avoids that may not accept it, and gets P-256.
    fn suited_to(issuer: Option<&Identity>) -> anyhow::Result<Self> {
        match issuer.map(|issuer| issuer.certified.key.algorithm()) {
            None | Some(SignatureAlgorithm::ED25519) => Self::ed25519(),
            Some(_) => Self::p256(),
        }
    }

    fn ed25519() -> anyhow::Result<Self> {
        let seed = random_bytes::<32>()?;
        Ok(Self { pem_label: "ED25519 PRIVATE KEY", der: [ED25519_HEADER, &seed].concat() })
    }

    fn p256() -> anyhow::Result<Self> {
        let key =
            EcdsaKeyPair::generate_pkcs8(&ECDSA_P256_SHA256_ASN1_SIGNING, &SystemRandom::new())
                .map_err(|_| anyhow!("cannot make a key"))?;
        Ok(Self { pem_label: "PRIVATE KEY", der: key.as_ref().to_vec() })
    }
}

/// An issuer's key, with the algorithm that its certificates name.
struct CertificateSigner {
    signer: Box<dyn Signer>,
    algorithm: AlgorithmIdentifierOwned,
}

impl CertificateSigner {
    fn new(key: &dyn SigningKey) -> anyhow::Result<Self> {
        for (scheme, oid) in ALGORITHMS {
            let Some(signer) = key.choose_scheme(&[scheme]) else { continue };
            // RFC 4055 demands a NULL for RSA. The others must have no parameters.
            let parameters = (scheme == SignatureScheme::RSA_PKCS1_SHA256).then(Any::null);
            return Ok(Self { signer, algorithm: AlgorithmIdentifierOwned { oid, parameters } });
        }
        Err(anyhow!("the CA's key cannot sign certificates"))
    }

    fn sign(self, tbs_certificate: TbsCertificate) -> anyhow::Result<Certificate> {
        let signature = self.signer.sign(&tbs_certificate.to_der()?)?;
        Ok(Certificate {
            tbs_certificate,
            signature_algorithm: self.algorithm,
            signature: BitString::from_bytes(&signature)?,
        })
    }
}

fn random_bytes<const N: usize>() -> anyhow::Result<[u8; N]> {
    let mut bytes = [0; N];
    SystemRandom::new()
        .fill(&mut bytes)
        .map_err(|_| anyhow!("the kernel gives no random numbers"))?;
    Ok(bytes)
}

/// `None` if a certificate cannot say when it ends.
fn validity(start: SystemTime, lifetime: Duration) -> Option<Validity> {
    let end = start.checked_add(lifetime)?;
    Some(Validity { not_before: x509_time(start)?, not_after: x509_time(end)? })
}

/// Certificates write the years to 2049 in one form and later ones in another.
fn x509_time(moment: SystemTime) -> Option<Time> {
    match UtcTime::from_system_time(moment) {
        Ok(time) => Some(time.into()),
        Err(_) => GeneralizedTime::from_system_time(moment).ok().map(Time::from),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::pki::{has_talos_issuer, roles};

    const DAY: Duration = Duration::from_secs(86_400);

    fn new_ca() -> Identity {
        Identity::issue(None, Purpose::Authority, log::clock(), DAY).unwrap()
    }

    #[test]
    fn a_client_has_each_of_its_roles() {
        let wanted = ["os:reader", "os:operator", "os:etcd:backup"].map(String::from);
        let client = new_ca().issue_client(&wanted, DAY).unwrap();
        assert_eq!(roles(&client.certified.cert[0]), wanted);
        assert!(has_talos_issuer(&client.certified.cert[0]));
    }

    #[test]
    fn a_key_is_pkcs8_version_1_under_the_label_that_talos_reads() {
        let keys = pem::blocks(&new_ca().key, "ED25519 PRIVATE KEY").unwrap();
        assert_eq!(keys[0].len(), 48);
    }

    #[test]
    fn a_lifetime_that_cannot_be_written_is_refused() {
        assert!(new_ca().issue_client(&[], Duration::MAX).is_err());
    }

    #[test]
    fn a_key_must_belong_to_its_certificate() {
        let error = Identity::from_pem(new_ca().certificate, new_ca().key).err().unwrap();
        assert_eq!(error.to_string(), "the key does not belong to the certificate");
    }
}
