//! The types of YAML 1.1, and which of them PyYAML gives a node for its tag or its spelling.

use std::sync::LazyLock;

use regex_lite::Regex;

use crate::events::Scalar;
use crate::node::Node;

/// What is wrong with a node. It is constant, so that it cannot quote a secret from the text.
pub type Problem = &'static str;

/// It leaves out the tag, which may be a password that lacks its quotes.
pub const UNKNOWN_TAG: Problem =
    "a tag is unknown; standard tags start with !!, and text that starts with ! needs quotes";
pub const TAG_MISMATCH: Problem = "a value does not fit its tag";

/// What libyaml expands `!!` to.
const STANDARD_TAG_PREFIX: &str = "tag:yaml.org,2002:";
/// A lone `!`, which leaves the type open.
const NON_SPECIFIC_TAG: &str = "!";

/// Binary, hexadecimal, octal, and decimal or base 60.
static INT: LazyLock<Regex> = LazyLock::new(|| {
    whole_text_regex(r"[-+]?(?:0b[01_]+|0x[\dA-Fa-f_]+|0[0-7_]*|[1-9][\d_]*(?::[0-5]?\d)*)")
});

/// Decimal, base 60, and those that are not finite.
static FLOAT: LazyLock<Regex> = LazyLock::new(|| {
    whole_text_regex(concat!(
        r"(?:[-+]?\d[\d_]*\.|\.\d)[\d_]*(?:[eE][-+]\d+)?",
        r"|[-+]?\d[\d_]*(?::[0-5]?\d)+\.[\d_]*",
        r"|[-+]?\.(?:inf|Inf|INF)|\.(?:nan|NaN|NAN)",
    ))
});

/// A date, perhaps with a time, and that perhaps with a zone.
pub static TIMESTAMP: LazyLock<Regex> = LazyLock::new(|| {
    whole_text_regex(concat!(
        r"(?<year>\d{4})-(?<month>\d\d?)-(?<day>\d\d?)",
        r"(?:(?:[Tt]|[ \t]+)(?<hour>\d\d?):(?<minute>\d\d):(?<second>\d\d)(?:\.\d*)?",
        r"(?:[ \t]*(?:Z|[-+](?<zone_hours>\d\d?)(?::(?<zone_minutes>\d\d))?))?)?",
    ))
});

#[expect(clippy::expect_used, reason = "the patterns are constant, and tests use each")]
fn whole_text_regex(pattern: &str) -> Regex {
    Regex::new(&format!("^(?:{pattern})$")).expect("a valid pattern")
}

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
    /// A list or a map.
    Collection,
}

impl Type {
    /// The type that a scalar's tag names, or else the one that its spelling implies.
    pub fn of_scalar(scalar: &Scalar) -> Result<Self, Problem> {
        if scalar.tag.is_none() && !scalar.is_unquoted {
            return Ok(Self::Text);
        }
        match standard_tag_name(scalar.tag.as_deref())? {
            Some(name) => Self::by_tag_name(name),
            None => Ok(Self::by_spelling(&scalar.text)),
        }
    }

    fn by_tag_name(name: &str) -> Result<Self, Problem> {
        match name {
            // cloud-init adds the second.
            "str" | "python/unicode" => Ok(Self::Text),
            "null" => Ok(Self::Null),
            "bool" => Ok(Self::Bool),
            "int" => Ok(Self::Int),
            "float" => Ok(Self::Float),
            "binary" => Ok(Self::Binary),
            "timestamp" => Ok(Self::Timestamp),
            "merge" => Ok(Self::MergeKey),
            "value" => Ok(Self::ValueKey),
            "seq" | "map" | "set" | "omap" | "pairs" => Err(TAG_MISMATCH),
            _ => Err(UNKNOWN_TAG),
        }
    }

    fn by_spelling(text: &str) -> Self {
        match text {
            "" | "~" | "null" | "Null" | "NULL" => Self::Null,
            "yes" | "Yes" | "YES" | "true" | "True" | "TRUE" | "on" | "On" | "ON" => Self::Bool,
            "no" | "No" | "NO" | "false" | "False" | "FALSE" | "off" | "Off" | "OFF" => Self::Bool,
            "<<" => Self::MergeKey,
            "=" => Self::ValueKey,
            _ if INT.is_match(text) => Self::Int,
            _ if FLOAT.is_match(text) => Self::Float,
            // A date with no time counts only if its month and day have two digits.
            _ if text.len() >= "2001-01-01".len() && TIMESTAMP.is_match(text) => Self::Timestamp,
            _ => Self::Text,
        }
    }
}

/// Fails if a list of `items` cannot have `tag`.
pub fn check_list_tag(tag: Option<&str>, items: &[Node]) -> Result<(), Problem> {
    let is_one_pair = |item: &Node| item.pairs().len() == 1;
    match standard_tag_name(tag)? {
        None | Some("seq") => Ok(()),
        Some("omap" | "pairs") if items.iter().all(is_one_pair) => Ok(()),
        Some(_) => Err(TAG_MISMATCH),
    }
}

/// Fails if a map cannot have `tag`.
pub fn check_map_tag(tag: Option<&str>) -> Result<(), Problem> {
    match standard_tag_name(tag)? {
        None | Some("map" | "set") => Ok(()),
        Some(_) => Err(TAG_MISMATCH),
    }
}

/// What follows the `!!` of a tag, or `None` if no type is named. The safe loader knows no others.
fn standard_tag_name(tag: Option<&str>) -> Result<Option<&str>, Problem> {
    match tag {
        None | Some(NON_SPECIFIC_TAG) => Ok(None),
        Some(tag) => match tag.strip_prefix(STANDARD_TAG_PREFIX) {
            Some(name) => Ok(Some(name)),
            None => Err(UNKNOWN_TAG),
        },
    }
}
