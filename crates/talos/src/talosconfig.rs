//! talosctl's client configuration.

use anyhow::{Context, bail};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;

use crate::Endpoint;
use crate::config::{Tree, identity_of};
use crate::pki::{self, Identity, pem};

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

impl Talosconfig {
    /// The current context of `file`.
    pub(crate) fn read(file: &Tree) -> anyhow::Result<Self> {
        let contexts = file.get("contexts").map_or(&[][..], Tree::pairs);
        let (name, context) = match (file.text_at("context"), contexts) {
            (None, [only]) => only,
            (current, _) => (contexts.iter().find(|(name, _)| Some(&**name) == current))
                .context("its `context` names none of its `contexts`")?,
        };
        let read = || {
            let Some(identity) = identity_of(context)? else {
                bail!("it has no client key; a talosconfig for Omni or for a proxy cannot be used");
            };
            let ca = pem::from_base64(context.text_at("ca").unwrap_or_default()).context("ca")?;
            pki::certificates(&ca).context("ca")?;
            let endpoints = context.items_at("endpoints").iter().chain(context.get("target"));
            let endpoints = endpoints.filter_map(Tree::text).map(str::parse::<Endpoint>);
            let endpoints = endpoints.collect::<Result<_, _>>().map_err(anyhow::Error::msg)?;
            Ok(Self { name: name.clone(), endpoints, ca, identity })
        };
        read().with_context(|| format!("the context {name:?}"))
    }

    /// A file with this one context.
    pub fn to_yaml(&self) -> anyhow::Result<String> {
        let context = json!({
            "endpoints": self.endpoints.iter().map(Endpoint::short).collect::<Vec<_>>(),
            "ca": BASE64_STANDARD.encode(&self.ca),
            "crt": BASE64_STANDARD.encode(&self.identity.certificate),
            "key": BASE64_STANDARD.encode(&self.identity.key),
        });
        tinplate_yaml::to_string(&json!({"context": self.name, "contexts": {&self.name: context}}))
    }
}
