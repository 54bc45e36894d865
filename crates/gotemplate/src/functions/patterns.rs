//! Sprig's functions for regular expressions.

use regex_lite::{Regex, RegexBuilder};

use super::{Arguments, Function, refuse, text};
use crate::{ErrorKind, MAX_ITEMS, Result, Value, room, room_to_parse};

/// A search needs memory for each group at each state of the compiled pattern.
const MAX_GROUPS: usize = 100;
const MAX_COMPILED_LEN: usize = 1 << 20;

pub const FUNCTIONS: &[Function] = &[
    ("regexMatch", "ss", |a| match compile(a) {
        Err(fault) if fault.kind == ErrorKind::Data => Ok(false.into()),
        pattern => Ok(pattern?.is_match(a.text(1)).into()),
    }),
    ("mustRegexMatch", "ss", |a| Ok(compile(a)?.is_match(a.text(1)).into())),
    ("regexFind mustRegexFind", "ss", |a| {
        text(compile(a)?.find(a.text(1)).map_or("", |it| it.as_str()))
    }),
    ("regexFindAll mustRegexFindAll", "ssi", |a| {
        Ok(Value::texts(compile(a)?.find_iter(a.text(1)).take(most(a)).map(|it| it.as_str())))
    }),
    ("regexReplaceAll mustRegexReplaceAll", "sss", |a| {
        room(a.text(1).len(), a.text(2).len())?;
        text(compile(a)?.replace_all(a.text(1), a.text(2)))
    }),
    ("regexReplaceAllLiteral mustRegexReplaceAllLiteral", "sss", |a| {
        room(a.text(1).len(), a.text(2).len())?;
        text(compile(a)?.replace_all(a.text(1), regex_lite::NoExpand(a.text(2))))
    }),
    ("regexSplit mustRegexSplit", "ssi", split),
    ("regexQuoteMeta", "s", |a| {
        let escape = |c| r"\.+*?()|[]{}^$".contains(c).then_some('\\').into_iter().chain([c]);
        text(a.text(0).chars().flat_map(escape).collect::<String>())
    }),
];

/// How many matches are wanted. Past [`MAX_ITEMS`] the result is going to be refused.
fn most(arguments: &Arguments) -> usize {
    usize::try_from(arguments.int(2)).unwrap_or(usize::MAX).min(MAX_ITEMS + 1)
}

fn compile(arguments: &Arguments) -> Result<Regex> {
    let pattern = room_to_parse(arguments.text(0))?;
    room(pattern.len(), arguments.text(1).len())?;
    if [r"\p", r"\P", r"\Q"].iter().any(|escape| pattern.contains(escape)) {
        return Err(ErrorKind::Limit.because(r"\p, \P and \Q are not read"));
    }
    let Some(respelt) = respell(pattern) else { return refuse("the pattern repeats a repetition") };
    match RegexBuilder::new(&respelt).size_limit(MAX_COMPILED_LEN).build() {
        Ok(regex) if regex.captures_len() <= MAX_GROUPS + 1 => Ok(regex),
        Err(error) if !error.to_string().contains("size limit") => {
            refuse(format!("the pattern is not valid: {error}"))
        }
        _ => Err(ErrorKind::Limit.because("the pattern is too large, or has over 100 groups")),
    }
}

/// Escapes what is a plain character to Go and syntax to Rust: a brace that starts no count, `\<`
/// and `\>`, and `[`, `&` and `~` inside a class. It is `None` for the likes of `a**`, which only
/// Rust takes.
fn respell(pattern: &str) -> Option<String> {
    let mut follows_repetition = false;
    let (mut respelt, mut rest, mut in_class) = (String::new(), pattern, false);
    while let Some(c) = rest.chars().next() {
        let through = |end: &str| rest.find(end).map(|at| at + end.len());
        let is_count = |end: &usize| {
            let (least, most) = rest[1..end - 1].split_once(',').unwrap_or((&rest[1..end - 1], ""));
            least.parse::<u16>().is_ok() && (most.is_empty() || most.parse::<u16>().is_ok())
        };
        let verbatim = match c {
            '\\' if rest[1..].starts_with(['<', '>']) => {
                rest = &rest[1..];
                Some(1)
            }
            '\\' if rest.starts_with(r"\x{") => through("}"),
            '\\' => Some(1 + rest[1..].chars().next().map_or(0, char::len_utf8)),
            '[' if in_class => rest.starts_with("[:").then(|| through(":]")).flatten(),
            '[' => {
                in_class = true;
                ["[^]", "[]", "["].iter().find(|it| rest.starts_with(**it)).map(|it| it.len())
            }
            '&' | '~' if in_class => None,
            '{' => through("}").filter(is_count),
            _ => {
                in_class &= c != ']';
                Some(c.len_utf8())
            }
        };
        let (piece, after) = rest.split_at(verbatim.unwrap_or(1));
        let repeats = !in_class && verbatim.is_some() && "*+{".contains(c);
        if std::mem::replace(&mut follows_repetition, repeats) && repeats {
            return None;
        }
        respelt.extend([if verbatim.is_some() { "" } else { "\\" }, piece]);
        rest = after;
    }
    Some(respelt)
}

/// Unlike Rust, Go makes no empty part of an empty match at either end.
fn split(arguments: &Arguments) -> Result<Value> {
    let (pattern, source, most) = (compile(arguments)?, arguments.text(1), most(arguments));
    let (mut parts, mut start, mut end) = (Vec::new(), 0, 0);
    for found in pattern.find_iter(source).take(most) {
        if parts.len() + 1 >= most {
            break;
        }
        end = found.start();
        parts.extend((found.end() != 0).then(|| &source[start..end]));
        start = found.end();
    }
    let has_tail = end != source.len() || source.is_empty() && !arguments.text(0).is_empty();
    parts.extend((has_tail && most > 0).then(|| &source[start..]));
    Ok(Value::texts(parts))
}
