//! Reading a format string, and matching its verbs with their operands.

use super::verb::Verb;
use crate::error::{ErrorKind, Result};
use crate::limits::{VALUE_OVERHEAD, check_size};
use crate::value::Value;

const FLAGS: [char; 5] = ['+', '-', '#', ' ', '0'];

/// The largest width or precision.
const MAX_WIDTH: u64 = 10_000;

/// As `fmt.Sprintf`.
pub fn sprintf(format: &str, operands: &[Value]) -> Result<String> {
    let mut reader = FormatReader { rest: format, operands, next_operand: 0, is_reordered: false };
    let mut text = String::new();
    while let Some((literal, after_percent)) = reader.rest.split_once('%') {
        text += literal;
        reader.rest = after_percent;
        let Some(verb) = reader.verb()? else {
            text += "%!(NOVERB)";
            break;
        };
        if verb.letter == '%' {
            text.push('%');
        } else if let Some(operand) = reader.take_operand() {
            text += &format_operand(&verb, operand)?;
        } else {
            text += &format!("%!{}(MISSING)", verb.letter);
        }
        check_size(text.len(), 1)?;
    }
    text += reader.rest;

    // Once an `[index]` has been used, Go does not look for operands that are left over.
    if !reader.is_reordered && reader.next_operand < operands.len() {
        let extra: Vec<_> = operands[reader.next_operand..].iter().map(with_type).collect();
        text += &format!("%!(EXTRA {})", extra.join(", "));
    }
    Ok(text)
}

fn format_operand(verb: &Verb, operand: &Value) -> Result<String> {
    let Verb { flags, letter, .. } = verb;
    // The `#` flag is implemented only where it adds the prefix of a base.
    let is_alternate_form = flags.contains('#') && !matches!(letter, 'x' | 'X' | 'o' | 'b');
    let is_binary_float = matches!(operand, Value::Float(_)) && matches!(letter, 'x' | 'X' | 'b');
    if is_alternate_form || is_binary_float {
        return Err(ErrorKind::Limit.error(format!("%{flags}{letter} is not formatted")));
    }
    // The width and the precision apply to each value within a list, map or struct.
    let max_values = operand.checked_size()? / VALUE_OVERHEAD;
    check_size(max_values, verb.width.max(verb.precision.unwrap_or(0)))?;
    Ok(verb.format(operand))
}

/// As Go lists an operand that is left over: `int=1`.
fn with_type(value: &Value) -> String {
    if value.is_nil() { "<nil>".into() } else { format!("{}={value}", value.type_name()) }
}

struct FormatReader<'a> {
    /// The part of the format that is still unread.
    rest: &'a str,
    operands: &'a [Value],
    next_operand: usize,
    /// Whether an `[index]` has chosen an operand.
    is_reordered: bool,
}

impl<'a> FormatReader<'a> {
    /// Reads what follows a `%`. It is `None` if the format ends before the verb's letter.
    fn verb(&mut self) -> Result<Option<Verb<'a>>> {
        let flags = self.take_while(|character| FLAGS.contains(&character));
        let width = self.number()?;
        let mut precision = None;
        if self.accept('.') {
            // A negative precision, which only `*` can give, counts as none.
            precision = usize::try_from(self.number()?).ok();
        }
        self.operand_index()?;
        let Some(letter) = self.rest.chars().next() else { return Ok(None) };
        self.rest = &self.rest[letter.len_utf8()..];
        Ok(Some(Verb {
            flags,
            is_left_aligned: width < 0 || flags.contains('-'),
            width: width.unsigned_abs() as usize,
            precision,
            letter,
        }))
    }

    /// Reads a width or precision: digits, or `*` for the next operand. Without either it is 0.
    fn number(&mut self) -> Result<i64> {
        self.operand_index()?;
        let digits = self.take_while(|character| character.is_ascii_digit());
        let number = if !digits.is_empty() {
            digits.parse().ok()
        } else if self.accept('*') {
            match self.take_operand() {
                Some(Value::Int(number) | Value::Int64(number)) => Some(*number),
                _ => None,
            }
        } else {
            Some(0)
        };
        match number {
            Some(number) if number.unsigned_abs() <= MAX_WIDTH => Ok(number),
            _ => Err(ErrorKind::Limit.error("a width is no number up to 10000")),
        }
    }

    /// Reads an `[n]`, if there is one, and makes the nth operand the next.
    fn operand_index(&mut self) -> Result<()> {
        if !self.accept('[') {
            return Ok(());
        }
        if let Some((digits, after)) = self.rest.split_once(']')
            && let Ok(position) = digits.parse::<usize>()
            && (1..=self.operands.len()).contains(&position)
        {
            self.rest = after;
            self.next_operand = position - 1;
            self.is_reordered = true;
            return Ok(());
        }
        Err(ErrorKind::Limit.error("an [index] is bad"))
    }

    fn take_operand(&mut self) -> Option<&'a Value> {
        let operand = self.operands.get(self.next_operand)?;
        self.next_operand += 1;
        Some(operand)
    }

    /// Skips `character` if it is next, and tells whether it was.
    fn accept(&mut self, character: char) -> bool {
        let Some(after) = self.rest.strip_prefix(character) else { return false };
        self.rest = after;
        true
    }

    fn take_while(&mut self, belongs: impl Fn(char) -> bool) -> &'a str {
        let length = self.rest.find(|character| !belongs(character)).unwrap_or(self.rest.len());
        let (taken, after) = self.rest.split_at(length);
        self.rest = after;
        taken
    }
}
