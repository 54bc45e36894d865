//! Bounds on what a template may build, so that no template can use up the memory.
//!
//! Go has none of them. A function whose result can be far larger than its arguments checks the
//! size here before it builds the result.

use crate::error::{ErrorKind, Result};

/// The most that one value may hold, roughly in bytes.
pub(crate) const MAX_VALUE_SIZE: usize = 16 << 20;

/// What any value counts for in bytes, besides its contents.
pub(crate) const VALUE_OVERHEAD: usize = 32;

/// The most items that one list may hold.
pub(crate) const MAX_ITEMS: usize = MAX_VALUE_SIZE / VALUE_OVERHEAD;

/// How deep lists and maps may be nested in a value.
pub(crate) const MAX_VALUE_DEPTH: usize = 128;

const MAX_PARSED_LEN: usize = 1 << 20;

/// Fails if `count` pieces of `size` bytes each are more than one value may hold.
///
/// It also bounds the time of a function that compares each of `count` things with `size` others.
pub fn check_size(count: usize, size: usize) -> Result<()> {
    if count.saturating_mul(size) > MAX_VALUE_SIZE {
        return Err(ErrorKind::Exhausted.error("a value grows beyond 16 MiB"));
    }
    Ok(())
}

/// Fails if `text` is too long to parse, since the parsed form is many times larger than the text.
pub fn check_parse_length(text: &str) -> Result<()> {
    if text.len() > MAX_PARSED_LEN {
        return Err(ErrorKind::Exhausted.error("the text is longer than 1 MiB"));
    }
    Ok(())
}

/// `bytes` as a string. Go's strings may hold any bytes, and this engine's must be UTF-8.
pub(crate) fn utf8(bytes: impl Into<Vec<u8>>) -> Result<String> {
    String::from_utf8(bytes.into())
        .map_err(|_| ErrorKind::Limit.error("the result is not UTF-8 text"))
}
