//! Where bytes come from.

use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

use percent_encoding::percent_decode_str;
use tinplate_redact as redact;
use url::Url;

use super::digest::Digest;
use super::registry::RegistryReference;

/// An `http(s)://`, `file://` or `oci://` URL, or a path. It displays without secrets.
#[derive(Clone, PartialEq)]
pub enum Location {
    /// A local file.
    File(PathBuf),
    /// A file on a web server.
    Web(Url),
    /// An artifact in an OCI registry.
    Registry(RegistryReference),
}

impl FromStr for Location {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let Some((scheme, rest)) = text.split_once("://") else {
            return Ok(Self::File(text.into()));
        };
        let shown = redact::url(text);
        let url = || Url::parse(text).map_err(|error| format!("{shown} is not a URL: {error}"));
        match scheme.to_ascii_lowercase().as_str() {
            "http" | "https" => url().map(Self::Web),
            "oci" => rest.parse().map(Self::Registry),
            "file" => match url()?.to_file_path() {
                Ok(path) => Ok(Self::File(path)),
                Err(()) => Err(format!("{shown} names a host; write file:///path")),
            },
            _ => Err(format!("{shown} is not an http://, https:// or oci:// URL, or a path")),
        }
    }
}

impl Location {
    /// The last part of its path.
    pub fn file_name(&self) -> String {
        match self {
            Self::File(path) => path.file_name().unwrap_or_default().to_string_lossy().into(),
            Self::Web(url) => {
                let escaped = url.path().rsplit('/').next().unwrap_or_default();
                percent_decode_str(escaped).decode_utf8_lossy().into()
            }
            Self::Registry(reference) => reference.to_string(),
        }
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            // A URL that lost its scheme is taken for a path, and may still hold secrets.
            Self::File(path) => f.write_str(&redact::url(&path.to_string_lossy())),
            Self::Web(url) => f.write_str(&redact::url(url.as_str())),
            Self::Registry(reference) => write!(f, "oci://{reference}"),
        }
    }
}

impl fmt::Debug for Location {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// A digest, or the place of a file that lists it.
#[derive(Clone, Debug, PartialEq)]
pub enum DigestSource {
    /// The digest itself.
    Inline(Digest),
    /// A file such as `SHA256SUMS`.
    SumsFile(Location),
}

impl FromStr for DigestSource {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        // People paste a whole line of `sha256sum`'s output.
        let first_word = text.split_whitespace().next().unwrap_or_default();
        match text.parse().or_else(|_| first_word.parse()) {
            Ok(digest) => Ok(Self::Inline(digest)),
            Err(_) if text.contains('/') => text.parse().map(Self::SumsFile),
            Err(problem) => Err(format!("{problem}; the URL of a sums file works too")),
        }
    }
}

/// A metadata service, written as its base URL.
#[derive(Clone, PartialEq)]
pub struct MetadataService {
    /// Where it serves the machine's user data.
    pub user_data_url: Url,
}

impl FromStr for MetadataService {
    type Err = String;

    fn from_str(base: &str) -> Result<Self, String> {
        let Location::Web(mut url) = base.parse()? else {
            return Err("each must be a URL such as http://192.0.2.1:7080".into());
        };
        url.set_path(&format!("{}/2009-04-04/user-data", url.path().trim_end_matches('/')));
        Ok(Self { user_data_url: url })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_come_from_the_path_alone() {
        let signed: Location = "HTTPS://u:p@host/a/my%20disk.raw.gz?Signature=a.b".parse().unwrap();
        assert_eq!(signed.file_name(), "my disk.raw.gz");
        assert_eq!(signed.to_string(), "https://host/a/my%20disk.raw.gz");
        assert_eq!("file:///a%20b".parse(), Ok(Location::File("/a b".into())));
    }

    #[test]
    fn errors_hold_no_secrets() {
        for text in ["ftp://u:secret@host/a?secret", "http://u:secret@host:port/a?secret"] {
            assert!(!text.parse::<Location>().unwrap_err().contains("secret"));
        }
    }
}
