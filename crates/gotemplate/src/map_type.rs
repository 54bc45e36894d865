//! What is known about a map beyond its entries.

use std::fmt::Debug;

use crate::error::{ErrorKind, TemplateError};

/// A map's Go type, and what is known of the keys that it could have.
#[derive(Clone, Copy, Debug, Default)]
pub enum MapType {
    /// A `map[string]interface {}` that may have any key.
    #[default]
    Any,
    /// A `map[string]string`.
    Strings,
    /// A `map[string]interface {}` whose keys the host can explain.
    Described(&'static dyn MapSchema),
}

/// The host's knowledge of a map's keys, which tells a misspelt key from one that is not set.
pub trait MapSchema: Debug {
    /// The type of the maps that are found under `key`.
    fn child(&self, _key: &str) -> MapType {
        MapType::Any
    }

    /// The error for reading `path` from the map `owner`, which lacks the first key of that path.
    /// `None` means that the key is possible and merely not set.
    fn missing_key(&self, owner: &str, path: &[&str]) -> Option<TemplateError>;
}

impl MapType {
    /// The type of the maps that are found under `key`.
    pub(crate) fn child(self, key: &str) -> Self {
        match self {
            Self::Described(schema) => schema.child(key),
            Self::Any | Self::Strings => Self::Any,
        }
    }

    /// The error for reading `path` from the map `owner`, which lacks the first key of that path.
    pub(crate) fn missing_key(self, owner: &str, path: &[&str]) -> TemplateError {
        if let Self::Described(schema) = self
            && let Some(error) = schema.missing_key(owner, path)
        {
            return error;
        }
        let key = path[0];
        ErrorKind::Data.error(format!(
            "{owner} has no .{key} on this machine; set it, or read it with dig or get, since \
             `| default` comes too late"
        ))
    }
}
