//! A parsed document, as a tree of values that know their lines.

use std::rc::Rc;

use crate::error::LineError;
use crate::scalar;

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
    /// Roughly in bytes, with its aliases written out.
    pub(crate) expanded_size: usize,
    /// The levels from it down to its deepest scalar, through aliases too. A scalar's is 1.
    pub(crate) height: usize,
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

impl Node {
    /// Its size with its aliases written out, roughly in bytes.
    pub fn weight(&self) -> usize {
        self.expanded_size
    }

    /// `problem`, at this node's line.
    pub fn error(&self, problem: impl Into<String>) -> LineError {
        LineError::new(self.line, problem)
    }

    /// Its text, if it is a plain scalar.
    pub(crate) fn plain_text(&self) -> Option<&str> {
        match &*self.value {
            Value::Scalar { text, plain: true } => Some(text),
            _ => None,
        }
    }

    /// Whether it is empty, `~` or `null`.
    pub fn is_null(&self) -> bool {
        self.plain_text().is_some_and(scalar::is_null)
    }

    /// Whether it is a list, even an empty one.
    pub fn is_list(&self) -> bool {
        matches!(*self.value, Value::List(_))
    }

    /// Whether it is a map, even an empty one.
    pub fn is_map(&self) -> bool {
        matches!(*self.value, Value::Map(_))
    }

    /// The value at a path of keys, unless it is absent or null.
    pub fn at(&self, path: &[&str]) -> Option<&Self> {
        let mut node = self;
        for wanted in path {
            let (_, value) = node.pairs().iter().find(|(key, _)| key == wanted)?;
            node = value;
        }
        if node.is_null() { None } else { Some(node) }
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
            Value::Scalar { .. } if self.is_null() => Some(""),
            Value::Scalar { text, .. } => Some(text),
            Value::List(_) | Value::Map(_) => None,
        }
    }

    /// A plain scalar as a whole number. As in YAML 1.1, a leading zero means octal.
    pub fn integer(&self) -> Option<i64> {
        scalar::integer(self.plain_text()?)
    }

    /// A plain scalar as a finite number.
    pub fn float(&self) -> Option<f64> {
        scalar::float(self.plain_text()?)
    }

    /// The node as kubectl would send it, with YAML 1.1's booleans.
    pub fn to_json(&self) -> serde_json::Value {
        match &*self.value {
            Value::List(items) => items.iter().map(Self::to_json).collect(),
            Value::Map(pairs) => pairs.iter().map(|(key, value)| (key, value.to_json())).collect(),
            Value::Scalar { text, plain: true } => scalar::to_json(text),
            Value::Scalar { text, plain: false } => text.as_str().into(),
        }
    }
}
