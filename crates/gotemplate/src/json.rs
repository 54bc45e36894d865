//! Go's `encoding/json`.

use serde_json::Value as Json;

use crate::map_type::MapType;
use crate::value::Value;

/// A whole float of a smaller magnitude fits into an `i64`.
const I64_BOUND: f64 = 9e18;

/// JSON as Go decodes it into an `interface {}`: every number is a float.
///
/// `map_type` describes the outermost maps, and gives the types of those within them.
pub fn decode(json: &Json, map_type: MapType) -> Value {
    match json {
        Json::Null => Value::Nil,
        Json::Bool(flag) => Value::Bool(*flag),
        Json::Number(number) => Value::Float(number.as_f64().unwrap_or_default()),
        Json::String(text) => text.as_str().into(),
        Json::Array(items) => Value::list(items.iter().map(|item| decode(item, map_type))),
        Json::Object(object) => {
            let entries = object
                .iter()
                .map(|(key, value)| (key.as_str(), decode(value, map_type.child(key))));
            Value::map(entries, map_type)
        }
    }
}

/// A value as Go encodes it, with maps sorted and the empty fields of tagged structs left out.
pub fn encode(value: &Value) -> Json {
    match value {
        Value::Nil | Value::Unknown | Value::Pointer(None) => Json::Null,
        Value::Pointer(Some(target)) => encode(target),
        Value::Bool(flag) => (*flag).into(),
        Value::Int(integer) | Value::Int64(integer) => (*integer).into(),
        // Go writes `1` where serde_json would write `1.0`.
        Value::Float(number) if number.fract() == 0.0 && number.abs() < I64_BOUND => {
            (*number as i64).into()
        }
        Value::Float(number) => (*number).into(),
        Value::Text(text) => (**text).into(),
        Value::List(items, _) => items.iter().map(encode).collect(),
        Value::Map(dict) => {
            dict.pairs().iter().map(|(key, value)| (&**key, encode(value))).collect()
        }
        Value::Struct(fields) => fields
            .iter()
            .filter(|field| !field.is_omitted_from_json())
            .map(|field| (field.json_name, encode(&field.value)))
            .collect(),
    }
}
