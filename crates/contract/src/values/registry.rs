//! Naming an artifact in an OCI registry.

use std::fmt;
use std::str::FromStr;

use url::Url;

use super::digest::Digest;

const WRONG_FORM: &str = "a reference is host/repository:tag or host/repository@sha256:…";

/// `host/repository:tag` or `host/repository@digest`.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct RegistryReference {
    /// The registry's API, as `https://host/v2/`.
    pub api: Url,
    /// The repository's path in the registry.
    pub repository: String,
    /// The tag, which is `latest` if none was given.
    pub tag: String,
    /// The manifest's digest, which wins over the tag.
    pub digest: Option<Digest>,
    /// As the user wrote it, for messages.
    text: String,
}

impl FromStr for RegistryReference {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.strip_prefix("oci://").unwrap_or(text);
        let (host, rest) = text.split_once('/').ok_or(WRONG_FORM)?;
        if host.contains('@') {
            return Err("give credentials in REGISTRY_USERNAME and REGISTRY_PASSWORD".into());
        }
        let (name, digest) = match rest.split_once('@') {
            Some((name, digest)) => (name, Some(digest.parse().map_err(|_| WRONG_FORM)?)),
            None => (rest, None),
        };
        let (repository, tag) = name.split_once(':').unwrap_or((name, "latest"));
        // These become parts of a URL's path, so `..` and the like must not get through.
        if !repository.split('/').all(is_path_component) || !is_path_component(tag) {
            return Err(WRONG_FORM.into());
        }

        // Docker Hub's API has a host of its own, and its official images are under `library`.
        let is_docker_hub = host == "docker.io";
        let api_host = if is_docker_hub { "registry-1.docker.io" } else { host };
        let prefix = if is_docker_hub && !repository.contains('/') { "library/" } else { "" };
        let api = Url::parse(&format!("https://{api_host}/v2/")).map_err(|_| WRONG_FORM)?;
        // A `?` or `#` in the host would have swallowed the path.
        if api.path() != "/v2/" {
            return Err(WRONG_FORM.into());
        }
        let repository = format!("{prefix}{repository}");
        Ok(Self { api, repository, tag: tag.into(), digest, text: text.into() })
    }
}

fn is_path_component(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '_')
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
}

impl fmt::Display for RegistryReference {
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
        let text = format!("[::1]:5000/os/ubuntu:v1.31.gz@{digest}");
        let reference: RegistryReference = text.parse().unwrap();
        assert_eq!(reference.api.as_str(), "https://[::1]:5000/v2/");
        assert_eq!(reference.repository, "os/ubuntu");
        assert_eq!(reference.tag, "v1.31.gz");
        assert_eq!(reference.digest.unwrap().to_string(), digest);
    }

    #[test]
    fn docker_hubs_short_names_are_completed() {
        let reference: RegistryReference = "docker.io/disk".parse().unwrap();
        assert_eq!(reference.repository, "library/disk");
        assert_eq!(reference.tag, "latest");
    }

    #[test]
    fn other_forms_are_refused() {
        for bad in ["disk:v1", "https://host/disk", "host/../x", "u:p@host/disk", "host/a@sha256:1"]
        {
            assert!(bad.parse::<RegistryReference>().is_err(), "{bad}");
        }
    }
}
