//! kubeadm's token discovery: from a token and a hash of the CA to the CA's certificate.
//!
//! The first reply comes over a connection that cannot be verified yet. It is believed only if it is
//! signed with the token, its CA has the hash, and a server with that CA gives it again. The token
//! is sent to no server before that.

use std::net::IpAddr;

use anyhow::{Context, anyhow, ensure};
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use ring::{digest, hmac};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::server::ParsedCertificate;
use tinplate_action::log;
use tinplate_action::retry::Fault;
use tinplate_fetch::Client;
use url::Url;

use crate::yaml::{self, items, text_at};

const CLUSTER_INFO: &str = "/api/v1/namespaces/kube-public/configmaps/cluster-info";
const KUBELET_CONFIG: &str = "/api/v1/namespaces/kube-system/configmaps/kubelet-config";
const IMPOSTOR: &str = "check apiServerEndpoint, and that the join data is this cluster's";

pub struct Token {
    id: String,
    secret: String,
}

impl Token {
    pub fn new(text: &str) -> anyhow::Result<Self> {
        let (id, secret) = text.split_once('.').unwrap_or_default();
        let is_plain = id.chars().chain(secret.chars()).all(|c| matches!(c, 'a'..='z' | '0'..='9'));
        ensure!(
            is_plain && (id.len(), secret.len()) == (6, 16),
            "its token is not a bootstrap token; make one with `kubeadm token create`"
        );
        Ok(Self { id: id.into(), secret: secret.into() })
    }

    /// Whether `signature` is this token's detached JWS of `content`. Its header is compared and
    /// not read, so it cannot choose the algorithm.
    fn has_signed(&self, content: &str, signature: &str) -> bool {
        let header =
            BASE64_URL_SAFE_NO_PAD.encode(format!(r#"{{"alg":"HS256","kid":"{}"}}"#, self.id));
        let signed = format!("{header}.{}", BASE64_URL_SAFE_NO_PAD.encode(content));
        let tag = signature.strip_prefix(&format!("{header}.."));
        let key = hmac::Key::new(hmac::HMAC_SHA256, self.secret.as_bytes());
        tag.and_then(|tag| BASE64_URL_SAFE_NO_PAD.decode(tag).ok())
            .is_some_and(|tag| hmac::verify(&key, signed.as_bytes(), &tag).is_ok())
    }
}

/// How to find and recognise a cluster.
pub struct Discovery {
    /// `https://` and the endpoint.
    pub server: String,
    token: Token,
    /// Digests of CAs' public keys. Empty only if the data says to do without.
    pins: Vec<Vec<u8>>,
}

impl Discovery {
    pub fn new<'a>(
        endpoint: &str,
        token: Token,
        hashes: impl Iterator<Item = &'a str>,
        may_skip_hashes: bool,
    ) -> anyhow::Result<Self> {
        let server = format!("https://{endpoint}");
        ensure!(
            Url::parse(&server).is_ok() && !endpoint.contains(['/', '@', '?', '#', '\\']),
            "its apiServerEndpoint is not a host and port, such as 192.0.2.10:6443"
        );
        let pin = |hash: &str| {
            let bytes = hex::decode(hash.to_ascii_lowercase().strip_prefix("sha256:")?).ok();
            bytes.filter(|bytes| bytes.len() == digest::SHA256_OUTPUT_LEN)
        };
        let pins: Option<Vec<_>> = hashes.map(pin).collect();
        let pins = pins.context("each of its caCertHashes must be sha256: and 64 hex digits")?;
        ensure!(may_skip_hashes || !pins.is_empty(), "it has no caCertHashes; add the CA's");
        Ok(Self { server, token, pins })
    }

    /// One attempt at the `data` of a ConfigMap.
    fn config_map(
        &self,
        client: &Client,
        path: &str,
        token: Option<&str>,
    ) -> Result<serde_json::Value, (Fault, anyhow::Error)> {
        let url = format!("{}{path}", self.server).parse();
        let url = url.map_err(|error: url::ParseError| (Fault::Lasting, error.into()))?;
        let reply: serde_json::Value = serde_json::from_slice(&client.read_once(&url, token)?)
            .map_err(|_| (Fault::Lasting, anyhow!("it is no Kubernetes API server; {IMPOSTOR}")))?;
        Ok(reply["data"].clone())
    }

    /// Like [`Discovery::config_map`], with the client's retries.
    fn read(
        &self,
        client: &Client,
        path: &str,
        token: Option<&str>,
    ) -> anyhow::Result<serde_json::Value> {
        client.retry.repeat(|| self.config_map(client, path, token))
    }

    /// The kubeconfig in cluster-info, once the token has signed it. Until then every fault is
    /// waited out, as kubeadm does, since the control plane may still be coming up.
    fn signed_kubeconfig(&self, client: &Client) -> anyhow::Result<String> {
        let (client, mut backoff) = (client.unverified()?, client.retry.backoff());
        let key = format!("jws-kubeconfig-{}", self.token.id);
        loop {
            let problem = match self.config_map(&client, CLUSTER_INFO, None) {
                Ok(data) => match data["kubeconfig"].as_str().zip(data[&key].as_str()) {
                    Some((kubeconfig, signature)) => {
                        ensure!(
                            self.token.has_signed(kubeconfig, signature),
                            "cluster-info has a bad signature for the token; {IMPOSTOR}"
                        );
                        return Ok(kubeconfig.into());
                    }
                    None => anyhow!(
                        "cluster-info has no signature for the token; check that it has not expired"
                    ),
                },
                Err((_, error)) => error,
            };
            backoff.wait(Fault::Passing, problem)?;
        }
    }

    /// The CA data in `kubeconfig` and its certificates, of which one must be pinned.
    fn authority(
        &self,
        kubeconfig: &str,
    ) -> anyhow::Result<(String, Vec<CertificateDer<'static>>)> {
        let read = || {
            let config = yaml::parse_first(kubeconfig).ok()??;
            let [only] = items(config.at(&["clusters"])) else { return None };
            let data = text_at(only.at(&["cluster"])?, "certificate-authority-data")?.to_owned();
            let pem = BASE64_STANDARD.decode(&data).ok()?;
            let roots: Vec<_> =
                CertificateDer::pem_slice_iter(&pem).collect::<Result<_, _>>().ok()?;
            (!roots.is_empty()).then_some((data, roots))
        };
        let (data, roots) = read().context("cluster-info does not hold one cluster with its CA")?;
        let is_pinned = |root| {
            ParsedCertificate::try_from(root).is_ok_and(|parsed| {
                let hash = digest::digest(&digest::SHA256, &parsed.subject_public_key_info());
                self.pins.iter().any(|pin| pin == hash.as_ref())
            })
        };
        if self.pins.is_empty() {
            log::warn("unsafeSkipCAVerification is set, so the CA is checked only by the token");
        } else {
            ensure!(
                roots.iter().any(is_pinned),
                "the cluster's CA has none of the caCertHashes; {IMPOSTOR}"
            );
        }
        Ok((data, roots))
    }
}

/// A cluster that has proved to be the one meant.
pub struct Cluster<'a> {
    discovery: &'a Discovery,
    /// Trusts the cluster's CA alone.
    client: Client,
    /// The CA's PEM, in base64.
    pub certificate_data: String,
}

impl<'a> Cluster<'a> {
    pub fn discover(client: &Client, discovery: &'a Discovery) -> anyhow::Result<Self> {
        let kubeconfig = discovery.signed_kubeconfig(client)?;
        let (certificate_data, roots) = discovery.authority(&kubeconfig)?;
        let client = client.trusting_only(roots)?;
        let again = discovery.read(&client, CLUSTER_INFO, None).map_err(|error| {
            // The client's own advice is about CA_CERT, which has no say here.
            let error = format!("{error:#}");
            let cause = error.rsplit_once("; ").map_or(&*error, |(cause, _)| cause);
            anyhow!("the server cannot be verified with the cluster's CA: {cause}; {IMPOSTOR}")
        })?;
        ensure!(
            again["kubeconfig"] == kubeconfig,
            "cluster-info changed once it was verified; {IMPOSTOR}"
        );
        log::info(format_args!("verified the cluster at {}", discovery.server));
        Ok(Self { discovery, client, certificate_data })
    }

    /// The DNS addresses and domain that kubeadm gives the cluster's kubelets.
    pub fn dns(&self) -> anyhow::Result<(Vec<IpAddr>, Option<String>)> {
        let Token { id, secret } = &self.discovery.token;
        let data =
            self.discovery.read(&self.client, KUBELET_CONFIG, Some(&format!("{id}.{secret}")))?;
        let read = || {
            let config = yaml::parse_first(data["kubelet"].as_str()?).ok()??;
            let addresses = items(config.at(&["clusterDNS"])).iter();
            let addresses: Vec<_> =
                addresses.map(|it| it.text()?.parse().ok()).collect::<Option<_>>()?;
            (!addresses.is_empty())
                .then(|| (addresses, text_at(&config, "clusterDomain").map(Into::into)))
        };
        read().context("the ConfigMap kubelet-config has no clusterDNS; add it there")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_tokens_own_signature_of_the_same_bytes_holds() {
        const TAG: &str = "vH_kT4yiol-nrAWgjfCYqvum5wsKETXe0S7OOp1VgnE";
        let (content, signature) = (
            "apiVersion: v1\nkind: Config\n",
            format!("eyJhbGciOiJIUzI1NiIsImtpZCI6ImFiY2RlZiJ9..{TAG}"),
        );
        let token = Token::new("abcdef.0123456789abcdef").unwrap();
        assert!(token.has_signed(content, &signature));
        assert!(!token.has_signed(content.trim(), &signature));
        assert!(!Token::new("abcdef.0123456789abcdee").unwrap().has_signed(content, &signature));
        let unsigned = BASE64_URL_SAFE_NO_PAD.encode(r#"{"alg":"none","kid":"abcdef"}"#);
        for forged in
            [format!("{unsigned}.."), format!("{unsigned}..{TAG}"), signature.replace(TAG, "")]
        {
            assert!(!token.has_signed(content, &forged), "{forged}");
        }
    }
}
