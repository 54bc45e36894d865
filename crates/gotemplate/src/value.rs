//! Go's values, as far as a template can tell them apart.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use crate::MapType;
use crate::{ErrorKind, Result, room};

#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    /// Untyped nil, or no value at all.
    Nil,
    Bool(bool),
    Int(i64),
    Int64(i64),
    Float(f64),
    Text(Rc<str>),
    /// Its items, and Go's name for their type.
    List(Rc<[Value]>, &'static str),
    Map(Rc<Dict>),
    Struct(Rc<[Member]>),
    Pointer(Option<Rc<Value>>),
    /// What is left of an expression that failed. It spreads without further complaint.
    Unknown,
}

/// A field of a struct.
#[derive(Debug, PartialEq)]
pub struct Member {
    pub name: String,
    pub json_name: &'static str,
    pub value: Value,
}

/// A map, which Sprig's `set` changes for all who hold it.
#[derive(Debug, Default)]
pub struct Dict {
    pub entries: RefCell<BTreeMap<Rc<str>, Value>>,
    /// The keys that it could have.
    pub shape: MapType,
}

impl PartialEq for Dict {
    fn eq(&self, other: &Self) -> bool {
        self.entries == other.entries
    }
}

impl Dict {
    pub fn get(&self, key: &str) -> Option<Value> {
        self.entries.borrow().get(key).cloned()
    }

    pub fn set(&self, key: &str, value: Value) {
        self.entries.borrow_mut().insert(key.into(), value);
    }

    /// A copy of the entries, sorted by key.
    pub fn pairs(&self) -> Vec<(Rc<str>, Value)> {
        self.entries.borrow().clone().into_iter().collect()
    }
}

const ANY: &str = "interface {}";

impl Value {
    /// A `[]interface {}`.
    pub fn list(items: impl IntoIterator<Item = Self>) -> Self {
        Self::List(items.into_iter().collect(), ANY)
    }

    /// A `[]string`.
    pub fn texts<T: AsRef<str>>(items: impl IntoIterator<Item = T>) -> Self {
        Self::List(items.into_iter().map(|it| it.as_ref().into()).collect(), "string")
    }

    pub fn map<K: Into<Rc<str>>>(
        pairs: impl IntoIterator<Item = (K, Self)>,
        shape: MapType,
    ) -> Self {
        let entries = pairs.into_iter().map(|(key, value)| (key.into(), value)).collect();
        Self::Map(Rc::new(Dict { entries: RefCell::new(entries), shape }))
    }

    pub fn structure(members: impl Iterator<Item = (String, &'static str, Self)>) -> Self {
        let member = |(name, json_name, value)| Member { name, json_name, value };
        Self::Struct(members.map(member).collect())
    }

    /// What `if` makes of it. A pointer to `false` is true.
    pub fn is_true(&self) -> bool {
        match self {
            Self::Nil | Self::Unknown => false,
            Self::Bool(flag) => *flag,
            Self::Int(whole) | Self::Int64(whole) => *whole != 0,
            Self::Float(number) => *number != 0.0,
            Self::Text(text) => !text.is_empty(),
            Self::List(items, _) => !items.is_empty(),
            Self::Map(dict) => !dict.entries.borrow().is_empty(),
            Self::Struct(_) => true,
            Self::Pointer(target) => target.is_some(),
        }
    }

    /// What it points to, or itself.
    pub fn target(&self) -> &Self {
        match self {
            Self::Pointer(Some(target)) => target,
            _ => self,
        }
    }

    /// The name of its `reflect.Kind`.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Nil | Self::Unknown => "invalid",
            Self::Bool(_) => "bool",
            Self::Int(_) => "int",
            Self::Int64(_) => "int64",
            Self::Float(_) => "float64",
            Self::Text(_) => "string",
            Self::List(..) => "slice",
            Self::Map(_) => "map",
            Self::Struct(_) => "struct",
            Self::Pointer(_) => "ptr",
        }
    }

    /// What `%T` prints, except that Tinkerbell's own types have no names here.
    pub fn type_name(&self) -> String {
        match self {
            Self::Nil => "<nil>".into(),
            Self::List(_, item) => format!("[]{item}"),
            Self::Map(dict) if matches!(dict.shape, MapType::Strings) => "map[string]string".into(),
            Self::Map(_) => format!("map[string]{ANY}"),
            _ => self.kind().into(),
        }
    }

    /// Its size in bytes, roughly. A value that passes can be walked by plain recursion.
    pub fn weigh(&self) -> Result<usize> {
        let mut total = 0;
        self.add_weight(&mut total, 0).map(|()| total)
    }

    fn add_weight(&self, total: &mut usize, depth: usize) -> Result<()> {
        if depth > 128 {
            return Err(
                ErrorKind::Exhausted.because("a value holds itself, or is over 128 levels deep")
            );
        }
        *total += 32;
        match self {
            Self::Text(text) => *total += text.len(),
            Self::List(items, _) => {
                items.iter().try_for_each(|it| it.add_weight(total, depth + 1))?
            }
            Self::Map(dict) => {
                // Even one entry takes a whole node of the tree.
                *total += 256;
                for (key, value) in dict.entries.borrow().iter() {
                    *total += key.len();
                    value.add_weight(total, depth + 1)?;
                }
            }
            Self::Struct(members) => {
                members.iter().try_for_each(|it| it.value.add_weight(total, depth + 1))?;
            }
            Self::Pointer(Some(target)) => target.add_weight(total, depth + 1)?,
            _ => {}
        }
        room(*total, 1)
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::Text(text.into())
    }
}

impl From<String> for Value {
    fn from(text: String) -> Self {
        Self::Text(text.into())
    }
}

impl From<bool> for Value {
    fn from(flag: bool) -> Self {
        Self::Bool(flag)
    }
}
