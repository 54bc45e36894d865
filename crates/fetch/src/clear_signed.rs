//! Text with an OpenPGP signature around it, as `gpg --clearsign` writes it.

const MESSAGE_START: &str = "-----BEGIN PGP SIGNED MESSAGE-----";
const SIGNATURE_START: &str = "-----BEGIN PGP SIGNATURE-----";

/// The lines that the signatures in `text` cover, or `None` if it is not signed. Anyone can add
/// lines around them without breaking a signature, so those are left out.
pub fn signed_lines(text: &str) -> Option<Vec<&str>> {
    let mut lines = text.lines().map(str::trim_end);
    let mut signed = None;
    // Each round skips to the start of the next signed message.
    while lines.any(|line| line == MESSAGE_START) {
        // Headers such as `Hash: SHA256` come first, up to a blank line.
        let body = lines.by_ref().skip_while(|line| !line.is_empty());
        let body = body.take_while(|line| *line != SIGNATURE_START);
        // The signer puts `- ` before a line that starts with a dash, and may before any other.
        let unescaped = body.map(|line| line.strip_prefix("- ").unwrap_or(line));
        signed.get_or_insert_with(Vec::new).extend(unescaped);
    }
    signed
}
