//! Values that only Talos knows.

use std::str::FromStr;

use base64::prelude::{BASE64_STANDARD, Engine};

const ROLES: [&str; 7] = [
    "os:admin",
    "os:operator",
    "os:reader",
    "os:etcd:backup",
    "os:impersonator",
    "os:image:verifier",
    "os:meta:writer",
];

const SHA256_LEN: usize = 32;

/// One of the roles of Talos's API. Its `os:` may be left out, and is then added.
#[derive(Clone, Debug, PartialEq)]
pub struct TalosRole(pub String);

impl FromStr for TalosRole {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let role = format!("os:{}", text.strip_prefix("os:").unwrap_or(text));
        if !ROLES.contains(&role.as_str()) {
            return Err(format!("{text:?} is not one of {}", ROLES.join(", ")));
        }
        Ok(Self(role))
    }
}

/// The SHA-256 of a server's public key in base64, as a node in maintenance shows it.
#[derive(Clone, Debug, PartialEq)]
pub struct Fingerprint(pub String);

impl FromStr for Fingerprint {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match BASE64_STANDARD.decode(text) {
            Ok(bytes) if bytes.len() == SHA256_LEN => Ok(Self(text.into())),
            _ => Err("a fingerprint is 44 characters of base64".into()),
        }
    }
}
