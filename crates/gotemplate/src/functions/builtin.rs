//! Go's own functions, except `slice`, which Sprig replaces.

use std::cmp::Ordering;
use std::rc::Rc;

use super::arguments::Arguments;
use super::arguments::Parameter::{Any, Text};
use super::function::Function;
use crate::error::{ErrorKind, Result};
use crate::format::{is_printable, sprint, sprintf};
use crate::value::Value;

pub const FUNCTIONS: &[Function] = &[
    // The executor has returned any earlier argument that decides the result, which leaves the last.
    Function::variadic(&["and", "or"], &[Any, Any], |args| Ok(args[args.len() - 1].clone())),
    Function::new(&["not"], &[Any], |args| Ok(Value::Bool(!args[0].is_true()))),
    Function::variadic(&["eq"], &[Any, Any, Any], equals_any),
    Function::new(&["ne"], &[Any, Any], |args| Ok(Value::Bool(!equal(&args[0], &args[1])?))),
    Function::new(&["lt"], &[Any, Any], |args| Ok(compare(&args[0], &args[1])?.is_lt().into())),
    Function::new(&["le"], &[Any, Any], |args| Ok(compare(&args[0], &args[1])?.is_le().into())),
    Function::new(&["gt"], &[Any, Any], |args| Ok(compare(&args[0], &args[1])?.is_gt().into())),
    Function::new(&["ge"], &[Any, Any], |args| Ok(compare(&args[0], &args[1])?.is_ge().into())),
    Function::variadic(&["index"], &[Any, Any], index),
    Function::new(&["len"], &[Any], len),
    Function::variadic(&["call"], &[Any, Any], |_| {
        Err(ErrorKind::Syntax.error("no value in a template is a function"))
    }),
    Function::variadic(&["print"], &[Any], |args| Ok(sprint(args).into())),
    Function::variadic(&["printf"], &[Text, Any], |args| {
        Ok(sprintf(args.text(0), &args[1..])?.into())
    }),
    Function::variadic(&["println"], &[Any], println),
    Function::variadic(&["html"], &[Any], |args| Ok(print_escaped(args, escape_html))),
    Function::variadic(&["js"], &[Any], |args| Ok(print_escaped(args, escape_js))),
    Function::variadic(&["urlquery"], &[Any], |args| Ok(print_escaped(args, escape_url_query))),
];

/// Whether the first argument equals any of the others. Those after a match are not compared.
fn equals_any(args: &Arguments) -> Result<Value> {
    for other in &args[1..] {
        if equal(&args[0], other)? {
            return Ok(Value::Bool(true));
        }
    }
    Ok(Value::Bool(false))
}

fn equal(left: &Value, right: &Value) -> Result<bool> {
    match (left, right) {
        (Value::Nil, other) | (other, Value::Nil) => {
            Ok(matches!(other, Value::Nil | Value::Pointer(None)))
        }
        (Value::Bool(left), Value::Bool(right)) => Ok(left == right),
        // Go compares the addresses, and not what is at them.
        (Value::Pointer(left), Value::Pointer(right)) => {
            Ok(left.as_ref().map(Rc::as_ptr) == right.as_ref().map(Rc::as_ptr))
        }
        _ => Ok(compare(left, right)?.is_eq()),
    }
}

/// Go compares integers of any size with each other, but not an integer with a float.
fn compare(left: &Value, right: &Value) -> Result<Ordering> {
    match (left, right) {
        (Value::Int(left) | Value::Int64(left), Value::Int(right) | Value::Int64(right)) => {
            Ok(left.cmp(right))
        }
        // Go defines `gt` as "not `le`", which makes NaN greater than anything.
        (Value::Float(left), Value::Float(right)) => {
            Ok(left.partial_cmp(right).unwrap_or(Ordering::Greater))
        }
        (Value::Text(left), Value::Text(right)) => Ok(left.cmp(right)),
        (Value::Nil, _) | (_, Value::Nil) => Err(ErrorKind::Data.error("a value is not set")),
        _ => Err(ErrorKind::Syntax.error(format!(
            "cannot compare {} with {}; convert one, as with int or toString",
            left.type_name(),
            right.type_name()
        ))),
    }
}

/// `index x 1 2` is Go's `x[1][2]`.
fn index(args: &Arguments) -> Result<Value> {
    let mut value = args[0].clone();
    if value.is_nil() {
        return Err(ErrorKind::Data.error("the value is not set"));
    }
    for key in &args[1..] {
        value = element(&value, key)?;
    }
    Ok(value)
}

fn element(container: &Value, key: &Value) -> Result<Value> {
    match (container, key) {
        (Value::List(items, _), Value::Int(index) | Value::Int64(index)) => {
            Ok(items[checked_index(*index, items.len())?].clone())
        }
        (Value::Text(text), Value::Int(index) | Value::Int64(index)) => {
            let byte = text.as_bytes()[checked_index(*index, text.len())?];
            Ok(Value::Int(byte.into()))
        }
        (Value::Map(dict), Value::Text(key)) => {
            // `missingkey=error` does not apply to `index`, which gives the zero value.
            let zero_value = if dict.holds_only_strings() { "".into() } else { Value::Nil };
            Ok(dict.get(key).unwrap_or(zero_value))
        }
        (Value::Nil | Value::Pointer(None), _) | (_, Value::Nil) => {
            Err(ErrorKind::Data.error("a value is not set"))
        }
        _ => {
            let message =
                format!("cannot index {} with {}", container.type_name(), key.type_name());
            Err(ErrorKind::Syntax.error(message))
        }
    }
}

fn checked_index(index: i64, length: usize) -> Result<usize> {
    match usize::try_from(index) {
        Ok(index) if index < length => Ok(index),
        _ => Err(ErrorKind::Data.error(format!(
            "{index} is out of range, for the length is {length} and counting starts at 0"
        ))),
    }
}

fn len(args: &Arguments) -> Result<Value> {
    let length = match &args[0] {
        Value::Text(text) => text.len(),
        Value::List(items, _) => items.len(),
        Value::Map(dict) => dict.entries.borrow().len(),
        other => {
            return Err(ErrorKind::Data.error(format!("a {} has no length", other.type_name())));
        }
    };
    Ok(Value::Int(length as i64))
}

fn println(args: &Arguments) -> Result<Value> {
    let words: Vec<_> = args.iter().map(Value::to_string).collect();
    Ok(format!("{}\n", words.join(" ")).into())
}

/// Prints `values` as a template would, and passes each character through `escape`.
fn print_escaped(values: &[Value], escape: fn(char) -> String) -> Value {
    let printable = |value: &Value| match value {
        Value::Nil => "<no value>".into(),
        _ => value.dereference().clone(),
    };
    let values: Vec<_> = values.iter().map(printable).collect();
    let escaped: String = sprint(&values).chars().map(escape).collect();
    escaped.into()
}

fn escape_html(character: char) -> String {
    match character {
        '\0' => char::REPLACEMENT_CHARACTER.into(),
        '"' => "&#34;".into(),
        '\'' => "&#39;".into(),
        '&' => "&amp;".into(),
        '<' => "&lt;".into(),
        '>' => "&gt;".into(),
        _ => character.into(),
    }
}

fn escape_js(character: char) -> String {
    let as_code_point = || format!("\\u{:04X}", u32::from(character));
    match character {
        '\\' | '\'' | '"' => format!("\\{character}"),
        '<' | '>' | '&' | '=' => as_code_point(),
        // Go leaves DEL as it is, although it is not printable.
        '\x7f' => character.into(),
        _ if is_printable(character) => character.into(),
        _ => as_code_point(),
    }
}

fn escape_url_query(character: char) -> String {
    match character {
        ' ' => "+".into(),
        _ if character.is_ascii_alphanumeric() || "-_.~".contains(character) => character.into(),
        _ => character.to_string().bytes().map(|byte| format!("%{byte:02X}")).collect(),
    }
}
