//! Sprig's functions for defaults, types and failure.

use super::{Function, refuse, text};
use crate::{ErrorKind, Result, Value};

pub const FUNCTIONS: &[Function] = &[
    ("default", "aa*", |a| Ok(a.get(1).filter(|given| given.is_true()).unwrap_or(&a[0]).clone())),
    ("empty", "a", |a| Ok((!a[0].is_true()).into())),
    ("coalesce", "a*", |a| Ok(a.iter().find(|it| it.is_true()).cloned().unwrap_or(Value::Nil))),
    ("all", "a*", |a| Ok(a.iter().all(Value::is_true).into())),
    ("any", "a*", |a| Ok(a.iter().any(Value::is_true).into())),
    ("ternary", "aab", |a| Ok(a[usize::from(!a[2].is_true())].clone())),
    ("fail", "s", |a| refuse(a.text(0))),
    ("deepEqual", "aa", |a| Ok((a[0] == a[1]).into())),
    ("kindOf", "a", |a| text(a[0].kind())),
    ("kindIs", "sa", |a| Ok((a[1].kind() == a.text(0)).into())),
    ("typeOf", "a", |a| text(type_name(&a[0])?)),
    ("typeIs typeIsLike", "sa", |a| Ok((type_name(&a[1])? == a.text(0)).into())),
];

fn type_name(value: &Value) -> Result<String> {
    if matches!(value, Value::Struct(_) | Value::Pointer(_) | Value::List(_, "struct")) {
        return Err(ErrorKind::Limit.because("the names of Tinkerbell's Go types are not known"));
    }
    Ok(value.type_name())
}
