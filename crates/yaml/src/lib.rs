//! YAML as go-yaml reads it: scalars keep their spelling, and every node knows its line.

mod events;
mod go_writer;

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use anyhow::{Context, anyhow, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};

use self::events::{Event, Kind, Parser};
pub use self::go_writer::{Width, to_go_string};

const MAX_DEPTH: usize = 128;
/// The most that a file may come to with its aliases written out, roughly in bytes. It is counted
/// while the file is read, and so bounds the memory that reading takes.
const MAX_WEIGHT: usize = 64 << 20;
const NODE_WEIGHT: usize = 64;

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

/// The documents in `text`.
pub fn parse(text: &str) -> anyhow::Result<Vec<Node>> {
    let mut reader = Reader::new(text);
    let mut documents = Vec::new();
    loop {
        match reader.parser.next()?.kind {
            Kind::StreamEnd => return Ok(documents),
            Kind::DocumentStart => documents.extend(reader.node()?),
            _ => {}
        }
    }
}

/// The first document in `text`. Whatever follows it is not looked at.
pub fn parse_first(text: &str) -> anyhow::Result<Option<Node>> {
    let mut reader = Reader::new(text);
    reader.parser.next()?;
    if reader.parser.next()?.kind == Kind::StreamEnd { Ok(None) } else { reader.node() }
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

struct Reader<'a> {
    parser: Parser<'a>,
    anchors: HashMap<String, Node>,
    depth: usize,
    /// Of all that has been read.
    weight: usize,
}

impl<'a> Reader<'a> {
    fn new(text: &'a str) -> Self {
        Self { parser: Parser::new(text), anchors: HashMap::new(), depth: 0, weight: 0 }
    }

    fn add_weight(&mut self, weight: usize, line: usize) -> Result<(), LineError> {
        self.weight += weight;
        if self.weight <= MAX_WEIGHT { Ok(()) } else { Err(LineError(line, TOO_HEAVY.into())) }
    }

    /// The next node, or `None` at the end of a list or map.
    fn node(&mut self) -> anyhow::Result<Option<Node>> {
        let Event { kind, anchor, line, is_literal } = self.parser.next()?;
        let fail = |problem: &str| anyhow!(LineError(line, problem.to_owned()));
        let weight_before = self.weight;
        let value = match kind {
            Kind::Alias(anchor) => {
                let known = self.anchors.get(&anchor).cloned().ok_or_else(|| fail(NO_ANCHOR))?;
                self.add_weight(known.weight, line)?;
                return Ok(Some(known));
            }
            Kind::Scalar { mut text, tag, unquoted } => {
                let tag = tag.as_deref().map(|tag| tag.rsplit(':').next().unwrap_or(tag));
                if tag == Some("binary") {
                    let bytes = BASE64_STANDARD.decode(text.split_whitespace().collect::<String>());
                    let decoded = bytes.ok().and_then(|bytes| String::from_utf8(bytes).ok());
                    text = decoded.ok_or_else(|| fail("a !!binary value is not base64 of text"))?;
                }
                let typed = matches!(tag, Some("int" | "bool" | "float" | "null"));
                Value::Scalar { text, plain: typed || tag.is_none() && unquoted }
            }
            Kind::ListStart => Value::List(self.children(line)?),
            Kind::MapStart => map(self.children(line)?)?,
            _ => return Ok(None),
        };
        let (own, tallest) = match &value {
            Value::Scalar { text, .. } => (text.len(), None),
            Value::List(items) => (0, items.iter().map(|item| item.height).max()),
            Value::Map(pairs) => (0, pairs.iter().map(|(_, value)| value.height).max()),
        };
        self.add_weight(NODE_WEIGHT + own, line)?;
        let (weight, height) = (self.weight - weight_before, 1 + tallest.unwrap_or(0));
        ensure!(height <= MAX_DEPTH + 1, fail(TOO_DEEP));
        let (value, is_anchored) = (value.into(), anchor.is_some());
        let node = Node { line, key_line: line, is_literal, is_anchored, value, weight, height };
        self.anchors.extend(anchor.map(|anchor| (anchor, node.clone())));
        Ok(Some(node))
    }

    fn children(&mut self, line: usize) -> anyhow::Result<Vec<Node>> {
        self.depth += 1;
        ensure!(self.depth <= MAX_DEPTH, LineError(line, TOO_DEEP.into()));
        let children = std::iter::from_fn(|| self.node().transpose()).collect();
        self.depth -= 1;
        children
    }
}

/// It leaves out the alias's name, which may be a password that lacks its quotes.
const NO_ANCHOR: &str = "an alias has no anchor; put text that starts with * in quotes";
const TOO_DEEP: &str = "the document is nested more than 128 levels deep";
const TOO_HEAVY: &str = "the file has too many keys and values (near a million), or its aliases expand to more than 64 MiB";

fn map(children: Vec<Node>) -> anyhow::Result<Value> {
    let (mut pairs, mut keys, mut merged) = (Vec::new(), HashSet::new(), Vec::new());
    for [key, value] in children.as_chunks().0 {
        let Value::Scalar { text, plain } = &*key.value else {
            bail!(key.error("a key must be text"));
        };
        ensure!(keys.insert(&**text), key.error(format!("the key {text:?} is given twice")));
        match &*value.value {
            Value::List(sources) if *plain && text == "<<" => merged.extend(sources),
            _ if *plain && text == "<<" => merged.push(value),
            _ => pairs.push((text.clone(), Node { key_line: key.line, ..value.clone() })),
        }
    }
    for source in merged {
        let Value::Map(more) = &*source.value else { bail!(source.error("<< takes only maps")) };
        pairs.extend(more.iter().filter(|(key, _)| keys.insert(key)).cloned());
    }
    Ok(Value::Map(pairs))
}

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

/// The Kubernetes objects in `text`, with `List`s opened.
pub fn resources(text: &str) -> anyhow::Result<Vec<Node>> {
    let open = |document: Node| match document.at(&["items"]).map(|items| &*items.value) {
        Some(Value::List(items)) => items.clone(),
        _ => vec![document],
    };
    let is_json = serde_json::from_str::<serde::de::IgnoredAny>(text).is_ok();
    let documents = if is_json { parse(&join_surrogates(text)) } else { parse(text) };
    Ok(documents?.into_iter().flat_map(open).collect())
}

/// JSON is YAML, except that it may escape one character as two halves.
fn join_surrogates(json: &str) -> String {
    let (mut joined, mut rest) = (String::new(), json);
    while let Some((before, escape)) = rest.find('\\').map(|at| rest.split_at(at)) {
        let is_half = escape.get(..3).is_some_and(|start| start.eq_ignore_ascii_case("\\ud"));
        let pair = escape.get(..12).filter(|_| is_half);
        let whole = pair.and_then(|pair| serde_json::from_str::<char>(&format!("\"{pair}\"")).ok());
        let (kept, after) = escape.split_at(if whole.is_some() { 12 } else { 2 });
        joined.extend([before, &whole.map_or(kept.into(), String::from)]);
        rest = after;
    }
    joined + rest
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
