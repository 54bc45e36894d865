//! Sprig's functions that shorten and wrap strings.
//!
//! Like Go's they count in bytes. A cut through a character gives a string that is not UTF-8, which
//! is beyond this engine.

use super::arguments::Arguments;
use super::arguments::Parameter::{Int, Text};
use super::function::Function;
use crate::error::{ErrorKind, Result};
use crate::limits::{check_size, utf8};
use crate::value::Value;

const ELLIPSIS_LEN: i64 = "...".len() as i64;
/// One byte of the text and an ellipsis. For a smaller width, Sprig leaves the text as it is.
const MIN_WIDTH: i64 = ELLIPSIS_LEN + 1;
/// The same with an ellipsis at each end.
const MIN_WIDTH_WITH_OFFSET: i64 = 2 * ELLIPSIS_LEN + 1;

pub const FUNCTIONS: &[Function] = &[
    Function::new(&["trunc"], &[Int, Text], trunc),
    Function::new(&["substr"], &[Int, Int, Text], substr),
    Function::new(&["abbrev"], &[Int, Text], |args| {
        Ok(abbreviate(0, args.int(0), args.text(1))?.into())
    }),
    Function::new(&["abbrevboth"], &[Int, Int, Text], |args| {
        Ok(abbreviate(args.int(0), args.int(1), args.text(2))?.into())
    }),
    Function::new(&["wrap"], &[Int, Text], |args| {
        Ok(wrap(args.int(0), "\n", args.text(1), LongWords::Keep)?.into())
    }),
    Function::new(&["wrapWith"], &[Int, Text, Text], |args| {
        Ok(wrap(args.int(0), args.text(1), args.text(2), LongWords::Break)?.into())
    }),
];

/// The first bytes of a text, or for a negative count the last.
fn trunc(args: &Arguments) -> Result<Value> {
    let count = args.int(0);
    let text = args.text(1);
    let length = text.len() as i64;
    let kept = if count < 0 {
        byte_range(text, (length + count).max(0), length)?
    } else {
        byte_range(text, 0, count.min(length))?
    };
    Ok(kept.into())
}

fn substr(args: &Arguments) -> Result<Value> {
    let start = args.int(0);
    let mut end = args.int(1);
    let text = args.text(2);
    let length = text.len() as i64;
    // Sprig forgives an end that is out of range, but only if the start is not negative.
    if start >= 0 && !(0..=length).contains(&end) {
        end = length;
    }
    Ok(byte_range(text, start.max(0), end)?.into())
}

/// Go's `text[start:end]`.
fn byte_range(text: &str, start: i64, end: i64) -> Result<String> {
    if let Ok(start) = usize::try_from(start)
        && let Ok(end) = usize::try_from(end)
        && let Some(bytes) = text.as_bytes().get(start..end)
    {
        return utf8(bytes);
    }
    Err(ErrorKind::Data.error(format!("{start} to {end} is out of range for {} bytes", text.len())))
}

/// At most `width` bytes from around `offset`, with an ellipsis for what is left out at either end.
fn abbreviate(offset: i64, width: i64, text: &str) -> Result<String> {
    let length = text.len() as i64;
    let min_width = if offset > 0 { MIN_WIDTH_WITH_OFFSET } else { MIN_WIDTH };
    if width < min_width || length <= width {
        return Ok(text.into());
    }
    // How much of the text fits beside one ellipsis.
    let kept = width - ELLIPSIS_LEN;
    let start = offset.min(length - kept);
    // Sprig does not replace so short a beginning with an ellipsis.
    if start <= MIN_WIDTH {
        Ok(format!("{}...", byte_range(text, 0, kept)?))
    } else if start + kept < length {
        Ok(format!("...{}...", byte_range(text, start, start + kept - ELLIPSIS_LEN)?))
    } else {
        Ok(format!("...{}", byte_range(text, length - kept, length)?))
    }
}

/// What becomes of a word that is longer than a line.
#[derive(PartialEq)]
enum LongWords {
    Keep,
    Break,
}

/// Breaks `text` at spaces into lines of `width` bytes. Line breaks in it count as any other byte.
fn wrap(width: i64, newline: &str, text: &str, long_words: LongWords) -> Result<String> {
    let width = width.max(1) as usize;
    let newline = if newline.is_empty() { "\n" } else { newline };
    let is_space = |byte: &u8| *byte == b' ';
    let mut wrapped = Vec::new();
    let mut rest = text.as_bytes();
    while rest.len() > width {
        if is_space(&rest[0]) {
            rest = &rest[1..];
            continue;
        }
        // A space just after a full line is a place to break too.
        let line_length = if let Some(space) = rest[..=width].iter().rposition(is_space) {
            space
        } else if long_words == LongWords::Break {
            width
        } else if let Some(space) = rest.iter().position(is_space) {
            space
        } else {
            break;
        };
        let (line, after) = rest.split_at(line_length);
        wrapped.extend_from_slice(line);
        wrapped.extend_from_slice(newline.as_bytes());
        check_size(wrapped.len(), 1)?;
        rest = after.strip_prefix(b" ").unwrap_or(after);
    }
    wrapped.extend_from_slice(rest);
    utf8(wrapped)
}
