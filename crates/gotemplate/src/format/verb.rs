//! Formatting one value by one verb, such as `%-8s`.

use std::ops::Range;

use super::quote::quote;
use crate::value::{Dict, StructField, UNKNOWN, Value};

/// Stands for the address that Go prints for a pointer, which differs from run to run.
const POINTER_ADDRESS: &str = "0xc000000000";

/// Go's precision for `%e` and `%f` when the verb gives none.
const DEFAULT_PRECISION: usize = 6;

/// A verb with its flags, width and precision.
#[derive(Default)]
pub struct Verb<'a> {
    /// Any of `+`, `-`, `#`, `0` and a space.
    pub flags: &'a str,
    /// By the `-` flag, or by a negative width.
    pub is_left_aligned: bool,
    pub width: usize,
    pub precision: Option<usize>,
    pub letter: char,
}

impl Verb<'_> {
    /// Formats an operand. Go follows a pointer to a struct only here, and not within a value.
    pub fn format(&self, value: &Value) -> String {
        match (value, self.letter) {
            (_, 'T') => self.format_nested(value),
            (Value::Nil, 'v') => self.pad("<nil>"),
            (Value::Nil, letter) => format!("%!{letter}(<nil>)"),
            (Value::Pointer(Some(target)), _) if matches!(**target, Value::Struct(_)) => {
                format!("&{}", self.format_nested(target))
            }
            _ => self.format_nested(value),
        }
    }

    /// Formats a value as it appears in a list, map or struct.
    fn format_nested(&self, value: &Value) -> String {
        match (value, self.letter) {
            (Value::Unknown, _) => UNKNOWN.into(),
            (_, 'T') => self.pad(&value.type_name()),
            (Value::Nil, _) => "<nil>".into(),
            (Value::Pointer(None), 'v') => self.pad("<nil>"),
            (Value::Pointer(Some(_)), _) => POINTER_ADDRESS.into(),
            (Value::List(items, _), _) => self.list(items),
            (Value::Map(dict), _) => self.map(dict),
            (Value::Struct(fields), _) => self.structure(fields),
            (Value::Bool(flag), 'v' | 't') => self.pad(&flag.to_string()),
            (Value::Int(integer) | Value::Int64(integer), letter)
                if "vdxXobcqU".contains(letter) =>
            {
                self.integer(*integer)
            }
            (Value::Float(number), letter) if "veEfFgG".contains(letter) => self.float(*number),
            (Value::Text(text), letter) if "vsqxX".contains(letter) => self.string(text),
            _ => self.wrong_verb(value),
        }
    }

    /// What Go prints for a verb that does not suit the value: `%!d(string=a)`.
    fn wrong_verb(&self, value: &Value) -> String {
        let suitable_letter = match value {
            Value::Int(_) | Value::Int64(_) => 'd',
            Value::Float(_) => 'g',
            _ => 'v',
        };
        let shown = Verb { letter: suitable_letter, ..*self }.format_nested(value);
        format!("%!{}({}={shown})", self.letter, value.type_name())
    }

    fn list(&self, items: &[Value]) -> String {
        let items: Vec<_> = items.iter().map(|item| self.format_nested(item)).collect();
        format!("[{}]", items.join(" "))
    }

    fn map(&self, dict: &Dict) -> String {
        let mut entries = Vec::new();
        for (key, value) in dict.pairs() {
            let key = self.format_nested(&Value::Text(key));
            entries.push(format!("{key}:{}", self.format_nested(&value)));
        }
        format!("map[{}]", entries.join(" "))
    }

    fn structure(&self, fields: &[StructField]) -> String {
        let shows_names = self.flags.contains('+');
        let mut parts = Vec::new();
        for field in fields {
            let value = self.format_nested(&field.value);
            parts.push(if shows_names { format!("{}:{value}", field.name) } else { value });
        }
        format!("{{{}}}", parts.join(" "))
    }

    fn integer(&self, integer: i64) -> String {
        let magnitude = integer.unsigned_abs();
        let digits = match self.letter {
            'c' => return self.pad(&code_point_to_string(integer)),
            'q' => return self.pad(&quote(&code_point_to_string(integer), '\'')),
            'U' => return self.pad(&format!("U+{integer:04X}")),
            'x' => format!("{magnitude:x}"),
            'X' => format!("{magnitude:X}"),
            'o' => format!("{magnitude:o}"),
            'b' => format!("{magnitude:b}"),
            _ => magnitude.to_string(),
        };
        let prefix = match self.letter {
            _ if !self.flags.contains('#') => "",
            'x' => "0x",
            'X' => "0X",
            'o' if magnitude != 0 => "0",
            'b' => "0b",
            _ => "",
        };
        let sign = self.sign(integer < 0);
        // For integers Go treats the `0` flag as a precision, so the zeros come after the prefix.
        let min_digits = match self.precision {
            Some(precision) => precision,
            None if self.flags.contains('0') && !self.is_left_aligned => {
                self.width.saturating_sub(sign.len())
            }
            None => 0,
        };
        let padded_with_spaces = Verb { flags: "", ..*self };
        padded_with_spaces.pad_signed(sign, &format!("{prefix}{digits:0>min_digits$}"))
    }

    fn float(&self, number: f64) -> String {
        if number.is_nan() {
            return self.pad("NaN");
        }
        if number.is_infinite() {
            return self.pad_signed(if number < 0.0 { "-" } else { "+" }, "Inf");
        }
        let magnitude = number.abs();
        let places = self.precision.unwrap_or(DEFAULT_PRECISION);
        let mut digits = match self.letter {
            'f' | 'F' => format!("{magnitude:.places$}"),
            'e' | 'E' => with_go_exponent(&format!("{magnitude:.places$e}")),
            _ => general_float(magnitude, self.precision),
        };
        if self.letter.is_uppercase() {
            digits.make_ascii_uppercase();
        }
        self.pad_signed(self.sign(number.is_sign_negative()), &digits)
    }

    fn string(&self, text: &str) -> String {
        // The precision counts bytes for the hexadecimal verbs, and characters for the others.
        let max_length = self.precision.unwrap_or(usize::MAX);
        let truncated = || text.chars().take(max_length).collect::<String>();
        let bytes = &text.as_bytes()[..text.len().min(max_length)];
        let formatted = match self.letter {
            'q' => quote(&truncated(), '"'),
            'x' => data_encoding::HEXLOWER.encode(bytes),
            'X' => data_encoding::HEXUPPER.encode(bytes),
            _ => truncated(),
        };
        self.pad(&formatted)
    }

    fn sign(&self, is_negative: bool) -> &'static str {
        // In `%+v` the plus asks for the names of fields, and not for a sign.
        let wants_plus = self.flags.contains('+') && self.letter != 'v';
        if is_negative {
            "-"
        } else if wants_plus {
            "+"
        } else if self.flags.contains(' ') {
            " "
        } else {
            ""
        }
    }

    fn pad(&self, text: &str) -> String {
        self.pad_signed("", text)
    }

    /// Fills up to the width. Zeros go after the sign, and spaces outside it.
    fn pad_signed(&self, sign: &str, text: &str) -> String {
        let missing = self.width.saturating_sub(sign.len() + text.chars().count());
        if self.is_left_aligned {
            format!("{sign}{text}{}", " ".repeat(missing))
        } else if self.flags.contains('0') {
            format!("{sign}{}{text}", "0".repeat(missing))
        } else {
            format!("{}{sign}{text}", " ".repeat(missing))
        }
    }
}

fn code_point_to_string(code_point: i64) -> String {
    let character = u32::try_from(code_point).ok().and_then(char::from_u32);
    character.unwrap_or(char::REPLACEMENT_CHARACTER).to_string()
}

/// `%g`, which has an exponent only for large and small numbers. `precision` counts significant
/// digits; without it there are as many as identify the number.
fn general_float(magnitude: f64, precision: Option<usize>) -> String {
    let significant_digits = precision.map(|precision| precision.max(1));
    let rounded = match significant_digits {
        Some(digits) => format!("{magnitude:.*e}", digits - 1).parse().unwrap_or(magnitude),
        None => magnitude,
    };
    let exponent_limit = significant_digits.unwrap_or(DEFAULT_PRECISION);
    let plain_range: Range<f64> = 1e-4..10f64.powi(exponent_limit as i32);
    if rounded == 0.0 || plain_range.contains(&rounded) {
        rounded.to_string()
    } else {
        with_go_exponent(&format!("{rounded:e}"))
    }
}

/// Rust's `1e6` as Go's `1e+06`.
fn with_go_exponent(text: &str) -> String {
    let (mantissa, exponent) = text.split_once('e').unwrap_or((text, "0"));
    format!("{mantissa}e{:+03}", exponent.parse::<i32>().unwrap_or(0))
}
