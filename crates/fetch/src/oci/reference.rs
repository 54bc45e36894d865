//! Naming an artifact in a registry.

use std::fmt;
use std::str::FromStr;

use url::Url;

use crate::Checksum;

/// `host/repository:tag` or `host/repository@digest`.
#[derive(Clone, Debug, PartialEq)]
pub struct Reference {
    /// The registry's API, as `https://host/v2/`.
    pub(super) api: Url,
    pub(super) repository: String,
    pub(super) tag: String,
    /// Wins over the tag.
    pub(super) digest: Option<Checksum>,
    text: String,
}

impl FromStr for Reference {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let form = "a reference is host/repository:tag or host/repository@sha256:…";
        let text = text.strip_prefix("oci://").unwrap_or(text);
        let (host, rest) = text.split_once('/').ok_or(form)?;
        if host.contains('@') {
            return Err("give credentials in REGISTRY_USERNAME and REGISTRY_PASSWORD".into());
        }
        let (rest, digest) = match rest.split_once('@') {
            Some((rest, digest)) => (rest, Some(digest.parse().map_err(|_| form)?)),
            None => (rest, None),
        };
        let (repository, tag) = rest.split_once(':').unwrap_or((rest, "latest"));
        let is_name = |name: &str| {
            name.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '_')
                && name.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
        };
        if !repository.split('/').chain([tag]).all(is_name) {
            return Err(form.into());
        }
        let (host, repository) = match host {
            "docker.io" if !repository.contains('/') => {
                ("registry-1.docker.io", format!("library/{repository}"))
            }
            "docker.io" => ("registry-1.docker.io", repository.to_owned()),
            _ => (host, repository.to_owned()),
        };
        let api =
            Url::parse(&format!("https://{host}/v2/")).ok().filter(|api| api.path() == "/v2/");
        Ok(Self { api: api.ok_or(form)?, repository, tag: tag.into(), digest, text: text.into() })
    }
}

impl fmt::Display for Reference {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn splits_host_repository_tag_and_digest() {
        let digest = format!("sha256:{}", "a".repeat(64));
        let both: Reference = format!("[::1]:5000/os/ubuntu:v1.31.gz@{digest}").parse().unwrap();
        assert_eq!(both.api.as_str(), "https://[::1]:5000/v2/");
        assert_eq!((&*both.repository, &*both.tag), ("os/ubuntu", "v1.31.gz"));
        assert_eq!(both.digest.unwrap().to_string(), digest);

        let hub: Reference = "docker.io/disk".parse().unwrap();
        assert_eq!((&*hub.repository, &*hub.tag), ("library/disk", "latest"));
        for bad in ["disk:v1", "https://host/disk", "host/../x", "u:p@host/disk", "host/a@sha256:1"]
        {
            assert!(bad.parse::<Reference>().is_err(), "{bad}");
        }
    }
}
