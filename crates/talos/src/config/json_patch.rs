//! JSON 6902 patches, with talosctl's two liberties: negative positions count from the end, and
//! `replace` may add a key. The json-patch crate has neither, and would respell scalars.

use anyhow::{Context, bail, ensure};

use super::tree::Tree;

/// Each `copy` can double the document, so a short patch could fill the memory.
const MAX_COPIED_BYTES: usize = 16 << 20;
/// Trees are walked by recursion. This is also the limit of the YAML reader.
const MAX_DEPTH: usize = 128;

/// What happens to the item at a position in a list when a value is put there.
#[derive(Clone, Copy)]
enum Placement {
    /// It moves up by one.
    Insert,
    Overwrite,
}

/// Carries out `operations` in their order.
pub fn apply(document: &mut Tree, operations: &[Tree]) -> anyhow::Result<()> {
    let mut copied_bytes = 0;
    for (index, operation) in operations.iter().enumerate() {
        let op = operation.text_at("op").unwrap_or_default();
        let path = operation.text_at("path").unwrap_or_default();
        perform(document, operation, &mut copied_bytes)
            .with_context(|| format!("operation {} ({op} {path})", index + 1))?;
    }
    Ok(())
}

fn perform(document: &mut Tree, operation: &Tree, copied_bytes: &mut usize) -> anyhow::Result<()> {
    let path = pointer(operation, "path")?;
    let from = || pointer(operation, "from");
    let value = || operation.get("value").cloned().context("it needs a value");
    match operation.text_at("op").unwrap_or_default() {
        "add" => put(document, &path, value()?, Placement::Insert),
        "replace" => put(document, &path, value()?, Placement::Overwrite),
        "remove" => remove(document, &path).map(drop),
        "move" => {
            let moved = remove(document, &from()?)?;
            put(document, &path, moved, Placement::Insert)
        }
        "copy" => {
            let copy = find(document, &from()?)?.clone();
            *copied_bytes += copy.to_yaml().len();
            ensure!(*copied_bytes <= MAX_COPIED_BYTES, "the copies come to more than 16 MiB");
            put(document, &path, copy, Placement::Insert)
        }
        "test" => {
            let found = find(document, &path)?;
            ensure!(found.is_equivalent_to(&value()?), "the config has a different value there");
            Ok(())
        }
        _ => bail!("op must be add, remove, replace, move, copy or test"),
    }
}

/// The steps of the JSON pointer in one of an operation's fields. Each is a key or a position.
fn pointer(operation: &Tree, field: &str) -> anyhow::Result<Vec<String>> {
    let steps = operation.text_at(field).and_then(|text| text.strip_prefix('/'));
    let steps = steps.with_context(|| format!("it needs a {field} that starts with /"))?;
    // RFC 6901 sets this order, so that `~01` is `~1` and not `/`.
    let unescape = |step: &str| step.replace("~1", "/").replace("~0", "~");
    Ok(steps.split('/').map(unescape).collect())
}

/// The index that `step` names among `count` positions.
fn index_in_list(step: &str, count: usize) -> anyhow::Result<usize> {
    let number: isize =
        step.parse().with_context(|| format!("{step:?} is not a position in a list"))?;
    let index = if number < 0 { count.checked_add_signed(number) } else { number.try_into().ok() };
    index.filter(|index| *index < count).with_context(|| format!("the list has no position {step}"))
}

fn find<'a>(document: &'a mut Tree, path: &[String]) -> anyhow::Result<&'a mut Tree> {
    let mut current = document;
    for step in path {
        current = match current {
            Tree::List(items) => {
                let index = index_in_list(step, items.len())?;
                &mut items[index]
            }
            other => other.get_mut(step).with_context(|| format!("there is no {step:?}"))?,
        };
    }
    Ok(current)
}

/// How many levels of values there are below `tree`.
fn height(tree: &Tree) -> usize {
    let tallest_child = match tree {
        Tree::List(items) => items.iter().map(height).max(),
        _ => tree.pairs().iter().map(|(_, value)| height(value)).max(),
    };
    tallest_child.map_or(0, |height| height + 1)
}

fn put(
    document: &mut Tree,
    path: &[String],
    value: Tree,
    placement: Placement,
) -> anyhow::Result<()> {
    ensure!(
        path.len() + height(&value) <= MAX_DEPTH,
        "the result is nested more than {MAX_DEPTH} levels deep"
    );
    let (last, parent_path) = path.split_last().context("the path is empty")?;
    match find(document, parent_path)? {
        Tree::List(items) => put_in_list(items, last, value, placement)?,
        Tree::Map(pairs) => match pairs.iter_mut().find(|(key, _)| key == last) {
            Some((_, existing)) => *existing = value,
            None => pairs.push((last.clone(), value)),
        },
        _ => bail!("{last:?} cannot be put inside a value that is neither a map nor a list"),
    }
    Ok(())
}

fn put_in_list(
    items: &mut Vec<Tree>,
    step: &str,
    value: Tree,
    placement: Placement,
) -> anyhow::Result<()> {
    match placement {
        Placement::Insert if step == "-" => items.push(value),
        Placement::Insert => {
            // There is one more place to insert at than there are items.
            let index = index_in_list(step, items.len() + 1)?;
            items.insert(index, value);
        }
        Placement::Overwrite => {
            let index = index_in_list(step, items.len())?;
            items[index] = value;
        }
    }
    Ok(())
}

/// Takes the value at `path` out of the document.
fn remove(document: &mut Tree, path: &[String]) -> anyhow::Result<Tree> {
    let (last, parent_path) = path.split_last().context("the path is empty")?;
    let missing = || format!("there is no {last:?}");
    match find(document, parent_path)? {
        Tree::List(items) => {
            let index = index_in_list(last, items.len())?;
            Ok(items.remove(index))
        }
        Tree::Map(pairs) => {
            let index = pairs.iter().position(|(key, _)| key == last).with_context(missing)?;
            let (_key, value) = pairs.remove(index);
            Ok(value)
        }
        _ => bail!(missing()),
    }
}
