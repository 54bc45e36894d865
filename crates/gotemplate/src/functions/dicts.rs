//! Sprig's functions on maps. Where Go's order is random, here it is sorted.

use std::rc::Rc;

use super::{Arguments, Function, refuse};
use crate::MapType;
use crate::{Dict, ErrorKind, Result, Value};

pub const FUNCTIONS: &[Function] = &[
    ("dict", "a*", |a| {
        let pair =
            |pair: &[Value]| (pair[0].to_string(), pair.get(1).cloned().unwrap_or("".into()));
        Ok(Value::map(a.chunks(2).map(pair), MapType::Any))
    }),
    ("get", "ms", |a| Ok(a.dict(0).get(a.text(1)).unwrap_or("".into()))),
    ("hasKey", "ms", |a| Ok(a.dict(0).get(a.text(1)).is_some().into())),
    ("set", "msa", |a| {
        a.dict(0).set(a.text(1), a[2].clone());
        Ok(a[0].clone())
    }),
    ("unset", "ms", |a| {
        a.dict(0).entries.borrow_mut().remove(a.text(1));
        Ok(a[0].clone())
    }),
    ("pluck", "sm*", |a| Ok(Value::list((1..a.len()).filter_map(|it| a.dict(it).get(a.text(0)))))),
    ("keys", "m*", |a| {
        Ok(Value::texts((0..a.len()).flat_map(|it| a.dict(it).pairs()).map(|(key, _)| key)))
    }),
    ("values", "m", |a| Ok(Value::list(a.dict(0).pairs().into_iter().map(|(_, value)| value)))),
    ("pick", "ms*", |a| {
        let found = (1..a.len()).filter_map(|it| Some((a.text(it), a.dict(0).get(a.text(it))?)));
        Ok(Value::map(found, MapType::Any))
    }),
    ("omit", "ms*", |a| {
        let mut entries = a.dict(0).entries.borrow().clone();
        (1..a.len()).for_each(|it| drop(entries.remove(a.text(it))));
        Ok(Value::map(entries, MapType::Any))
    }),
    ("merge mustMerge", "mm*", |a| merge_all(a, false)),
    ("mergeOverwrite mustMergeOverwrite", "mm*", |a| merge_all(a, true)),
    ("deepCopy mustDeepCopy", "a", |a| {
        if a[0] == Value::Nil { refuse("the value is not set") } else { Ok(copy(&a[0])) }
    }),
    ("dig", "aaaa*", |a| {
        let (keys, default) = (&a[..a.len() - 2], &a[a.len() - 2]);
        let mut value = a[a.len() - 1].clone();
        for key in keys {
            let (Value::Map(dict), Value::Text(key)) = (&value, key) else {
                return Err(
                    ErrorKind::Syntax.because("wants strings as keys, and a dict at each of them")
                );
            };
            let Some(inner) = dict.get(key) else { return Ok(default.clone()) };
            value = inner;
        }
        Ok(value)
    }),
];

fn copy(value: &Value) -> Value {
    match value {
        Value::List(items, item) => Value::List(items.iter().map(copy).collect(), item),
        Value::Map(dict) => {
            Value::map(dict.pairs().into_iter().map(|(key, it)| (key, copy(&it))), dict.shape)
        }
        other => other.clone(),
    }
}

fn merge_all(maps: &Arguments, overwrites: bool) -> Result<Value> {
    for source in 1..maps.len() {
        merge(&maps.dict(0), &maps.dict(source), overwrites, &mut 0, 0)?;
    }
    Ok(maps[0].clone())
}

/// Counts its `steps`, because merging maps that share parts can tie them into a cycle.
fn merge(
    target: &Rc<Dict>,
    source: &Dict,
    overwrites: bool,
    steps: &mut usize,
    depth: usize,
) -> Result<()> {
    for (key, new) in source.pairs() {
        *steps += 1;
        if depth > 128 || *steps > 1 << 20 {
            return Err(ErrorKind::Exhausted.because("the maps hold each other"));
        }
        match (target.get(&key), &new) {
            (Some(Value::Map(old)), Value::Map(new)) => {
                merge(&old, new, overwrites, steps, depth + 1)?
            }
            (_, Value::Nil) if !overwrites => {}
            (Some(old), _) if old.is_true() && !overwrites => {}
            _ => target.set(&key, new),
        }
    }
    Ok(())
}
