//! JSON 6902 patches, with talosctl's two liberties: negative positions count from the end, and
//! `replace` may add a key. The json-patch crate has neither, and would respell scalars.

use anyhow::{Context, bail, ensure};

use super::Tree;

/// Each `copy` can double the document.
const MAX_COPIED: usize = 16 << 20;

pub fn apply(document: &mut Tree, operations: &[Tree]) -> anyhow::Result<()> {
    let mut copied = 0;
    for (index, operation) in operations.iter().enumerate() {
        let [name, path] = ["op", "path"].map(|key| operation.text_at(key).unwrap_or_default());
        perform(document, name, operation, &mut copied)
            .with_context(|| format!("operation {} ({name} {path})", index + 1))?;
    }
    Ok(())
}

fn perform(
    document: &mut Tree,
    name: &str,
    operation: &Tree,
    copied: &mut usize,
) -> anyhow::Result<()> {
    let pointer = |key: &str| {
        let text = operation.text_at(key).and_then(|text| text.strip_prefix('/'));
        let text = text.with_context(|| format!("it needs a {key} that starts with /"))?;
        let steps = text.split('/').map(|step| step.replace("~1", "/").replace("~0", "~"));
        anyhow::Ok(steps.collect::<Vec<_>>())
    };
    let value = || operation.get("value").cloned().context("it needs a value");
    let path = pointer("path")?;
    match name {
        "add" => put(document, &path, value()?, true),
        "replace" => put(document, &path, value()?, false),
        "remove" => take(document, &path).map(drop),
        "move" => {
            let moved = take(document, &pointer("from")?)?;
            put(document, &path, moved, true)
        }
        "copy" => {
            let copy = find(document, &pointer("from")?)?.clone();
            *copied += copy.to_yaml().len();
            ensure!(*copied <= MAX_COPIED, "the copies come to more than 16 MiB");
            put(document, &path, copy, true)
        }
        "test" => {
            ensure!(find(document, &path)?.is_like(&value()?), "the value is another");
            Ok(())
        }
        _ => bail!("op must be add, remove, replace, move, copy or test"),
    }
}

/// A position among `count`.
fn position(step: &str, count: usize) -> anyhow::Result<usize> {
    let number: isize =
        step.parse().with_context(|| format!("{step:?} is no position in a list"))?;
    let index =
        if number < 0 { count.checked_add_signed(number) } else { Some(number.unsigned_abs()) };
    index.filter(|index| *index < count).with_context(|| format!("the list has no position {step}"))
}

fn find<'a>(tree: &'a mut Tree, path: &[String]) -> anyhow::Result<&'a mut Tree> {
    path.iter().try_fold(tree, |tree, step| match tree {
        Tree::List(items) => position(step, items.len()).map(|index| &mut items[index]),
        _ => tree.get_mut(step).with_context(|| format!("there is no {step:?} to go into")),
    })
}

fn height(tree: &Tree) -> usize {
    let below = match tree {
        Tree::List(items) => items.iter().map(height).max(),
        _ => tree.pairs().iter().map(|(_, value)| height(value)).max(),
    };
    below.map_or(0, |below| below + 1)
}

fn put(document: &mut Tree, path: &[String], value: Tree, inserts: bool) -> anyhow::Result<()> {
    ensure!(path.len() + height(&value) <= 128, "the result is nested more than 128 levels deep");
    let (last, parent) = path.split_last().context("the path is empty")?;
    match find(document, parent)? {
        Tree::List(items) if inserts && last == "-" => items.push(value),
        Tree::List(items) if inserts => items.insert(position(last, items.len() + 1)?, value),
        Tree::List(items) => {
            let index = position(last, items.len())?;
            items[index] = value;
        }
        Tree::Map(pairs) => match pairs.iter_mut().find(|(key, _)| key == last) {
            Some((_, own)) => *own = value,
            None => pairs.push((last.clone(), value)),
        },
        _ => bail!("{last:?} would be inside a single value"),
    }
    Ok(())
}

fn take(document: &mut Tree, path: &[String]) -> anyhow::Result<Tree> {
    let (last, parent) = path.split_last().context("the path is empty")?;
    let missing = || format!("there is no {last:?}");
    match find(document, parent)? {
        Tree::List(items) => Ok(items.remove(position(last, items.len())?)),
        Tree::Map(pairs) => {
            Ok(pairs.remove(pairs.iter().position(|(key, _)| key == last).with_context(missing)?).1)
        }
        _ => bail!(missing()),
    }
}
