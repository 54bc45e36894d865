//! Meeting a registry's Basic or Bearer challenge.

use anyhow::{Context, anyhow};
use url::Url;

use crate::Client;
use crate::failure::Failure;
use crate::resource::{Resource, basic};

pub const CREDENTIALS_ADVICE: &str = "check the reference, REGISTRY_USERNAME and REGISTRY_PASSWORD";

/// The `Authorization` value that answers `challenge`. Public registries want a token too.
pub fn authorize(client: &Client, challenge: &str, scope: &str) -> Result<String, Failure> {
    let login = &client.registry;
    let credentials = login.registry_username.as_ref().zip(login.registry_password.as_ref());
    let credentials = credentials.map(|(user, password)| basic(user, password));
    let (scheme, parameters) = challenge.split_once(' ').unwrap_or((challenge, ""));
    if !scheme.eq_ignore_ascii_case("bearer") {
        let unset = "the registry wants credentials; set REGISTRY_USERNAME and REGISTRY_PASSWORD";
        return Ok(credentials.context(unset)?);
    }

    let realm = parameter(parameters, "realm").and_then(|realm| Url::parse(realm).ok());
    let mut url = realm.context("the registry's challenge names no token service")?;
    let service = parameter(parameters, "service").map(|service| ("service", service));
    let scope = ("scope", parameter(parameters, "scope").unwrap_or(scope));
    url.query_pairs_mut().extend_pairs(service.into_iter().chain([scope]));
    let mut tokens = Resource { authorization: credentials, ..Resource::new(client, &url) };
    let reply = tokens.get(&[]).and_then(|response| match response.status().as_u16() {
        401 | 403 => Err(anyhow!("it answered {}; {CREDENTIALS_ADVICE}", response.status()).into()),
        _ => tokens.body(response),
    });
    let reply = reply.map_err(|failure| failure.context("the token service failed".into()))?;
    let reply: serde_json::Value = serde_json::from_slice(&reply).unwrap_or_default();
    let token = ["token", "access_token"].iter().filter_map(|key| reply[key].as_str());
    let token = token.into_iter().find(|token| !token.is_empty());
    Ok(format!("Bearer {}", token.context("the registry's token service gave no token")?))
}

/// One value from `a="x,y", b=z`.
fn parameter<'a>(mut parameters: &'a str, wanted: &str) -> Option<&'a str> {
    loop {
        let (key, rest) = parameters.split_once('=')?;
        let (value, rest) = match rest.strip_prefix('"') {
            Some(quoted) => quoted.split_once('"')?,
            None => rest.split_once(',').unwrap_or((rest, "")),
        };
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
