//! The functions that templates can call, beside Go's own.

mod sprig;
mod tinkerbell;

use std::sync::Arc;

use anyhow::{Context, bail};
use gotmpl::{FuncMap, TemplateError, Value};

type Function = fn(&[Value]) -> anyhow::Result<Value>;

pub fn all() -> FuncMap {
    let adapt = |&(name, function): &(&'static str, Function)| {
        let call = move |arguments: &[Value]| {
            function(arguments).map_err(|error| TemplateError::Exec(format!("{name}: {error:#}")))
        };
        (name.to_owned(), Arc::new(call) as _)
    };
    tinkerbell::FUNCTIONS.iter().chain(sprig::FUNCTIONS).map(adapt).collect()
}

/// The Sprig functions that there are, for an error message.
pub fn sprig_names() -> String {
    sprig::FUNCTIONS.iter().map(|(name, _)| *name).collect::<Vec<_>>().join(", ")
}

/// JSON as template data. Go decodes every JSON number as a float, which `floats` imitates.
pub fn from_json(json: &serde_json::Value, floats: bool) -> Value {
    use serde_json::Value as Json;
    match json {
        Json::Null => Value::Nil,
        Json::Bool(flag) => Value::Bool(*flag),
        Json::Number(number) => match number.as_i64().filter(|_| !floats) {
            Some(whole) => Value::Int(whole),
            None => Value::Float(number.as_f64().unwrap_or_default()),
        },
        Json::String(text) => string(text),
        Json::Array(items) => Value::List(items.iter().map(|it| from_json(it, floats)).collect()),
        Json::Object(pairs) => Value::Map(Arc::new(
            pairs
                .iter()
                .map(|(key, value)| (key.as_str().into(), from_json(value, floats)))
                .collect(),
        )),
    }
}

fn to_json(value: &Value) -> serde_json::Value {
    match value {
        Value::Bool(flag) => (*flag).into(),
        Value::Int(whole) => (*whole).into(),
        Value::Uint(whole) => (*whole).into(),
        Value::Float(number) if number.fract() == 0.0 && number.abs() < 1e18 => {
            (*number as i64).into()
        }
        Value::Float(number) => (*number).into(),
        Value::String(text) => (**text).into(),
        Value::List(items) => items.iter().map(to_json).collect(),
        Value::Map(pairs) => pairs.iter().map(|(key, value)| (&**key, to_json(value))).collect(),
        _ => serde_json::Value::Null,
    }
}

fn string(text: impl AsRef<str>) -> Value {
    Value::String(text.as_ref().into())
}

/// Exactly `N` arguments.
fn exactly<const N: usize>(arguments: &[Value]) -> anyhow::Result<&[Value; N]> {
    arguments
        .try_into()
        .ok()
        .with_context(|| format!("wants {N} arguments, got {}", arguments.len()))
}

/// Exactly `N` arguments, all strings.
fn texts<const N: usize>(arguments: &[Value]) -> anyhow::Result<[&str; N]> {
    let mut texts = [""; N];
    for (slot, argument) in texts.iter_mut().zip(exactly::<N>(arguments)?) {
        *slot = text(argument)?;
    }
    Ok(texts)
}

fn text(value: &Value) -> anyhow::Result<&str> {
    value.as_str().with_context(|| format!("wants a string, got {}", value.type_name()))
}

fn whole(value: &Value) -> anyhow::Result<i64> {
    match value {
        Value::Int(whole) => Ok(*whole),
        other => bail!("wants an int, got {}; convert it with `int`", other.type_name()),
    }
}
