//! Go's string, character and number literals.

use std::str::Chars;

use crate::error::{ErrorKind, Result};
use crate::limits::utf8;
use crate::value::Value;

/// One character or escape sequence of a quoted literal.
enum Unit {
    Character(char),
    /// From `\x41` or `\101`. In a string it is one byte, and not a code point to encode.
    Byte(u8),
}

/// The value of a literal in `"` or `'`, given with its quotes.
pub fn quoted(literal: &str) -> Result<Value> {
    let quote = if literal.starts_with('\'') { '\'' } else { '"' };
    let Some(units) = unescape(&literal[1..literal.len() - 1], quote) else {
        return Err(ErrorKind::Syntax.error(format!("{literal} is not a valid Go literal")));
    };
    if quote == '\'' {
        // In Go a character is a number.
        return match units[..] {
            [Unit::Character(character)] => Ok(Value::Int(u32::from(character).into())),
            [Unit::Byte(byte)] => Ok(Value::Int(byte.into())),
            _ => Err(ErrorKind::Syntax.error(format!("{literal} is no string; use double quotes"))),
        };
    }
    let mut bytes = Vec::new();
    for unit in units {
        match unit {
            Unit::Character(character) => bytes.extend(character.to_string().bytes()),
            Unit::Byte(byte) => bytes.push(byte),
        }
    }
    Ok(utf8(bytes)?.into())
}

/// `None` if an escape sequence is not valid.
fn unescape(content: &str, quote: char) -> Option<Vec<Unit>> {
    let mut units = Vec::new();
    let mut rest = content.chars();
    while let Some(character) = rest.next() {
        if character == '\\' {
            units.push(escape_sequence(&mut rest, quote)?);
        } else {
            units.push(Unit::Character(character));
        }
    }
    Some(units)
}

/// Reads what follows a backslash.
fn escape_sequence(rest: &mut Chars, quote: char) -> Option<Unit> {
    if rest.as_str().starts_with(|first: char| first.is_digit(8)) {
        return Some(Unit::Byte(read_digits(rest, 3, 8)?.try_into().ok()?));
    }
    let character = match rest.next()? {
        'x' => return Some(Unit::Byte(read_digits(rest, 2, 16)?.try_into().ok()?)),
        'u' => char::from_u32(read_digits(rest, 4, 16)?)?,
        'U' => char::from_u32(read_digits(rest, 8, 16)?)?,
        'a' => '\x07',
        'b' => '\x08',
        't' => '\t',
        'n' => '\n',
        'v' => '\x0b',
        'f' => '\x0c',
        'r' => '\r',
        '\\' => '\\',
        // Go allows `\'` only in a character, and `\"` only in a string.
        letter if letter == quote => quote,
        _ => return None,
    };
    Some(Unit::Character(character))
}

/// Reads a number of exactly `count` digits.
fn read_digits(rest: &mut Chars, count: usize, radix: u32) -> Option<u32> {
    let mut number = 0;
    for _ in 0..count {
        number = number * radix + rest.next()?.to_digit(radix)?;
    }
    Some(number)
}

/// A whole number in any of Go's bases, where a leading zero means octal.
pub fn integer(text: &str) -> Option<i64> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text).to_ascii_lowercase();
    let has_misplaced_underscore =
        unsigned.starts_with('_') || unsigned.ends_with('_') || unsigned.contains("__");
    if has_misplaced_underscore {
        return None;
    }
    for (prefix, radix) in [("0x", 16), ("0o", 8), ("0b", 2), ("0", 8), ("", 10)] {
        if let Some(digits) = unsigned.strip_prefix(prefix)
            && !digits.is_empty()
        {
            // The sign is parsed with the digits, since the magnitude of `i64::MIN` does not fit.
            let sign = if text.starts_with('-') { '-' } else { '+' };
            let signed = format!("{sign}{}", digits.replace('_', ""));
            return i64::from_str_radix(&signed, radix).ok();
        }
    }
    None
}

/// The value of a number literal: an `int`, or with a point or an exponent a `float64`.
pub fn number(text: &str) -> Result<Value> {
    if let Some(integer) = integer(text) {
        return Ok(Value::Int(integer));
    }
    if text.contains(['.', 'e', 'E'])
        && let Ok(float) = text.replace('_', "").parse::<f64>()
        && float.is_finite()
    {
        return Ok(Value::Float(float));
    }
    let is_imaginary = text.ends_with('i');
    let is_hex_float = text.contains(['x', 'X']) && text.contains(['p', 'P']);
    if is_imaginary || is_hex_float {
        let message = "complex numbers and hexadecimal fractions are not read";
        return Err(ErrorKind::Limit.error(message));
    }
    Err(ErrorKind::Syntax.error(format!("{text} is not a number; put text in quotes")))
}
