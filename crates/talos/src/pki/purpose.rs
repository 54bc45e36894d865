//! The subject and the extensions that each kind of certificate has.

use std::net::IpAddr;

use x509_cert::attr::AttributeTypeAndValue;
use x509_cert::der::asn1::{Any, Ia5String, ObjectIdentifier, OctetString};
use x509_cert::der::oid::db::{rfc4519, rfc5280};
use x509_cert::der::{self, Tag};
use x509_cert::ext::pkix::name::GeneralName;
use x509_cert::ext::pkix::{
    BasicConstraints, ExtendedKeyUsage, KeyUsage, KeyUsages, SubjectAltName,
};
use x509_cert::ext::{AsExtension, Extension};
use x509_cert::name::{Name, RdnSequence, RelativeDistinguishedName};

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

impl Purpose<'_> {
    pub(super) fn subject(self) -> der::Result<Name> {
        let mut parts = Vec::new();
        match self {
            Self::Client(roles) => {
                for role in roles {
                    parts.push(name_part(rfc4519::O, role)?);
                }
            }
            Self::Server([first_name, ..]) => parts.push(name_part(rfc4519::CN, first_name)?),
            Self::Server([]) => {}
            Self::Authority => parts.push(name_part(rfc4519::O, "talos")?),
        }
        Ok(RdnSequence(parts))
    }

    /// The subject decides whether some extensions are marked as critical.
    pub(super) fn extensions(self, subject: &Name) -> der::Result<Vec<Extension>> {
        Ok(match self {
            Self::Client(_) => vec![
                KeyUsage(KeyUsages::DigitalSignature.into()).to_extension(subject, &[])?,
                ExtendedKeyUsage(vec![rfc5280::ID_KP_CLIENT_AUTH]).to_extension(subject, &[])?,
            ],
            Self::Server(hosts) => vec![
                ExtendedKeyUsage(vec![rfc5280::ID_KP_SERVER_AUTH]).to_extension(subject, &[])?,
                alternative_names(hosts)?.to_extension(subject, &[])?,
            ],
            Self::Authority => vec![
                KeyUsage(KeyUsages::KeyCertSign.into()).to_extension(subject, &[])?,
                BasicConstraints { ca: true, path_len_constraint: None }
                    .to_extension(subject, &[])?,
            ],
        })
    }
}

/// One part of a distinguished name, such as `O=os:admin`.
fn name_part(oid: ObjectIdentifier, text: &str) -> der::Result<RelativeDistinguishedName> {
    let value = Any::new(Tag::Utf8String, text.as_bytes())?;
    vec![AttributeTypeAndValue { oid, value }].try_into()
}

fn alternative_names(hosts: &[String]) -> der::Result<SubjectAltName> {
    let mut names = Vec::new();
    for host in hosts {
        names.push(match host.parse() {
            Ok(IpAddr::V4(address)) => GeneralName::IpAddress(OctetString::new(address.octets())?),
            Ok(IpAddr::V6(address)) => GeneralName::IpAddress(OctetString::new(address.octets())?),
            Err(_) => GeneralName::DnsName(Ia5String::new(host)?),
        });
    }
    Ok(SubjectAltName(names))
}
