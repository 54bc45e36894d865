//! Files of Kubernetes objects, as kubectl reads them.

use serde::de::IgnoredAny;

use crate::node::Node;
use crate::reader::parse;

/// The length of an escape such as `\ud83d\ude00`.
const SURROGATE_PAIR_LEN: usize = 12;

/// The Kubernetes objects in `text`, which is YAML or JSON. A `List` is replaced by its items.
pub fn resources(text: &str) -> anyhow::Result<Vec<Node>> {
    let is_json = serde_json::from_str::<IgnoredAny>(text).is_ok();
    let documents = if is_json { parse(&join_surrogate_pairs(text))? } else { parse(text)? };
    let mut objects = Vec::new();
    for document in documents {
        match document.at(&["items"]) {
            Some(list) if list.is_list() => objects.extend_from_slice(list.items()),
            _ => objects.push(document),
        }
    }
    Ok(objects)
}

/// Makes valid JSON readable as YAML. The one difference is that JSON may escape a character as two
/// UTF-16 surrogates, so each such pair is replaced by its character.
fn join_surrogate_pairs(json: &str) -> String {
    let mut joined = String::new();
    let mut rest = json;
    while let Some(backslash) = rest.find('\\') {
        let (before, escape) = rest.split_at(backslash);
        joined += before;
        if let Some(character) = leading_surrogate_pair(escape) {
            joined.push(character);
            rest = &escape[SURROGATE_PAIR_LEN..];
        } else {
            // The escaped character is copied too, since it may be a backslash itself.
            joined += &escape[..2];
            rest = &escape[2..];
        }
    }
    joined + rest
}

/// The character that the start of `text` escapes as a surrogate pair, if it does.
fn leading_surrogate_pair(text: &str) -> Option<char> {
    // Surrogates are the code points from D800 to DFFF.
    if !text.get(..3)?.eq_ignore_ascii_case(r"\ud") {
        return None;
    }
    let pair = text.get(..SURROGATE_PAIR_LEN)?;
    serde_json::from_str(&format!("\"{pair}\"")).ok()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn json_may_have_surrogate_pairs() {
        let read = resources(r#"{"a": "\ud83d\ude00 \\ud83d\\ude00 \u00e9\/"}"#).unwrap();
        assert_eq!(read[0].to_json(), json!({"a": "😀 \\ud83d\\ude00 é/"}));
    }
}
