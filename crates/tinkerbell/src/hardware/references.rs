//! Finding the objects that a Hardware names in `spec.references`.

use serde_json::{Map, Value as Json};
use tinplate_yaml::{LineError, Node};

use super::api_server::stored_object;
use crate::resource::{pairs_at, text_at};

/// Each is a copy of its object, so a small file could otherwise fill the memory.
const MAX_REFERENCES: usize = 64;

/// A map from each reference's name to its object among `resources`.
///
/// One whose object is missing is left out, and fails only a template that reads it.
pub fn resolve(hardware: &Node, resources: &[Node]) -> Result<Json, LineError> {
    let mut objects = Map::new();
    for (name, reference) in pairs_at(hardware, "spec.references") {
        if let Some(object) = resources.iter().find(|object| refers_to(reference, object)) {
            objects.insert(name.clone(), stored_object(object));
        }
        if objects.len() > MAX_REFERENCES {
            return Err(reference.error(format!("there are more than {MAX_REFERENCES} references")));
        }
    }
    Ok(objects.into())
}

/// Whether `object` is what an entry of `spec.references` names.
fn refers_to(reference: &Node, object: &Node) -> bool {
    let wanted = |key| text_at(reference, key).unwrap_or_default();
    let kind = text_at(object, "kind").unwrap_or_default();
    // An object without a namespace gets the one that it is applied to, which may be any.
    let namespace = text_at(object, "metadata.namespace");
    text_at(object, "metadata.name") == Some(wanted("name"))
        && namespace.is_none_or(|namespace| namespace == wanted("namespace"))
        && is_resource_name_of(wanted("resource"), kind)
        && api_group(object) == wanted("group")
}

/// Whether `resource`, such as `secrets`, can be the API's name for objects of `kind`. Only a
/// cluster knows the real plural, so the usual ones are tried.
fn is_resource_name_of(resource: &str, kind: &str) -> bool {
    let singular = kind.to_lowercase();
    let names = [
        format!("{singular}s"),
        format!("{singular}es"),
        format!("{}ies", singular.trim_end_matches('y')),
        singular,
    ];
    names.contains(&resource.to_lowercase())
}

/// What is before the slash in `apiVersion`. The core group has no slash, and its name is empty.
fn api_group(object: &Node) -> &str {
    let api_version = text_at(object, "apiVersion").unwrap_or_default();
    api_version.split_once('/').map_or("", |(group, _version)| group)
}
