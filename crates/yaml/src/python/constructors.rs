//! Whether Python can make a value of a scalar, as PyYAML's constructors try to.
//!
//! A scalar can have a type and still be no value of it, as `!!int a` and `2023-02-30` are not.

use base64::alphabet::STANDARD;
use base64::engine::{DecodePaddingMode, Engine, GeneralPurpose, GeneralPurposeConfig};

use super::types::{Problem, TAG_MISMATCH, TIMESTAMP, Type};

/// Base64 spells three bytes with this many digits.
const BASE64_GROUP_LEN: usize = 4;

/// The text to keep for a scalar of `yaml_type`, if Python can make a value of it.
pub fn construct(yaml_type: Type, text: String) -> Result<String, Problem> {
    match yaml_type {
        Type::Null => Ok(String::new()),
        Type::Binary => decode_binary(&text).ok_or("a !!binary value is not base64"),
        Type::Bool if !is_bool(&text) => Err(TAG_MISMATCH),
        Type::Int if !is_int(&text) => Err("a whole number is malformed; put it in quotes"),
        Type::Float if !is_float(&text) => Err(TAG_MISMATCH),
        Type::Timestamp if !is_existing_time(&text) => {
            Err("a date or time does not exist; mend it, or put it in quotes")
        }
        _ => Ok(text),
    }
}

fn is_bool(text: &str) -> bool {
    matches!(text.to_lowercase().as_str(), "yes" | "no" | "true" | "false" | "on" | "off")
}

/// A number without its underscores and its sign.
fn unsigned(text: &str) -> String {
    let text = text.replace('_', "");
    text.strip_prefix(['-', '+']).unwrap_or(&text).to_owned()
}

fn is_int(text: &str) -> bool {
    let number = unsigned(text);
    for (prefix, radix) in [("0b", 2), ("0x", 16), ("0o", 8)] {
        if let Some(digits) = number.strip_prefix(prefix) {
            return python_int_accepts(digits, radix);
        }
    }
    if number.starts_with('0') {
        return python_int_accepts(&number, 8);
    }
    // Colons separate the places of a number in base 60.
    number.split(':').all(|place| python_int_accepts(place, 10))
}

/// Whether Python's `int(text, radix)` succeeds. It allows white space and a sign.
fn python_int_accepts(text: &str, radix: u32) -> bool {
    let text = text.trim();
    let digits = text.strip_prefix(['-', '+']).unwrap_or(text);
    !digits.is_empty() && digits.chars().all(|digit| digit.is_digit(radix))
}

fn is_float(text: &str) -> bool {
    let number = unsigned(text).to_lowercase();
    let is_not_finite = matches!(number.as_str(), ".inf" | ".nan");
    is_not_finite || number.split(':').all(|place| place.trim().parse::<f64>().is_ok())
}

/// Whether Python's `datetime` has such a time. It has no year 0 and no leap seconds.
fn is_existing_time(text: &str) -> bool {
    let Some(captures) = TIMESTAMP.captures(text) else { return false };
    // The time and the zone may be left out, and then count as 0.
    let field = |name: &str| -> u32 {
        captures.name(name).and_then(|digits| digits.as_str().parse().ok()).unwrap_or(0)
    };
    let year = field("year");
    let Some(last_day) = days_in_month(year, field("month")) else { return false };
    let zone_offset_minutes = field("zone_hours") * 60 + field("zone_minutes");
    year > 0
        && (1..=last_day).contains(&field("day"))
        && field("hour") < 24
        && field("minute") < 60
        && field("second") < 60
        && zone_offset_minutes < 24 * 60
}

fn days_in_month(year: u32, month: u32) -> Option<u32> {
    let is_leap = year.is_multiple_of(4) && (!year.is_multiple_of(100) || year.is_multiple_of(400));
    match month {
        2 if is_leap => Some(29),
        2 => Some(28),
        4 | 6 | 9 | 11 => Some(30),
        1..=12 => Some(31),
        _ => None,
    }
}

/// Decodes base64 as Python does. It skips any ASCII that is not base64, stops once padding has
/// completed a group, and fails if the last group is incomplete.
fn decode_binary(text: &str) -> Option<String> {
    if !text.is_ascii() {
        return None;
    }
    let mut digits = Vec::new();
    let mut padding = 0;
    for byte in text.bytes() {
        let digits_in_group = digits.len() % BASE64_GROUP_LEN;
        if byte.is_ascii_alphanumeric() || byte == b'+' || byte == b'/' {
            digits.push(byte);
            padding = 0;
        } else if byte == b'=' && digits_in_group >= 2 {
            // It takes two digits to spell a byte, so an earlier `=` is not padding.
            padding += 1;
            if digits_in_group + padding == BASE64_GROUP_LEN {
                break;
            }
        }
    }
    if !(digits.len() + padding).is_multiple_of(BASE64_GROUP_LEN) {
        return None;
    }
    let lenient = GeneralPurposeConfig::new()
        .with_decode_allow_trailing_bits(true)
        .with_decode_padding_mode(DecodePaddingMode::Indifferent);
    let bytes = GeneralPurpose::new(&STANDARD, lenient).decode(digits).ok()?;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}
