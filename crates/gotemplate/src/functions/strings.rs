//! Sprig's functions on strings, and on lists of them. Like Go's, they count in bytes.

use super::{Function, refuse, text};
use crate::MapType;
use crate::format::quote;
use crate::{Result, Value, room, utf8};

pub const FUNCTIONS: &[Function] = &[
    ("hello", "", |_| text("Hello!")),
    ("toString", "a", |a| text(a[0].to_string())),
    ("trim", "s", |a| text(a.text(0).trim())),
    ("trimAll trimall", "ss", |a| text(a.text(1).trim_matches(|c| a.text(0).contains(c)))),
    ("trimPrefix", "ss", |a| text(a.text(1).strip_prefix(a.text(0)).unwrap_or(a.text(1)))),
    ("trimSuffix", "ss", |a| text(a.text(1).strip_suffix(a.text(0)).unwrap_or(a.text(1)))),
    ("contains", "ss", |a| Ok(a.text(1).contains(a.text(0)).into())),
    ("hasPrefix", "ss", |a| Ok(a.text(1).starts_with(a.text(0)).into())),
    ("hasSuffix", "ss", |a| Ok(a.text(1).ends_with(a.text(0)).into())),
    ("plural", "ssi", |a| text(a.text(usize::from(a.int(2) != 1)))),
    ("cat", "a*", |a| text(given(a).join(" "))),
    ("quote", "a*", |a| {
        text(given(a).iter().map(|it| quote(it, '"')).collect::<Vec<_>>().join(" "))
    }),
    ("squote", "a*", |a| {
        text(given(a).iter().map(|it| format!("'{it}'")).collect::<Vec<_>>().join(" "))
    }),
    ("repeat", "is", |a| text(repeat(a.text(1), a.int(0))?)),
    ("replace", "sss", |a| text(replace(a.text(2), a.text(0), a.text(1))?)),
    ("indent", "is", |a| text(indent(a.int(0), a.text(1))?)),
    ("nindent", "is", |a| text(format!("\n{}", indent(a.int(0), a.text(1))?))),
    ("trunc", "is", |a| {
        let (count, length) = (a.int(0), a.text(1).len() as i64);
        let (start, end) =
            if count < 0 { ((length + count).max(0), length) } else { (0, count.min(length)) };
        text(bytes(a.text(1), start, end)?)
    }),
    ("substr", "iis", |a| {
        let (start, end, length) = (a.int(0), a.int(1), a.text(2).len() as i64);
        let end = if start >= 0 && !(0..=length).contains(&end) { length } else { end };
        text(bytes(a.text(2), start.max(0), end)?)
    }),
    ("abbrev", "is", |a| {
        text(if a.int(0) < 4 { a.text(1).into() } else { abbreviate(a.text(1), 0, a.int(0))? })
    }),
    ("abbrevboth", "iis", |a| match (a.int(0), a.int(1)) {
        (_, ..4) | (1.., ..7) => text(a.text(2)),
        (offset, width) => text(abbreviate(a.text(2), offset, width)?),
    }),
    ("wrap", "is", |a| text(wrap(a.text(1), a.int(0), "\n", false)?)),
    ("wrapWith", "iss", |a| text(wrap(a.text(2), a.int(0), a.text(1), true)?)),
    ("splitList", "ss", |a| Ok(Value::texts(split(a.text(1), a.text(0), -1)?))),
    ("split", "ss", |a| split(a.text(1), a.text(0), -1).map(numbered)),
    ("splitn", "sis", |a| split(a.text(2), a.text(0), a.int(1)).map(numbered)),
    ("toStrings", "a", |a| Ok(Value::texts(strings(&a[0])))),
    ("join", "sa", |a| {
        let parts = strings(&a[1]);
        room(parts.len(), a.text(0).len())?;
        text(parts.join(a.text(0)))
    }),
    ("sortAlpha", "a", |a| {
        let mut parts = if a[0] == Value::Nil { vec![a[0].to_string()] } else { strings(&a[0]) };
        parts.sort();
        Ok(Value::texts(parts))
    }),
];

/// The values that are not nil, as text.
fn given(values: &[Value]) -> Vec<String> {
    values.iter().filter(|value| **value != Value::Nil).map(Value::to_string).collect()
}

fn strings(value: &Value) -> Vec<String> {
    given(if let Value::List(items, _) = value { items } else { std::slice::from_ref(value) })
}

fn repeat(text: &str, count: i64) -> Result<String> {
    let Ok(count) = usize::try_from(count) else { return refuse("the count is negative") };
    room(count, text.len()).map(|()| text.repeat(count))
}

fn replace(text: &str, old: &str, new: &str) -> Result<String> {
    room(text.matches(old).count(), new.len()).map(|()| text.replace(old, new))
}

fn indent(width: i64, text: &str) -> Result<String> {
    let padding = repeat(" ", width)?;
    Ok(padding.clone() + &replace(text, "\n", &format!("\n{padding}"))?)
}

fn bytes(text: &str, start: i64, end: i64) -> Result<String> {
    let range = usize::try_from(start).ok().zip(usize::try_from(end).ok());
    match range.and_then(|(start, end)| text.as_bytes().get(start..end)) {
        Some(bytes) => utf8(bytes),
        None => refuse(format!("{start} to {end} is out of range for {} bytes", text.len())),
    }
}

/// At most `width` bytes from around `offset`, with dots for what is left out.
fn abbreviate(text: &str, offset: i64, width: i64) -> Result<String> {
    let length = text.len() as i64;
    if length <= width {
        return Ok(text.into());
    }
    let (kept, start) = (width - 3, offset.min(length - (width - 3)));
    Ok(if start <= 4 {
        bytes(text, 0, kept)? + "..."
    } else if start + kept < length {
        format!("...{}...", bytes(text, start, start + kept - 3)?)
    } else {
        format!("...{}", bytes(text, length - kept, length)?)
    })
}

fn wrap(text: &str, width: i64, newline: &str, cuts_words: bool) -> Result<String> {
    let width = width.max(1) as usize;
    let newline = if newline.is_empty() { "\n" } else { newline };
    let (mut wrapped, mut rest) = (Vec::new(), text.as_bytes());
    let is_space = |byte: &u8| *byte == b' ';
    while rest.len() > width {
        let (end, gap) = match rest[..=width].iter().rposition(is_space) {
            _ if rest[0] == b' ' => {
                rest = &rest[1..];
                continue;
            }
            Some(space) => (space, 1),
            None if cuts_words => (width, 0),
            None => match rest.iter().position(is_space) {
                Some(space) => (space, 1),
                None => break,
            },
        };
        wrapped.extend([&rest[..end], newline.as_bytes()].concat());
        room(wrapped.len(), 1)?;
        rest = &rest[end + gap..];
    }
    utf8([&wrapped, rest].concat())
}

/// As `strings.SplitN`.
fn split<'a>(text: &'a str, separator: &str, most: i64) -> Result<Vec<&'a str>> {
    room(text.matches(separator).count(), 32)?;
    let most = usize::try_from(most).unwrap_or(usize::MAX);
    if !separator.is_empty() {
        return Ok(text.splitn(most, separator).collect());
    }
    let starts: Vec<_> =
        text.char_indices().map(|(at, _)| at).take(most).chain([text.len()]).collect();
    Ok(starts.windows(2).map(|pair| &text[pair[0]..pair[1]]).collect())
}

fn numbered(parts: Vec<&str>) -> Value {
    let pairs =
        parts.into_iter().enumerate().map(|(index, part)| (format!("_{index}"), part.into()));
    Value::map(pairs, MapType::Strings)
}
