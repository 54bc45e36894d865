//! Checking arguments against parameters, as strictly as Go's reflection does.

use std::ops::Deref;
use std::rc::Rc;

use crate::MapType;
use crate::{Dict, ErrorKind, Result, Value};

pub struct Argument {
    pub value: Value,
    /// Written out in the call. Only then does Go convert between kinds of number.
    pub is_literal: bool,
}

/// Arguments that have the types of their parameters.
pub struct Arguments(Vec<Value>);

impl Arguments {
    /// `parameters` has a letter each: `s`tring, `i`nt, `f`loat64, `b`ool, `m`ap or `a`ny. A final
    /// `*` makes the last one variadic.
    pub fn check(parameters: &str, given: Vec<Argument>) -> Result<Self> {
        let letters = parameters.trim_end_matches('*').as_bytes();
        let is_variadic = parameters.ends_with('*');
        let least = letters.len() - usize::from(is_variadic);
        if given.len() < least || !is_variadic && given.len() > least {
            let more = if is_variadic { " or more" } else { "" };
            return Err(ErrorKind::Syntax.because(format!(
                "wants {least}{more} arguments and gets {}; a call inside a call needs parentheses",
                given.len()
            )));
        }
        let converted = given.into_iter().enumerate().map(|(index, argument)| {
            convert(letters[index.min(letters.len() - 1)], argument, index + 1)
        });
        converted.collect::<Result<_>>().map(Self)
    }

    pub fn text(&self, index: usize) -> &str {
        if let Some(Value::Text(text)) = self.get(index) { text } else { "" }
    }

    pub fn int(&self, index: usize) -> i64 {
        if let Some(Value::Int(whole)) = self.get(index) { *whole } else { 0 }
    }

    pub fn dict(&self, index: usize) -> Rc<Dict> {
        if let Some(Value::Map(dict)) = self.get(index) { dict.clone() } else { Rc::default() }
    }

    /// An `a` parameter that must turn out to be a list.
    pub fn list(&self, index: usize) -> Result<&[Value]> {
        match &self[index] {
            Value::List(items, _) => Ok(items),
            other => Err(mismatch(index + 1, "a list", other, "")),
        }
    }
}

impl Deref for Arguments {
    type Target = [Value];

    fn deref(&self) -> &[Value] {
        &self.0
    }
}

fn convert(letter: u8, Argument { value, is_literal }: Argument, position: usize) -> Result<Value> {
    match (letter, value.target()) {
        (b'a', _) => Ok(value),
        (b's', it @ Value::Text(_)) | (b'i', it @ Value::Int(_)) => Ok(it.clone()),
        (b'f', it @ Value::Float(_)) | (b'b', it @ Value::Bool(_)) => Ok(it.clone()),
        (b'm', Value::Map(dict)) if !matches!(dict.shape, MapType::Strings) => Ok(value),
        (b'm', Value::Nil) => Ok(Value::Map(Rc::default())),
        (b'i', Value::Float(it)) if is_literal && it.fract() == 0.0 => Ok(Value::Int(*it as i64)),
        (b'f', Value::Int(whole)) if is_literal => Ok(Value::Float(*whole as f64)),
        (b's', _) => Err(mismatch(position, "a string", &value, "; convert it with toString")),
        (b'i', _) => Err(mismatch(position, "an int", &value, "; convert it with int")),
        (b'f', _) => Err(mismatch(position, "a float64", &value, "; convert it with float64")),
        (b'b', _) => Err(mismatch(position, "a bool", &value, "")),
        _ => Err(mismatch(position, "a dict", &value, "")),
    }
}

fn mismatch(position: usize, wanted: &str, given: &Value, advice: &str) -> crate::TemplateError {
    if matches!(given, Value::Nil | Value::Pointer(None)) {
        return ErrorKind::Data
            .because(format!("wants {wanted} as argument {position}, which is not set"));
    }
    let given = given.type_name();
    ErrorKind::Syntax.because(format!("wants {wanted} as argument {position}, not {given}{advice}"))
}
