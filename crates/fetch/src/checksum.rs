//! Digests that bytes must have.

use std::fmt;
use std::str::FromStr;

use anyhow::{Context, ensure};
use ring::digest::{self, Algorithm};
use tinplate_action::{document, log};

use crate::sums::SumsFile;
use crate::{Client, Location};

const ALGORITHMS: [(&str, &Algorithm); 3] =
    [("sha256", &digest::SHA256), ("sha384", &digest::SHA384), ("sha512", &digest::SHA512)];

/// A SHA-256, SHA-384 or SHA-512 digest.
#[derive(Clone, Debug, PartialEq)]
pub struct Checksum {
    name: &'static str,
    algorithm: &'static Algorithm,
    digest: Vec<u8>,
}

impl FromStr for Checksum {
    type Err = String;

    /// Reads `sha256:<hex>` and the like, or bare hex, whose length tells the algorithm.
    fn from_str(text: &str) -> Result<Self, String> {
        let (label, digits) = text.split_once(':').unwrap_or(("", text));
        let label = label.trim().to_ascii_lowercase().replace('-', "");
        let digest = hex::decode(digits.trim()).unwrap_or_default();
        let known = ALGORITHMS.into_iter().find(|(name, algorithm)| {
            algorithm.output_len() == digest.len() && (label.is_empty() || label == *name)
        });
        known.map(|(name, algorithm)| Self { name, algorithm, digest }).ok_or_else(|| {
            "a checksum is sha256: and 64 hex digits, or sha512: and 128; MD5 and SHA-1 are not taken"
                .to_owned()
        })
    }
}

impl fmt::Display for Checksum {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}:{}", self.name, hex::encode(&self.digest))
    }
}

impl Checksum {
    /// Starts checking bytes against this.
    pub fn verifier(&self) -> Verifier {
        Verifier { expected: self.clone(), state: digest::Context::new(self.algorithm) }
    }

    pub(crate) fn bits(&self) -> usize {
        self.digest.len() * 8
    }

    pub(crate) fn verify(&self, bytes: &[u8]) -> anyhow::Result<()> {
        let mut verifier = self.verifier();
        verifier.update(bytes);
        verifier.finish()
    }
}

/// A check in progress.
#[derive(Clone)]
pub struct Verifier {
    expected: Checksum,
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
        let actual = Checksum { digest: self.state.finish().as_ref().into(), ..expected };
        ensure!(actual == expected, "checksum mismatch: expected {expected}, got {actual}");
        Ok(())
    }
}

/// A checksum, or where to look it up.
#[derive(Clone, Debug)]
pub enum ChecksumSource {
    /// The checksum itself.
    Inline(Checksum),
    /// A file such as `SHA256SUMS`.
    SumsFile(Location),
}

impl FromStr for ChecksumSource {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        // People paste a whole line of `sha256sum`'s output.
        let first_word = text.split_whitespace().next().unwrap_or_default();
        match text.parse().or_else(|_| first_word.parse()) {
            Ok(checksum) => Ok(Self::Inline(checksum)),
            Err(_) if text.contains('/') => text.parse().map(Self::SumsFile),
            Err(problem) => Err(format!("{problem}; the URL of a sums file works too")),
        }
    }
}

impl ChecksumSource {
    /// The checksum of the file called `name`.
    pub fn resolve(&self, client: &Client, name: &str) -> anyhow::Result<Checksum> {
        match self {
            Self::Inline(checksum) => Ok(checksum.clone()),
            Self::SumsFile(location) => {
                let text = document::decode_lossy(&client.read(location)?);
                let sums = SumsFile::parse(&text, &location.file_name());
                if sums.is_signed {
                    log::warn(format_args!(
                        "the sums file {location} is signed, but its signature was not checked; \
                         the checksum is only as trustworthy as that file's source"
                    ));
                }
                sums.find(name).with_context(|| format!("cannot use the sums file {location}"))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ABC: &str = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";

    #[test]
    fn takes_every_inline_spelling() {
        let upper = ABC.to_uppercase();
        for text in [ABC, &format!("SHA-256: {upper}"), &format!("{ABC}  out/disk.raw")] {
            let Ok(ChecksumSource::Inline(checksum)) = text.parse() else { panic!("{text}") };
            checksum.verify(b"abc").unwrap();
            let error = checksum.verify(b"abd").unwrap_err().to_string();
            assert!(error.contains(&format!("expected sha256:{ABC}, got sha256:a52d")), "{error}");
        }
    }

    #[test]
    fn refuses_a_wrong_length_or_label() {
        for text in [&ABC[..32], &ABC[1..], &format!("sha512:{ABC}"), &format!("md5:{ABC}")] {
            assert!(text.parse::<ChecksumSource>().is_err(), "{text}");
        }
    }
}
