//! YAML as go-yaml reads it: scalars keep their spelling, and every node knows its line.
//! [`python`] reads it as PyYAML does.

mod events;
mod go_writer;
pub mod python;
mod reader;

use std::rc::Rc;

use anyhow::Context;

pub use self::go_writer::{Width, to_go_string};
pub use self::reader::{parse, parse_first, resources};

/// A value and its place. Clones share the value.
#[derive(Clone, Debug)]
pub struct Node {
    /// Counted from 1.
    pub line: usize,
    /// The line of its key, or its own if it has none.
    pub key_line: usize,
    /// Whether it is a `|` block, whose text starts on the next line and keeps its line breaks.
    pub is_literal: bool,
    /// Whether it has an `&anchor`.
    pub is_anchored: bool,
    /// What it holds.
    pub value: Rc<Value>,
    /// Its size and height with aliases written out.
    weight: usize,
    height: usize,
}

/// What a [`Node`] holds.
#[derive(Debug)]
pub enum Value {
    /// Text, a number, a boolean or null.
    Scalar {
        /// As it is spelt, without quotes and escapes.
        text: String,
        /// Unquoted and untagged, so that it may be a number, a boolean or null.
        plain: bool,
    },
    /// A sequence.
    List(Vec<Node>),
    /// With `<<` merges done.
    Map(Vec<(String, Node)>),
}

/// A mistake at a line of the text.
#[derive(Debug)]
pub struct LineError(pub usize, pub String);

impl std::fmt::Display for LineError {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "line {}: {}", self.0, self.1)
    }
}

impl std::error::Error for LineError {}

impl Node {
    fn plain_scalar(text: &str) -> Self {
        let value = Value::Scalar { text: text.to_owned(), plain: true }.into();
        let (is_literal, is_anchored) = (false, false);
        Self { line: 1, key_line: 1, is_literal, is_anchored, value, weight: text.len(), height: 1 }
    }

    /// Its size with its aliases written out, roughly in bytes.
    pub fn weight(&self) -> usize {
        self.weight
    }

    /// `problem`, at this node's line.
    pub fn error(&self, problem: impl Into<String>) -> LineError {
        LineError(self.line, problem.into())
    }

    fn plain(&self) -> Option<&str> {
        match &*self.value {
            Value::Scalar { text, plain: true } => Some(text),
            _ => None,
        }
    }

    /// Whether it is empty, `~` or `null`.
    pub fn is_null(&self) -> bool {
        matches!(self.plain(), Some("" | "~" | "null" | "Null" | "NULL"))
    }

    /// The value at a path of keys, unless it is absent or null.
    pub fn at(&self, path: &[&str]) -> Option<&Self> {
        let found = path.iter().try_fold(self, |node, wanted| match &*node.value {
            Value::Map(pairs) => {
                pairs.iter().find(|(key, _)| key == wanted).map(|(_, value)| value)
            }
            _ => None,
        });
        found.filter(|node| !node.is_null())
    }

    /// A list's items. Anything else has none.
    pub fn items(&self) -> &[Self] {
        if let Value::List(items) = &*self.value { items } else { &[] }
    }

    /// A map's keys and values. Anything else has none.
    pub fn pairs(&self) -> &[(String, Self)] {
        if let Value::Map(pairs) = &*self.value { pairs } else { &[] }
    }

    /// A scalar as it is spelt; null is empty.
    pub fn text(&self) -> Option<&str> {
        match &*self.value {
            Value::Scalar { text, .. } => Some(if self.is_null() { "" } else { text }),
            _ => None,
        }
    }

    /// A plain scalar as a whole number. As in YAML 1.1, a leading zero means octal.
    pub fn integer(&self) -> Option<i64> {
        let text = self.plain().filter(|text| !text.starts_with('_'))?.replace('_', "");
        let digits = text.strip_prefix(['-', '+']).unwrap_or(&text);
        let prefixes = [("0x", 16), ("0o", 8), ("0b", 2), ("0", 8), ("", 10)];
        let value = prefixes.into_iter().find_map(|(prefix, radix)| {
            let digits = digits.strip_prefix(prefix).filter(|it| !it.starts_with(['-', '+']))?;
            i64::from_str_radix(digits, radix).ok()
        })?;
        Some(if text.starts_with('-') { -value } else { value })
    }

    /// A plain scalar as a finite number.
    pub fn float(&self) -> Option<f64> {
        self.plain()?.parse().ok().filter(|number: &f64| number.is_finite())
    }

    /// The node as kubectl would send it, with YAML 1.1's booleans.
    pub fn to_json(&self) -> serde_json::Value {
        match &*self.value {
            Value::List(items) => items.iter().map(Self::to_json).collect(),
            Value::Map(pairs) => pairs.iter().map(|(key, value)| (key, value.to_json())).collect(),
            Value::Scalar { .. } if self.is_null() => serde_json::Value::Null,
            Value::Scalar { text, .. } => match self.plain().unwrap_or_default() {
                "true" | "True" | "TRUE" | "yes" | "Yes" | "YES" | "y" | "Y" | "on" | "On"
                | "ON" => true.into(),
                "false" | "False" | "FALSE" | "no" | "No" | "NO" | "n" | "N" | "off" | "Off"
                | "OFF" => false.into(),
                _ => (self.integer().map(Into::into))
                    .or(self.float().map(Into::into))
                    .unwrap_or_else(|| text.clone().into()),
            },
        }
    }
}

/// `value` as YAML 1.2. For a Go program to read, use [`to_go_string`].
pub fn to_string(value: &impl serde::Serialize) -> anyhow::Result<String> {
    serde_yaml::to_string(value).context("cannot write YAML")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn merges_and_scalars_follow_kubectl() {
        let text =
            "a: &a {x: 1, y: 0600}\nb:\n  y: '0600'\n  <<: *a\nc: [on, 1.5, ~, !!binary aGk=,\n]";
        let expected = json!({"a": {"x": 1, "y": 384}, "b": {"y": "0600", "x": 1}, "c": [true, 1.5, null, "hi"]});
        assert_eq!(parse(text).unwrap()[0].to_json(), expected);
    }

    #[test]
    fn json_may_have_surrogate_pairs() {
        let read = resources(r#"{"a": "\ud83d\ude00 \\ud83d\\ude00 \u00e9\/"}"#).unwrap();
        assert_eq!(read[0].to_json(), json!({"a": "😀 \\ud83d\\ude00 é/"}));
    }

    #[test]
    fn a_block_may_end_with_the_file() {
        assert_eq!(parse("a: |\n  b").unwrap()[0].to_json(), json!({"a": "b"}));
    }

    #[test]
    fn refuses_duplicates_depth_and_alias_bombs() {
        let level = |n| format!("a{n}: &a{n} [{}]\n", format!("*a{}, ", n - 1).repeat(9));
        let bomb = format!("a0: &a0 x\n{}", (1..12).map(level).collect::<String>());
        let half = format!("[&a {}{}]", "x".repeat(1 << 16), ", *a".repeat(600));
        assert!(parse(&half).is_ok());
        for (text, problem) in [
            ("a: 1\na: 2", "line 2: the key \"a\" is given twice"),
            (&"[".repeat(100_000), "128 levels"),
            ("a:\n\tb: 1", "not tabs"),
            ("a:\u{a0}b\nc: d", "no-break space"),
            ("a: 1\nb: 'c\nd: e\n", "line 2: "),
            (&bomb, "aliases expand"),
            // Each document is small enough, and the two together are not.
            (&format!("{half}\n---\n{half}"), "aliases expand"),
        ] {
            assert!(parse(text).unwrap_err().to_string().contains(problem), "{problem}");
        }
    }

    #[test]
    fn an_unknown_alias_is_not_named() {
        assert_eq!(
            parse("user: a\npassword: *hunter2").unwrap_err().to_string(),
            "line 2: an alias has no anchor; put text that starts with * in quotes"
        );
    }

    #[test]
    fn mutated_documents_never_panic() {
        let sample =
            "%YAML 1.1\n---\na: &x !!str \"b\\u00e9\"\nc: |+2\n   d\ne: >-\n f\n? [*x, {g: 'h'}]\n";
        let marks: Vec<char> = "\"'\\|>:-?*&!%#[]{},\n\t\u{feff}\u{85}é\0 ".chars().collect();
        let mut random = fastrand::Rng::with_seed(5);
        let mut valid = 0;
        for _ in 0..20_000 {
            let mut text: Vec<char> = sample.chars().take(random.usize(1..sample.len())).collect();
            for _ in 0..random.usize(..3) {
                text.insert(random.usize(..=text.len()), marks[random.usize(..marks.len())]);
            }
            valid += usize::from(parse(&text.into_iter().collect::<String>()).is_ok());
        }
        assert!(valid > 1000);
    }
}
