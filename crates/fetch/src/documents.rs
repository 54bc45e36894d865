//! Reading a small file, such as a configuration or a list of checksums, into memory.

use anyhow::Context;
use tinplate_action::retry::AttemptError;
use tinplate_action::{document, redact};
use url::Url;

use crate::resource::Resource;
use crate::{Client, Location, Stream, encoding, http};

impl Client {
    /// All of a document, without any Content-Encoding.
    pub fn read(&self, location: &Location) -> anyhow::Result<Vec<u8>> {
        let stream = self.open(location)?;
        read_verified(stream).with_context(|| format!("cannot read {location}"))
    }

    /// One attempt at a document, with a bearer `token` if there is one, for a caller that has its
    /// own idea of what to try next. The error carries the server's `Retry-After`, if it gave one.
    pub fn try_read(&self, url: &Url, token: Option<&str>) -> Result<Vec<u8>, AttemptError> {
        let mut resource = Resource::new(self, url);
        if let Some(token) = token {
            resource.authorization = Some(http::bearer_authorization(token));
        }
        let body = resource.get(&[]).and_then(|response| self.read_body(response));
        body.map_err(|error| error.context(format!("cannot fetch {}", redact::url(url.as_str()))))
    }
}

/// The decoded bytes of `stream`, checked against its digest if it has one.
fn read_verified(mut stream: Stream) -> anyhow::Result<Vec<u8>> {
    let received = document::read_bytes(&mut stream)?;
    // A registry's digest is of the blob. The Content-Encoding may describe the blob itself, or come
    // from a proxy on the way, so the digest may fit either before or after decoding.
    let fits_as_received = stream.digest.as_ref().is_some_and(|sum| sum.verify(&received).is_ok());
    let decoded = encoding::decode(received, stream.encoding.as_deref())?;
    if let Some(digest) = &stream.digest
        && !fits_as_received
    {
        digest.verify(&decoded)?;
    }
    Ok(decoded)
}
