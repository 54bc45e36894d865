//! `$patch: delete` in a strategic-merge patch.
//!
//! As in Talos, deletions come first. They are taken out of the patch, and what is left is merged.

use anyhow::{bail, ensure};

use super::schema::FieldPath;
use super::tree::Tree;

const DIRECTIVE: &str = "$patch";

/// Whether `patch` is a map that asks for its counterpart to be deleted.
pub fn is_deletion(patch: &Tree) -> anyhow::Result<bool> {
    let Some(directive) = patch.get(DIRECTIVE) else { return Ok(false) };
    ensure!(directive.text() == Some("delete"), "Talos knows only `$patch: delete`");
    Ok(true)
}

/// Carries out the deletions in `patch`, takes them out of it, and says whether there were any.
/// `base` is the config's value at `path`, if it has one.
pub fn apply(base: Option<&mut Tree>, patch: &mut Tree, path: &FieldPath) -> anyhow::Result<bool> {
    match patch {
        Tree::Map(pairs) => apply_in_map(base, pairs, path),
        Tree::List(items) => apply_in_list(base, items, path),
        Tree::Plain(_) | Tree::Text(_) => Ok(false),
    }
}

fn apply_in_map(
    mut base: Option<&mut Tree>,
    patch_pairs: &mut Vec<(String, Tree)>,
    path: &FieldPath,
) -> anyhow::Result<bool> {
    let mut has_deleted = false;
    // Each pair is taken out, and put back if it has something to merge.
    for (key, mut value) in std::mem::take(patch_pairs) {
        if is_deletion(&value)? {
            delete_key(base.as_deref_mut(), &key, path)?;
            has_deleted = true;
            continue;
        }
        let base_value = base.as_deref_mut().and_then(|base| base.get_mut(&key));
        let has_deleted_below = apply(base_value, &mut value, &path.join(&key))?;
        has_deleted |= has_deleted_below;
        let held_only_deletions = has_deleted_below && value.is_empty_collection();
        if !held_only_deletions {
            patch_pairs.push((key, value));
        }
    }
    Ok(has_deleted)
}

fn delete_key(map: Option<&mut Tree>, key: &str, path: &FieldPath) -> anyhow::Result<()> {
    if let Some(Tree::Map(pairs)) = map {
        // A structure has all of its fields, even those that are not written.
        let exists = !path.is_string_map() || pairs.iter().any(|(other, _)| other == key);
        if exists {
            pairs.retain(|(other, _)| other != key);
            return Ok(());
        }
    }
    bail!("cannot delete {}: there is none", path.join(key));
}

fn apply_in_list(
    mut base: Option<&mut Tree>,
    patch_items: &mut Vec<Tree>,
    path: &FieldPath,
) -> anyhow::Result<bool> {
    let mut has_deleted = false;
    for item in std::mem::take(patch_items) {
        if is_deletion(&item)? {
            delete_item(base.as_deref_mut(), &item, path)?;
            has_deleted = true;
            continue;
        }
        ensure!(
            !has_directive(&item),
            "Talos cannot delete inside an item of {path}; delete the item and add it anew"
        );
        patch_items.push(item);
    }
    Ok(has_deleted)
}

/// Deletes the first item that `selector` matches.
fn delete_item(list: Option<&mut Tree>, selector: &Tree, path: &FieldPath) -> anyhow::Result<()> {
    if let Some(Tree::List(items)) = list
        && let Some(index) = items.iter().position(|item| is_selected(item, selector))
    {
        items.remove(index);
        return Ok(());
    }
    bail!("cannot delete from {path}: no item matches");
}

/// Whether `item` has all the fields that stand beside the directive. There must be at least one.
fn is_selected(item: &Tree, selector: &Tree) -> bool {
    let fields: Vec<_> = selector.pairs().iter().filter(|(key, _)| key != DIRECTIVE).collect();
    !fields.is_empty() && fields.iter().all(|(key, value)| item.has_field(key, value))
}

fn has_directive(tree: &Tree) -> bool {
    match tree {
        Tree::List(items) => items.iter().any(has_directive),
        _ => tree.pairs().iter().any(|(key, value)| key == DIRECTIVE || has_directive(value)),
    }
}
