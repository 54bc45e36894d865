//! From text to nodes, with aliases and merge keys resolved and within bounds.

use std::collections::{HashMap, HashSet};

use anyhow::{anyhow, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};

use crate::events::{Event, Kind, Parser};
use crate::{LineError, Node, Value};

pub const MAX_DEPTH: usize = 128;
/// The most that a file may come to with its aliases written out, roughly in bytes. It is counted
/// while the file is read, and so bounds the memory that reading takes.
pub const MAX_WEIGHT: usize = 64 << 20;
pub const NODE_WEIGHT: usize = 64;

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
        let Event { kind, anchor, line, is_literal, .. } = self.parser.next()?;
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
pub const NO_ANCHOR: &str = "an alias has no anchor; put text that starts with * in quotes";
pub const TOO_DEEP: &str = "the document is nested more than 128 levels deep";
pub const TOO_HEAVY: &str = "the file has too many keys and values (near a million), or its aliases expand to more than 64 MiB";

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
