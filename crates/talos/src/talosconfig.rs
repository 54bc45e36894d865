//! talosctl's client configuration.

use std::collections::BTreeMap;

use anyhow::{Context, anyhow, bail};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};

use crate::config::Tree;
use crate::endpoint::Endpoint;
use crate::pki::{Identity, pem};

/// One context of a talosconfig.
#[derive(Clone)]
pub struct Talosconfig {
    /// The context's name.
    pub name: String,
    /// Where the API is reached.
    pub endpoints: Vec<Endpoint>,
    /// The cluster's CA as PEM.
    pub ca: String,
    /// The client's certificate and key.
    pub identity: Identity,
}

/// The file, as far as it is used here.
#[derive(Deserialize, Serialize)]
struct File {
    /// The name of the current context.
    context: Option<String>,
    contexts: Option<BTreeMap<String, Option<FileContext>>>,
}

/// One of the file's contexts. Certificates and keys are PEM in base64.
#[derive(Default, Deserialize, Serialize)]
struct FileContext {
    endpoints: Option<Vec<Option<String>>>,
    /// The one endpoint of a file from before there was a list.
    #[serde(skip_serializing)]
    target: Option<String>,
    ca: Option<String>,
    crt: Option<String>,
    key: Option<String>,
}

impl Talosconfig {
    /// The current context of `document`.
    pub(crate) fn from_document(document: &Tree) -> anyhow::Result<Self> {
        // The tree has its `<<` merges done, which serde_yaml would skip in the original text.
        // serde_yaml's error is left out because it quotes the value, which may be a key.
        let file: File = serde_yaml::from_str(&document.to_yaml()).map_err(|_| {
            anyhow!("one of its fields has the wrong type; check it with `talosctl config info`")
        })?;
        let mut contexts = file.contexts.unwrap_or_default();
        let current = match non_empty(file.context) {
            Some(name) => contexts.remove_entry(&name),
            None if contexts.len() == 1 => contexts.pop_first(),
            None => None,
        };
        let (name, context) = current.context("its `context` names none of its `contexts`")?;
        Self::from_context(&name, context.unwrap_or_default())
            .with_context(|| format!("the context {name:?}"))
    }

    fn from_context(name: &str, context: FileContext) -> anyhow::Result<Self> {
        let Some(key) = non_empty(context.key) else {
            bail!("it has no client key; a talosconfig for Omni or for a proxy cannot be used");
        };
        let identity = Identity::from_base64(&context.crt.unwrap_or_default(), &key)?;
        let ca = pem::from_base64(&context.ca.unwrap_or_default()).context("ca")?;
        // Only a check, so that a damaged CA is reported before any node is dialled.
        pem::certificates(&ca).context("ca")?;

        let mut listed = context.endpoints.unwrap_or_default();
        listed.push(context.target);
        let mut endpoints = Vec::new();
        for text in listed.into_iter().filter_map(non_empty) {
            endpoints.push(text.parse::<Endpoint>().map_err(anyhow::Error::msg)?);
        }
        Ok(Self { name: name.to_owned(), endpoints, ca, identity })
    }

    /// A file with this one context.
    pub fn to_yaml(&self) -> anyhow::Result<String> {
        let endpoints = self.endpoints.iter().map(Endpoint::to_short_string);
        let context = FileContext {
            endpoints: Some(endpoints.map(Some).collect()),
            target: None,
            ca: Some(BASE64_STANDARD.encode(&self.ca)),
            crt: Some(BASE64_STANDARD.encode(&self.identity.certificate)),
            key: Some(BASE64_STANDARD.encode(&self.identity.key)),
        };
        let file = File {
            context: Some(self.name.clone()),
            contexts: Some(BTreeMap::from([(self.name.clone(), Some(context))])),
        };
        serde_yaml::to_string(&file).context("cannot write the talosconfig")
    }
}

/// Go writes an unset string as an empty one.
fn non_empty(value: Option<String>) -> Option<String> {
    value.filter(|text| !text.is_empty())
}

#[cfg(test)]
mod tests {
    use std::time::{Duration, SystemTime};

    use super::*;
    use crate::pki::Purpose;

    fn read(text: &str) -> anyhow::Result<Talosconfig> {
        Talosconfig::from_document(&Tree::documents(text).unwrap()[0])
    }

    fn error_of(text: &str) -> String {
        format!("{:#}", read(text).err().unwrap())
    }

    fn new_ca() -> Identity {
        let day = Duration::from_secs(86_400);
        Identity::issue(None, Purpose::Authority, SystemTime::now(), day).unwrap()
    }

    #[test]
    fn what_is_written_reads_back_the_same() {
        let identity = new_ca();
        let written = Talosconfig {
            name: "reader@test".into(),
            endpoints: vec!["192.0.2.1".parse().unwrap(), "[2001:db8::1]:7".parse().unwrap()],
            ca: identity.certificate.clone(),
            identity,
        };
        let read_back = read(&written.to_yaml().unwrap()).unwrap();
        assert_eq!(read_back.name, written.name);
        assert_eq!(read_back.endpoints, written.endpoints);
        assert_eq!(read_back.ca, written.ca);
        assert_eq!(read_back.identity.key, written.identity.key);
    }

    #[test]
    fn a_context_may_have_a_numeric_name_merged_fields_and_a_target() {
        let ca = new_ca();
        let crt = BASE64_STANDARD.encode(&ca.certificate);
        let key = BASE64_STANDARD.encode(&ca.key);
        let text = format!(
            "context: 1.10
contexts:
  base: &base {{ca: {crt}, crt: {crt}, key: {key}}}
  unused:
  1.10: {{<<: *base, endpoints: [192.0.2.1, ~], target: node}}"
        );
        let talosconfig = read(&text).unwrap();
        assert_eq!(talosconfig.name, "1.10");
        let hosts: Vec<_> = talosconfig.endpoints.iter().map(Endpoint::to_short_string).collect();
        assert_eq!(hosts, ["192.0.2.1", "node"]);
    }

    #[test]
    fn only_a_lone_context_needs_no_name() {
        assert!(error_of("contexts: {a: {}}").contains("\"a\": it has no client key"));
        assert!(error_of("contexts: {a: {}, b: {}}").contains("names none"));
    }

    #[test]
    fn a_value_of_the_wrong_type_is_not_quoted() {
        let error = error_of("contexts: {a: hunter2}");
        assert!(error.contains("wrong type") && !error.contains("hunter2"), "{error}");
    }
}
