//! Reading certificates in the forms in which people hand them over.

use std::fs::File;
use std::path::Path;

use anyhow::{Context, ensure};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use tinplate_action::document;

const PEM_BEGIN: &str = "-----BEGIN CERTIFICATE-----";
const PEM_END: &str = "-----END CERTIFICATE-----";
/// How a certificate starts in DER: as a sequence whose length takes two bytes.
const DER_START: &[u8] = &[0x30, 0x82];

/// The certificates in a PEM or DER file.
pub fn read_file(path: &Path) -> anyhow::Result<Vec<CertificateDer<'static>>> {
    let read = || {
        let bytes = document::read_bytes(File::open(path)?)?;
        // Windows exports certificates as DER unless it is told otherwise.
        if bytes.starts_with(DER_START) {
            return Ok(vec![bytes.into()]);
        }
        parse_pem(&document::decode_lossy(&bytes))
    };
    read().with_context(|| format!("cannot read {}", path.display()))
}

/// The certificates in `text`, of which there must be at least one.
pub fn parse_pem(text: &str) -> anyhow::Result<Vec<CertificateDer<'static>>> {
    let mut certificates = Vec::new();
    for block in text.split(PEM_BEGIN).skip(1) {
        certificates.push(parse_block(block).context("it holds a damaged PEM block")?);
    }
    ensure!(!certificates.is_empty(), "it holds no PEM certificate");
    Ok(certificates)
}

/// `block` is what follows a BEGIN line. YAML may have indented it, folded it onto one line or left
/// its line breaks as `\n`, so it is laid out afresh for the parser.
fn parse_block(block: &str) -> Option<CertificateDer<'static>> {
    let (body, _) = block.split_once("-----END")?;
    let base64: String = body.replace("\\n", "").split_whitespace().collect();
    let pem = format!("{PEM_BEGIN}\n{base64}\n{PEM_END}\n");
    CertificateDer::from_pem_slice(pem.as_bytes()).ok()
}
