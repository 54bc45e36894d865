//! Strategic-merge patches, by Talos's rules.

use anyhow::{Context, bail, ensure};

use super::deletion;
use super::document::DocumentId;
use super::schema::FieldPath;
use super::tree::Tree;

/// Applies each of `patches` to its document, or adds it.
pub fn apply(documents: &mut Vec<Tree>, patches: &[Tree]) -> anyhow::Result<()> {
    for patch in patches {
        apply_one(documents, patch)?;
    }
    Ok(())
}

fn apply_one(documents: &mut Vec<Tree>, patch: &Tree) -> anyhow::Result<()> {
    let is_json_operation = patch.get("op").is_some() && patch.get("path").is_some();
    ensure!(!is_json_operation, "a JSON 6902 operation must be in a list; put [ and ] around it");

    let id = DocumentId::of(patch);
    let index = documents.iter().position(|document| DocumentId::of(document) == id);
    if deletion::is_deletion(patch)? {
        let index = index.with_context(|| format!("cannot delete {id}: there is none"))?;
        documents.remove(index);
        return Ok(());
    }

    let path = FieldPath::root(patch.text_at("kind"));
    let mut additions = patch.clone();
    deletion::apply(index.map(|index| &mut documents[index]), &mut additions, &path)?;
    match index {
        Some(index) => merge(&mut documents[index], additions, &path)?,
        None if id == DocumentId::Main => documents.insert(0, additions),
        None => documents.push(additions),
    }
    Ok(())
}

/// Merges `patch` into `base`, which is the config's value at `path`.
fn merge(base: &mut Tree, patch: Tree, path: &FieldPath) -> anyhow::Result<()> {
    if is_zero_value(&patch, base, path) {
        return Ok(());
    }
    if base.is_null() || path.is_replaced_whole() || (base.is_scalar() && patch.is_scalar()) {
        *base = patch;
        return Ok(());
    }
    match (base, patch) {
        (Tree::Map(base), Tree::Map(patch)) => merge_maps(base, patch, path),
        (Tree::List(base), Tree::List(patch)) => merge_lists(base, patch, path),
        _ => bail!("{path} is of another type in the patch than in the config"),
    }
}

fn merge_maps(
    base: &mut Vec<(String, Tree)>,
    patch: Vec<(String, Tree)>,
    path: &FieldPath,
) -> anyhow::Result<()> {
    for (key, value) in patch {
        match base.iter_mut().find(|(base_key, _)| *base_key == key) {
            Some((_, base_value)) => merge(base_value, value, &path.join(&key))?,
            None => base.push((key, value)),
        }
    }
    Ok(())
}

fn merge_lists(base: &mut Vec<Tree>, patch: Vec<Tree>, path: &FieldPath) -> anyhow::Result<()> {
    for item in patch {
        match position_of_counterpart(base, &item, path) {
            Some(index) => merge(&mut base[index], item, path)?,
            None => base.push(item),
        }
    }
    Ok(())
}

/// The item of `base` that has the same merge key as the patch's `item`.
fn position_of_counterpart(base: &[Tree], item: &Tree, path: &FieldPath) -> Option<usize> {
    let key = path.merge_keys().iter().find(|key| item.get(key).is_some())?;
    let value = item.get(key)?;
    base.iter().position(|candidate| candidate.has_field(key, value))
}

/// Whether `patch` is Go's zero value for its field. Talos cannot tell that from an unset field, so
/// it changes nothing.
fn is_zero_value(patch: &Tree, base: &Tree, path: &FieldPath) -> bool {
    match patch {
        Tree::Text(text) => text.is_empty(),
        // In a field that is a string, "0" is a value like any other. The field's type is not
        // known here, so it is judged by what the config has in it.
        Tree::Plain(text) if text == "0" || text == "0s" => {
            is_number_or_duration(base) && !path.is_within_string_map()
        }
        Tree::Plain(_) => patch.is_null(),
        Tree::List(_) | Tree::Map(_) => patch.is_empty_collection() && path.ignores_empty_value(),
    }
}

fn is_number_or_duration(value: &Tree) -> bool {
    let Tree::Plain(text) = value else { return false };
    text.starts_with(|c: char| c.is_ascii_digit() || c == '-')
}
