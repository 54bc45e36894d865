//! Numbers that may be wrong without failing the action.

use crate::log;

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
        let Self(text) = self;
        match text.parse() {
            Ok(number) if number >= least => number,
            _ => {
                log::warn(format_args!(
                    "{variable} is {text:?}, not a whole number from {least} up; using {default}"
                ));
                default
            }
        }
    }
}
