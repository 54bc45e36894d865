//! The values of talos-credentials' settings.

use std::str::FromStr;
use std::time::Duration;

const ROLES: [&str; 7] = [
    "os:admin",
    "os:operator",
    "os:reader",
    "os:etcd:backup",
    "os:impersonator",
    "os:image:verifier",
    "os:meta:writer",
];

/// One of Talos's roles, with its `os:`.
#[derive(Clone)]
pub struct RoleName(pub String);

impl FromStr for RoleName {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let full = format!("os:{}", text.strip_prefix("os:").unwrap_or(text));
        match ROLES.contains(&&*full) {
            true => Ok(Self(full)),
            false => Err(format!("{text:?} is not one of {}", ROLES.join(", "))),
        }
    }
}

/// Seconds, or a time with units.
pub fn lifetime(text: &str) -> Result<Duration, String> {
    let seconds = text.parse().map(Duration::from_secs).ok();
    let time = seconds.or_else(|| humantime::parse_duration(text).ok());
    time.filter(|time| time.as_secs() > 0).ok_or(format!("{text:?} is not a time such as 24h"))
}

/// The name of a Secret or a namespace.
pub fn object_name(text: &str) -> Result<String, String> {
    let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    let is_valid = text.chars().all(|c| is_plain(c) || ".-".contains(c))
        && text.starts_with(is_plain)
        && text.ends_with(is_plain);
    is_valid.then(|| text.into()).ok_or(format!("{text:?} is not a name that Kubernetes takes"))
}
