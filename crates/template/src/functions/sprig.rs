//! The Sprig functions that templates use most.

use anyhow::{Context, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use gotmpl::Value;

use super::{Function, exactly, string, text, texts, whole};

pub const FUNCTIONS: &[(&str, Function)] = &[
    ("b64enc", |arguments| texts(arguments).map(|[s]| string(BASE64_STANDARD.encode(s)))),
    ("contains", |arguments| texts(arguments).map(|[part, s]| Value::Bool(s.contains(part)))),
    ("default", |arguments| {
        let given = arguments.get(1).filter(|given| given.is_truthy());
        given.or(arguments.first()).cloned().context("wants an argument")
    }),
    ("hasPrefix", |arguments| texts(arguments).map(|[part, s]| Value::Bool(s.starts_with(part)))),
    ("hasSuffix", |arguments| texts(arguments).map(|[part, s]| Value::Bool(s.ends_with(part)))),
    ("indent", |arguments| indent(arguments).map(string)),
    ("int", |arguments| {
        let [value] = exactly(arguments)?;
        Ok(Value::Int(match value {
            Value::Int(whole) => *whole,
            Value::Float(number) => *number as i64,
            Value::Bool(flag) => (*flag).into(),
            other => other.as_str().and_then(|text| text.parse().ok()).unwrap_or(0),
        }))
    }),
    ("lower", |arguments| texts(arguments).map(|[s]| string(s.to_lowercase()))),
    ("nindent", |arguments| indent(arguments).map(|text| string(format!("\n{text}")))),
    ("quote", |arguments| {
        let given = arguments.iter().filter(|value| !matches!(value, Value::Nil));
        let quoted = given.map(|value| gotmpl::execute("{{ printf \"%q\" (print .) }}", value));
        Ok(string(quoted.collect::<Result<Vec<_>, _>>()?.join(" ")))
    }),
    ("replace", |arguments| texts(arguments).map(|[old, new, s]| string(s.replace(old, new)))),
    ("trim", |arguments| texts(arguments).map(|[s]| string(s.trim()))),
    ("trimPrefix", |arguments| {
        texts(arguments).map(|[part, s]| string(s.strip_prefix(part).unwrap_or(s)))
    }),
    ("trimSuffix", |arguments| {
        texts(arguments).map(|[part, s]| string(s.strip_suffix(part).unwrap_or(s)))
    }),
    ("upper", |arguments| texts(arguments).map(|[s]| string(s.to_uppercase()))),
];

fn indent(arguments: &[Value]) -> anyhow::Result<String> {
    let [width, body] = exactly(arguments)?;
    let width = whole(width)?;
    ensure!((0..=1024).contains(&width), "cannot indent by {width}");
    let padding = " ".repeat(width as usize);
    Ok(format!("{padding}{}", text(body)?.replace('\n', &format!("\n{padding}"))))
}
