//! A checksum that is given, or looked up in a sums file.

use std::str::FromStr;

use anyhow::Context;
use tinplate_action::contract::values::DigestSource;
use tinplate_action::{document, log};

use crate::sums::SumsFile;
use crate::{Checksum, Client, Location};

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
        Ok(match text.parse()? {
            DigestSource::Inline(digest) => Self::Inline(digest.into()),
            DigestSource::SumsFile(location) => Self::SumsFile(location),
        })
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
