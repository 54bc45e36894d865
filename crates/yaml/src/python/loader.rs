//! From events to nodes, with aliases and merge keys resolved as PyYAML resolves them.

use std::collections::HashMap;

use super::types::{self, Type};
use super::{constructors, syntax};
use crate::builder::{NO_ANCHOR, NodeBuilder};
use crate::error::LineError;
use crate::events::{Event, EventKind};
use crate::node::{Node, Value};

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
        builder: NodeBuilder::default(),
        anchors: HashMap::new(),
        repeated_keys: Vec::new(),
    };
    let mut root = None;
    while let Some(event) = loader.events.next() {
        if !matches!(event.kind, EventKind::DocumentStart) {
            continue;
        }
        if root.is_some() {
            let problem = "a second YAML document starts here; remove the ---";
            return Err(LineError::new(event.line, problem));
        }
        if let Some(node) = loader.node()? {
            root = Some(node.into_value()?);
        }
    }
    Ok(Document { root, repeated_keys: loader.repeated_keys })
}

/// A node with the type that PyYAML gives it.
#[derive(Clone)]
struct TypedNode {
    node: Node,
    yaml_type: Type,
}

impl TypedNode {
    /// The node, for a place that is not a key. `<<` and `=` have types that only a key may have.
    fn into_value(self) -> Result<Node, LineError> {
        match self.yaml_type {
            Type::MergeKey | Type::ValueKey => {
                Err(self.node.error("a lone = or << is not text; put it in quotes"))
            }
            _ => Ok(self.node),
        }
    }
}

/// What an anchor's name stands for.
enum Anchor {
    /// A list or map that has not ended yet.
    Open,
    Complete(TypedNode),
}

struct Loader {
    events: std::vec::IntoIter<Event>,
    builder: NodeBuilder,
    anchors: HashMap<String, Anchor>,
    repeated_keys: Vec<usize>,
}

impl Loader {
    /// The next node, or `None` at the end of a list or map.
    fn node(&mut self) -> Result<Option<TypedNode>, LineError> {
        let Some(event) = self.events.next() else { return Ok(None) };
        let line = event.line;
        let error_here = |problem: &str| LineError::new(line, problem);
        if let Some(name) = &event.anchor {
            let earlier = self.anchors.insert(name.clone(), Anchor::Open);
            if earlier.is_some() {
                return Err(error_here("an anchor is set a second time; give it another name"));
            }
        }

        let start = self.builder.start(&event);
        let mut yaml_type = Type::Collection;
        let value = match event.kind {
            EventKind::Alias(name) => return self.alias(&name, line).map(Some),
            EventKind::Scalar(scalar) => {
                yaml_type = Type::of_scalar(&scalar).map_err(error_here)?;
                let text = constructors::construct(yaml_type, scalar.text).map_err(error_here)?;
                let plain = matches!(yaml_type, Type::Null | Type::Bool | Type::Int | Type::Float);
                Value::Scalar { text, plain }
            }
            EventKind::ListStart(list) => {
                let mut items = Vec::new();
                for child in self.children()? {
                    items.push(child.into_value()?);
                }
                types::check_list_tag(list.tag.as_deref(), &items).map_err(error_here)?;
                Value::List(items)
            }
            EventKind::MapStart(map) => {
                types::check_map_tag(map.tag.as_deref()).map_err(error_here)?;
                let children = self.children()?;
                self.map_value(&children)?
            }
            _ => return Ok(None),
        };
        let typed = TypedNode { node: self.builder.finish(start, value)?, yaml_type };
        if let Some(name) = event.anchor {
            self.anchors.insert(name, Anchor::Complete(typed.clone()));
        }
        Ok(Some(typed))
    }

    fn alias(&mut self, name: &str, line: usize) -> Result<TypedNode, LineError> {
        match self.anchors.get(name) {
            Some(Anchor::Complete(target)) => {
                let node = self.builder.alias(&target.node, line)?;
                Ok(TypedNode { node, yaml_type: target.yaml_type })
            }
            Some(Anchor::Open) => Err(LineError::new(line, "an alias is inside its own anchor")),
            None => Err(LineError::new(line, NO_ANCHOR)),
        }
    }

    /// The nodes up to the end of a list or map. The recursion is bounded, since
    /// [`syntax::events`] has refused deep nesting.
    fn children(&mut self) -> Result<Vec<TypedNode>, LineError> {
        let mut children = Vec::new();
        while let Some(child) = self.node()? {
            children.push(child);
        }
        Ok(children)
    }

    /// The map whose keys and values alternate in `children`. A later key wins over an earlier one,
    /// and the map's own keys win over merged ones.
    fn map_value(&mut self, children: &[TypedNode]) -> Result<Value, LineError> {
        let mut pairs: Vec<(String, Node)> = Vec::new();
        let mut index_of_key: HashMap<&str, usize> = HashMap::new();
        // The one that wins is last: a later `<<` over an earlier, but within one list the first.
        let mut merge_sources = Vec::new();
        let (entries, _) = children.as_chunks();
        for [key, value] in entries {
            let Value::Scalar { text: name, .. } = &*key.node.value else {
                let problem = "a key is a list or map; put text that starts with { or [ in quotes";
                return Err(key.node.error(problem));
            };
            if key.yaml_type == Type::MergeKey {
                match &*value.node.value {
                    Value::List(sources) => merge_sources.extend(sources.iter().rev()),
                    _ => merge_sources.push(&value.node),
                }
                continue;
            }
            let value = Node { key_line: key.node.line, ..value.clone().into_value()? };
            if let Some(&index) = index_of_key.get(name.as_str()) {
                self.repeated_keys.push(key.node.line);
                pairs[index] = (name.clone(), value);
            } else {
                index_of_key.insert(name, pairs.len());
                pairs.push((name.clone(), value));
            }
        }

        for source in merge_sources.into_iter().rev() {
            if !source.is_map() {
                return Err(source.error("<< takes only maps"));
            }
            for (name, value) in source.pairs() {
                if !index_of_key.contains_key(name.as_str()) {
                    index_of_key.insert(name, pairs.len());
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
    fn aliases_that_multiply_are_refused() {
        let mut text = String::from("a0: &a0 x\n");
        for level in 1..12 {
            let aliases = format!("*a{}, ", level - 1).repeat(9);
            text += &format!("a{level}: &a{level} [{aliases}]\n");
        }
        assert!(parse(&text).unwrap_err().problem().contains("aliases expand"));
    }

    #[test]
    fn deep_nesting_is_refused() {
        assert!(parse(&"[".repeat(100_000)).unwrap_err().problem().contains("128 levels"));
    }
}
