//! The kinds of value that settings take.

use std::str::FromStr;
use std::time::Duration;

use crate::log;

/// Parses a boolean in any of its spellings.
pub fn boolean(text: &str) -> Result<bool, String> {
    match text.to_ascii_lowercase().as_str() {
        "true" | "t" | "yes" | "y" | "on" | "1" => Ok(true),
        "false" | "f" | "no" | "n" | "off" | "0" => Ok(false),
        _ => Err(format!("{text:?} is not a boolean; use true or false")),
    }
}

/// Parses a whole number of seconds, for use as a clap `value_parser`.
pub fn seconds(text: &str) -> Result<Duration, String> {
    let count: u32 = text
        .parse()
        .map_err(|_| format!("{text:?} is not a whole number of seconds, such as 10"))?;
    Ok(Duration::from_secs(count.into()))
}

/// A number that existing templates may get wrong without failing: a bad one means the default.
#[derive(Clone, Debug)]
pub struct Lenient(String);

impl From<String> for Lenient {
    fn from(text: String) -> Self {
        Self(text)
    }
}

impl Lenient {
    /// The number if it is `least` or more; otherwise `default`, with a warning.
    pub fn at_least(&self, least: u64, variable: &str, default: u64) -> u64 {
        self.0.parse().ok().filter(|number| *number >= least).unwrap_or_else(|| {
            log::warn(format_args!(
                "{variable} is {:?}, not a whole number from {least} up; using {default}",
                self.0
            ));
            default
        })
    }
}

/// Text that keeps its padding, such as a file's content.
#[derive(Clone, Debug, PartialEq)]
pub struct Verbatim(pub String);

impl From<String> for Verbatim {
    fn from(text: String) -> Self {
        Self(text)
    }
}

/// Values separated by commas or white space.
#[derive(Clone, Debug, PartialEq)]
pub struct List<T>(pub Vec<T>);

impl<T: FromStr> FromStr for List<T> {
    type Err = T::Err;

    fn from_str(text: &str) -> Result<Self, T::Err> {
        list_items(text).map(str::parse).collect::<Result<_, _>>().map(Self)
    }
}

/// The items of a [`List`], as text.
pub fn list_items(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| c == ',' || c.is_whitespace()).filter(|item| !item.is_empty())
}
