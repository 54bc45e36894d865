//! A TOML document that keeps its comments and layout while values are added.

use std::fmt;

use anyhow::Context;
use toml_edit::{Array, DocumentMut, Item, Table, TableLike, TomlError, Value};

/// Its methods take paths, which are keys joined by dots.
#[derive(Default)]
pub struct Document(DocumentMut);

impl Document {
    /// The error gives the line's number and not its text, which may be secret.
    pub fn parse(text: &str) -> Result<Self, String> {
        text.parse().map(Self).map_err(|error: TomlError| {
            let offset = error.span().map_or(0, |span| span.start);
            let line = 1 + text.get(..offset).unwrap_or_default().matches('\n').count();
            format!("line {line}: {}", error.message().replace('\n', ", "))
        })
    }

    /// The value or table at `path`.
    pub fn get(&self, path: &str) -> Option<&Item> {
        let mut item = self.0.as_item();
        for key in path.split('.') {
            item = item.get(key)?;
        }
        Some(item)
    }

    /// Sets the value at `path`, and makes the tables above it.
    pub fn set(&mut self, path: &str, value: impl Into<Value>) -> anyhow::Result<()> {
        let (table, key) = path.rsplit_once('.').unwrap_or(("", path));
        self.insert(table, key, Item::Value(value.into()))
    }

    /// Like [`Document::set`], but a value of the user's stays.
    pub fn set_if_absent(&mut self, path: &str, value: impl Into<Value>) -> anyhow::Result<()> {
        if self.get(path).is_some() { Ok(()) } else { self.set(path, value) }
    }

    /// Sets `key` in the table at `path`. Unlike the keys of a path, this one may hold dots.
    pub fn insert(&mut self, path: &str, key: &str, item: impl Into<Item>) -> anyhow::Result<()> {
        let table = self
            .table_or_create(path)
            .with_context(|| format!("{path}.{key} cannot be set; make {path} a table"))?;
        table.insert(key, item.into());
        Ok(())
    }

    /// `None` if something on the way is not a table. The empty path is the top level.
    fn table_or_create(&mut self, path: &str) -> Option<&mut dyn TableLike> {
        let mut table: &mut dyn TableLike = self.0.as_table_mut();
        for key in path.split('.').filter(|key| !key.is_empty()) {
            if !table.contains_key(key) {
                let mut new = Table::new();
                // An implicit table gets a `[header]` only if it has values of its own.
                new.set_implicit(true);
                table.insert(key, Item::Table(new));
            }
            table = table.get_mut(key)?.as_table_like_mut()?;
        }
        Some(table)
    }
}

impl fmt::Display for Document {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// A TOML array with each of `items` as a string.
pub fn string_array(items: &[impl ToString]) -> Array {
    items.iter().map(ToString::to_string).collect()
}
