//! Asking a web server once whether it is there.

use tinplate_action::retry::{Fault, RetryAfter};
use url::Url;

use crate::Client;
use crate::failure::retry_after;
use crate::resource::Resource;

/// What came of one GET.
#[derive(Debug)]
pub enum Answer {
    /// The status, after redirects.
    Status(u16),
    /// Something is there, but its certificate, protocol or redirects are refused.
    Unusable(anyhow::Error),
    /// The connection failed, broke or stalled.
    None(anyhow::Error),
}

/// An [`Answer`], and when to ask again.
#[derive(Debug)]
pub struct Probed {
    /// What came of the request.
    pub answer: Answer,
    /// The wait that the server asked for.
    pub retry_after: Option<RetryAfter>,
}

impl Client {
    /// One GET of `url`, with no retry. The body is not read.
    pub fn probe(&self, url: &Url) -> Answer {
        self.poll(url).answer
    }

    /// Like [`Client::probe`], for a caller that is going to ask again.
    pub fn poll(&self, url: &Url) -> Probed {
        let reply = Resource::new(self, url).get(&[]);
        let retry_after = reply.as_ref().ok().and_then(retry_after);
        let answer = match reply {
            Ok(response) => Answer::Status(response.status().as_u16()),
            Err(failure) if failure.fault == Fault::Passing => Answer::None(failure.error),
            Err(failure) => Answer::Unusable(failure.error),
        };
        Probed { answer, retry_after }
    }

    /// Whether a request for `url` would go through a proxy.
    pub fn is_proxied(&self, url: &Url) -> bool {
        self.proxies.for_url(url).is_some()
    }
}
