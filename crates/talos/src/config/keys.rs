//! The certificates and keys in a config.

use anyhow::Context;
use rustls::pki_types::CertificateDer;

use super::{MachineConfig, Tree};
use crate::pki::{self, Identity, pem};

impl MachineConfig {
    /// The CAs of Talos's API.
    pub fn roots(&self) -> anyhow::Result<Vec<CertificateDer<'static>>> {
        certificates(self.listed_cas("machine")).context("machine.ca.crt")
    }

    /// The CAs of Kubernetes, from their place before or since Talos 1.14.
    pub(crate) fn kubernetes_roots(&self) -> anyhow::Result<Vec<CertificateDer<'static>>> {
        let moved = self.of_kind(&["KubeAPIServerCAConfig"]);
        let moved =
            moved.flat_map(|it| it.items_at("acceptedCAs").iter().chain(it.at("issuingCA.cert")));
        certificates(self.listed_cas("cluster").chain(moved)).context("the CA of Kubernetes")
    }

    fn listed_cas(&self, section: &str) -> impl Iterator<Item = &Tree> {
        let top = self.main().and_then(|main| main.get(section)).into_iter();
        let pairs =
            top.flat_map(|top| top.get("ca").into_iter().chain(top.items_at("acceptedCAs")));
        pairs.filter_map(|pair| pair.get("crt"))
    }

    /// The CA of Talos's API with its key, which only a control plane's config has.
    pub fn authority(&self) -> anyhow::Result<Option<Identity>> {
        let pair = self.main().and_then(|main| main.at("machine.ca"));
        pair.map_or(Ok(None), identity_of).context("machine.ca")
    }
}

/// The certificates in values that are PEM, or base64 of it.
fn certificates<'a>(
    values: impl Iterator<Item = &'a Tree>,
) -> anyhow::Result<Vec<CertificateDer<'static>>> {
    let read = |text: &str| pki::certificates(&pem::from_base64(text)?);
    Ok(values.filter_map(Tree::text).map(read).collect::<Result<Vec<_>, _>>()?.concat())
}

/// The `crt` and `key` of a map, if it has a key.
pub(crate) fn identity_of(pair: &Tree) -> anyhow::Result<Option<Identity>> {
    let Some(key) = pair.text_at("key") else { return Ok(None) };
    let certificate = pem::from_base64(pair.text_at("crt").unwrap_or_default()).context("crt")?;
    Identity::from_pem(certificate, pem::from_base64(key).context("key")?).map(Some)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_ca_of_kubernetes_is_found_where_talos_1_14_puts_it() {
        let day = std::time::Duration::from_secs(86_400);
        let ca =
            Identity::issue(None, pki::Purpose::Authority, std::time::UNIX_EPOCH, day).unwrap();
        let text = serde_json::json!({"apiVersion": "v1alpha1", "kind": "KubeAPIServerCAConfig", "issuingCA": {"cert": ca.certificate}});
        assert_eq!(
            MachineConfig::parse(&text.to_string()).unwrap().kubernetes_roots().unwrap(),
            ca.certified.cert
        );
    }
}
