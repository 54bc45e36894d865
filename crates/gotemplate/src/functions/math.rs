//! Sprig's arithmetic. Whole results are `int64`, which Go does not take for an `int`.

use super::{Function, refuse, text};
use crate::{ErrorKind, Result, Value, literal, room};

pub const FUNCTIONS: &[Function] = &[
    ("int", "a", |a| Ok(Value::Int(whole(&a[0])))),
    ("int64", "a", |a| Ok(Value::Int64(whole(&a[0])))),
    ("float64", "a", |a| Ok(Value::Float(float(&a[0])))),
    ("atoi", "s", |a| Ok(Value::Int(a.text(0).parse().unwrap_or(0)))),
    ("toDecimal", "a", |a| {
        Ok(Value::Int64(i64::from_str_radix(&a[0].to_string(), 8).unwrap_or(0)))
    }),
    ("add1", "a", |a| Ok(Value::Int64(whole(&a[0]).wrapping_add(1)))),
    ("add", "a*", |a| fold(a, i64::wrapping_add)),
    ("sub", "aa", |a| fold(a, i64::wrapping_sub)),
    ("mul", "aa*", |a| fold(a, i64::wrapping_mul)),
    ("div", "aa", |a| divide(a, i64::wrapping_div)),
    ("mod", "aa", |a| divide(a, i64::wrapping_rem)),
    ("max biggest", "aa*", |a| fold(a, i64::max)),
    ("min", "aa*", |a| fold(a, i64::min)),
    ("maxf", "aa*", |a| Ok(Value::Float(a.iter().map(float).fold(f64::NEG_INFINITY, f64::max)))),
    ("minf", "aa*", |a| Ok(Value::Float(a.iter().map(float).fold(f64::INFINITY, f64::min)))),
    ("add1f", "a", |a| decimal(&[a[0].clone(), Value::Int(1)], Decimal::add)),
    ("addf", "a*", |a| decimal(a, Decimal::add)),
    ("subf", "aa*", |a| decimal(a, |left, right| left.add(Decimal(-right.0, right.1)))),
    ("mulf", "aa*", |a| {
        decimal(a, |left, right| Some(Decimal(left.0.checked_mul(right.0)?, left.1 + right.1)))
    }),
    ("divf", "aa*", |a| {
        if a[1..].iter().any(|it| float(it) == 0.0) {
            refuse("division by zero")
        } else {
            decimal(a, Decimal::divide)
        }
    }),
    ("floor", "a", |a| Ok(Value::Float(float(&a[0]).floor()))),
    ("ceil", "a", |a| Ok(Value::Float(float(&a[0]).ceil()))),
    ("round", "aif*", |a| {
        let scale = 10f64.powi(a.int(1).clamp(-400, 400) as i32);
        let scaled = float(&a[0]) * scale;
        let goes_up = scaled.fract() >= a.get(2).map_or(0.5, float);
        Ok(Value::Float(if goes_up { scaled.ceil() } else { scaled.floor() } / scale))
    }),
    ("until", "i", |a| steps(0, a.int(0).into(), if a.int(0) < 0 { -1 } else { 1 }).map(ints)),
    ("untilStep", "iii", |a| steps(a.int(0), a.int(1).into(), a.int(2)).map(ints)),
    ("seq", "i*", |a| {
        let (start, step, end) = match a.len() {
            1 => (1, None, a.int(0)),
            2 => (a.int(0), None, a.int(1)),
            3 => (a.int(0), Some(a.int(1)), a.int(2)),
            _ => return text(""),
        };
        let direction = if end < start { -1 } else { 1 };
        let numbers =
            steps(start, i128::from(end) + i128::from(direction), step.unwrap_or(direction))?;
        text(numbers.iter().map(i64::to_string).collect::<Vec<_>>().join(" "))
    }),
];

/// Any value as a whole number, or else 0. In text a leading zero means octal.
pub fn whole(value: &Value) -> i64 {
    match value.target() {
        Value::Int(whole) | Value::Int64(whole) => *whole,
        Value::Text(text) => {
            let is_zeros = |digits: &str| !digits.is_empty() && digits.bytes().all(|it| it == b'0');
            let cut = text.rsplit_once('.').filter(|(_, fraction)| is_zeros(fraction));
            literal::integer(cut.map_or(text, |(whole, _)| whole)).unwrap_or(0)
        }
        other => float(other) as i64,
    }
}

fn float(value: &Value) -> f64 {
    match value.target() {
        Value::Float(number) => *number,
        Value::Int(whole) | Value::Int64(whole) => *whole as f64,
        Value::Bool(flag) => u8::from(*flag).into(),
        Value::Text(text) => text.parse().unwrap_or(0.0),
        _ => 0.0,
    }
}

fn fold(values: &[Value], operation: fn(i64, i64) -> i64) -> Result<Value> {
    Ok(Value::Int64(values.iter().map(whole).reduce(operation).unwrap_or(0)))
}

fn divide(values: &[Value], operation: fn(i64, i64) -> i64) -> Result<Value> {
    if whole(&values[1]) == 0 { refuse("division by zero") } else { fold(values, operation) }
}

/// From `start` up or down to `stop`, which is left out.
fn steps(start: i64, stop: i128, step: i64) -> Result<Vec<i64>> {
    let (start, step) = (i128::from(start), i128::from(step));
    let distance = stop - start;
    let leads_there = step != 0 && distance.signum() == step.signum();
    let count = if leads_there { distance.unsigned_abs().div_ceil(step.unsigned_abs()) } else { 0 };
    room(count.try_into().unwrap_or(usize::MAX), 32)?;
    Ok((0..count as i128).map(|index| (start + index * step) as i64).collect())
}

fn ints(numbers: Vec<i64>) -> Value {
    Value::List(numbers.into_iter().map(Value::Int).collect(), "int")
}

/// Digits and a power of ten. Sprig calculates in decimal, so that 0.1 + 0.2 is 0.3.
#[derive(Clone, Copy)]
struct Decimal(i128, i64);

impl Decimal {
    fn of(value: &Value) -> Option<Self> {
        let text = format!("{:e}", float(value));
        let (digits, exponent) = text.split_once('e')?;
        let places = digits.split_once('.').map_or(0, |(_, fraction)| fraction.len());
        Some(Self(
            digits.replace('.', "").parse().ok()?,
            exponent.parse::<i64>().ok()? - places as i64,
        ))
    }

    /// Its digits for a power that is no greater than its own.
    fn digits(self, power: i64) -> Option<i128> {
        self.0.checked_mul(10i128.checked_pow((self.1 - power).try_into().ok()?)?)
    }

    fn add(self, other: Self) -> Option<Self> {
        let power = self.1.min(other.1);
        Some(Self(self.digits(power)?.checked_add(other.digits(power)?)?, power))
    }

    /// To 16 places, with halves rounded away from zero.
    fn divide(self, other: Self) -> Option<Self> {
        let shifted = Self(self.0, self.1 + 16);
        let power = shifted.1.min(other.1);
        let doubled = shifted.digits(power)?.checked_mul(2)?.checked_div(other.digits(power)?)?;
        Some(Self(doubled / 2 + doubled % 2, -16))
    }
}

fn decimal(values: &[Value], operation: fn(Decimal, Decimal) -> Option<Decimal>) -> Result<Value> {
    let result = values.iter().map(Decimal::of).reduce(|left, right| operation(left?, right?));
    let number = result
        .unwrap_or(Some(Decimal(0, 0)))
        .and_then(|it| format!("{}e{}", it.0, it.1).parse().ok());
    number
        .map(Value::Float)
        .ok_or_else(|| ErrorKind::Limit.because("the result needs over 38 digits"))
}
