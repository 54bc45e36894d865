//! Go's `fmt`.

use std::fmt::{self, Write};

use crate::{ErrorKind, Result, UNKNOWN, Value, room};

/// As `%v`.
impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&Verb { letter: 'v', ..Verb::default() }.apply(self, true))
    }
}

/// As `fmt.Sprint`, which puts a space between two operands unless one is a string.
pub fn print(values: &[Value]) -> String {
    let is_text = |index: usize| matches!(values[index], Value::Text(_));
    let space = |index| if index == 0 || is_text(index - 1) || is_text(index) { "" } else { " " };
    values.iter().enumerate().map(|(index, value)| format!("{}{value}", space(index))).collect()
}

/// As `fmt.Sprintf`.
pub fn printf(format: &str, values: &[Value]) -> Result<String> {
    let (mut text, mut rest) = (String::new(), format);
    let mut operands = Operands { values, next: 0, is_reordered: false };
    while let Some((before, after)) = rest.split_once('%') {
        text += before;
        let flags;
        (flags, rest) =
            after.split_at(after.len() - after.trim_start_matches(['+', '-', '#', ' ', '0']).len());
        let width = operands.number(&mut rest)?.unwrap_or(0);
        let mut precision = None;
        if let Some(after) = rest.strip_prefix('.') {
            rest = after;
            precision = usize::try_from(operands.number(&mut rest)?.unwrap_or(0)).ok();
        }
        operands.select(&mut rest)?;
        let Some(letter) = rest.chars().next() else {
            text += "%!(NOVERB)";
            break;
        };
        rest = &rest[letter.len_utf8()..];
        let is_left = width < 0 || flags.contains('-');
        let verb = Verb { flags, is_left, width: width.unsigned_abs() as usize, precision, letter };
        if letter == '%' {
            text.push('%');
        } else if let Some(value) = operands.take() {
            let is_float = matches!(value, Value::Float(_));
            if flags.contains('#') && !"xXob".contains(letter) || is_float && "xXb".contains(letter)
            {
                return Err(ErrorKind::Limit.because(format!("%{flags}{letter} is not formatted")));
            }
            room(value.weigh()? / 32, verb.width.max(precision.unwrap_or(0)))?;
            text += &verb.apply(value, true);
        } else {
            let _ = write!(text, "%!{letter}(MISSING)");
        }
        room(text.len(), 1)?;
    }
    text += rest;
    if !operands.is_reordered && operands.next < values.len() {
        let extra: Vec<_> = values[operands.next..].iter().map(typed).collect();
        let _ = write!(text, "%!(EXTRA {})", extra.join(", "));
    }
    Ok(text)
}

fn typed(value: &Value) -> String {
    if *value == Value::Nil { "<nil>".into() } else { format!("{}={value}", value.type_name()) }
}

struct Operands<'a> {
    values: &'a [Value],
    next: usize,
    is_reordered: bool,
}

impl<'a> Operands<'a> {
    fn take(&mut self) -> Option<&'a Value> {
        self.values.get(self.next).inspect(|_| self.next += 1)
    }

    /// Reads an `[n]`, if there is one.
    fn select(&mut self, rest: &mut &str) -> Result<()> {
        let Some(after) = rest.strip_prefix('[') else { return Ok(()) };
        let index = after.split_once(']').and_then(|(it, after)| Some((it.parse().ok()?, after)));
        let index = index.filter(|(index, _)| (1..=self.values.len()).contains(index));
        let (index, after) = index.ok_or_else(|| ErrorKind::Limit.because("an [index] is bad"))?;
        (self.next, self.is_reordered, *rest) = (index - 1, true, after);
        Ok(())
    }

    /// Reads a width or precision, if there is one.
    fn number(&mut self, rest: &mut &str) -> Result<Option<i64>> {
        self.select(rest)?;
        let after = rest.trim_start_matches(|c: char| c.is_ascii_digit());
        let digits = &rest[..rest.len() - after.len()];
        *rest = after;
        let number = match after.strip_prefix('*') {
            _ if !digits.is_empty() => digits.parse().ok(),
            Some(after) => {
                *rest = after;
                if let Some(Value::Int(it) | Value::Int64(it)) = self.take() {
                    Some(*it)
                } else {
                    None
                }
            }
            None => return Ok(None),
        };
        let number = number.filter(|number| number.unsigned_abs() <= 10_000);
        number.map(Some).ok_or_else(|| ErrorKind::Limit.because("a width is no number up to 10000"))
    }
}

#[derive(Default)]
struct Verb<'a> {
    flags: &'a str,
    is_left: bool,
    width: usize,
    precision: Option<usize>,
    letter: char,
}

impl Verb<'_> {
    fn apply(&self, value: &Value, is_top: bool) -> String {
        let inner = |value| self.apply(value, false);
        let joined = |parts: &mut dyn Iterator<Item = String>| parts.collect::<Vec<_>>().join(" ");
        match (value, self.letter) {
            (Value::Unknown, _) => UNKNOWN.into(),
            (_, 'T') => self.pad("", &value.type_name()),
            (Value::Nil, _) if !is_top => "<nil>".into(),
            (Value::Nil | Value::Pointer(None), 'v') => self.pad("", "<nil>"),
            (Value::List(items, _), _) => format!("[{}]", joined(&mut items.iter().map(inner))),
            (Value::Map(dict), _) => {
                let pair = |(key, it)| {
                    format!("{}:{}", self.apply(&Value::Text(key), false), self.apply(&it, false))
                };
                format!("map[{}]", joined(&mut dict.pairs().into_iter().map(pair)))
            }
            (Value::Struct(members), _) => {
                let label = |name| {
                    if self.flags.contains('+') { format!("{name}:") } else { String::new() }
                };
                format!(
                    "{{{}}}",
                    joined(&mut members.iter().map(|it| label(&it.name) + &inner(&it.value)))
                )
            }
            (Value::Pointer(Some(it)), _) if is_top && it.kind() == "struct" => {
                format!("&{}", inner(it))
            }
            // Go prints the address, which differs from run to run.
            (Value::Pointer(Some(_)), _) => "0xc000000000".into(),
            (Value::Bool(flag), 'v' | 't') => self.pad("", &flag.to_string()),
            (Value::Int(it) | Value::Int64(it), letter) if "vdxXobcqU".contains(letter) => {
                self.integer(*it)
            }
            (Value::Float(it), letter) if "veEfFgG".contains(letter) => self.float(*it),
            (Value::Text(text), letter) if "vsqxX".contains(letter) => self.text(text),
            (Value::Nil, letter) => format!("%!{letter}(<nil>)"),
            (_, letter) => {
                let plain = match value {
                    Value::Int(_) | Value::Int64(_) => 'd',
                    Value::Float(_) => 'g',
                    _ => 'v',
                };
                let shown = Verb { letter: plain, ..*self }.apply(value, is_top);
                format!("%!{letter}({}={shown})", value.type_name())
            }
        }
    }

    fn pad(&self, sign: &str, body: &str) -> String {
        let missing = self.width.saturating_sub(sign.len() + body.chars().count());
        match (self.is_left, self.flags.contains('0')) {
            (true, _) => format!("{sign}{body}{}", " ".repeat(missing)),
            (_, true) => format!("{sign}{}{body}", "0".repeat(missing)),
            _ => format!("{}{sign}{body}", " ".repeat(missing)),
        }
    }

    fn sign(&self, is_negative: bool) -> &'static str {
        let plus = self.flags.contains('+') && self.letter != 'v';
        let signs = [(is_negative, "-"), (plus, "+"), (self.flags.contains(' '), " ")];
        signs.into_iter().find(|(applies, _)| *applies).map_or("", |(_, sign)| sign)
    }

    fn integer(&self, whole: i64) -> String {
        let character = u32::try_from(whole).ok().and_then(char::from_u32).unwrap_or('\u{fffd}');
        let size = whole.unsigned_abs();
        let (prefix, digits) = match self.letter {
            'c' => return self.pad("", &character.to_string()),
            'q' => return self.pad("", &quote(&character.to_string(), '\'')),
            'U' => return self.pad("", &format!("U+{whole:04X}")),
            'x' => ("0x", format!("{size:x}")),
            'X' => ("0X", format!("{size:X}")),
            'o' => (if size == 0 { "" } else { "0" }, format!("{size:o}")),
            'b' => ("0b", format!("{size:b}")),
            _ => ("", size.to_string()),
        };
        let sign = self.sign(whole < 0);
        let filled = if self.flags.contains('0') && !self.is_left { self.width } else { 0 };
        let least = self.precision.unwrap_or(filled.saturating_sub(sign.len()));
        let prefix = if self.flags.contains('#') { prefix } else { "" };
        Verb { flags: "", ..*self }.pad(sign, &format!("{prefix}{digits:0>least$}"))
    }

    fn float(&self, number: f64) -> String {
        let (size, places) = (number.abs(), self.precision.unwrap_or(6));
        let body = match self.letter {
            _ if number.is_nan() => return self.pad("", "NaN"),
            _ if number.is_infinite() => {
                return self.pad(if number < 0.0 { "-" } else { "+" }, "Inf");
            }
            'f' | 'F' => format!("{size:.places$}"),
            'e' | 'E' => with_exponent(&format!("{size:.places$e}")),
            _ => {
                let digits = self.precision.map(|digits| digits.max(1));
                let rounded = digits.and_then(|it| format!("{size:.*e}", it - 1).parse().ok());
                let size: f64 = rounded.unwrap_or(size);
                let is_plain =
                    size == 0.0 || (1e-4..10f64.powi(digits.unwrap_or(6) as i32)).contains(&size);
                if is_plain { size.to_string() } else { with_exponent(&format!("{size:e}")) }
            }
        };
        let body = if self.letter.is_uppercase() { body.to_uppercase() } else { body };
        self.pad(self.sign(number.is_sign_negative()), &body)
    }

    fn text(&self, text: &str) -> String {
        let most = self.precision.unwrap_or(usize::MAX);
        let cut = || text.chars().take(most).collect::<String>();
        let hex = || text.bytes().take(most).map(|byte| format!("{byte:02x}")).collect::<String>();
        let body = match self.letter {
            'q' => quote(&cut(), '"'),
            'x' => hex(),
            'X' => hex().to_uppercase(),
            _ => cut(),
        };
        self.pad("", &body)
    }
}

/// Rust's `1e6` as Go's `1e+06`.
fn with_exponent(text: &str) -> String {
    let (digits, exponent) = text.split_once('e').unwrap_or((text, "0"));
    format!("{digits}e{:+03}", exponent.parse::<i32>().unwrap_or(0))
}

/// Go's `unicode.IsPrint`, except for code points that are not assigned.
pub fn is_printable(c: char) -> bool {
    let is_format = matches!(c, '\u{ad}' | '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}'
        | '\u{2060}'..='\u{206f}' | '\u{e000}'..='\u{f8ff}' | '\u{feff}');
    c == ' ' || !(c.is_control() || c.is_whitespace() || is_format)
}

/// As `strconv.Quote`, between `mark`s.
pub fn quote(text: &str, mark: char) -> String {
    let mut quoted = String::from(mark);
    for c in text.chars() {
        let _ = match c {
            _ if c == mark || c == '\\' => write!(quoted, "\\{c}"),
            '\x07'..='\r' => write!(quoted, "\\{}", b"abtnvfr"[c as usize - 7] as char),
            _ if is_printable(c) => write!(quoted, "{c}"),
            '\0'..='\x7f' => write!(quoted, "\\x{:02x}", c as u32),
            _ => write!(quoted, "\\u{:04x}", c as u32),
        };
    }
    quoted.push(mark);
    quoted
}
