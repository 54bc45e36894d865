//! PEM text, and the base64 that configs wrap it in.

use anyhow::{Context, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};

/// The bodies of the PEM blocks whose label ends in `label`. Stock readers skip the
/// `ED25519 PRIVATE KEY` that Talos writes.
pub fn blocks(pem: &str, label: &str) -> anyhow::Result<Vec<Vec<u8>>> {
    let found = pem.split("-----BEGIN ").skip(1).filter_map(|block| block.split_once("-----"));
    let bodies = found.filter(|(name, _)| name.ends_with(label)).map(|(_, rest)| {
        let body: String = rest.split_once("-----END")?.0.split_whitespace().collect();
        BASE64_STANDARD.decode(body).ok()
    });
    let bodies: Vec<_> = bodies.collect::<Option<_>>().context("a PEM block is damaged")?;
    ensure!(!bodies.is_empty(), "there is no PEM block labelled {label}");
    Ok(bodies)
}

pub fn encode(label: &str, der: &[u8]) -> String {
    let lines = der.chunks(48).map(|line| BASE64_STANDARD.encode(line) + "\n");
    format!("-----BEGIN {label}-----\n{}-----END {label}-----\n", lines.collect::<String>())
}

/// PEM text from the base64 that most configs hold it in.
pub fn from_base64(base64: &str) -> anyhow::Result<String> {
    if base64.contains("-----BEGIN ") {
        return Ok(base64.to_owned());
    }
    let bytes = BASE64_STANDARD.decode(base64.split_whitespace().collect::<String>()).ok();
    bytes.and_then(|bytes| String::from_utf8(bytes).ok()).context("it is not base64 of PEM text")
}
