//! Sprig's functions for defaults, types and failure.

use super::arguments::Arguments;
use super::arguments::Parameter::{Any, Bool, Text};
use super::function::Function;
use crate::error::{ErrorKind, Result};
use crate::value::{ElementType, Value};

pub const FUNCTIONS: &[Function] = &[
    Function::variadic(&["default"], &[Any, Any], default),
    Function::new(&["empty"], &[Any], |args| Ok(Value::Bool(!args[0].is_true()))),
    Function::variadic(&["coalesce"], &[Any], coalesce),
    Function::variadic(&["all"], &[Any], |args| Ok(args.iter().all(Value::is_true).into())),
    Function::variadic(&["any"], &[Any], |args| Ok(args.iter().any(Value::is_true).into())),
    Function::new(&["ternary"], &[Any, Any, Bool], ternary),
    Function::new(&["fail"], &[Text], |args| Err(ErrorKind::Data.error(args.text(0)))),
    Function::new(&["deepEqual"], &[Any, Any], |args| Ok(Value::Bool(args[0] == args[1]))),
    Function::new(&["kindOf"], &[Any], |args| Ok(args[0].kind().into())),
    Function::new(&["kindIs"], &[Text, Any], |args| {
        Ok(Value::Bool(args[1].kind() == args.text(0)))
    }),
    Function::new(&["typeOf"], &[Any], |args| Ok(exact_type_name(&args[0])?.into())),
    Function::new(&["typeIs", "typeIsLike"], &[Text, Any], |args| {
        Ok(Value::Bool(exact_type_name(&args[1])? == args.text(0)))
    }),
];

/// The second argument, or the first if the second is absent or empty.
fn default(args: &Arguments) -> Result<Value> {
    match args.get(1) {
        Some(given) if given.is_true() => Ok(given.clone()),
        _ => Ok(args[0].clone()),
    }
}

/// The first argument that is not empty.
fn coalesce(args: &Arguments) -> Result<Value> {
    Ok(args.iter().find(|value| value.is_true()).cloned().unwrap_or(Value::Nil))
}

fn ternary(args: &Arguments) -> Result<Value> {
    let condition = args[2].is_true();
    Ok(if condition { args[0].clone() } else { args[1].clone() })
}

/// The name of the value's type, unless that would be a guess.
fn exact_type_name(value: &Value) -> Result<String> {
    if matches!(value, Value::Struct(_) | Value::Pointer(_) | Value::List(_, ElementType::Struct)) {
        return Err(
            ErrorKind::Limit.error("the Go names of struct and pointer types are not known")
        );
    }
    Ok(value.type_name())
}
