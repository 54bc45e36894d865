//! Names that Kubernetes reads.

use std::str::FromStr;

/// The name of a Secret or a namespace.
#[derive(Clone, Debug, PartialEq)]
pub struct KubernetesName(String);

impl KubernetesName {
    /// The name.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl FromStr for KubernetesName {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let is_letter_or_digit = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
        let is_valid = text.chars().all(|c| is_letter_or_digit(c) || ".-".contains(c))
            && text.starts_with(is_letter_or_digit)
            && text.ends_with(is_letter_or_digit);
        if !is_valid {
            return Err(format!("{text:?} is not a name that Kubernetes takes"));
        }
        Ok(Self(text.into()))
    }
}

/// A node's provider ID: a URL of characters that need no quoting inside a string of YAML, JSON,
/// TOML or a shell.
#[derive(Clone, Debug, PartialEq)]
pub struct ProviderId(String);

impl ProviderId {
    /// The URL.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl FromStr for ProviderId {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let needs_no_quotes =
            text.chars().all(|c| c.is_ascii_alphanumeric() || "-._:/@".contains(c));
        let is_url = text.contains("://") && text.starts_with(|c: char| c.is_ascii_alphabetic());
        // A template gives that when the machine's name has rendered as empty text.
        let is_incomplete = text.ends_with([':', '/']);
        if !needs_no_quotes || !is_url || is_incomplete {
            return Err(format!("{text:?} is not a plain URL, such as tinkerbell://default/node1"));
        }
        Ok(Self(text.into()))
    }
}
