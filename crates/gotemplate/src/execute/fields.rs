//! Following a chain of fields such as `.a.b`, and explaining why one is not there.

use crate::error::{ErrorKind, Result};
use crate::host::Host;
use crate::spelling;
use crate::value::{StructField, Value};

/// What the fields of `path` lead to from `base`.
pub fn follow(base: Value, path: &[&str], host: &Host) -> Result<Value> {
    let mut value = base;
    for step in 0..path.len() {
        let (followed, remaining) = path.split_at(step);
        value = field(&value, followed, remaining, host)?;
    }
    Ok(value)
}

/// The field `remaining[0]` of `value`, to which the fields in `followed` have led.
fn field(value: &Value, followed: &[&str], remaining: &[&str], host: &Host) -> Result<Value> {
    let name = remaining[0];
    let owner = || match followed {
        [] => "the value".to_owned(),
        _ => format!(".{}", followed.join(".")),
    };
    match value.dereference() {
        Value::Unknown => Ok(Value::Unknown),
        // A missing key is an error because of `missingkey=error`.
        Value::Map(dict) => {
            dict.get(name).ok_or_else(|| dict.map_type.missing_key(&owner(), remaining))
        }
        Value::Struct(fields) => {
            if let Some(field) = fields.iter().find(|field| field.name == name) {
                return Ok(field.value.clone());
            }
            let advice = advise_on_missing_field(name, fields, host);
            Err(ErrorKind::Field.error(format!("{} has no field .{name}; {advice}", owner())))
        }
        Value::Nil | Value::Pointer(None) => Err(ErrorKind::Data.error(format!(
            "{} is not set, so it has no .{name}; set it in {}, or guard it with `with`",
            owner(),
            host.data_source
        ))),
        Value::List(..) => Err(ErrorKind::Field.error(format!(
            "{} is a list, which has no .{name}; take an item first, as in (index … 0).{name}",
            owner()
        ))),
        other => Err(ErrorKind::Field.error(format!(
            "{} is a {}, which has no .{name}; leave that out",
            owner(),
            other.kind()
        ))),
    }
}

/// Suggests a field that is spelt alike, or else one of that name elsewhere, or else all fields.
fn advise_on_missing_field(name: &str, fields: &[StructField], host: &Host) -> String {
    let names = fields.iter().map(|field| field.name);
    if spelling::closest(name, names.clone()).is_none()
        && let Some(path) = (host.find_field)(name)
    {
        return format!("there is one at {path}");
    }
    spelling::choices(name, names)
}
