//! Go's `encoding/json`.

use serde_json::Value as Json;

use crate::MapType;
use crate::Value;

/// JSON as Go decodes it into an `interface {}`: every number is a float.
pub fn decode(json: &Json, shape: MapType) -> Value {
    match json {
        Json::Null => Value::Nil,
        Json::Bool(flag) => Value::Bool(*flag),
        Json::Number(number) => Value::Float(number.as_f64().unwrap_or_default()),
        Json::String(text) => text.as_str().into(),
        Json::Array(items) => Value::list(items.iter().map(|item| decode(item, shape))),
        Json::Object(pairs) => {
            Value::map(pairs.iter().map(|(key, it)| (&**key, decode(it, shape.child(key)))), shape)
        }
    }
}

/// A value as Go encodes it, with maps sorted and the empty fields of tagged structs left out.
pub fn encode(value: &Value) -> Json {
    match value {
        Value::Nil | Value::Unknown | Value::Pointer(None) => Json::Null,
        Value::Pointer(Some(target)) => encode(target),
        Value::Bool(flag) => (*flag).into(),
        Value::Int(whole) | Value::Int64(whole) => (*whole).into(),
        Value::Float(number) if number.fract() == 0.0 && number.abs() < 9e18 => {
            (*number as i64).into()
        }
        Value::Float(number) => (*number).into(),
        Value::Text(text) => (**text).into(),
        Value::List(items, _) => items.iter().map(encode).collect(),
        Value::Map(dict) => dict.pairs().iter().map(|(key, it)| (&**key, encode(it))).collect(),
        Value::Struct(members) => {
            let kept = members.iter().filter(|it| it.value.is_true() || it.name == it.json_name);
            kept.map(|member| (member.json_name, encode(&member.value))).collect()
        }
    }
}
