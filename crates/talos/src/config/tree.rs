//! YAML that can be edited and written again, with every scalar spelt as it was.
//!
//! Talos reads `0644` as a number and `1.10` as text or a number, by the field. Only the spelling
//! keeps both meanings, and serde_yaml would lose it.

use tinplate_yaml::{Node, Value};

/// A YAML value.
#[derive(Clone, Debug, PartialEq)]
pub enum Tree {
    /// An unquoted scalar, which may be a number, a boolean or null.
    Plain(String),
    /// A scalar that is text whatever it looks like.
    Text(String),
    /// A sequence.
    List(Vec<Tree>),
    /// A mapping, in its order.
    Map(Vec<(String, Tree)>),
}

impl From<&Node> for Tree {
    fn from(node: &Node) -> Self {
        match &*node.value {
            // Null has five spellings, of which one is kept.
            Value::Scalar { .. } if node.is_null() => Self::Plain("null".into()),
            Value::Scalar { text, plain: true } => Self::Plain(text.clone()),
            Value::Scalar { text, .. } => Self::Text(text.clone()),
            Value::List(items) => Self::List(items.iter().map(Into::into).collect()),
            Value::Map(pairs) => {
                Self::Map(pairs.iter().map(|(key, value)| (key.clone(), value.into())).collect())
            }
        }
    }
}

impl Tree {
    /// The documents of `text` that hold anything.
    pub fn documents(text: &str) -> anyhow::Result<Vec<Self>> {
        let documents = tinplate_yaml::parse(text)?;
        Ok(documents.iter().filter(|document| !document.is_null()).map(Self::from).collect())
    }

    /// Whether it is null.
    pub fn is_null(&self) -> bool {
        matches!(self, Self::Plain(text) if text == "null")
    }

    pub(crate) fn is_scalar(&self) -> bool {
        matches!(self, Self::Plain(_) | Self::Text(_))
    }

    /// Whether it is `[]` or `{}`.
    pub(crate) fn is_empty_collection(&self) -> bool {
        match self {
            Self::List(items) => items.is_empty(),
            Self::Map(pairs) => pairs.is_empty(),
            Self::Plain(_) | Self::Text(_) => false,
        }
    }

    /// The value at a path of keys, written with dots.
    pub fn at(&self, path: &str) -> Option<&Self> {
        path.split('.').try_fold(self, |tree, key| tree.get(key))
    }

    /// The value of a key.
    pub fn get(&self, wanted: &str) -> Option<&Self> {
        self.pairs().iter().find(|(key, _)| key == wanted).map(|(_, value)| value)
    }

    pub(crate) fn get_mut(&mut self, wanted: &str) -> Option<&mut Self> {
        let Self::Map(pairs) = self else { return None };
        pairs.iter_mut().find(|(key, _)| key == wanted).map(|(_, value)| value)
    }

    /// A scalar's text, unless it is null or empty.
    pub fn text(&self) -> Option<&str> {
        match self {
            Self::Plain(text) | Self::Text(text) if !self.is_null() && !text.is_empty() => {
                Some(text)
            }
            _ => None,
        }
    }

    /// The text at a path.
    pub fn text_at(&self, path: &str) -> Option<&str> {
        self.at(path)?.text()
    }

    /// The items of the list at a path; none if it is anything else.
    pub fn items_at(&self, path: &str) -> &[Self] {
        match self.at(path) {
            Some(Self::List(items)) => items,
            _ => &[],
        }
    }

    /// A map's entries; none if it is anything else.
    pub fn pairs(&self) -> &[(String, Self)] {
        match self {
            Self::Map(pairs) => pairs,
            _ => &[],
        }
    }

    /// Whether it is a map in which `key` has a value that is equivalent to `value`.
    pub(crate) fn has_field(&self, key: &str, value: &Self) -> bool {
        self.get(key).is_some_and(|own| own.is_equivalent_to(value))
    }

    /// Whether both mean the same, however scalars are quoted and keys are ordered.
    pub(crate) fn is_equivalent_to(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::List(left), Self::List(right)) => {
                left.len() == right.len()
                    && left.iter().zip(right).all(|(left, right)| left.is_equivalent_to(right))
            }
            (Self::Map(left), Self::Map(right)) => {
                left.len() == right.len()
                    && left.iter().all(|(key, value)| other.has_field(key, value))
            }
            (Self::Plain(left) | Self::Text(left), Self::Plain(right) | Self::Text(right)) => {
                left == right
            }
            _ => false,
        }
    }
}
