//! What go-yaml makes of a plain scalar, which is one without quotes. It follows YAML 1.1.

use serde_json::Value as Json;

const NULL: &[&str] = &["", "~", "null", "Null", "NULL"];
const TRUE: &[&str] = &["true", "True", "TRUE", "yes", "Yes", "YES", "y", "Y", "on", "On", "ON"];
const FALSE: &[&str] =
    &["false", "False", "FALSE", "no", "No", "NO", "n", "N", "off", "Off", "OFF"];

/// Whether it is empty, `~` or `null`.
pub fn is_null(text: &str) -> bool {
    NULL.contains(&text)
}

/// A whole number. A leading zero means octal, and underscores may group the digits.
pub fn integer(text: &str) -> Option<i64> {
    if text.starts_with('_') {
        return None;
    }
    let text = text.replace('_', "");
    let is_negative = text.starts_with('-');
    let unsigned = text.strip_prefix(['-', '+']).unwrap_or(&text);
    // What is not valid in one base falls through to the next, so `0` and `089` are decimal.
    for (prefix, radix) in [("0x", 16), ("0o", 8), ("0b", 2), ("0", 8), ("", 10)] {
        if let Some(digits) = unsigned.strip_prefix(prefix)
            // `from_str_radix` would accept a second sign.
            && !digits.starts_with(['-', '+'])
            && let Ok(magnitude) = i64::from_str_radix(digits, radix)
        {
            return Some(if is_negative { -magnitude } else { magnitude });
        }
    }
    None
}

/// A finite number. Rust would also read `inf` and `nan`, which in YAML are text.
pub fn float(text: &str) -> Option<f64> {
    let number: f64 = text.parse().ok()?;
    number.is_finite().then_some(number)
}

/// Null, a boolean, a number or else text.
pub fn to_json(text: &str) -> Json {
    if is_null(text) {
        Json::Null
    } else if TRUE.contains(&text) {
        true.into()
    } else if FALSE.contains(&text) {
        false.into()
    } else if let Some(number) = integer(text) {
        number.into()
    } else if let Some(number) = float(text) {
        number.into()
    } else {
        text.into()
    }
}
