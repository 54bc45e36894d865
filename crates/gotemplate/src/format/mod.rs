//! Go's `fmt`.
//!
//! Go does not fail on a bad format: it writes a note such as `%!d(string=a)` into the result.
//! Those notes end up in the rendered text, so they are spelt exactly as Go spells them.

mod printf;
mod quote;
mod verb;

use std::fmt;

pub use self::printf::sprintf;
pub use self::quote::{is_printable, quote};
use self::verb::Verb;
use crate::value::Value;

/// As `%v`.
impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&Verb { letter: 'v', ..Verb::default() }.format(self))
    }
}

/// As `fmt.Sprint`, which puts a space between two operands unless one of them is a string.
pub fn sprint(values: &[Value]) -> String {
    let mut text = String::new();
    let mut follows_non_string = false;
    for value in values {
        let is_string = matches!(value, Value::Text(_));
        if follows_non_string && !is_string {
            text.push(' ');
        }
        text += &value.to_string();
        follows_non_string = !is_string;
    }
    text
}
