//! Reading and writing the standard parts of HTTP messages.

use std::time::{Duration, SystemTime};

use base64::prelude::{BASE64_STANDARD, Engine};
use reqwest::header::{DATE, HeaderName, RETRY_AFTER};
use reqwest::{Response, StatusCode};
use tinplate_action::log;
use tinplate_action::retry::RetryAfter;
use url::Url;

/// The first value of a header, if it is text.
pub fn header(response: &Response, name: HeaderName) -> Option<&str> {
    response.headers().get(name)?.to_str().ok().map(str::trim)
}

pub fn date_header(response: &Response, name: HeaderName) -> Option<SystemTime> {
    httpdate::parse_http_date(header(response, name)?).ok()
}

/// The wait that `response` asks for, in seconds or until a date.
pub fn retry_after(response: &Response) -> Option<RetryAfter> {
    let wait = match header(response, RETRY_AFTER)?.parse() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).ok()?,
        Err(_) => {
            let until = date_header(response, RETRY_AFTER)?;
            // A machine that is being installed often has a wrong clock, so the server's counts.
            let now = date_header(response, DATE).unwrap_or_else(log::clock);
            until.duration_since(now).ok()?
        }
    };
    (!wait.is_zero()).then_some(RetryAfter(wait))
}

/// Whether the server refused the credentials, or wants some.
pub fn is_access_denied(status: StatusCode) -> bool {
    matches!(status, StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN)
}

/// The value of an `Authorization` header for a user and a password.
pub fn basic_authorization(user: &str, password: &str) -> String {
    format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{password}")))
}

/// The value of an `Authorization` header for a token.
pub fn bearer_authorization(token: &str) -> String {
    format!("Bearer {token}")
}

/// `url` without its `user:password@`.
pub fn without_credentials(url: &Url) -> Url {
    let mut url = url.clone();
    // These fail only for a URL that cannot have credentials.
    let _ = url.set_username("");
    let _ = url.set_password(None);
    url
}
