//! YAML as PyYAML's safe loader reads it, which is how cloud-init does.
//!
//! Unlike go-yaml it lets a key repeat and takes any bytes as `!!binary`. It refuses unknown tags,
//! dates that do not exist, an anchor that is set twice, and most tabs. Errors quote no text.

mod syntax;
mod types;

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use self::types::Type;
use crate::events::{Event, Kind};
use crate::reader::{MAX_DEPTH, MAX_WEIGHT, NO_ANCHOR, NODE_WEIGHT, TOO_DEEP, TOO_HEAVY};
use crate::{LineError, Node, Value};

/// The one document that a text may hold.
#[derive(Debug)]
pub struct Document {
    /// `None` if the text has only comments. A `!!binary` value is given as lossy UTF-8.
    pub root: Option<Node>,
    /// The lines of the keys that replace an earlier key of their map.
    pub repeated_keys: Vec<usize>,
}

/// Fails where `yaml.safe_load` does. It also refuses an alias inside its own anchor, an escaped
/// surrogate, an unknown `%` directive, a byte order mark at the start of a later line, and what
/// passes the limits of [`crate::parse`].
pub fn parse(text: &str) -> Result<Document, LineError> {
    let mut loader = Loader {
        events: syntax::events(text)?.into_iter(),
        anchors: HashMap::new(),
        repeated_keys: Vec::new(),
        weight: 0,
    };
    let mut root = None;
    while let Some(event) = loader.events.next() {
        if event.kind != Kind::DocumentStart {
            continue;
        }
        if root.is_some() {
            let problem = "a second YAML document starts here; remove the ---";
            return Err(LineError(event.line, problem.into()));
        }
        root = loader.node()?.map(Typed::into_value).transpose()?;
    }
    Ok(Document { root, repeated_keys: loader.repeated_keys })
}

#[derive(Clone)]
struct Typed {
    node: Node,
    kind: Type,
}

impl Typed {
    /// `<<` and `=` have types of their own, which only a key may have.
    fn into_value(self) -> Result<Node, LineError> {
        match self.kind {
            Type::MergeKey | Type::ValueKey => {
                Err(self.node.error("a lone = or << is not text; put it in quotes"))
            }
            _ => Ok(self.node),
        }
    }
}

struct Loader {
    events: std::vec::IntoIter<Event>,
    /// An anchor has no node until its list or map has ended.
    anchors: HashMap<String, Option<Typed>>,
    repeated_keys: Vec<usize>,
    /// Of all that has been read, with aliases written out.
    weight: usize,
}

impl Loader {
    /// The next node, or `None` at the end of a list or map.
    fn node(&mut self) -> Result<Option<Typed>, LineError> {
        let Some(event) = self.events.next() else { return Ok(None) };
        let line = event.line;
        let fail = |problem: &str| LineError(line, problem.to_owned());
        if let Some(anchor) = &event.anchor
            && self.anchors.insert(anchor.clone(), None).is_some()
        {
            return Err(fail("an anchor is set a second time; give it another name"));
        }
        let weight_before = self.weight;
        let collection_tag = event.collection_tag.as_deref();
        let (kind, value) = match event.kind {
            Kind::Alias(anchor) => return self.alias(&anchor, line).map(Some),
            Kind::Scalar { text, tag, unquoted } => {
                let kind = Type::of_scalar(&text, tag.as_deref(), unquoted).map_err(fail)?;
                let text = kind.read(text).map_err(fail)?;
                self.add_weight(text.len(), line)?;
                let plain = matches!(kind, Type::Null | Type::Bool | Type::Int | Type::Float);
                (kind, Value::Scalar { text, plain })
            }
            Kind::ListStart => {
                let items = self.children()?.into_iter().map(Typed::into_value);
                let items = items.collect::<Result<Vec<_>, _>>()?;
                types::check_list(collection_tag, &items).map_err(fail)?;
                (Type::Collection, Value::List(items))
            }
            Kind::MapStart => {
                types::check_map(collection_tag).map_err(fail)?;
                let children = self.children()?;
                (Type::Collection, self.map(&children)?)
            }
            _ => return Ok(None),
        };
        self.add_weight(NODE_WEIGHT, line)?;
        let tallest = match &value {
            Value::Scalar { .. } => None,
            Value::List(items) => items.iter().map(|item| item.height).max(),
            Value::Map(pairs) => pairs.iter().map(|(_, value)| value.height).max(),
        };
        let node = Node {
            line,
            key_line: line,
            is_literal: event.is_literal,
            is_anchored: event.anchor.is_some(),
            value: value.into(),
            weight: self.weight - weight_before,
            height: 1 + tallest.unwrap_or(0),
        };
        if node.height > MAX_DEPTH + 1 {
            return Err(fail(TOO_DEEP));
        }
        let typed = Typed { node, kind };
        if let Some(anchor) = event.anchor {
            self.anchors.insert(anchor, Some(typed.clone()));
        }
        Ok(Some(typed))
    }

    fn alias(&mut self, anchor: &str, line: usize) -> Result<Typed, LineError> {
        let known = match self.anchors.get(anchor) {
            Some(Some(known)) => known.clone(),
            Some(None) => return Err(LineError(line, "an alias is inside its own anchor".into())),
            None => return Err(LineError(line, NO_ANCHOR.into())),
        };
        self.add_weight(known.node.weight, line)?;
        Ok(known)
    }

    fn add_weight(&mut self, weight: usize, line: usize) -> Result<(), LineError> {
        self.weight += weight;
        if self.weight <= MAX_WEIGHT { Ok(()) } else { Err(LineError(line, TOO_HEAVY.into())) }
    }

    /// The recursion is bounded, since [`syntax::events`] has refused deep nesting.
    fn children(&mut self) -> Result<Vec<Typed>, LineError> {
        std::iter::from_fn(|| self.node().transpose()).collect()
    }

    /// A later key wins over an earlier one, and the map's own keys over merged ones.
    fn map(&mut self, children: &[Typed]) -> Result<Value, LineError> {
        let mut pairs: Vec<(String, Node)> = Vec::new();
        let mut positions: HashMap<&str, usize> = HashMap::new();
        // In the order of rising rank.
        let mut merged = Vec::new();
        for [key, value] in children.as_chunks().0 {
            let Value::Scalar { text: name, .. } = &*key.node.value else {
                return Err(key
                    .node
                    .error("a key is a list or map; put text that starts with { or [ in quotes"));
            };
            if key.kind == Type::MergeKey {
                match &*value.node.value {
                    Value::List(sources) => merged.extend(sources.iter().rev()),
                    _ => merged.push(&value.node),
                }
                continue;
            }
            let value = Node { key_line: key.node.line, ..value.clone().into_value()? };
            match positions.entry(name) {
                Entry::Occupied(position) => {
                    self.repeated_keys.push(key.node.line);
                    pairs[*position.get()].1 = value;
                }
                Entry::Vacant(position) => {
                    position.insert(pairs.len());
                    pairs.push((name.clone(), value));
                }
            }
        }
        for source in merged.into_iter().rev() {
            let Value::Map(more) = &*source.value else {
                return Err(source.error("<< takes only maps"));
            };
            for (name, value) in more {
                if let Entry::Vacant(position) = positions.entry(name) {
                    position.insert(pairs.len());
                    pairs.push((name.clone(), value.clone()));
                }
            }
        }
        Ok(Value::Map(pairs))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn later_keys_win_and_are_reported() {
        let text = "a: &a {x: 1, z: 1}\nb: {x: 2, w: y, <<: [*a, {z: 3}], x: 4}\nc: |\n  \td\n";
        let document = parse(text).unwrap();
        let expected =
            json!({"a": {"x": 1, "z": 1}, "b": {"x": 4, "w": "y", "z": 1}, "c": "\td\n"});
        assert_eq!(document.root.unwrap().to_json(), expected);
        assert_eq!(document.repeated_keys, [2]);
    }

    #[test]
    fn depth_and_aliases_are_bounded() {
        let level = |n| format!("a{n}: &a{n} [{}]\n", format!("*a{}, ", n - 1).repeat(9));
        let bomb = format!("a0: &a0 x\n{}", (1..12).map(level).collect::<String>());
        assert!(parse(&bomb).unwrap_err().1.contains("aliases expand"));
        assert!(parse(&"[".repeat(100_000)).unwrap_err().1.contains("128 levels"));
    }
}
