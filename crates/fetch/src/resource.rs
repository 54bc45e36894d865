//! One URL and the credentials that it needs.

use anyhow::anyhow;
use base64::prelude::{BASE64_STANDARD, Engine};
use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderName, HeaderValue, WWW_AUTHENTICATE};
use reqwest::{Response, StatusCode};
use tinplate_action::document;
use url::Url;

use crate::failure::Failure;
use crate::location::unescape;
use crate::{Client, encoding, oci};

/// Something that can be asked for again and again.
#[derive(Clone)]
pub struct Resource {
    pub client: Client,
    pub url: Url,
    /// The value of the `Authorization` header.
    pub authorization: Option<String>,
    /// The token scope to ask for when challenged, if the server is a registry.
    pub registry_scope: Option<String>,
}

impl Resource {
    /// A `user:password@` in `url` becomes Basic authorization.
    pub fn new(client: &Client, url: &Url) -> Self {
        let authorization = (!url.username().is_empty() || url.password().is_some())
            .then(|| basic(&unescape(url.username()), &unescape(url.password().unwrap_or(""))));
        let mut url = url.clone();
        let _ = (url.set_username(""), url.set_password(None));
        Self { client: client.clone(), url, authorization, registry_scope: None }
    }

    /// One attempt. A registry's challenge is met anew each time, since tokens expire.
    pub fn get(&mut self, headers: &[(HeaderName, &str)]) -> Result<Response, Failure> {
        let response = self.send(headers)?;
        let challenged = response.status() == StatusCode::UNAUTHORIZED
            && response.url().origin() == self.url.origin();
        let Some(scope) = self.registry_scope.as_ref().filter(|_| challenged) else {
            return Ok(response);
        };
        let challenge = header(&response, WWW_AUTHENTICATE).unwrap_or_default();
        self.authorization = Some(oci::authorize(&self.client, challenge, scope)?);
        self.send(headers)
    }

    fn send(&self, headers: &[(HeaderName, &str)]) -> Result<Response, Failure> {
        let authorization = self.authorization.as_deref().map(|value| (AUTHORIZATION, value));
        let mut map = HeaderMap::new();
        for (name, value) in headers.iter().cloned().chain(authorization) {
            let value = HeaderValue::from_str(value);
            map.insert(&name, value.map_err(|_| anyhow!("the {name} header would not be valid"))?);
        }
        self.client.get(&self.url, &map)
    }

    /// The decoded body of `response`, which must be a small document with status 200.
    pub fn body(&self, mut response: Response) -> Result<Vec<u8>, Failure> {
        if response.status() != StatusCode::OK {
            return Err(Failure::from_response(&response));
        }
        let mut body = Vec::new();
        while let Some(chunk) = self.client.wait(response.chunk())? {
            body.extend(chunk);
            if body.len() as u64 > document::MAX_LEN {
                return Err(anyhow!("the reply is larger than 16 MiB; check the URL").into());
            }
        }
        let declared = encoding::declared(&response);
        Ok(encoding::decode(body, declared.as_deref()).map_err(anyhow::Error::from)?)
    }
}

pub fn basic(user: &str, password: &str) -> String {
    format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{password}")))
}

pub fn header(response: &Response, name: HeaderName) -> Option<&str> {
    response.headers().get(name)?.to_str().ok().map(str::trim)
}
