//! Sprig's functions on lists. All but `slice` give a `[]interface {}`, whatever they were given.

use super::arguments::Arguments;
use super::arguments::Parameter::{Any, Int};
use super::convert::to_integer;
use super::function::Function;
use crate::error::{ErrorKind, Result};
use crate::limits::check_size;
use crate::value::{ElementType, Value};

pub const FUNCTIONS: &[Function] = &[
    Function::variadic(&["list", "tuple"], &[Any], |args| Ok(Value::list(args.to_vec()))),
    Function::new(&["first", "mustFirst"], &[Any], |args| {
        Ok(args.list(0)?.first().cloned().unwrap_or(Value::Nil))
    }),
    Function::new(&["last", "mustLast"], &[Any], |args| {
        Ok(args.list(0)?.last().cloned().unwrap_or(Value::Nil))
    }),
    Function::new(&["rest", "mustRest"], &[Any], all_but_first),
    Function::new(&["initial", "mustInitial"], &[Any], all_but_last),
    Function::new(&["reverse", "mustReverse"], &[Any], reverse),
    Function::new(&["append", "push", "mustAppend", "mustPush"], &[Any, Any], append),
    Function::new(&["prepend", "mustPrepend"], &[Any, Any], prepend),
    Function::variadic(&["concat"], &[Any], concat),
    Function::new(&["compact", "mustCompact"], &[Any], compact),
    Function::new(&["has", "mustHas"], &[Any, Any], has),
    Function::variadic(&["without", "mustWithout"], &[Any, Any], without),
    Function::new(&["uniq", "mustUniq"], &[Any], uniq),
    Function::new(&["chunk", "mustChunk"], &[Int, Any], chunk),
    Function::variadic(&["slice", "mustSlice"], &[Any, Any], slice),
];

fn all_but_first(args: &Arguments) -> Result<Value> {
    Ok(Value::list(args.list(0)?.iter().skip(1).cloned()))
}

fn all_but_last(args: &Arguments) -> Result<Value> {
    let mut items = args.list(0)?.to_vec();
    items.pop();
    Ok(Value::list(items))
}

fn reverse(args: &Arguments) -> Result<Value> {
    Ok(Value::list(args.list(0)?.iter().rev().cloned()))
}

fn append(args: &Arguments) -> Result<Value> {
    let mut items = args.list(0)?.to_vec();
    items.push(args[1].clone());
    Ok(Value::list(items))
}

fn prepend(args: &Arguments) -> Result<Value> {
    let mut items = vec![args[1].clone()];
    items.extend_from_slice(args.list(0)?);
    Ok(Value::list(items))
}

fn concat(args: &Arguments) -> Result<Value> {
    let mut items = Vec::new();
    for index in 0..args.len() {
        items.extend_from_slice(args.list(index)?);
    }
    Ok(Value::list(items))
}

/// The items that are not empty.
fn compact(args: &Arguments) -> Result<Value> {
    Ok(Value::list(args.list(0)?.iter().filter(|item| item.is_true()).cloned()))
}

/// `has item list`. Unlike the other functions, it takes nil for an empty list.
fn has(args: &Arguments) -> Result<Value> {
    if args[1].is_nil() {
        return Ok(Value::Bool(false));
    }
    Ok(args.list(1)?.contains(&args[0]).into())
}

fn without(args: &Arguments) -> Result<Value> {
    let items = args.list(0)?;
    let unwanted = &args[1..];
    check_size(items.len(), args.len())?;
    Ok(Value::list(items.iter().filter(|item| !unwanted.contains(item)).cloned()))
}

fn uniq(args: &Arguments) -> Result<Value> {
    let items = args.list(0)?;
    check_size(items.len(), items.len())?;
    let mut unique = Vec::new();
    for item in items {
        if !unique.contains(item) {
            unique.push(item.clone());
        }
    }
    Ok(Value::list(unique))
}

fn chunk(args: &Arguments) -> Result<Value> {
    let Ok(size) = usize::try_from(args.int(0)) else {
        return Err(ErrorKind::Limit.error("what Sprig makes of a negative size is not imitated"));
    };
    if size == 0 {
        return Err(ErrorKind::Data.error("the size must be 1 or more"));
    }
    let chunks = args.list(1)?.chunks(size).map(|chunk| Value::list(chunk.to_vec()));
    Ok(Value::List(chunks.collect(), ElementType::AnyList))
}

/// `slice list start end`, where the bounds may be left out.
fn slice(args: &Arguments) -> Result<Value> {
    let items = args.list(0)?;
    // Sprig returns before it looks at the bounds.
    if items.is_empty() {
        return Ok(Value::Nil);
    }
    // A negative bound wraps to a huge one, which is out of range as it should be.
    let start = args.get(1).map_or(0, |bound| to_integer(bound) as usize);
    let end = args.get(2).map_or(items.len(), |bound| to_integer(bound) as usize);
    if let Value::List(_, element_type) = args[0]
        && let Some(part) = items.get(start..end)
    {
        return Ok(Value::List(part.into(), element_type));
    }
    Err(ErrorKind::Data.error(format!("the bounds are out of range for {} items", items.len())))
}
