//! From template text to tokens.

use crate::{ErrorKind, Host, Result, TemplateError, Value, literal};

#[derive(Clone, Debug)]
pub enum Kind {
    Text,
    Open,
    Close,
    /// One of `| ( ) , = :=`.
    Mark,
    Dot,
    Field,
    Variable,
    /// A keyword or a function's name.
    Word,
    Literal(Value),
    End,
}

#[derive(Clone, Debug)]
pub struct Token<'a> {
    pub kind: Kind,
    pub at: usize,
    pub text: &'a str,
}

const SPACE: [char; 4] = [' ', '\t', '\r', '\n'];

/// The tokens of `source`, without comments and spaces. The last is [`Kind::End`].
pub fn tokens<'a>(host: &'a Host, source: &'a str) -> Result<Vec<Token<'a>>> {
    let mut lexer = Lexer { host, source, at: 0, tokens: Vec::new() };
    while !lexer.rest().is_empty() {
        let rest = lexer.rest();
        let length = rest.find("{{").unwrap_or(rest.len());
        let trims = rest[length..].strip_prefix("{{-").is_some_and(|it| it.starts_with(SPACE));
        let text = if trims { rest[..length].trim_end_matches(SPACE) } else { &rest[..length] };
        if !text.is_empty() {
            lexer.tokens.push(Token { kind: Kind::Text, at: lexer.at, text });
        }
        lexer.at += length;
        if length < rest.len() {
            lexer.action(if trims { 4 } else { 2 })?;
        }
    }
    lexer.take(Kind::End, 0);
    Ok(lexer.tokens)
}

struct Lexer<'a> {
    host: &'a Host,
    source: &'a str,
    at: usize,
    tokens: Vec<Token<'a>>,
}

impl<'a> Lexer<'a> {
    fn rest(&self) -> &'a str {
        &self.source[self.at..]
    }

    fn take(&mut self, kind: Kind, length: usize) {
        self.tokens.push(Token { kind, at: self.at, text: &self.rest()[..length] });
        self.at += length;
    }

    /// Steps over `}}`, or over ` -}}` and the space after it.
    fn close(&mut self) -> bool {
        let trimming = self.rest().strip_prefix(SPACE).and_then(|it| it.strip_prefix("-}}"));
        let after = trimming.map(|it| it.trim_start_matches(SPACE));
        let after = after.or(self.rest().strip_prefix("}}"));
        after.inspect(|after| self.at = self.source.len() - after.len()).is_some()
    }

    fn action(&mut self, opening: usize) -> Result<()> {
        let start = self.at;
        if let Some(comment) = self.rest()[opening..].strip_prefix("/*") {
            let length = comment.find("*/").map(|length| opening + length + 4);
            self.at +=
                length.ok_or_else(|| ErrorKind::Syntax.at(start, "the comment has no */"))?;
            let problem = "a comment's */ must be followed at once by }}";
            return self.close().then_some(()).ok_or_else(|| ErrorKind::Syntax.at(start, problem));
        }
        self.take(Kind::Open, opening);
        loop {
            let at = self.at;
            if self.close() {
                self.tokens.push(Token { kind: Kind::Close, at, text: "}}" });
                return Ok(());
            }
            if self.rest().starts_with(SPACE) {
                self.at += 1;
                continue;
            }
            let (kind, length) = token(self.host, self.rest()).map_err(|fault| {
                // A forgotten }} shows only at some later line's first odd character.
                let is_unclosed = self.source[start..at].contains('\n') || self.rest().is_empty();
                let after = self.rest().split("{{").next().unwrap_or_default();
                if is_unclosed && !after.contains("}}") {
                    ErrorKind::Syntax.at(start, "this {{ is not closed by }}")
                } else {
                    TemplateError { offset: at, ..fault }
                }
            })?;
            self.take(kind, length);
        }
    }
}

/// The kind and length of the token at the start of `rest`.
fn token(host: &Host, rest: &str) -> Result<(Kind, usize)> {
    let syntax = |problem: &str| ErrorKind::Syntax.because(problem);
    let first = rest.chars().next().ok_or_else(|| syntax("the template ends early"))?;
    let after = &rest[first.len_utf8()..];
    let is_letter = |c: char| c == '_' || c.is_alphanumeric();
    let starts_number = match first {
        '.' => after.starts_with(|c: char| c.is_ascii_digit()),
        _ => matches!(first, '+' | '-' | '0'..='9'),
    };
    match first {
        '|' | '(' | ')' | ',' | '=' => Ok((Kind::Mark, 1)),
        ':' if after.starts_with('=') => Ok((Kind::Mark, 2)),
        '`' => {
            let length = after.find('`').ok_or_else(|| syntax("the ` is not closed"))?;
            Ok((Kind::Literal(after[..length].replace('\r', "").into()), length + 2))
        }
        '"' | '\'' => {
            let mut escaped = false;
            let end = after.find(|c| {
                let ends = c == '\n' || c == first && !escaped;
                escaped = c == '\\' && !escaped;
                ends
            });
            let end = end.filter(|end| after[*end..].starts_with(first));
            let length = 2 + end.ok_or_else(|| syntax("the quote is not closed on its line"))?;
            Ok((Kind::Literal(literal::quoted(&rest[..length])?), length))
        }
        _ if starts_number => {
            let mut previous = first;
            let end = after.find(|c| {
                let is_exponent = matches!((previous, c), ('e' | 'E' | 'p' | 'P', '+' | '-'));
                previous = c;
                !(is_letter(c) || c == '.' || is_exponent)
            });
            let length = 1 + end.unwrap_or(after.len());
            Ok((Kind::Literal(literal::number(&rest[..length])?), length))
        }
        _ if first == '.' || first == '$' || is_letter(first) => {
            let length = first.len_utf8() + after.find(|c| !is_letter(c)).unwrap_or(after.len());
            let (name, tail) = rest.split_at(length);
            let ends =
                |c: &char| SPACE.contains(c) || ".,|:()".contains(*c) || tail.starts_with("}}");
            if let Some(odd) = tail.chars().next().filter(|c| !ends(c)) {
                return Err(unexpected(host, odd, &format!(" after {name}")));
            }
            let kind = match name {
                "." => Kind::Dot,
                "true" | "false" => Kind::Literal(Value::Bool(name == "true")),
                "nil" => Kind::Literal(Value::Nil),
                _ if first == '.' => Kind::Field,
                _ if first == '$' => Kind::Variable,
                _ => Kind::Word,
            };
            Ok((kind, length))
        }
        _ => Err(unexpected(host, first, "")),
    }
}

fn unexpected(host: &Host, found: char, place: &str) -> TemplateError {
    let advice = match found {
        '/' => &format!("; put a path in double quotes, as in {}", host.path_example),
        '[' => &format!("; take an item with index, as in (index {} 0)", host.list_example),
        '-' => "; reach a key that has a dash with index, as in (index . \"a-b\")",
        '\\' => "; the template is rendered before YAML is read, so its quotes take no backslash",
        '}' => "; close with }}",
        '“' | '”' | '‘' | '’' => "; use straight double quotes",
        '\u{a0}' => "; it is a no-break space, so type a plain one",
        _ => "",
    };
    ErrorKind::Syntax.because(format!("unexpected {found:?}{place}{advice}"))
}
