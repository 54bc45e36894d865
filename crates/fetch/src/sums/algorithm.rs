//! Telling from a word, a heading or a file's name which algorithm made a digest.

/// How the names of other algorithms with digests of 256 to 512 bits start, once [`normalized`].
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

/// No algorithm's name is longer than this one.
const MAX_NAME_LEN: usize = "whirlpool512".len();

/// The algorithm of digests that have no label of their own.
#[derive(Clone)]
pub enum Algorithm {
    /// SHA-256, SHA-384 or SHA-512, as the digest's length tells.
    Sha2,
    /// One that is not checked here, as the file spells it.
    Other(String),
}

impl Algorithm {
    /// The algorithm that a line such as `# BLAKE2B HASH` or `SHA-256:` gives the lines under it.
    pub fn of_heading(line: &str) -> Option<Self> {
        let is_punctuation = |character: char| !character.is_alphanumeric();
        let words: Vec<_> = line
            .split_whitespace()
            .map(|word| word.trim_matches(is_punctuation))
            .filter(|word| !word.is_empty())
            .collect();
        if words.iter().any(|word| is_sha2(word)) {
            return Some(Self::Sha2);
        }

        // A sentence that only mentions another algorithm is no heading. So there must be just one
        // word, apart from those such as "checksums", of which normalizing leaves nothing.
        let mut names = words.clone();
        names.retain(|word| !normalized(word).is_empty());
        let [name] = names[..] else { return None };
        // Gentoo's form also serves for algorithms that are not known here, whose names have a size.
        let has_size = name.ends_with(|last: char| last.is_ascii_digit());
        let is_gentoo_heading = words == [name, "HASH"] && has_size;
        (is_gentoo_heading || is_other_algorithm(name)).then(|| Self::Other(name.to_owned()))
    }

    /// The algorithm of a file such as `B2SUMS`, `b2sums.txt` or `disk.raw.sha3-256`.
    pub fn of_file_name(file_name: &str) -> Self {
        // Only the last part counts, since the others may be those of an image's name.
        let last_part = file_name.rsplit('.').find(|part| !matches!(*part, "txt" | "asc"));
        match last_part {
            Some(part) if is_other_algorithm(part) => Self::Other(part.to_owned()),
            _ => Self::Sha2,
        }
    }
}

fn is_sha2(word: &str) -> bool {
    matches!(normalized(word).as_str(), "sha2" | "sha256" | "sha384" | "sha512")
}

/// Whether `word` names an algorithm that is known, but not checked here.
pub fn is_other_algorithm(word: &str) -> bool {
    let name = normalized(word);
    // A file's name or a comment may start like an algorithm's name, as `blake3.raw` does.
    if word.trim().contains(['.', ' ', '#']) || name.len() > MAX_NAME_LEN {
        return false;
    }
    SHORT_NAMES.contains(&name.as_str())
        || OTHER_ALGORITHMS.iter().any(|start| name.starts_with(start))
}

/// One spelling for an algorithm's name: `SHA2-256`, `sha_256` and `SHA256SUMS` are `sha256`.
pub fn normalized(word: &str) -> String {
    // OpenSSL 3 writes SHA2-256.
    let mut name = word.to_ascii_lowercase().replace("sha2-", "sha");
    name.retain(char::is_alphanumeric);
    let bare = DIGEST_WORDS.iter().find_map(|ending| name.strip_suffix(ending));
    bare.unwrap_or(&name).to_owned()
}
