//! The checksum files that distributions publish.
//!
//! Many algorithms have digests as long as SHA-256's or SHA-512's. So the length decides only if
//! neither the line, nor a heading above it, nor the file's name says otherwise.

use anyhow::{bail, ensure};

use crate::{Checksum, clear_signed};

/// How the names of other algorithms with digests of 256 to 512 bits start, by [`normalized`].
const OTHER_ALGORITHMS: [&str; 15] = [
    "blake",
    "gost",
    "keccak",
    "rmd256",
    "sha3224",
    "sha3256",
    "sha3384",
    "sha3512",
    "sha512256",
    "sha512t",
    "shake",
    "skein",
    "sm3",
    "streebog",
    "whirlpool",
];
/// Their short names, which must match in full.
const SHORT_NAMES: [&str; 3] = ["b2", "b3", "sha3"];
/// Words that a heading may have beside the algorithm.
const DIGEST_WORDS: [&str; 8] =
    ["checksums", "checksum", "digests", "digest", "hashes", "hash", "sums", "sum"];

/// The algorithm of digests that have no label of their own.
#[derive(Clone)]
enum Algorithm {
    /// SHA-256, SHA-384 or SHA-512, as the digest's length tells.
    Sha2,
    /// One that is not checked here, as the file spells it.
    Other(String),
}

enum Digest {
    /// Bare digits, which are a checksum unless they are under another algorithm's name.
    Unlabelled(Checksum),
    Labelled(Checksum),
    /// The name of an algorithm that is not checked here.
    Other(String),
}

struct Entry {
    name: String,
    digest: Digest,
}

/// A file such as `SHA256SUMS` or `disk.raw.sha256`.
pub struct SumsFile {
    /// Whether it is clear-signed. If so, only its signed lines were read.
    pub is_signed: bool,
    file_name: String,
    entries: Vec<Entry>,
    /// How many entries come before the first heading.
    without_heading: usize,
}

impl SumsFile {
    pub fn parse(text: &str, file_name: &str) -> Self {
        let signed = clear_signed::signed_lines(text);
        let is_signed = signed.is_some();
        let mut entries = Vec::new();
        let mut section = None;
        let mut without_heading = 0;
        for line in signed.unwrap_or_else(|| text.lines().collect()) {
            let Some(mut entry) = entry(line) else {
                section = heading(line).or(section);
                continue;
            };
            match (&section, &entry.digest) {
                (None, _) => without_heading += 1,
                (Some(Algorithm::Other(name)), Digest::Unlabelled(_)) => {
                    entry.digest = Digest::Other(name.clone());
                }
                _ => {}
            }
            entries.push(entry);
        }
        Self { is_signed, file_name: file_name.to_owned(), entries, without_heading }
    }

    /// The strongest checksum for the file `name`. A sidecar, such as `disk.raw.sha256`, that has
    /// one entry is taken at its word whatever name the entry has.
    pub fn find(&self, name: &str) -> anyhow::Result<Checksum> {
        let part = if self.is_signed { "its signed text" } else { "it" };
        let Some(first) = self.entries.first() else {
            bail!("{part} holds no SHA-256 or SHA-512 checksum; check its URL");
        };
        let extension = self.file_name.strip_prefix(&format!("{name}."));
        let by_file_name = algorithm_in_file_name(extension.unwrap_or(&self.file_name));
        let lone = self.entries.iter().all(|entry| entry.name == first.name);
        let rules: [&dyn Fn(&str) -> bool; 3] = [
            &|listed| listed.trim_start_matches("./") == name,
            &|listed| listed.rsplit(['/', '\\']).next() == Some(name),
            &|listed| lone && (extension.is_some() || matches!(listed, "" | "-" | "stdin")),
        ];
        let mut unusable = None;
        for rule in rules {
            let mut matching = Vec::new();
            let entries = self.entries.iter().enumerate();
            for (index, entry) in entries.filter(|(_, entry)| rule(&entry.name)) {
                match (&entry.digest, &by_file_name) {
                    (Digest::Other(algorithm), _) => unusable = Some(algorithm),
                    (Digest::Unlabelled(_), Algorithm::Other(algorithm))
                        if index < self.without_heading =>
                    {
                        unusable = Some(algorithm);
                    }
                    (Digest::Unlabelled(sum) | Digest::Labelled(sum), _) => matching.push(sum),
                }
            }
            if let Some(&best) = matching.iter().max_by_key(|sum| sum.bits()) {
                let agreed = matching.iter().all(|sum| sum.bits() != best.bits() || *sum == best);
                ensure!(agreed, "it gives several checksums for {name}; give the right one inline");
                return Ok(best.clone());
            }
        }
        if let Some(algorithm) = unusable {
            bail!(
                "{part} gives only {algorithm} for {name}, which is not checked here; use a file \
                 with SHA-256 or SHA-512"
            );
        }
        let listed: Vec<_> = self.entries.iter().take(5).map(|entry| &*entry.name).collect();
        let more = if self.entries.len() > listed.len() { " and others" } else { "" };
        let listed = listed.join(", ");
        bail!("{part} does not list {name}, only {listed}{more}; give the checksum inline")
    }
}

/// `<hex>  name`, `<hex> *name`, a bare `<hex>`, or `SHA256 (name) = <hex>`. Comments and digests
/// of less than 256 bits are no entries.
fn entry(line: &str) -> Option<Entry> {
    let line = line.trim().trim_start_matches('\\');
    let (digits, name) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
    if let Ok(checksum) = digits.parse() {
        let label = if digits.contains(':') { Digest::Labelled } else { Digest::Unlabelled };
        let name = name.trim_start().trim_start_matches('*').to_owned();
        return Some(Entry { name, digest: label(checksum) });
    }
    let (tag, rest) = line.split_once('(')?;
    let (name, digits) = rest.rsplit_once(')')?;
    let digits = digits.trim().strip_prefix('=')?;
    let digest = match format!("{}:{digits}", normalized(tag)).parse() {
        Ok(checksum) if !tag.starts_with('#') => Digest::Labelled(checksum),
        _ if is_other_algorithm(tag) => Digest::Other(tag.trim().to_owned()),
        _ => return None,
    };
    Some(Entry { name: name.to_owned(), digest })
}

/// The algorithm that a line such as `# BLAKE2B HASH` or `SHA-256:` gives the lines under it.
fn heading(line: &str) -> Option<Algorithm> {
    let words = line.split_whitespace();
    let words = words.map(|word| word.trim_matches(|c: char| !c.is_alphanumeric()));
    let words: Vec<_> = words.filter(|word| !word.is_empty()).collect();
    if words.iter().any(|word| is_sha2(word)) {
        return Some(Algorithm::Sha2);
    }
    // A sentence that only mentions another algorithm is no heading.
    let mut names = words.iter().filter(|word| !normalized(word).is_empty());
    let name = names.next().filter(|_| names.next().is_none())?;
    // Gentoo's form also serves for algorithms that are not known here, whose names have a size.
    let is_gentoo = words == [name, "HASH"] && name.ends_with(|c: char| c.is_ascii_digit());
    (is_gentoo || is_other_algorithm(name)).then(|| Algorithm::Other((*name).to_owned()))
}

/// The algorithm of a file such as `B2SUMS`, `b2sums.txt` or `disk.raw.sha3-256`.
fn algorithm_in_file_name(file_name: &str) -> Algorithm {
    // Only the last part counts, since the others may be those of an image's name.
    let mut parts = file_name.rsplit('.').skip_while(|part| matches!(*part, "txt" | "asc"));
    match parts.next() {
        Some(part) if is_other_algorithm(part) => Algorithm::Other(part.to_owned()),
        _ => Algorithm::Sha2,
    }
}

fn is_sha2(word: &str) -> bool {
    matches!(&*normalized(word), "sha2" | "sha256" | "sha384" | "sha512")
}

fn is_other_algorithm(word: &str) -> bool {
    let name = normalized(word);
    let is_word = !word.trim().contains(['.', ' ', '#']) && name.len() <= "whirlpool512".len();
    is_word
        && (SHORT_NAMES.contains(&&*name)
            || OTHER_ALGORITHMS.iter().any(|start| name.starts_with(start)))
}

/// One spelling for an algorithm's name: `SHA2-256`, `sha_256` and `SHA256SUMS` are `sha256`.
fn normalized(word: &str) -> String {
    // OpenSSL 3 writes SHA2-256.
    let mut name = word.to_ascii_lowercase().replace("sha2-", "sha");
    name.retain(char::is_alphanumeric);
    let bare = DIGEST_WORDS.iter().find_map(|ending| name.strip_suffix(ending));
    bare.unwrap_or(&name).to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found(text: &str, is_sidecar: bool) -> Result<String, String> {
        let text = (text.replace("<a>", &"a".repeat(64)).replace("<b>", &"b".repeat(64)))
            .replace("<c>", &"c".repeat(128));
        let sums = SumsFile::parse(&text, if is_sidecar { "my disk.raw.sum" } else { "SUMS" });
        let checksum = sums.find("my disk.raw").map_err(|error| error.to_string())?;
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
    fn a_heading_names_the_algorithm_of_the_lines_under_it() {
        for text in [
            "# BLAKE2B HASH\n<c>  my disk.raw\n# SHA256 HASH\n<a>  my disk.raw",
            "SHA-256:\n<a>  my disk.raw\n\nSHA3-256 checksums:\n<b>  my disk.raw",
            "## sha256\n<a>  my disk.raw\n## SHA512/256\n<b>  my disk.raw",
            "# SHA256 HASH\n<a>  my disk.raw\n# NEWFANGLED512 HASH\n<c>  my disk.raw",
            "[blake3]\n<b>  my disk.raw\n# Check these with sha256sum -c\n<a>  my disk.raw",
            "# BLAKE2B HASH\n<c>  my disk.raw\nSHA256 (my disk.raw) = <a>",
            "# For BLAKE2b, see the other file\n# blake3.raw: 9 bytes\n<a>  my disk.raw",
            "# FILE HASH\n<a>  my disk.raw",
        ] {
            assert_eq!(found(text, false).as_deref(), Ok("sha256:a"), "{text}");
        }
        let error = found("# WHIRLPOOL HASH\n<c>  my disk.raw", false).unwrap_err();
        assert!(error.contains("only WHIRLPOOL"), "{error}");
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
