//! The checksum files that distributions publish.
//!
//! Many algorithms have digests as long as SHA-256's or SHA-512's. So the length decides only if
//! neither the line, nor a heading above it, nor the file's name says otherwise.

mod algorithm;

use anyhow::{anyhow, bail, ensure};

use self::algorithm::{Algorithm, is_other_algorithm, normalized};
use crate::{Checksum, clear_signed};

/// How many of the listed names an error shows.
const MAX_NAMES_SHOWN: usize = 5;

/// The digest of one line.
enum Digest {
    /// Bare digits, which are a checksum unless they are under another algorithm's name.
    Unlabelled(Checksum),
    Labelled(Checksum),
    /// The name of an algorithm that is not checked here.
    Other(String),
}

/// One line that gives a digest for a file.
struct SumsEntry {
    name: String,
    digest: Digest,
    /// The algorithm that the nearest heading above it names.
    heading: Option<Algorithm>,
}

/// A file such as `SHA256SUMS` or `disk.raw.sha256`.
pub struct SumsFile {
    /// Whether it is clear-signed. If so, only its signed lines were read.
    pub is_signed: bool,
    file_name: String,
    entries: Vec<SumsEntry>,
}

impl SumsFile {
    /// Reads `text`, the content of the sums file called `file_name`.
    pub fn parse(text: &str, file_name: &str) -> Self {
        let signed_lines = clear_signed::signed_lines(text);
        let is_signed = signed_lines.is_some();
        let mut entries = Vec::new();
        let mut heading = None;
        for line in signed_lines.unwrap_or_else(|| text.lines().collect()) {
            if let Some(entry) = SumsEntry::parse(line) {
                entries.push(SumsEntry { heading: heading.clone(), ..entry });
            } else if let Some(algorithm) = Algorithm::of_heading(line) {
                heading = Some(algorithm);
            }
        }
        Self { is_signed, file_name: file_name.to_owned(), entries }
    }

    /// The strongest checksum for the file `name`. A sidecar, such as `disk.raw.sha256`, that has
    /// one entry is taken at its word whatever name the entry has.
    pub fn find(&self, name: &str) -> anyhow::Result<Checksum> {
        let subject = self.subject();
        let Some(first) = self.entries.first() else {
            bail!("{subject} holds no SHA-256 or SHA-512 checksum; check its URL");
        };
        let sidecar_extension = self.file_name.strip_prefix(&format!("{name}."));
        let default_algorithm =
            Algorithm::of_file_name(sidecar_extension.unwrap_or(&self.file_name));

        // The ways in which a listed name can mean `name`, from the surest to the loosest.
        let is_same_path = |listed: &str| listed.trim_start_matches("./") == name;
        let is_same_file_name = |listed: &str| listed.rsplit(['/', '\\']).next() == Some(name);
        let lists_one_file = self.entries.iter().all(|entry| entry.name == first.name);
        let is_implied = |listed: &str| {
            let is_nameless = matches!(listed, "" | "-" | "stdin");
            lists_one_file && (sidecar_extension.is_some() || is_nameless)
        };
        let rules: [&dyn Fn(&str) -> bool; 3] = [&is_same_path, &is_same_file_name, &is_implied];

        let mut other_algorithm = None;
        for means_name in rules {
            let mut checksums = Vec::new();
            for entry in self.entries.iter().filter(|entry| means_name(&entry.name)) {
                match entry.checksum(&default_algorithm) {
                    Ok(checksum) => checksums.push(checksum),
                    Err(algorithm) => other_algorithm = Some(algorithm),
                }
            }
            if let Some(&strongest) = checksums.iter().max_by_key(|checksum| checksum.bits()) {
                checksums.retain(|checksum| checksum.bits() == strongest.bits());
                ensure!(
                    checksums.iter().all(|checksum| *checksum == strongest),
                    "it gives several checksums for {name}; give the right one inline"
                );
                return Ok(strongest.clone());
            }
        }
        if let Some(algorithm) = other_algorithm {
            bail!(
                "{subject} gives only {algorithm} for {name}, which is not checked here; use a file \
                 with SHA-256 or SHA-512"
            );
        }
        Err(self.not_listed_error(name))
    }

    /// What errors call the part of the file that was read.
    fn subject(&self) -> &'static str {
        if self.is_signed { "its signed text" } else { "it" }
    }

    fn not_listed_error(&self, name: &str) -> anyhow::Error {
        let shown = self.entries.iter().take(MAX_NAMES_SHOWN);
        let names: Vec<_> = shown.map(|entry| entry.name.as_str()).collect();
        let more = if self.entries.len() > MAX_NAMES_SHOWN { " and others" } else { "" };
        anyhow!(
            "{} does not list {name}, only {}{more}; give the checksum inline",
            self.subject(),
            names.join(", ")
        )
    }
}

impl SumsEntry {
    /// `None` for any other line, such as a comment or a digest of less than 256 bits.
    fn parse(line: &str) -> Option<Self> {
        // sha256sum starts a line with a backslash if it has escaped a character of the name.
        let line = line.trim().trim_start_matches('\\');
        Self::parse_gnu(line).or_else(|| Self::parse_bsd(line))
    }

    /// `<hex>  name`, `<hex> *name` or a bare `<hex>`. The digits may have a label like `sha256:`.
    fn parse_gnu(line: &str) -> Option<Self> {
        let (digits, name) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
        let checksum = digits.parse().ok()?;
        let has_label = digits.contains(':');
        let digest =
            if has_label { Digest::Labelled(checksum) } else { Digest::Unlabelled(checksum) };
        // The star marks a file that was read in binary mode.
        let name = name.trim_start().trim_start_matches('*');
        Some(Self { name: name.to_owned(), digest, heading: None })
    }

    /// `SHA256 (name) = <hex>`.
    fn parse_bsd(line: &str) -> Option<Self> {
        if line.starts_with('#') {
            return None;
        }
        let (label, rest) = line.split_once('(')?;
        let (name, rest) = rest.rsplit_once(')')?;
        let digits = rest.trim().strip_prefix('=')?;
        let digest = match format!("{}:{digits}", normalized(label)).parse() {
            Ok(checksum) => Digest::Labelled(checksum),
            Err(_) if is_other_algorithm(label) => Digest::Other(label.trim().to_owned()),
            Err(_) => return None,
        };
        Some(Self { name: name.to_owned(), digest, heading: None })
    }

    /// Its checksum, or else the name of its algorithm, which is not checked here. Bare digits are
    /// of their heading's algorithm, and of `default` if they have no heading.
    fn checksum<'a>(&'a self, default: &'a Algorithm) -> Result<&'a Checksum, &'a str> {
        match &self.digest {
            Digest::Labelled(checksum) => Ok(checksum),
            Digest::Other(algorithm) => Err(algorithm),
            Digest::Unlabelled(checksum) => match self.heading.as_ref().unwrap_or(default) {
                Algorithm::Sha2 => Ok(checksum),
                Algorithm::Other(algorithm) => Err(algorithm),
            },
        }
    }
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
    fn an_unlisted_or_ambiguous_name_is_an_error() {
        assert!(found("<a>  other", false).unwrap_err().contains("only other"));
        assert_eq!(found("<a>  other", true).as_deref(), Ok("sha256:a"));
        assert!(found("<a>  one\n<b>  two", true).is_err());
        assert!(
            found("<a>  x/my disk.raw\n<b>  y/my disk.raw", false).unwrap_err().contains("several")
        );
        assert!(found("<html>", true).unwrap_err().contains("no SHA-256"));
    }
}
