//! From text to nodes as go-yaml reads them, with aliases and merge keys resolved.

use std::collections::{HashMap, HashSet};

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::builder::{MAX_DEPTH, NO_ANCHOR, NodeBuilder, TOO_DEEP};
use crate::error::LineError;
use crate::events::{EventKind, Parser, Scalar};
use crate::node::{Node, Value};

/// The documents in `text`. An error is a [`LineError`].
pub fn parse(text: &str) -> anyhow::Result<Vec<Node>> {
    let mut reader = Reader::new(text);
    let mut documents = Vec::new();
    while let Some(document) = reader.document()? {
        documents.push(document);
    }
    Ok(documents)
}

/// The first document in `text`. Whatever follows it is not looked at.
pub fn parse_first(text: &str) -> anyhow::Result<Option<Node>> {
    Ok(Reader::new(text).document()?)
}

struct Reader<'a> {
    parser: Parser<'a>,
    builder: NodeBuilder,
    anchors: HashMap<String, Node>,
    /// How many lists and maps are open.
    depth: usize,
}

impl<'a> Reader<'a> {
    fn new(text: &'a str) -> Self {
        Self {
            parser: Parser::new(text),
            builder: NodeBuilder::default(),
            anchors: HashMap::new(),
            depth: 0,
        }
    }

    /// The next document, or `None` at the end of the text.
    fn document(&mut self) -> Result<Option<Node>, LineError> {
        loop {
            match self.parser.next()?.kind {
                EventKind::StreamEnd => return Ok(None),
                EventKind::DocumentStart => return self.node(),
                _ => {}
            }
        }
    }

    /// The next node, or `None` at the end of a list or map.
    fn node(&mut self) -> Result<Option<Node>, LineError> {
        let event = self.parser.next()?;
        let line = event.line;
        let start = self.builder.start(&event);
        let value = match event.kind {
            EventKind::Alias(anchor) => return self.alias(&anchor, line).map(Some),
            EventKind::Scalar(scalar) => scalar_value(scalar, line)?,
            EventKind::ListStart(_) => Value::List(self.children(line)?),
            EventKind::MapStart(_) => map_value(&self.children(line)?)?,
            _ => return Ok(None),
        };
        let node = self.builder.finish(start, value)?;
        if let Some(anchor) = event.anchor {
            self.anchors.insert(anchor, node.clone());
        }
        Ok(Some(node))
    }

    fn alias(&mut self, anchor: &str, line: usize) -> Result<Node, LineError> {
        let target = self.anchors.get(anchor).ok_or_else(|| LineError::new(line, NO_ANCHOR))?;
        self.builder.alias(target, line)
    }

    /// The nodes up to the end of the list or map that has started at `line`.
    fn children(&mut self, line: usize) -> Result<Vec<Node>, LineError> {
        if self.depth == MAX_DEPTH {
            return Err(LineError::new(line, TOO_DEEP));
        }
        self.depth += 1;
        let mut children = Vec::new();
        while let Some(child) = self.node()? {
            children.push(child);
        }
        self.depth -= 1;
        Ok(children)
    }
}

/// Applies a scalar's tag, if it has one. Like go-yaml, it takes an unknown tag to mean text.
fn scalar_value(scalar: Scalar, line: usize) -> Result<Value, LineError> {
    let Scalar { text, tag, is_unquoted } = scalar;
    let Some(tag) = tag else { return Ok(Value::Scalar { text, plain: is_unquoted }) };
    // libyaml has expanded `!!int` to `tag:yaml.org,2002:int`.
    match tag.rsplit(':').next() {
        Some("int" | "bool" | "float" | "null") => Ok(Value::Scalar { text, plain: true }),
        Some("binary") => match decode_binary(&text) {
            Some(decoded) => Ok(Value::Scalar { text: decoded, plain: false }),
            None => Err(LineError::new(line, "a !!binary value is not base64 of text")),
        },
        _ => Ok(Value::Scalar { text, plain: false }),
    }
}

fn decode_binary(base64: &str) -> Option<String> {
    let digits: String = base64.split_whitespace().collect();
    let bytes = BASE64_STANDARD.decode(digits).ok()?;
    String::from_utf8(bytes).ok()
}

/// The map whose keys and values alternate in `children`.
fn map_value(children: &[Node]) -> Result<Value, LineError> {
    let mut pairs = Vec::new();
    let mut seen_keys = HashSet::new();
    let mut merge_sources = Vec::new();
    let (entries, _) = children.as_chunks();
    for [key, value] in entries {
        let Value::Scalar { text: name, .. } = &*key.value else {
            return Err(key.error("a key must be text"));
        };
        if !seen_keys.insert(name) {
            return Err(key.error(format!("the key {name:?} is given twice")));
        }
        let is_merge_key = key.plain_text() == Some("<<");
        if !is_merge_key {
            pairs.push((name.clone(), Node { key_line: key.line, ..value.clone() }));
        } else if value.is_list() {
            merge_sources.extend(value.items());
        } else {
            merge_sources.push(value);
        }
    }

    // The map's own keys win over merged ones, and an earlier source wins over a later one.
    for source in merge_sources {
        if !source.is_map() {
            return Err(source.error("<< takes only maps"));
        }
        for (name, value) in source.pairs() {
            if seen_keys.insert(name) {
                pairs.push((name.clone(), value.clone()));
            }
        }
    }
    Ok(Value::Map(pairs))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[track_caller]
    fn assert_refused(text: &str, problem: &str) {
        let error = parse(text).unwrap_err().to_string();
        assert!(error.contains(problem), "{error}");
    }

    #[test]
    fn merges_and_scalars_follow_kubectl() {
        let text =
            "a: &a {x: 1, y: 0600}\nb:\n  y: '0600'\n  <<: *a\nc: [on, 1.5, ~, !!binary aGk=,\n]";
        let expected = json!({
            "a": {"x": 1, "y": 384},
            "b": {"y": "0600", "x": 1},
            "c": [true, 1.5, null, "hi"],
        });
        assert_eq!(parse(text).unwrap()[0].to_json(), expected);
    }

    #[test]
    fn a_block_may_end_with_the_file() {
        assert_eq!(parse("a: |\n  b").unwrap()[0].to_json(), json!({"a": "b"}));
    }

    #[test]
    fn a_repeated_key_is_refused() {
        assert_refused("a: 1\na: 2", "line 2: the key \"a\" is given twice");
    }

    #[test]
    fn deep_nesting_is_refused() {
        assert_refused(&"[".repeat(100_000), "128 levels");
    }

    #[test]
    fn an_error_names_the_invisible_character_that_caused_it() {
        assert_refused("a:\n\tb: 1", "not tabs");
        assert_refused("a:\u{a0}b\nc: d", "no-break space");
    }

    #[test]
    fn an_unclosed_quote_is_reported_where_it_opens() {
        assert_refused("a: 1\nb: 'c\nd: e\n", "line 2: ");
    }

    #[test]
    fn aliases_that_multiply_are_refused() {
        let mut text = String::from("a0: &a0 x\n");
        for level in 1..12 {
            let aliases = format!("*a{}, ", level - 1).repeat(9);
            text += &format!("a{level}: &a{level} [{aliases}]\n");
        }
        assert_refused(&text, "aliases expand");
    }

    #[test]
    fn the_size_limit_is_for_all_documents_together() {
        let document = format!("[&a {}{}]", "x".repeat(1 << 16), ", *a".repeat(600));
        assert!(parse(&document).is_ok());
        assert_refused(&format!("{document}\n---\n{document}"), "aliases expand");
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
            if parse(&String::from_iter(text)).is_ok() {
                valid += 1;
            }
        }
        assert!(valid > 1000, "too few documents get past the scanner to test the rest");
    }
}
