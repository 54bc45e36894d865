//! The checksum files that distributions publish.

use anyhow::{bail, ensure};

use crate::Checksum;

/// The strongest checksum that `text` gives for the file `name`. A sidecar, such as
/// `disk.raw.sha256`, that has one entry is taken at its word whatever name the entry has.
pub fn find(text: &str, name: &str, is_sidecar: bool) -> anyhow::Result<Checksum> {
    let entries: Vec<_> = text.lines().filter_map(entry).collect();
    ensure!(!entries.is_empty(), "it holds no SHA-256 or SHA-512 checksum; check its URL");
    let lone = entries.iter().all(|(listed, _)| *listed == entries[0].0);
    let rules: [&dyn Fn(&str) -> bool; 3] = [
        &|listed| listed.trim_start_matches("./") == name,
        &|listed| listed.rsplit(['/', '\\']).next() == Some(name),
        &|listed| lone && (is_sidecar || matches!(listed, "" | "-" | "stdin")),
    ];
    for rule in rules {
        let matching = || entries.iter().filter(|(listed, _)| rule(listed)).map(|(_, sum)| sum);
        if let Some(best) = matching().max_by_key(|sum| sum.bits()) {
            let agreed = matching().all(|sum| sum.bits() != best.bits() || sum == best);
            ensure!(agreed, "it gives several checksums for {name}; give the right one inline");
            return Ok(best.clone());
        }
    }
    let listed: Vec<_> = entries.iter().take(5).map(|(listed, _)| *listed).collect();
    let more = if entries.len() > listed.len() { " and others" } else { "" };
    bail!("it does not list {name}, only {}{more}; give the checksum inline", listed.join(", "))
}

/// `<hex>  name`, `<hex> *name`, a bare `<hex>`, or `SHA256 (name) = <hex>`. Comments, PGP armour
/// and weaker digests are no entries.
fn entry(line: &str) -> Option<(&str, Checksum)> {
    let line = line.trim();
    let (digits, name) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
    if let Ok(checksum) = digits.trim_start_matches('\\').parse() {
        return Some((name.trim_start().trim_start_matches('*'), checksum));
    }
    let (algorithm, rest) = line.split_once('(')?;
    let (name, digits) = rest.rsplit_once(')')?;
    let digits = digits.trim().strip_prefix('=')?;
    // OpenSSL 3 writes SHA2-256.
    Some((name, format!("{}:{digits}", algorithm.replace("SHA2-", "SHA")).parse().ok()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found(text: &str, is_sidecar: bool) -> Result<String, String> {
        let text = (text.replace("<a>", &"a".repeat(64)).replace("<b>", &"b".repeat(64)))
            .replace("<c>", &"c".repeat(128));
        let checksum = find(&text, "my disk.raw", is_sidecar).map_err(|error| error.to_string())?;
        Ok(checksum.to_string()[..8].to_owned())
    }

    #[test]
    fn reads_each_published_style() {
        for text in [
            "<b>  my disk.raw.xz\n<a>  my disk.raw\n",
            "<b> *other\n<a> *my disk.raw",
            "<a>\t_out/my disk.raw\n<b>  _out/other",
            "<b>  old/my disk.raw\n<a>  ./my disk.raw",
            "-----BEGIN PGP SIGNED MESSAGE-----\nHash: SHA256\n\n# my disk.raw: 9 bytes\n\
             SHA256 (my disk.raw) = <a>\nSHA256 (x) = <b>\n-----BEGIN PGP SIGNATURE-----\n",
            "SHA2-256(my disk.raw)= <a>",
            "BLAKE2b (my disk.raw) = <c>\nSHA256 (my disk.raw) = <a>",
            "<a>\n",
            "<a>  -\n",
        ] {
            assert_eq!(found(text, false).as_deref(), Ok("sha256:a"), "{text}");
        }
        let digests = "# MD5 HASH\nd41d8cd98f00b204e9800998ecf8427e  my disk.raw\n\
                       # SHA256 HASH\n<a>  my disk.raw\n# SHA512 HASH\n<c>  my disk.raw\n";
        assert_eq!(found(digests, false).as_deref(), Ok("sha512:c"));
    }

    #[test]
    fn never_guesses() {
        assert!(found("<a>  other", false).unwrap_err().contains("only other"));
        assert_eq!(found("<a>  other", true).as_deref(), Ok("sha256:a"));
        assert!(found("<a>  one\n<b>  two", true).is_err());
        assert!(
            found("<a>  x/my disk.raw\n<b>  y/my disk.raw", false).unwrap_err().contains("several")
        );
        assert!(found("<html>", true).unwrap_err().contains("no SHA-256"));
    }
}
