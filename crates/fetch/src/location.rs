//! Where bytes come from.

use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

use percent_encoding::percent_decode_str;
use tinplate_action::redact;
use url::Url;

use crate::Reference;

/// An `http(s)://`, `file://` or `oci://` URL, or a path. It displays without secrets.
#[derive(Clone, PartialEq)]
pub enum Location {
    /// A local file.
    File(PathBuf),
    /// A file on a web server.
    Web(Url),
    /// An artifact in an OCI registry.
    Registry(Reference),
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
            "file" => (url()?.to_file_path().map(Self::File))
                .map_err(|()| format!("{shown} names a host; write file:///path")),
            _ => Err(format!("{shown} is not an http://, https:// or oci:// URL, or a path")),
        }
    }
}

impl Location {
    /// The last part of its path.
    pub fn file_name(&self) -> String {
        match self {
            Self::File(path) => path.file_name().unwrap_or_default().to_string_lossy().into(),
            Self::Web(url) => unescape(url.path().rsplit('/').next().unwrap_or_default()),
            Self::Registry(reference) => reference.to_string(),
        }
    }
}

pub(crate) fn unescape(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into()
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
