//! Checking arguments against parameters, as strictly as Go's reflection does.

use std::ops::Deref;
use std::rc::Rc;

use crate::error::{ErrorKind, Result, TemplateError};
use crate::value::{Dict, Value};

/// The Go type of a function's parameter.
#[derive(Clone, Copy)]
pub enum Parameter {
    /// `interface {}`
    Any,
    /// `bool`
    Bool,
    /// `float64`
    Float,
    /// `int`
    Int,
    /// `map[string]interface {}`
    Map,
    /// `string`
    Text,
}

/// An argument before it is checked.
pub struct Argument {
    pub value: Value,
    /// Whether it is written out in the call. Only then does Go convert between kinds of number.
    pub is_literal: bool,
}

/// Arguments that have the types of their parameters. They can be indexed like a slice.
///
/// The typed getters are for parameters of that type, and give the zero value for any other.
pub struct Arguments(Vec<Value>);

impl Arguments {
    /// Converts each argument to its parameter's type. Further ones go to the last parameter.
    pub(super) fn convert(given: Vec<Argument>, parameters: &[Parameter]) -> Result<Self> {
        let mut values = Vec::new();
        for (index, argument) in given.into_iter().enumerate() {
            let parameter = parameters[index.min(parameters.len() - 1)];
            values.push(convert(argument, parameter, index)?);
        }
        Ok(Self(values))
    }

    /// The argument of a [`Parameter::Text`].
    pub fn text(&self, index: usize) -> &str {
        if let Some(Value::Text(text)) = self.get(index) { text } else { "" }
    }

    /// The argument of a [`Parameter::Int`].
    pub fn int(&self, index: usize) -> i64 {
        if let Some(Value::Int(integer)) = self.get(index) { *integer } else { 0 }
    }

    /// The argument of a [`Parameter::Map`].
    pub(super) fn dict(&self, index: usize) -> Rc<Dict> {
        if let Some(Value::Map(dict)) = self.get(index) { dict.clone() } else { Rc::default() }
    }

    /// The argument of a [`Parameter::Any`], which must turn out to be a list.
    pub(super) fn list(&self, index: usize) -> Result<&[Value]> {
        match &self[index] {
            Value::List(items, _) => Ok(items),
            other => Err(wrong_type(index, other, "a list", None)),
        }
    }
}

impl Deref for Arguments {
    type Target = [Value];

    fn deref(&self) -> &[Value] {
        &self.0
    }
}

fn convert(argument: Argument, parameter: Parameter, index: usize) -> Result<Value> {
    let Argument { value, is_literal } = argument;
    // Go follows a pointer to get a value of the parameter's type.
    let target = value.dereference();
    match (parameter, target) {
        (Parameter::Any, _) => Ok(value),
        (Parameter::Text, Value::Text(_))
        | (Parameter::Int, Value::Int(_))
        | (Parameter::Float, Value::Float(_))
        | (Parameter::Bool, Value::Bool(_)) => Ok(target.clone()),
        (Parameter::Map, Value::Map(dict)) if !dict.holds_only_strings() => Ok(value),
        (Parameter::Map, Value::Nil) => Ok(Value::Map(Rc::default())),
        (Parameter::Int, Value::Float(number)) if is_literal && number.fract() == 0.0 => {
            Ok(Value::Int(*number as i64))
        }
        (Parameter::Float, Value::Int(integer)) if is_literal => Ok(Value::Float(*integer as f64)),
        (Parameter::Text, _) => Err(wrong_type(index, &value, "a string", Some("toString"))),
        (Parameter::Int, _) => Err(wrong_type(index, &value, "an int", Some("int"))),
        (Parameter::Float, _) => Err(wrong_type(index, &value, "a float64", Some("float64"))),
        (Parameter::Bool, _) => Err(wrong_type(index, &value, "a bool", None)),
        (Parameter::Map, _) => Err(wrong_type(index, &value, "a dict", None)),
    }
}

/// `converter` is the Sprig function that would turn the argument into what is wanted.
fn wrong_type(index: usize, given: &Value, wanted: &str, converter: Option<&str>) -> TemplateError {
    let expectation = format!("wants {wanted} as argument {}", index + 1);
    if matches!(given, Value::Nil | Value::Pointer(None)) {
        return ErrorKind::Data.error(format!("{expectation}, which is not set"));
    }
    let mut message = format!("{expectation}, not {}", given.type_name());
    if let Some(converter) = converter {
        message += &format!("; convert it with {converter}");
    }
    ErrorKind::Syntax.error(message)
}
