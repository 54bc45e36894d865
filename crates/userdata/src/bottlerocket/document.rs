//! TOML that keeps its comments and layout while values are added.

use std::fmt;

use anyhow::Context;
use toml_edit::{Array, DocumentMut, Item, Table, TableLike, Value};

/// Paths are keys joined by dots.
#[derive(Default)]
pub struct Document(DocumentMut);

impl Document {
    /// The error gives the line and not its text, which may be secret.
    pub fn parse(text: &str) -> Result<Self, String> {
        text.parse().map(Self).map_err(|error: toml_edit::TomlError| {
            let before = text.get(..error.span().map_or(0, |span| span.start)).unwrap_or_default();
            format!("line {}: {}", before.split('\n').count(), error.message().replace('\n', ", "))
        })
    }

    pub fn get(&self, path: &str) -> Option<&Item> {
        path.split('.').try_fold(self.0.as_item(), |item, key| item.get(key))
    }

    /// The table at `path`, made if need be.
    fn table(&mut self, path: &str) -> Option<&mut dyn TableLike> {
        let mut table: &mut dyn TableLike = self.0.as_table_mut();
        for key in path.split('.').filter(|key| !key.is_empty()) {
            if !table.contains_key(key) {
                let mut new = Table::new();
                new.set_implicit(true);
                table.insert(key, Item::Table(new));
            }
            table = table.get_mut(key)?.as_table_like_mut()?;
        }
        Some(table)
    }

    /// Sets `key`, which may hold dots, in the table at `path`.
    pub fn insert(&mut self, path: &str, key: &str, item: impl Into<Item>) -> anyhow::Result<()> {
        let table = self.table(path);
        table
            .with_context(|| format!("{path}.{key} cannot be set; make {path} a table"))?
            .insert(key, item.into());
        Ok(())
    }

    pub fn set(&mut self, path: &str, value: impl Into<Value>) -> anyhow::Result<()> {
        let (table, key) = path.rsplit_once('.').unwrap_or(("", path));
        self.insert(table, key, Item::Value(value.into()))
    }

    pub fn set_default(&mut self, path: &str, value: impl Into<Value>) -> anyhow::Result<()> {
        if self.get(path).is_some() { Ok(()) } else { self.set(path, value) }
    }
}

impl fmt::Display for Document {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// An array of strings.
pub fn list(items: &[impl ToString]) -> Array {
    items.iter().map(ToString::to_string).collect()
}
