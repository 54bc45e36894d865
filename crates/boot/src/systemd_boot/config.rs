//! The text of an entry or of loader.conf, as systemd-boot reads it.

use crate::bls;

/// The values that `text` gives `key`, in order, without the empty ones.
pub fn values<'a>(text: &'a str, key: &str) -> impl Iterator<Item = &'a str> {
    text.lines()
        .filter_map(bls::parse_line)
        .filter(move |field| field.key == key && !field.value.is_empty())
        .map(|field| without_quotes(field.value))
}

/// The value of a key that does not repeat. If it is given several times, the last one counts.
pub fn value<'a>(text: &'a str, key: &str) -> Option<&'a str> {
    values(text, key).last()
}

/// Removes the quotes that enclose a whole value.
fn without_quotes(value: &str) -> &str {
    let inside = |quote: char| value.strip_prefix(quote)?.strip_suffix(quote);
    inside('"').or(inside('\'')).unwrap_or(value)
}
