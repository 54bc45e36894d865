//! The types of YAML 1.1, and the values that Python can make of each.

use std::sync::LazyLock;

use base64::alphabet::STANDARD;
use base64::engine::{DecodePaddingMode, Engine, GeneralPurpose, GeneralPurposeConfig};
use regex_lite::Regex;

use crate::Node;

/// It leaves out the tag, which may be a password that lacks its quotes.
pub const UNKNOWN_TAG: &str =
    "a tag is unknown; standard tags start with !!, and text that starts with ! needs quotes";
const MISFIT: &str = "a value does not fit its tag";
const STANDARD_TAGS: &str = "tag:yaml.org,2002:";

/// Patterns for the spellings that YAML 1.1 gives a type.
struct Spellings {
    int: Regex,
    float: Regex,
    timestamp: Regex,
}

#[expect(clippy::expect_used, reason = "the patterns are constant, and tests use each")]
static SPELLINGS: LazyLock<Spellings> = LazyLock::new(|| {
    let whole = |pattern: &str| Regex::new(&format!("^(?:{pattern})$")).expect("a valid pattern");
    Spellings {
        int: whole(r"[-+]?(?:0b[01_]+|0x[\dA-Fa-f_]+|0[0-7_]*|[1-9][\d_]*(?::[0-5]?\d)*)"),
        float: whole(concat!(
            r"(?:[-+]?\d[\d_]*\.|\.\d)[\d_]*(?:[eE][-+]\d+)?",
            r"|[-+]?\d[\d_]*(?::[0-5]?\d)+\.[\d_]*",
            r"|[-+]?\.(?:inf|Inf|INF)|\.(?:nan|NaN|NAN)",
        )),
        timestamp: whole(concat!(
            r"(?<year>\d{4})-(?<month>\d\d?)-(?<day>\d\d?)",
            r"(?:(?:[Tt]|[ \t]+)(?<hour>\d\d?):(?<minute>\d\d):(?<second>\d\d)(?:\.\d*)?",
            r"(?:[ \t]*(?:Z|[-+](?<zone_hours>\d\d?)(?::(?<zone_minutes>\d\d))?))?)?",
        )),
    }
});

#[derive(Clone, Copy, PartialEq)]
pub enum Type {
    Text,
    Null,
    Bool,
    Int,
    Float,
    Binary,
    Timestamp,
    /// `<<`
    MergeKey,
    /// `=`
    ValueKey,
    Collection,
}

impl Type {
    pub fn of_scalar(text: &str, tag: Option<&str>, unquoted: bool) -> Result<Self, &'static str> {
        let tag = match tag {
            None if !unquoted => return Ok(Self::Text),
            None | Some("!") => return Ok(Self::by_spelling(text)),
            Some(tag) => tag.strip_prefix(STANDARD_TAGS).ok_or(UNKNOWN_TAG)?,
        };
        Ok(match tag {
            // cloud-init adds the second.
            "str" | "python/unicode" => Self::Text,
            "null" => Self::Null,
            "bool" => Self::Bool,
            "int" => Self::Int,
            "float" => Self::Float,
            "binary" => Self::Binary,
            "timestamp" => Self::Timestamp,
            "merge" => Self::MergeKey,
            "value" => Self::ValueKey,
            "seq" | "map" | "set" | "omap" | "pairs" => return Err(MISFIT),
            _ => return Err(UNKNOWN_TAG),
        })
    }

    fn by_spelling(text: &str) -> Self {
        // A date with no time counts only if its month and day have two digits.
        let is_timestamp =
            || text.len() >= "2001-01-01".len() && SPELLINGS.timestamp.is_match(text);
        match text {
            "" | "~" | "null" | "Null" | "NULL" => Self::Null,
            "yes" | "Yes" | "YES" | "true" | "True" | "TRUE" | "on" | "On" | "ON" => Self::Bool,
            "no" | "No" | "NO" | "false" | "False" | "FALSE" | "off" | "Off" | "OFF" => Self::Bool,
            "<<" => Self::MergeKey,
            "=" => Self::ValueKey,
            _ if SPELLINGS.int.is_match(text) => Self::Int,
            _ if SPELLINGS.float.is_match(text) => Self::Float,
            _ if is_timestamp() => Self::Timestamp,
            _ => Self::Text,
        }
    }

    /// The text of a scalar of this type, if Python can make a value of it.
    pub fn read(self, text: String) -> Result<String, &'static str> {
        let is_bool =
            || ["yes", "no", "true", "false", "on", "off"].contains(&&*text.to_lowercase());
        match self {
            Self::Null => Ok(String::new()),
            Self::Binary => binary(&text).ok_or("a !!binary value is not base64"),
            Self::Bool if !is_bool() => Err(MISFIT),
            Self::Int if !is_int(&text) => Err("a whole number is malformed; put it in quotes"),
            Self::Float if !is_float(&text) => Err(MISFIT),
            Self::Timestamp if !is_real_time(&text) => {
                Err("a date or time does not exist; mend it, or put it in quotes")
            }
            _ => Ok(text),
        }
    }
}

pub fn check_list(tag: Option<&str>, items: &[Node]) -> Result<(), &'static str> {
    match standard_name(tag)? {
        None | Some("seq") => Ok(()),
        Some("omap" | "pairs") if items.iter().all(|item| item.pairs().len() == 1) => Ok(()),
        Some(_) => Err(MISFIT),
    }
}

pub fn check_map(tag: Option<&str>) -> Result<(), &'static str> {
    match standard_name(tag)? {
        None | Some("map" | "set") => Ok(()),
        Some(_) => Err(MISFIT),
    }
}

fn standard_name(tag: Option<&str>) -> Result<Option<&str>, &'static str> {
    let tag = tag.filter(|tag| *tag != "!");
    tag.map(|tag| tag.strip_prefix(STANDARD_TAGS).ok_or(UNKNOWN_TAG)).transpose()
}

/// A number without its underscores and its sign.
fn unsigned(text: &str) -> String {
    let text = text.replace('_', "");
    text.strip_prefix(['-', '+']).unwrap_or(&text).to_owned()
}

fn is_int(text: &str) -> bool {
    let are_digits = |digits: &str, radix| {
        let digits = digits.trim();
        let digits = digits.strip_prefix(['-', '+']).unwrap_or(digits);
        !digits.is_empty() && digits.chars().all(|c| c.is_digit(radix))
    };
    let number = unsigned(text);
    for (prefix, radix) in [("0b", 2), ("0x", 16), ("0o", 8)] {
        if let Some(digits) = number.strip_prefix(prefix) {
            return are_digits(digits, radix);
        }
    }
    if number.starts_with('0') {
        return are_digits(&number, 8);
    }
    number.split(':').all(|digits| are_digits(digits, 10))
}

fn is_float(text: &str) -> bool {
    let number = unsigned(text).to_lowercase();
    matches!(&*number, ".inf" | ".nan")
        || number.split(':').all(|part| part.trim().parse::<f64>().is_ok())
}

fn is_real_time(text: &str) -> bool {
    let Some(found) = SPELLINGS.timestamp.captures(text) else { return false };
    let field = |name| found.name(name).and_then(|part| part.as_str().parse().ok()).unwrap_or(0u32);
    let year = field("year");
    let is_leap = year.is_multiple_of(4) && (!year.is_multiple_of(100) || year.is_multiple_of(400));
    let days = match field("month") {
        2 if is_leap => 29,
        2 => 28,
        4 | 6 | 9 | 11 => 30,
        1..=12 => 31,
        _ => return false,
    };
    year > 0
        && (1..=days).contains(&field("day"))
        && field("hour") < 24
        && field("minute") < 60
        && field("second") < 60
        && field("zone_hours") * 60 + field("zone_minutes") < 24 * 60
}

/// Python skips any ASCII that is not base64, stops at the padding, and insists on that.
fn binary(text: &str) -> Option<String> {
    let mut digits = Vec::new();
    let mut padding = 0;
    for byte in text.is_ascii().then_some(text)?.bytes() {
        if byte.is_ascii_alphanumeric() || byte == b'+' || byte == b'/' {
            digits.push(byte);
            padding = 0;
        } else if byte == b'=' && digits.len() % 4 >= 2 {
            padding += 1;
            if digits.len() % 4 + padding == 4 {
                break;
            }
        }
    }
    if !(digits.len() + padding).is_multiple_of(4) {
        return None;
    }
    let lenient = GeneralPurposeConfig::new()
        .with_decode_allow_trailing_bits(true)
        .with_decode_padding_mode(DecodePaddingMode::Indifferent);
    let bytes = GeneralPurpose::new(&STANDARD, lenient).decode(digits).ok()?;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}
