//! Sprig's functions that test, trim, quote, indent, split and join strings.

use super::arguments::Arguments;
use super::arguments::Parameter::{Any, Int, Text};
use super::function::Function;
use crate::error::{ErrorKind, Result};
use crate::format;
use crate::limits::{VALUE_OVERHEAD, check_size};
use crate::map_type::MapType;
use crate::value::Value;

pub const FUNCTIONS: &[Function] = &[
    Function::new(&["hello"], &[], |_| Ok("Hello!".into())),
    Function::new(&["toString"], &[Any], |args| Ok(args[0].to_string().into())),
    Function::new(&["trim"], &[Text], |args| Ok(args.text(0).trim().into())),
    Function::new(&["trimAll", "trimall"], &[Text, Text], trim_all),
    Function::new(&["trimPrefix"], &[Text, Text], trim_prefix),
    Function::new(&["trimSuffix"], &[Text, Text], trim_suffix),
    Function::new(&["contains"], &[Text, Text], |args| {
        Ok(args.text(1).contains(args.text(0)).into())
    }),
    Function::new(&["hasPrefix"], &[Text, Text], |args| {
        Ok(args.text(1).starts_with(args.text(0)).into())
    }),
    Function::new(&["hasSuffix"], &[Text, Text], |args| {
        Ok(args.text(1).ends_with(args.text(0)).into())
    }),
    Function::new(&["plural"], &[Text, Text, Int], plural),
    Function::variadic(&["cat"], &[Any], |args| Ok(non_nil_strings(args).join(" ").into())),
    Function::variadic(&["quote"], &[Any], |args| {
        Ok(quote_each(args, |text| format::quote(text, '"')))
    }),
    // Sprig escapes nothing here, not even a single quote.
    Function::variadic(&["squote"], &[Any], |args| {
        Ok(quote_each(args, |text| format!("'{text}'")))
    }),
    Function::new(&["repeat"], &[Int, Text], |args| Ok(repeat(args.int(0), args.text(1))?.into())),
    Function::new(&["replace"], &[Text, Text, Text], |args| {
        Ok(replace(args.text(0), args.text(1), args.text(2))?.into())
    }),
    Function::new(&["indent"], &[Int, Text], |args| Ok(indent(args.int(0), args.text(1))?.into())),
    Function::new(&["nindent"], &[Int, Text], |args| {
        Ok(format!("\n{}", indent(args.int(0), args.text(1))?).into())
    }),
    Function::new(&["splitList"], &[Text, Text], |args| {
        Ok(Value::strings(split(args.text(0), ALL_PARTS, args.text(1))?))
    }),
    Function::new(&["split"], &[Text, Text], |args| {
        Ok(numbered_map(split(args.text(0), ALL_PARTS, args.text(1))?))
    }),
    Function::new(&["splitn"], &[Text, Int, Text], |args| {
        Ok(numbered_map(split(args.text(0), args.int(1), args.text(2))?))
    }),
    Function::new(&["toStrings"], &[Any], |args| Ok(Value::strings(to_strings(&args[0])))),
    Function::new(&["join"], &[Text, Any], join),
    Function::new(&["sortAlpha"], &[Any], sort_alpha),
];

/// Go takes any negative number of parts to mean no limit.
const ALL_PARTS: i64 = -1;

fn trim_all(args: &Arguments) -> Result<Value> {
    let unwanted = args.text(0);
    let text = args.text(1);
    Ok(text.trim_matches(|character| unwanted.contains(character)).into())
}

fn trim_prefix(args: &Arguments) -> Result<Value> {
    let prefix = args.text(0);
    let text = args.text(1);
    Ok(text.strip_prefix(prefix).unwrap_or(text).into())
}

fn trim_suffix(args: &Arguments) -> Result<Value> {
    let suffix = args.text(0);
    let text = args.text(1);
    Ok(text.strip_suffix(suffix).unwrap_or(text).into())
}

fn plural(args: &Arguments) -> Result<Value> {
    let singular = args.text(0);
    let plural = args.text(1);
    let count = args.int(2);
    Ok(if count == 1 { singular.into() } else { plural.into() })
}

/// Sprig leaves out nil wherever it turns several values into strings.
fn non_nil_strings(values: &[Value]) -> Vec<String> {
    values.iter().filter(|value| !value.is_nil()).map(Value::to_string).collect()
}

/// The items of a list as strings. Any other value counts as a list of one.
fn to_strings(value: &Value) -> Vec<String> {
    match value {
        Value::List(items, _) => non_nil_strings(items),
        single => non_nil_strings(std::slice::from_ref(single)),
    }
}

fn quote_each(values: &[Value], quote: fn(&str) -> String) -> Value {
    let quoted: Vec<_> = non_nil_strings(values).iter().map(|text| quote(text)).collect();
    quoted.join(" ").into()
}

fn repeat(count: i64, text: &str) -> Result<String> {
    let Ok(count) = usize::try_from(count) else {
        return Err(ErrorKind::Data.error("the count is negative"));
    };
    check_size(count, text.len())?;
    Ok(text.repeat(count))
}

fn replace(old: &str, new: &str, text: &str) -> Result<String> {
    check_size(text.matches(old).count(), new.len())?;
    Ok(text.replace(old, new))
}

/// Puts spaces before every line, even an empty one after a final line break.
fn indent(width: i64, text: &str) -> Result<String> {
    let padding = repeat(width, " ")?;
    let later_lines_indented = replace("\n", &format!("\n{padding}"), text)?;
    Ok(padding + &later_lines_indented)
}

/// As Go's `strings.SplitN`.
fn split<'a>(separator: &str, max_parts: i64, text: &'a str) -> Result<Vec<&'a str>> {
    check_size(text.matches(separator).count(), VALUE_OVERHEAD)?;
    let max_parts = usize::try_from(max_parts).unwrap_or(usize::MAX);
    if !separator.is_empty() {
        return Ok(text.splitn(max_parts, separator).collect());
    }
    // An empty separator gives single characters. Rust would add an empty part at each end.
    let mut boundaries: Vec<_> =
        text.char_indices().map(|(offset, _)| offset).take(max_parts).collect();
    boundaries.push(text.len());
    Ok(boundaries.windows(2).map(|pair| &text[pair[0]..pair[1]]).collect())
}

/// A map with the keys `_0`, `_1` and so on.
fn numbered_map(parts: Vec<&str>) -> Value {
    let entries =
        parts.into_iter().enumerate().map(|(index, part)| (format!("_{index}"), part.into()));
    Value::map(entries, MapType::Strings)
}

fn join(args: &Arguments) -> Result<Value> {
    let separator = args.text(0);
    let parts = to_strings(&args[1]);
    check_size(parts.len(), separator.len())?;
    Ok(parts.join(separator).into())
}

fn sort_alpha(args: &Arguments) -> Result<Value> {
    // Here alone Sprig keeps a lone nil, as `<nil>`.
    let mut parts = if args[0].is_nil() { vec![args[0].to_string()] } else { to_strings(&args[0]) };
    parts.sort();
    Ok(Value::strings(parts))
}
