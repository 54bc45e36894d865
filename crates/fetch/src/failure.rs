//! What a failed request means: whether to try again, and what to tell the operator.

use std::error::Error;
use std::io;
use std::time::Duration;

use anyhow::anyhow;
use reqwest::header::{DATE, RETRY_AFTER};
use reqwest::{Response, StatusCode};
use rustls::CertificateError;
use tinplate_action::log;
use tinplate_action::retry::{Fault, RetryAfter};

use crate::resource::header;

/// An error, and how likely it is to clear.
pub struct Failure {
    pub fault: Fault,
    pub error: anyhow::Error,
}

/// The server answered a TLS greeting with something else.
#[derive(Debug, thiserror::Error)]
#[error("the server does not speak TLS on this port; try http://")]
pub struct NotTls;

impl From<anyhow::Error> for Failure {
    fn from(error: anyhow::Error) -> Self {
        Self { fault: Fault::Lasting, error }
    }
}

impl Failure {
    pub fn passing(error: anyhow::Error) -> Self {
        Self { fault: Fault::Passing, error }
    }

    pub fn context(self, context: String) -> Self {
        Self { error: self.error.context(context), ..self }
    }

    /// A reply whose status is not the wanted one.
    pub fn from_response(response: &Response) -> Self {
        let failure = Self::from_status(response.status());
        match retry_after(response).filter(|_| failure.fault != Fault::Lasting) {
            Some(wait) => Self { error: failure.error.context(wait), ..failure },
            None => failure,
        }
    }

    fn from_status(status: StatusCode) -> Self {
        let (fault, advice) = match status.as_u16() {
            404 | 410 => (Fault::Absent, "check the URL, or set RETRY_ENABLED=true to wait for it"),
            401 | 403 => (Fault::Lasting, "check the credentials, and whether the URL has expired"),
            407 => (Fault::Lasting, "put the proxy's user and password in its URL"),
            408 | 425 | 429 | 500 | 502..=504 | 520..=530 => (Fault::Passing, "check the server"),
            _ => (Fault::Lasting, "the URL must give the whole file with status 200"),
        };
        Self { fault, error: anyhow!("the server answered {status}; {advice}") }
    }

    pub fn from_transport(error: reqwest::Error) -> Self {
        let error = error.without_url();
        let causes = || std::iter::successors(Some(&error as &dyn Error), next_cause);
        match causes().find_map(|cause| cause.downcast_ref()) {
            Some(rustls::Error::InvalidCertificate(problem)) => return certificate(problem),
            Some(rustls::Error::InvalidMessage(_)) if error.is_connect() => {
                return anyhow!(NotTls).into();
            }
            Some(tls) if error.is_connect() => {
                return anyhow!("TLS failed: {tls}; the server must offer TLS 1.2 or 1.3").into();
            }
            _ => {}
        }
        let mut cause = causes().last().map(ToString::to_string).unwrap_or_default();
        if cause.contains("proxy authorization required") {
            return Self::from_status(StatusCode::PROXY_AUTHENTICATION_REQUIRED);
        }
        if cause == "tunnel error: unsuccessful" {
            cause = "the proxy did not open a tunnel".to_owned();
        }
        Self::passing(match error.is_connect() {
            true => anyhow!("cannot connect: {cause}; check the address and the network"),
            false => anyhow!("the connection broke: {cause}; check the server and the network"),
        })
    }
}

/// The wait that `response` asks for, in seconds or until a date.
pub fn retry_after(response: &Response) -> Option<RetryAfter> {
    let value = header(response, RETRY_AFTER)?;
    let wait = match value.parse() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).ok()?,
        Err(_) => {
            // A machine that is being installed often has a wrong clock, so the server's counts.
            let sent = header(response, DATE).and_then(|date| httpdate::parse_http_date(date).ok());
            let until = httpdate::parse_http_date(value).ok()?;
            until.duration_since(sent.unwrap_or_else(log::clock)).ok()?
        }
    };
    (!wait.is_zero()).then_some(RetryAfter(wait))
}

/// An `io::Error` skips the error that it wraps when asked for its source.
fn next_cause<'a>(error: &&'a (dyn Error + 'static)) -> Option<&'a (dyn Error + 'static)> {
    match error.downcast_ref::<io::Error>() {
        Some(wrapper) => wrapper.get_ref().map(|inner| inner as _),
        None => (*error).source(),
    }
}

fn certificate(problem: &CertificateError) -> Failure {
    use CertificateError::*;
    let clock = humantime::format_rfc3339_seconds(log::clock());
    match problem {
        NotValidYet | NotValidYetContext { .. } => Failure {
            fault: Fault::Absent,
            error: anyhow!(
                "the server's certificate is not valid yet by this machine's clock, which says \
                 {clock}; set the clock, or set RETRY_ENABLED=true to wait for NTP"
            ),
        },
        Expired | ExpiredContext { .. } => anyhow!(
            "the server's certificate has expired by this machine's clock, which says {clock}; \
             renew it or set the clock"
        )
        .into(),
        UnknownIssuer | BadSignature => {
            anyhow!("the server's certificate comes from an unknown issuer; give its CA in CA_CERT")
                .into()
        }
        _ => anyhow!("the server's certificate is refused: {problem}; mend it or the URL").into(),
    }
}
