//! PEM text, and the base64 that configs wrap it in.

use anyhow::{Context, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use rustls::pki_types::CertificateDer;

const BEGIN: &str = "-----BEGIN ";
/// This many bytes make the 64 characters of a line.
const BYTES_PER_LINE: usize = 48;

/// The contents of the PEM blocks whose label ends in `label`; at least one. Stock readers skip
/// the `ED25519 PRIVATE KEY` that Talos writes.
pub fn blocks(pem: &str, label: &str) -> anyhow::Result<Vec<Vec<u8>>> {
    const DAMAGED: &str = "a PEM block is damaged";
    let mut contents = Vec::new();
    // What comes before the first block is a comment.
    for block in pem.split(BEGIN).skip(1) {
        let Some((block_label, rest)) = block.split_once("-----") else { continue };
        if block_label.ends_with(label) {
            let (body, _) = rest.split_once("-----END").context(DAMAGED)?;
            contents.push(decode_base64(body).context(DAMAGED)?);
        }
    }
    ensure!(!contents.is_empty(), "there is no PEM block labelled {label}");
    Ok(contents)
}

/// The certificates in `pem`; at least one.
pub fn certificates(pem: &str) -> anyhow::Result<Vec<CertificateDer<'static>>> {
    Ok(blocks(pem, "CERTIFICATE")?.into_iter().map(CertificateDer::from).collect())
}

/// One PEM block.
pub fn encode(label: &str, der: &[u8]) -> String {
    let body: String =
        der.chunks(BYTES_PER_LINE).map(|line| BASE64_STANDARD.encode(line) + "\n").collect();
    format!("{BEGIN}{label}-----\n{body}-----END {label}-----\n")
}

/// PEM text from the base64 that most configs hold it in. Plain PEM passes as it is.
pub fn from_base64(value: &str) -> anyhow::Result<String> {
    if value.contains(BEGIN) {
        return Ok(value.to_owned());
    }
    let text = decode_base64(value).and_then(|bytes| String::from_utf8(bytes).ok());
    text.context("it is not base64 of PEM text")
}

/// Ignores white space. There is no error, since that would quote a character of what may be a key.
fn decode_base64(text: &str) -> Option<Vec<u8>> {
    BASE64_STANDARD.decode(text.split_whitespace().collect::<String>()).ok()
}
