//! Sprig's functions on maps. Where Go's order is random, here it is sorted.

use super::arguments::Arguments;
use super::arguments::Parameter::{Any, Map, Text};
use super::function::Function;
use crate::error::{ErrorKind, Result};
use crate::limits::MAX_VALUE_DEPTH;
use crate::map_type::MapType;
use crate::value::{Dict, Value};

const MAX_MERGED_ENTRIES: usize = 1 << 20;

pub const FUNCTIONS: &[Function] = &[
    Function::variadic(&["dict"], &[Any], dict),
    Function::new(&["get"], &[Map, Text], |args| {
        Ok(args.dict(0).get(args.text(1)).unwrap_or("".into()))
    }),
    Function::new(&["hasKey"], &[Map, Text], |args| {
        Ok(args.dict(0).get(args.text(1)).is_some().into())
    }),
    Function::new(&["set"], &[Map, Text, Any], set),
    Function::new(&["unset"], &[Map, Text], unset),
    Function::variadic(&["pluck"], &[Text, Map], pluck),
    Function::variadic(&["keys"], &[Map], keys),
    Function::new(&["values"], &[Map], values),
    Function::variadic(&["pick"], &[Map, Text], pick),
    Function::variadic(&["omit"], &[Map, Text], omit),
    Function::variadic(&["merge", "mustMerge"], &[Map, Map], |args| {
        merge_all(args, OnConflict::KeepTarget)
    }),
    Function::variadic(&["mergeOverwrite", "mustMergeOverwrite"], &[Map, Map], |args| {
        merge_all(args, OnConflict::Overwrite)
    }),
    Function::new(&["deepCopy", "mustDeepCopy"], &[Any], deep_copy),
    Function::variadic(&["dig"], &[Any, Any, Any, Any], dig),
];

/// Whether the function changes the map that it is given.
pub fn mutates_its_argument(name: &str) -> bool {
    matches!(
        name,
        "set" | "unset" | "merge" | "mustMerge" | "mergeOverwrite" | "mustMergeOverwrite"
    )
}

/// A map of alternating keys and values. A last key without a value gets the empty string.
fn dict(args: &Arguments) -> Result<Value> {
    let entries = args.chunks(2).map(|pair| {
        let value = pair.get(1).cloned().unwrap_or("".into());
        (pair[0].to_string(), value)
    });
    Ok(Value::map(entries, MapType::Any))
}

fn set(args: &Arguments) -> Result<Value> {
    args.dict(0).set(args.text(1), args[2].clone());
    Ok(args[0].clone())
}

fn unset(args: &Arguments) -> Result<Value> {
    args.dict(0).entries.borrow_mut().remove(args.text(1));
    Ok(args[0].clone())
}

/// The values of one key in all the maps that have it.
fn pluck(args: &Arguments) -> Result<Value> {
    let key = args.text(0);
    let dicts = (1..args.len()).map(|index| args.dict(index));
    Ok(Value::list(dicts.filter_map(|dict| dict.get(key))))
}

fn keys(args: &Arguments) -> Result<Value> {
    let pairs = (0..args.len()).flat_map(|index| args.dict(index).pairs());
    Ok(Value::strings(pairs.map(|(key, _)| key)))
}

fn values(args: &Arguments) -> Result<Value> {
    let pairs = args.dict(0).pairs();
    Ok(Value::list(pairs.into_iter().map(|(_, value)| value)))
}

/// A new map with only the given keys.
fn pick(args: &Arguments) -> Result<Value> {
    let dict = args.dict(0);
    let keys = (1..args.len()).map(|index| args.text(index));
    let entries = keys.filter_map(|key| Some((key, dict.get(key)?)));
    Ok(Value::map(entries, MapType::Any))
}

/// A new map without the given keys.
fn omit(args: &Arguments) -> Result<Value> {
    let mut entries = args.dict(0).entries.borrow().clone();
    for index in 1..args.len() {
        entries.remove(args.text(index));
    }
    Ok(Value::map(entries, MapType::Any))
}

fn deep_copy(args: &Arguments) -> Result<Value> {
    if args[0].is_nil() {
        return Err(ErrorKind::Data.error("the value is not set"));
    }
    Ok(copy_with_new_maps(&args[0]))
}

/// Only maps can be changed, so all else may stay shared.
fn copy_with_new_maps(value: &Value) -> Value {
    match value {
        Value::List(items, element_type) => {
            Value::List(items.iter().map(copy_with_new_maps).collect(), *element_type)
        }
        Value::Map(dict) => {
            let pairs = dict.pairs().into_iter();
            Value::map(pairs.map(|(key, value)| (key, copy_with_new_maps(&value))), dict.map_type)
        }
        other => other.clone(),
    }
}

/// `dig "a" "b" default map` is `map.a.b`, or `default` if a key is missing.
fn dig(args: &Arguments) -> Result<Value> {
    let keys = &args[..args.len() - 2];
    let default = &args[args.len() - 2];
    let mut value = args[args.len() - 1].clone();
    for key in keys {
        let (Value::Map(dict), Value::Text(key)) = (&value, key) else {
            return Err(
                ErrorKind::Syntax.error("wants strings as keys, and a dict at each of them")
            );
        };
        let Some(inner) = dict.get(key) else { return Ok(default.clone()) };
        value = inner;
    }
    Ok(value)
}

/// What a merge does with a key that both maps have, unless both hold a map there.
#[derive(Clone, Copy, PartialEq)]
enum OnConflict {
    /// The target's value stays, unless it is empty.
    KeepTarget,
    Overwrite,
}

/// Merges all further maps into the first, in place.
fn merge_all(args: &Arguments, on_conflict: OnConflict) -> Result<Value> {
    let target = args.dict(0);
    for index in 1..args.len() {
        let mut merger = Merger { on_conflict, entries_seen: 0 };
        merger.merge(&target, &args.dict(index), 0)?;
    }
    Ok(args[0].clone())
}

struct Merger {
    on_conflict: OnConflict,
    /// Merging maps that share parts can tie them into a cycle on the way, so the work is bounded.
    entries_seen: usize,
}

impl Merger {
    fn merge(&mut self, target: &Dict, source: &Dict, depth: usize) -> Result<()> {
        for (key, new) in source.pairs() {
            self.entries_seen += 1;
            if depth > MAX_VALUE_DEPTH || self.entries_seen > MAX_MERGED_ENTRIES {
                return Err(ErrorKind::Exhausted.error("the maps hold each other"));
            }
            let old = target.get(&key);
            if let (Some(Value::Map(old)), Value::Map(new)) = (&old, &new) {
                self.merge(old, new, depth + 1)?;
                continue;
            }
            let fills_a_gap = !new.is_nil() && old.is_none_or(|old| !old.is_true());
            if fills_a_gap || self.on_conflict == OnConflict::Overwrite {
                target.set(&key, new);
            }
        }
        Ok(())
    }
}
