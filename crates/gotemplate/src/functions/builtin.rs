//! Go's own functions, except `slice`, which Sprig replaces.

use std::cmp::Ordering;
use std::rc::Rc;

use super::{Function, refuse, text};
use crate::MapType;
use crate::format::{is_printable, print, printf};
use crate::{ErrorKind, Result, Value};

pub const FUNCTIONS: &[Function] = &[
    // The caller has already returned any argument that decides the result.
    ("and or", "aa*", |a| Ok(a[a.len() - 1].clone())),
    ("not", "a", |a| Ok((!a[0].is_true()).into())),
    ("eq", "aaa*", |a| {
        a[1..].iter().try_fold(false, |found, it| Ok(found || equal(&a[0], it)?)).map(Value::Bool)
    }),
    ("ne", "aa", |a| Ok((!equal(&a[0], &a[1])?).into())),
    ("lt", "aa", |a| Ok(order(&a[0], &a[1])?.is_lt().into())),
    ("le", "aa", |a| Ok(order(&a[0], &a[1])?.is_le().into())),
    ("gt", "aa", |a| Ok(order(&a[0], &a[1])?.is_gt().into())),
    ("ge", "aa", |a| Ok(order(&a[0], &a[1])?.is_ge().into())),
    ("index", "aa*", |a| match &a[0] {
        Value::Nil => refuse("the value is not set"),
        first => a[1..].iter().try_fold(first.clone(), |value, key| index(&value, key)),
    }),
    ("len", "a", |a| match &a[0] {
        Value::Text(text) => Ok(Value::Int(text.len() as i64)),
        Value::List(items, _) => Ok(Value::Int(items.len() as i64)),
        Value::Map(dict) => Ok(Value::Int(dict.entries.borrow().len() as i64)),
        other => refuse(format!("a {} has no length", other.type_name())),
    }),
    ("call", "aa*", |_| Err(ErrorKind::Syntax.because("no value in a template is a function"))),
    ("print", "a*", |a| text(print(a))),
    ("printf", "sa*", |a| text(printf(a.text(0), &a[1..])?)),
    ("println", "a*", |a| {
        text(a.iter().map(Value::to_string).collect::<Vec<_>>().join(" ") + "\n")
    }),
    ("html", "a*", |a| {
        escape(a, |c| match c {
            '\0' => "\u{fffd}".into(),
            '"' | '\'' => format!("&#{};", c as u32),
            '&' => "&amp;".into(),
            '<' => "&lt;".into(),
            '>' => "&gt;".into(),
            _ => c.into(),
        })
    }),
    ("js", "a*", |a| {
        escape(a, |c| match c {
            '\\' | '\'' | '"' => format!("\\{c}"),
            _ if "<>&=".contains(c) || !is_printable(c) && c != '\x7f' => {
                format!("\\u{:04X}", c as u32)
            }
            _ => c.into(),
        })
    }),
    ("urlquery", "a*", |a| {
        escape(a, |c| match c {
            ' ' => "+".into(),
            _ if c.is_ascii_alphanumeric() || "-_.~".contains(c) => c.into(),
            _ => c.to_string().bytes().map(|byte| format!("%{byte:02X}")).collect(),
        })
    }),
];

fn escape(values: &[Value], escape: fn(char) -> String) -> Result<Value> {
    let shown =
        |it: &Value| if *it == Value::Nil { "<no value>".into() } else { it.target().clone() };
    text(
        print(&values.iter().map(shown).collect::<Vec<_>>())
            .chars()
            .map(escape)
            .collect::<String>(),
    )
}

fn equal(left: &Value, right: &Value) -> Result<bool> {
    match (left, right) {
        (Value::Nil, other) | (other, Value::Nil) => {
            Ok(matches!(other, Value::Nil | Value::Pointer(None)))
        }
        (Value::Bool(left), Value::Bool(right)) => Ok(left == right),
        (Value::Pointer(left), Value::Pointer(right)) => {
            Ok(left.as_ref().map(Rc::as_ptr) == right.as_ref().map(Rc::as_ptr))
        }
        _ => order(left, right).map(Ordering::is_eq),
    }
}

fn order(left: &Value, right: &Value) -> Result<Ordering> {
    match (left, right) {
        (Value::Int(left) | Value::Int64(left), Value::Int(right) | Value::Int64(right)) => {
            Ok(left.cmp(right))
        }
        (Value::Float(left), Value::Float(right)) => {
            Ok(left.partial_cmp(right).unwrap_or(Ordering::Greater))
        }
        (Value::Text(left), Value::Text(right)) => Ok(left.cmp(right)),
        (Value::Nil, _) | (_, Value::Nil) => refuse("a value is not set"),
        _ => Err(ErrorKind::Syntax.because(format!(
            "cannot compare {} with {}; convert one, as with int or toString",
            left.type_name(),
            right.type_name()
        ))),
    }
}

fn index(value: &Value, key: &Value) -> Result<Value> {
    let within = |at: i64, length: usize| match usize::try_from(at) {
        Ok(at) if at < length => Ok(at),
        _ => refuse(format!(
            "{at} is out of range, for the length is {length} and counting starts at 0"
        )),
    };
    match (value, key) {
        (Value::List(items, _), Value::Int(at) | Value::Int64(at)) => {
            Ok(items[within(*at, items.len())?].clone())
        }
        (Value::Text(text), Value::Int(at) | Value::Int64(at)) => {
            Ok(Value::Int(text.as_bytes()[within(*at, text.len())?].into()))
        }
        (Value::Map(dict), Value::Text(key)) => {
            Ok(dict.get(key).unwrap_or(if matches!(dict.shape, MapType::Strings) {
                "".into()
            } else {
                Value::Nil
            }))
        }
        (Value::Nil | Value::Pointer(None), _) | (_, Value::Nil) => refuse("a value is not set"),
        _ => Err(ErrorKind::Syntax.because(format!(
            "cannot index {} with {}",
            value.type_name(),
            key.type_name()
        ))),
    }
}
