//! Which names of arguments and parameters announce a secret.

/// Parts of a name, wherever they stand in it.
const PARTS: [&str; 8] =
    ["pass", "pwd", "psk", "token", "secret", "credential", "config.inline", "config.early"];
/// Endings, for words that also start harmless names such as `keymap`.
const ENDINGS: [&str; 6] = ["pw", "key", "auth", "authorization", "sig", "signature"];
/// Words in kernel arguments that only look like one of [`PARTS`].
const HARMLESS: [&str; 3] = ["passthrough", "bypass", "passive"];

/// Whether the value of `name=…` is to be hidden.
pub fn is_secret(name: &str) -> bool {
    let mut name = name.to_ascii_lowercase();
    for word in HARMLESS {
        name = name.replace(word, "");
    }
    PARTS.iter().any(|part| name.contains(part))
        || ENDINGS.iter().any(|ending| name.ends_with(ending))
        || words(&name).any(is_close_to_secret_word)
}

/// Whether `name` ends in a word for a password, so that it is taken for one without its `=` too.
pub fn is_password(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    name.ends_with("password") || words(&name).next_back().is_some_and(is_close_to_password)
}

fn words(name: &str) -> impl DoubleEndedIterator<Item = &str> {
    name.split(['.', '_', '-'])
}

fn is_close_to_secret_word(word: &str) -> bool {
    is_close_to_password(word) || is_close(word, "secret", 1) || is_close(word, "token", 1)
}

fn is_close_to_password(word: &str) -> bool {
    is_close(word, "password", 2)
}

/// Whether at most `slips` wrong, missing, extra or swapped letters turn `word` into `meant`.
fn is_close(word: &str, meant: &str, slips: usize) -> bool {
    word.len().abs_diff(meant.len()) <= slips && strsim::osa_distance(word, meant) <= slips
}
