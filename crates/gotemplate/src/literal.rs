//! Go's string, character and number literals.

use crate::{ErrorKind, Result, Value, utf8};

/// The value of a literal in `"` or `'`, given with its quotes.
pub fn quoted(literal: &str) -> Result<Value> {
    let malformed = || ErrorKind::Syntax.because(format!("{literal} is not a valid Go literal"));
    let is_character = literal.starts_with('\'');
    let mut rest = literal[1..literal.len() - 1].chars();
    let (mut bytes, mut codes) = (Vec::new(), Vec::new());
    while let Some(next) = rest.next() {
        let (code, is_byte) = match next {
            '\\' => {
                escape(&mut rest, if is_character { '\'' } else { '"' }).ok_or_else(malformed)?
            }
            plain => (plain.into(), false),
        };
        codes.push(code);
        if is_byte {
            bytes.push(u8::try_from(code).map_err(|_| malformed())?);
        } else {
            bytes.extend(char::from_u32(code).ok_or_else(malformed)?.to_string().bytes());
        }
    }
    match codes[..] {
        _ if !is_character => utf8(bytes).map(Value::from),
        [code] => Ok(Value::Int(code.into())),
        _ => Err(ErrorKind::Syntax.because(format!("{literal} is no string; use double quotes"))),
    }
}

/// What follows a backslash: its code, and whether that is a byte and not a character.
fn escape(rest: &mut std::str::Chars, quote: char) -> Option<(u32, bool)> {
    let letter = rest.next()?;
    let mut digits = |start: u32, count: usize, radix: u32| {
        (0..count).try_fold(start, |code, _| Some(code * radix + rest.next()?.to_digit(radix)?))
    };
    Some(match letter {
        'x' => (digits(0, 2, 16)?, true),
        '0'..='7' => (digits(letter.to_digit(8)?, 2, 8)?, true),
        'u' => (digits(0, 4, 16)?, false),
        'U' => (digits(0, 8, 16)?, false),
        _ if letter == quote || letter == '\\' => (letter.into(), false),
        _ => (7 + "abtnvfr".find(letter)? as u32, false),
    })
}

/// A whole number in any of Go's bases, where a leading zero means octal.
pub fn integer(text: &str) -> Option<i64> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text).to_ascii_lowercase();
    if unsigned.starts_with('_') || unsigned.ends_with('_') || unsigned.contains("__") {
        return None;
    }
    let bases = [("0x", 16), ("0o", 8), ("0b", 2), ("0", 8), ("", 10)];
    let (digits, radix) = bases.into_iter().find_map(|(prefix, radix)| {
        Some((unsigned.strip_prefix(prefix).filter(|it| !it.is_empty())?, radix))
    })?;
    let sign = if text.starts_with('-') { '-' } else { '+' };
    i64::from_str_radix(&format!("{sign}{}", digits.replace('_', "")), radix).ok()
}

pub fn number(text: &str) -> Result<Value> {
    let is_hex = text.contains(['x', 'X']);
    let float = text.replace('_', "").parse().ok().filter(|it: &f64| it.is_finite());
    match (integer(text), float) {
        (Some(whole), _) => Ok(Value::Int(whole)),
        (_, Some(float)) if text.contains(['.', 'e', 'E']) => Ok(Value::Float(float)),
        _ if text.ends_with('i') || is_hex && text.contains(['p', 'P']) => {
            Err(ErrorKind::Limit.because("complex numbers and hexadecimal fractions are not read"))
        }
        _ => Err(ErrorKind::Syntax.because(format!("{text} is not a number; put text in quotes"))),
    }
}
