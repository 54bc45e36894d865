//! Sprig's functions on the case of letters and words.

use super::{Function, text};
use crate::{ErrorKind, Result, Value, room_to_parse};

pub const FUNCTIONS: &[Function] = &[
    ("upper", "s", |a| recase(a.text(0), |_, c| Some(upper(c)))),
    ("lower", "s", |a| recase(a.text(0), |_, c| Some(lower(c)))),
    ("title", "s", |a| {
        let separates =
            |c: char| c.is_whitespace() || c.is_ascii() && !c.is_alphanumeric() && c != '_';
        recase(a.text(0), |before, c| Some(if separates(before) { upper(c) } else { c }))
    }),
    ("untitle", "s", |a| {
        recase(a.text(0), |before, c| Some(if before.is_whitespace() { lower(c) } else { c }))
    }),
    ("swapcase", "s", |a| {
        recase(a.text(0), |_, c| Some(if c.is_uppercase() { lower(c) } else { upper(c) }))
    }),
    ("nospace", "s", |a| recase(ascii(a.text(0))?, |_, c| (!c.is_whitespace()).then_some(c))),
    ("initials", "s", |a| {
        recase(ascii(a.text(0))?, |before, c| {
            (before.is_whitespace() && !c.is_whitespace()).then_some(c)
        })
    }),
    ("snakecase", "s", |a| text(joined(ascii(room_to_parse(a.text(0))?)?, '_'))),
    ("kebabcase", "s", |a| text(joined(ascii(room_to_parse(a.text(0))?)?, '-'))),
    ("camelcase", "s", |a| text(pascal(ascii(a.text(0))?))),
];

/// Maps each character, given the one before it. A space comes before the first.
fn recase(source: &str, map: impl Fn(char, char) -> Option<char>) -> Result<Value> {
    let pairs = std::iter::once(' ').chain(source.chars()).zip(source.chars());
    text(pairs.filter_map(|(before, c)| map(before, c)).collect::<String>())
}

/// Go maps one character to one, so `ß` stays.
fn upper(c: char) -> char {
    let mut mapped = c.to_uppercase();
    mapped.next().filter(|_| mapped.len() == 0).unwrap_or(c)
}

fn lower(c: char) -> char {
    c.to_lowercase().next().unwrap_or(c)
}

fn ascii(text: &str) -> Result<&str> {
    if text.is_ascii() {
        Ok(text)
    } else {
        Err(ErrorKind::Limit.because("only ASCII text is handled"))
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Class {
    Connector,
    Mark,
    Digits,
    Capital,
    Small,
    Other,
}

fn class(c: char) -> Class {
    match c {
        _ if c == '-' || c == '_' || c.is_whitespace() => Class::Connector,
        '0'..='9' => Class::Digits,
        'A'..='Z' => Class::Capital,
        'a'..='z' => Class::Small,
        _ if c.is_ascii_punctuation() && !"$+<=>^`|~".contains(c) => Class::Mark,
        _ => Class::Other,
    }
}

/// Runs of one class. Capitals take the small letters after them, so `HTTPServer` is two words.
fn words(mut rest: &str) -> Vec<(Class, &str)> {
    let mut words = Vec::new();
    while let Some(first) = rest.chars().next().map(class) {
        let belongs = |c, wanted| class(c) == wanted || wanted == Class::Mark && "-_".contains(c);
        let run = |from: usize, wanted| {
            rest[from..].find(|c| !belongs(c, wanted)).map_or(rest.len(), |it| from + it)
        };
        let mut end = run(0, first);
        if first == Class::Capital && rest[end..].starts_with(|c| class(c) == Class::Small) {
            end = if end == 1 { run(1, Class::Small) } else { end - 1 };
        }
        words.push((first, &rest[..end]));
        rest = &rest[end..];
    }
    words
}

/// Lower-case words with `connector` between. Digits join the word before them, unless small
/// letters follow: `http2_server`, but `http_2xx`.
fn joined(source: &str, connector: char) -> String {
    use Class::{Connector, Digits, Mark, Small};
    let words = words(source);
    let (mut joined, mut in_number) = (String::new(), false);
    for (index, (class, word)) in words.iter().enumerate() {
        let before = index.checked_sub(1).map_or(Connector, |it| words[it].0);
        let is_apart = matches!(before, Connector | Mark) || matches!(class, Connector | Mark);
        let continues = in_number && matches!(class, Small | Digits);
        let leads = words.get(index + 1).is_some_and(|(next, _)| *next == Small);
        if !is_apart && !continues && (*class != Digits || leads) {
            joined.push(connector);
        }
        in_number = continues || *class == Digits;
        joined.extend(word.chars().map(|c| if *class == Connector { connector } else { lower(c) }));
    }
    joined
}

/// Drops the one connector before each word, and starts the word with a capital.
fn pascal(source: &str) -> String {
    let is_connector = |c| class(c) == Class::Connector;
    let body = source.trim_start_matches(is_connector);
    let mut pascal = source[..source.len() - body.len()].to_owned();
    let (mut before, mut is_shouting) = (None, false);
    for c in body.chars() {
        if before.is_none_or(is_connector) && !is_connector(c) {
            pascal.truncate(pascal.len() - usize::from(before.is_some()));
            is_shouting = c.is_uppercase();
            pascal.push(upper(c));
        } else {
            is_shouting &= c.is_uppercase();
            pascal.push(if is_shouting { lower(c) } else { c });
        }
        before = Some(c);
    }
    pascal
}
