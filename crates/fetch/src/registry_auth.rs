//! Answering a registry's Basic or Bearer challenge.

use anyhow::{Context, anyhow};
use serde::Deserialize;
use tinplate_action::retry::AttemptError;
use url::Url;

use crate::{Client, http};

pub const CREDENTIALS_ADVICE: &str = "check the reference, REGISTRY_USERNAME and REGISTRY_PASSWORD";

/// A token service's reply, which has Docker's name for the token, OAuth's, or both.
#[derive(Default, Deserialize)]
struct TokenReply {
    token: Option<String>,
    access_token: Option<String>,
}

/// The `Authorization` value that answers `challenge`, the value of a `WWW-Authenticate` header.
/// Public registries want a token too. `scope` is asked for unless the challenge names one.
pub fn authorize(client: &Client, challenge: &str, scope: &str) -> Result<String, AttemptError> {
    let credentials = client.registry.basic_authorization();
    let (scheme, parameters) = challenge.split_once(' ').unwrap_or((challenge, ""));
    if !scheme.eq_ignore_ascii_case("bearer") {
        let unset = "the registry wants credentials; set REGISTRY_USERNAME and REGISTRY_PASSWORD";
        return Ok(credentials.context(unset)?);
    }

    let url =
        token_url(parameters, scope).context("the registry's challenge names no token service")?;
    let json = ask_token_service(client, &url, credentials.as_deref())
        .map_err(|failure| failure.context("the token service failed"))?;
    let reply: TokenReply = serde_json::from_slice(&json).unwrap_or_default();
    let mut tokens = [reply.token, reply.access_token].into_iter().flatten();
    let token = tokens
        .find(|token| !token.is_empty())
        .context("the registry's token service gave no token")?;
    Ok(http::bearer_authorization(&token))
}

/// Where to ask for a token, by the `parameters` of a Bearer challenge.
fn token_url(parameters: &str, default_scope: &str) -> Option<Url> {
    let realm = Url::parse(parameter(parameters, "realm")?).ok()?;
    let mut url = http::without_credentials(&realm);
    if let Some(service) = parameter(parameters, "service") {
        url.query_pairs_mut().append_pair("service", service);
    }
    let scope = parameter(parameters, "scope").unwrap_or(default_scope);
    url.query_pairs_mut().append_pair("scope", scope);
    Some(url)
}

fn ask_token_service(
    client: &Client,
    url: &Url,
    credentials: Option<&str>,
) -> Result<Vec<u8>, AttemptError> {
    let response = client.get(url, credentials, &[])?;
    let status = response.status();
    if http::is_access_denied(status) {
        return Err(AttemptError::permanent(anyhow!("it answered {status}; {CREDENTIALS_ADVICE}")));
    }
    client.read_body(response)
}

/// One value from `a="x,y", b=z`.
fn parameter<'a>(mut parameters: &'a str, wanted: &str) -> Option<&'a str> {
    loop {
        let (key, rest) = parameters.split_once('=')?;
        let (value, rest) = match rest.strip_prefix('"') {
            Some(quoted) => quoted.split_once('"')?,
            None => rest.split_once(',').unwrap_or((rest, "")),
        };
        // The comma after a quoted value is still in front of the next key.
        if key.trim_matches([' ', ',']).eq_ignore_ascii_case(wanted) {
            return Some(value);
        }
        parameters = rest;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parameters_may_hold_commas_and_equals_signs() {
        let text = r#"realm="https://h/t?a=b", Service=reg,scope="repository:x:pull,push""#;
        assert_eq!(parameter(text, "realm"), Some("https://h/t?a=b"));
        assert_eq!(parameter(text, "service"), Some("reg"));
        assert_eq!(parameter(text, "scope"), Some("repository:x:pull,push"));
        assert_eq!(parameter(text, "error"), None);
    }
}
