//! Digests that bytes must have.

use std::fmt;
use std::str::FromStr;

use anyhow::ensure;
use ring::digest;
use tinplate_action::contract::values::{Digest, DigestAlgorithm};

/// A SHA-256, SHA-384 or SHA-512 digest.
#[derive(Clone, Debug, PartialEq)]
pub struct Checksum(Digest);

impl From<Digest> for Checksum {
    fn from(digest: Digest) -> Self {
        Self(digest)
    }
}

impl FromStr for Checksum {
    type Err = String;

    /// Reads `sha256:<hex>` and the like, or bare hex, whose length tells the algorithm.
    fn from_str(text: &str) -> Result<Self, String> {
        text.parse().map(Self)
    }
}

impl fmt::Display for Checksum {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl Checksum {
    /// Starts checking bytes against this.
    pub fn verifier(&self) -> Verifier {
        let algorithm = match self.0.algorithm {
            DigestAlgorithm::Sha256 => &digest::SHA256,
            DigestAlgorithm::Sha384 => &digest::SHA384,
            DigestAlgorithm::Sha512 => &digest::SHA512,
        };
        Verifier { expected: self.0.clone(), state: digest::Context::new(algorithm) }
    }

    /// The digest's length, by which the stronger of two is chosen.
    pub(crate) fn bits(&self) -> usize {
        self.0.bytes.len() * 8
    }

    /// Fails unless `bytes` have this checksum.
    pub(crate) fn verify(&self, bytes: &[u8]) -> anyhow::Result<()> {
        let mut verifier = self.verifier();
        verifier.update(bytes);
        verifier.finish()
    }
}

/// A check in progress.
#[derive(Clone)]
pub struct Verifier {
    expected: Digest,
    state: digest::Context,
}

impl Verifier {
    /// Takes the next bytes.
    pub fn update(&mut self, bytes: &[u8]) {
        self.state.update(bytes);
    }

    /// Fails, giving both digests, unless the bytes had the expected one.
    pub fn finish(self) -> anyhow::Result<()> {
        let expected = self.expected;
        let bytes = self.state.finish().as_ref().to_vec();
        let actual = Digest { algorithm: expected.algorithm, bytes };
        ensure!(actual == expected, "checksum mismatch: expected {expected}, got {actual}");
        Ok(())
    }
}
