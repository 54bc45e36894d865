//! Sprig's arithmetic. Whole results are `int64`, which Go does not take for an `int`, and they
//! wrap around on overflow as Go's do.

use super::arguments::Arguments;
use super::arguments::Parameter::{Any, Float, Int, Text};
use super::convert::{to_float, to_integer};
use super::decimal::Decimal;
use super::function::Function;
use crate::error::{ErrorKind, Result};
use crate::limits::{VALUE_OVERHEAD, check_size};
use crate::value::{ElementType, Value};

/// With more places than this, a power of ten is infinite or 0 as a float anyway.
const MAX_ROUNDING_PLACES: i64 = 400;

pub const FUNCTIONS: &[Function] = &[
    Function::new(&["int"], &[Any], |args| Ok(Value::Int(to_integer(&args[0])))),
    Function::new(&["int64"], &[Any], |args| Ok(Value::Int64(to_integer(&args[0])))),
    Function::new(&["float64"], &[Any], |args| Ok(Value::Float(to_float(&args[0])))),
    Function::new(&["atoi"], &[Text], |args| Ok(Value::Int(args.text(0).parse().unwrap_or(0)))),
    Function::new(&["toDecimal"], &[Any], from_octal),
    Function::new(&["add1"], &[Any], |args| Ok(Value::Int64(to_integer(&args[0]).wrapping_add(1)))),
    Function::variadic(&["add"], &[Any], |args| fold_integers(args, i64::wrapping_add)),
    Function::new(&["sub"], &[Any, Any], |args| fold_integers(args, i64::wrapping_sub)),
    Function::variadic(&["mul"], &[Any, Any], |args| fold_integers(args, i64::wrapping_mul)),
    Function::new(&["div"], &[Any, Any], |args| divide_integers(args, i64::wrapping_div)),
    Function::new(&["mod"], &[Any, Any], |args| divide_integers(args, i64::wrapping_rem)),
    Function::variadic(&["max", "biggest"], &[Any, Any], |args| fold_integers(args, i64::max)),
    Function::variadic(&["min"], &[Any, Any], |args| fold_integers(args, i64::min)),
    Function::variadic(&["maxf"], &[Any, Any], |args| {
        Ok(Value::Float(args.iter().map(to_float).fold(f64::NEG_INFINITY, f64::max)))
    }),
    Function::variadic(&["minf"], &[Any, Any], |args| {
        Ok(Value::Float(args.iter().map(to_float).fold(f64::INFINITY, f64::min)))
    }),
    Function::new(&["add1f"], &[Any], |args| {
        fold_decimals(&[args[0].clone(), Value::Int(1)], Decimal::checked_add)
    }),
    Function::variadic(&["addf"], &[Any], |args| fold_decimals(args, Decimal::checked_add)),
    Function::variadic(&["subf"], &[Any, Any], |args| fold_decimals(args, Decimal::checked_sub)),
    Function::variadic(&["mulf"], &[Any, Any], |args| fold_decimals(args, Decimal::checked_mul)),
    Function::variadic(&["divf"], &[Any, Any], divide_decimals),
    Function::new(&["floor"], &[Any], |args| Ok(Value::Float(to_float(&args[0]).floor()))),
    Function::new(&["ceil"], &[Any], |args| Ok(Value::Float(to_float(&args[0]).ceil()))),
    Function::variadic(&["round"], &[Any, Int, Float], round),
    Function::new(&["until"], &[Int], until),
    Function::new(&["untilStep"], &[Int, Int, Int], until_step),
    Function::variadic(&["seq"], &[Int], seq),
];

fn from_octal(args: &Arguments) -> Result<Value> {
    let digits = args[0].to_string();
    Ok(Value::Int64(i64::from_str_radix(&digits, 8).unwrap_or(0)))
}

fn fold_integers(values: &[Value], operation: fn(i64, i64) -> i64) -> Result<Value> {
    let result = values.iter().map(to_integer).reduce(operation);
    Ok(Value::Int64(result.unwrap_or(0)))
}

fn divide_integers(args: &Arguments, operation: fn(i64, i64) -> i64) -> Result<Value> {
    let dividend = to_integer(&args[0]);
    let divisor = to_integer(&args[1]);
    if divisor == 0 {
        return Err(ErrorKind::Data.error("division by zero"));
    }
    Ok(Value::Int64(operation(dividend, divisor)))
}

fn fold_decimals(
    values: &[Value],
    operation: fn(Decimal, Decimal) -> Option<Decimal>,
) -> Result<Value> {
    let Some((first, others)) = values.split_first() else { return Ok(Value::Float(0.0)) };
    let overflow = || ErrorKind::Limit.error("the result needs over 38 digits");
    let to_decimal = |value| Decimal::from_float(to_float(value)).ok_or_else(overflow);
    let mut result = to_decimal(first)?;
    for value in others {
        result = operation(result, to_decimal(value)?).ok_or_else(overflow)?;
    }
    Ok(Value::Float(result.to_float().ok_or_else(overflow)?))
}

fn divide_decimals(args: &Arguments) -> Result<Value> {
    if args[1..].iter().any(|divisor| to_float(divisor) == 0.0) {
        return Err(ErrorKind::Data.error("division by zero"));
    }
    fold_decimals(args, Decimal::checked_div)
}

/// `round number places threshold`, where the threshold may be left out.
fn round(args: &Arguments) -> Result<Value> {
    let places = args.int(1).clamp(-MAX_ROUNDING_PLACES, MAX_ROUNDING_PLACES);
    let threshold = args.get(2).map_or(0.5, to_float);
    let scale = 10f64.powi(places as i32);
    let scaled = to_float(&args[0]) * scale;
    // As in Sprig, the fraction of a negative number is negative, so such a number is rounded down.
    let rounded = if scaled.fract() >= threshold { scaled.ceil() } else { scaled.floor() };
    Ok(Value::Float(rounded / scale))
}

/// From 0 up or down to the argument, which is left out.
fn until(args: &Arguments) -> Result<Value> {
    let stop = args.int(0);
    let step = if stop < 0 { -1 } else { 1 };
    Ok(int_list(sequence(0, stop.into(), step)?))
}

fn until_step(args: &Arguments) -> Result<Value> {
    let start = args.int(0);
    let stop = args.int(1);
    let step = args.int(2);
    Ok(int_list(sequence(start, stop.into(), step)?))
}

/// As the shell's `seq last`, `seq first last` or `seq first step last`, but on one line.
fn seq(args: &Arguments) -> Result<Value> {
    if !(1..=3).contains(&args.len()) {
        return Ok("".into());
    }
    let first = if args.len() == 1 { 1 } else { args.int(0) };
    let last = args.int(args.len() - 1);
    let direction = if last < first { -1 } else { 1 };
    let step = if args.len() == 3 { args.int(1) } else { direction };
    let stop = i128::from(last) + i128::from(direction);
    let numbers: Vec<_> = sequence(first, stop, step)?.iter().map(i64::to_string).collect();
    Ok(numbers.join(" ").into())
}

/// From `start` towards `stop`, which is left out. It is empty if `step` does not lead there.
///
/// `stop` is wider than the numbers, so that it can lie just beyond the last `i64`.
fn sequence(start: i64, stop: i128, step: i64) -> Result<Vec<i64>> {
    let start = i128::from(start);
    let step = i128::from(step);
    let distance = stop - start;
    if step == 0 || distance.signum() != step.signum() {
        return Ok(Vec::new());
    }
    let count = distance.unsigned_abs().div_ceil(step.unsigned_abs());
    check_size(count.try_into().unwrap_or(usize::MAX), VALUE_OVERHEAD)?;
    Ok((0..count as i128).map(|index| (start + index * step) as i64).collect())
}

fn int_list(numbers: Vec<i64>) -> Value {
    Value::List(numbers.into_iter().map(Value::Int).collect(), ElementType::Int)
}
