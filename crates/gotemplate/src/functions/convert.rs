//! Sprig's conversions to numbers, which never fail: what is not a number is 0.

use crate::literal;
use crate::value::Value;

/// Text is read as a Go literal, so a leading zero means octal. `"2.0"` is 2, but `"2.5"` is 0.
pub fn to_integer(value: &Value) -> i64 {
    match value.dereference() {
        Value::Int(integer) | Value::Int64(integer) => *integer,
        Value::Text(text) => literal::integer(strip_zero_fraction(text)).unwrap_or(0),
        other => to_float(other) as i64,
    }
}

fn strip_zero_fraction(text: &str) -> &str {
    match text.rsplit_once('.') {
        Some((whole, fraction))
            if !fraction.is_empty() && fraction.bytes().all(|digit| digit == b'0') =>
        {
            whole
        }
        _ => text,
    }
}

pub fn to_float(value: &Value) -> f64 {
    match value.dereference() {
        Value::Float(number) => *number,
        Value::Int(integer) | Value::Int64(integer) => *integer as f64,
        Value::Bool(true) => 1.0,
        Value::Text(text) => text.parse().unwrap_or(0.0),
        _ => 0.0,
    }
}
