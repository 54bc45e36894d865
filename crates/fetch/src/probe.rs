//! Asking a web server once whether it is there.

use tinplate_action::retry::RetryAfter;
use url::Url;

use crate::resource::Resource;
use crate::{Client, http};

/// What came of one GET.
#[derive(Debug)]
pub enum ProbeOutcome {
    /// The status, after redirects.
    Status(u16),
    /// Something is there, but its certificate, protocol or redirects are refused.
    Unusable(anyhow::Error),
    /// No reply came: the connection failed, broke or stalled.
    None(anyhow::Error),
}

/// A [`ProbeOutcome`], and when to ask again.
#[derive(Debug)]
pub struct ProbeReport {
    /// What came of the request.
    pub outcome: ProbeOutcome,
    /// The wait that the server asked for.
    pub retry_after: Option<RetryAfter>,
}

impl Client {
    /// One GET of `url`, with no retry. The body is not read.
    pub fn probe(&self, url: &Url) -> ProbeOutcome {
        self.poll(url).outcome
    }

    /// Like [`Client::probe`], for a caller that is going to ask again.
    pub fn poll(&self, url: &Url) -> ProbeReport {
        let reply = Resource::new(self, url).get(&[]);
        let retry_after = reply.as_ref().ok().and_then(http::retry_after);
        let outcome = match reply {
            Ok(response) => ProbeOutcome::Status(response.status().as_u16()),
            Err(failure) if failure.is_transient() => ProbeOutcome::None(failure.error),
            Err(failure) => ProbeOutcome::Unusable(failure.error),
        };
        ProbeReport { outcome, retry_after }
    }

    /// Whether a request for `url` would go through a proxy.
    pub fn is_proxied(&self, url: &Url) -> bool {
        self.proxies.for_url(url).is_some()
    }
}
