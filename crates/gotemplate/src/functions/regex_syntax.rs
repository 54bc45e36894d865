//! From Go's syntax for regular expressions to regex-lite's, which is nearly the same.

use crate::error::{ErrorKind, Result};

/// What becomes of the next piece of a Go pattern.
enum Piece {
    /// So many bytes mean the same in both syntaxes.
    Copy(usize),
    /// An ASCII character that is plain to Go and syntax to regex-lite.
    Escape,
    /// `\<` or `\>`, which is the plain character to Go and a word boundary to regex-lite.
    Unescape,
}

/// `pattern` in regex-lite's syntax. It fails for the likes of `a**`, which only Go refuses.
pub fn translate(pattern: &str) -> Result<String> {
    let mut translated = String::new();
    let mut rest = pattern;
    let mut is_in_class = false;
    let mut follows_repetition = false;
    while let Some(first) = rest.chars().next() {
        let piece = next_piece(first, rest, is_in_class);
        match first {
            '[' => is_in_class = true,
            ']' => is_in_class = false,
            _ => {}
        }

        let is_repetition =
            !is_in_class && matches!(piece, Piece::Copy(_)) && matches!(first, '*' | '+' | '{');
        if is_repetition && follows_repetition {
            return Err(ErrorKind::Data.error("the pattern repeats a repetition"));
        }
        follows_repetition = is_repetition;

        match piece {
            Piece::Copy(length) => {
                translated += &rest[..length];
                rest = &rest[length..];
            }
            Piece::Escape => {
                translated.extend(['\\', first]);
                rest = &rest[1..];
            }
            Piece::Unescape => {
                translated += &rest[1..2];
                rest = &rest[2..];
            }
        }
    }
    Ok(translated)
}

/// The piece at the start of `rest`, whose first character is `first`.
fn next_piece(first: char, rest: &str, is_in_class: bool) -> Piece {
    let copy_through = |end: &str| match rest.find(end) {
        Some(offset) => Piece::Copy(offset + end.len()),
        None => Piece::Escape,
    };
    match first {
        '\\' if rest[1..].starts_with(['<', '>']) => Piece::Unescape,
        '\\' if rest.starts_with(r"\x{") => copy_through("}"),
        '\\' => Piece::Copy(1 + rest[1..].chars().next().map_or(0, char::len_utf8)),
        // A named class, such as `[:alpha:]`.
        '[' if is_in_class && rest.starts_with("[:") => copy_through(":]"),
        // To regex-lite these would start a nested class, or an operation on classes.
        '[' | '&' | '~' if is_in_class => Piece::Escape,
        // A `]` that comes first in a class is a member of it, and does not end it.
        '[' if rest.starts_with("[^]") => Piece::Copy("[^]".len()),
        '[' if rest.starts_with("[]") => Piece::Copy("[]".len()),
        '{' if starts_with_count(rest) => copy_through("}"),
        '{' => Piece::Escape,
        _ => Piece::Copy(first.len_utf8()),
    }
}

/// Whether `rest`, which starts with a brace, starts with `{n}`, `{n,}` or `{n,m}`.
fn starts_with_count(rest: &str) -> bool {
    let Some((bounds, _)) = rest[1..].split_once('}') else { return false };
    let (min, max) = bounds.split_once(',').unwrap_or((bounds, ""));
    let is_number = |digits: &str| digits.parse::<u16>().is_ok();
    is_number(min) && (max.is_empty() || is_number(max))
}
