//! Booleans, times, lists and plain text.

use std::str::FromStr;
use std::time::Duration;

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

/// Like [`seconds`], but a negative number means no delay, as it does to waitdaemon.
pub fn delay(text: &str) -> Result<Duration, String> {
    let is_negative = text.parse::<i64>().is_ok_and(|count| count < 0);
    if is_negative { Ok(Duration::ZERO) } else { seconds(text) }
}

/// Parses a time of a second or more: a number of seconds, or a time with units such as `24h`.
pub fn lifetime(text: &str) -> Result<Duration, String> {
    let time = match text.parse() {
        Ok(count) => Some(Duration::from_secs(count)),
        Err(_) => humantime::parse_duration(text).ok(),
    };
    time.filter(|time| time.as_secs() > 0)
        .ok_or_else(|| format!("{text:?} is not a time such as 24h"))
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_negative_delay_is_none() {
        assert_eq!(delay("-5"), Ok(Duration::ZERO));
        assert_eq!(delay("5"), Ok(Duration::from_secs(5)));
        assert!(delay("5s").is_err());
    }

    #[test]
    fn a_lifetime_may_have_units_and_is_never_zero() {
        assert_eq!(lifetime("90"), Ok(Duration::from_secs(90)));
        assert_eq!(lifetime("2h"), Ok(Duration::from_secs(7200)));
        assert!(lifetime("0").is_err() && lifetime("10ms").is_err());
    }
}
