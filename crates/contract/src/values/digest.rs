//! Checksums, as people write them.

use std::fmt;
use std::str::FromStr;

/// The hash functions that a checksum may use.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum DigestAlgorithm {
    /// SHA-256.
    Sha256,
    /// SHA-384.
    Sha384,
    /// SHA-512.
    Sha512,
}

impl DigestAlgorithm {
    /// The label before the colon.
    pub fn name(self) -> &'static str {
        match self {
            Self::Sha256 => "sha256",
            Self::Sha384 => "sha384",
            Self::Sha512 => "sha512",
        }
    }

    fn with_output_len(bytes: usize) -> Option<Self> {
        match bytes {
            32 => Some(Self::Sha256),
            48 => Some(Self::Sha384),
            64 => Some(Self::Sha512),
            _ => None,
        }
    }
}

/// `sha256:<hex>` and the like, or bare hex, whose length tells the algorithm.
#[derive(Clone, Debug, PartialEq)]
pub struct Digest {
    /// The hash function.
    pub algorithm: DigestAlgorithm,
    /// Its output.
    pub bytes: Vec<u8>,
}

impl FromStr for Digest {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (label, digits) = text.split_once(':').unwrap_or(("", text));
        let label = label.trim().to_ascii_lowercase().replace('-', "");
        // Text that is not hex gives no bytes, which is no algorithm's length.
        let bytes = hex::decode(digits.trim()).unwrap_or_default();
        match DigestAlgorithm::with_output_len(bytes.len()) {
            Some(algorithm) if label.is_empty() || label == algorithm.name() => {
                Ok(Self { algorithm, bytes })
            }
            _ => Err("a checksum is sha256: and 64 hex digits, or sha512: and 128; MD5 and SHA-1 \
                      are not taken"
                .to_owned()),
        }
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}:{}", self.algorithm.name(), hex::encode(&self.bytes))
    }
}
