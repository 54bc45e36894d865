//! Asking a web server once whether it is there.

use tinplate_action::retry::Fault;
use url::Url;

use crate::Client;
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

impl Client {
    /// One GET of `url`, with no retry. The body is not read.
    pub fn probe(&self, url: &Url) -> Answer {
        match Resource::new(self, url).get(&[]) {
            Ok(response) => Answer::Status(response.status().as_u16()),
            Err(failure) if failure.fault == Fault::Passing => Answer::None(failure.error),
            Err(failure) => Answer::Unusable(failure.error),
        }
    }

    /// Whether a request for `url` would go through a proxy.
    pub fn is_proxied(&self, url: &Url) -> bool {
        self.proxies.for_url(url).is_some()
    }
}
