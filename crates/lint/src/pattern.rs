//! The regular expressions that rules are written with.

use regex_lite::Regex;

/// One of lint's own patterns, compiled once.
macro_rules! pattern {
    ($pattern:expr) => {{
        static PATTERN: std::sync::LazyLock<$crate::pattern::Pattern> =
            std::sync::LazyLock::new(|| $crate::pattern::Pattern::new($pattern));
        &*PATTERN
    }};
}
pub(crate) use pattern;

/// A regular expression. One that does not compile fails the tests, and never panics for a user.
pub struct Pattern(Option<Regex>);

impl Pattern {
    pub fn new(pattern: &str) -> Self {
        let compiled = Regex::new(pattern);
        debug_assert!(compiled.is_ok(), "{compiled:?}");
        Self(compiled.ok())
    }

    /// Whether it matches anywhere in `text`.
    pub fn is_in(&self, text: &str) -> bool {
        self.0.as_ref().is_some_and(|regex| regex.is_match(text))
    }

    /// The first group of the first match.
    pub fn group<'a>(&self, text: &'a str) -> Option<&'a str> {
        Some(self.0.as_ref()?.captures(text)?.get(1)?.as_str())
    }

    /// The first group of each match.
    pub fn groups<'a>(&'a self, text: &'a str) -> impl Iterator<Item = &'a str> {
        let matches = self.0.iter().flat_map(move |regex| regex.captures_iter(text));
        matches.filter_map(|found| Some(found.get(1)?.as_str()))
    }
}
