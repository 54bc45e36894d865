//! The words and separators of a GRUB script.

use std::iter::Peekable;
use std::ops::Range;
use std::str::CharIndices;

use super::dialect::starts_with_hex_code;

#[derive(Clone, Debug, PartialEq)]
pub enum Part {
    Text(String),
    /// Outside quotes, a variable's value is split into several arguments.
    Variable {
        name: String,
        quoted: bool,
    },
    /// The backslash of an unquoted `\x20` or the like, which only some builds of GRUB keep.
    HexBackslash,
    /// An unquoted `&`, `|`, `<` or `>`, which GRUB's grammar reserves and then rejects.
    Reserved(char),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Word {
    pub parts: Vec<Part>,
    /// Where it is in the script.
    pub span: Range<usize>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Token {
    Word(Word),
    /// A line end or a semicolon.
    End,
    Open,
    Close,
}

/// A mistake, and the offset at which it was noticed.
#[derive(Debug)]
pub struct SyntaxError(pub usize, pub &'static str);

pub fn tokens(script: &str) -> Result<Vec<Token>, SyntaxError> {
    let mut lexer = Lexer { chars: script.char_indices().peekable(), script };
    let mut tokens = Vec::new();
    while let Some(&(at, c)) = lexer.chars.peek() {
        match c {
            '\n' | ';' => tokens.push(Token::End),
            '{' => tokens.push(Token::Open),
            '}' => tokens.push(Token::Close),
            ' ' | '\t' | '\r' => {}
            '\\' if script[at..].starts_with("\\\n") => drop(lexer.chars.next()),
            '#' => {
                while lexer.take_if(|c| c != '\n').is_some() {}
                continue;
            }
            _ => {
                tokens.push(Token::Word(lexer.word(at)?));
                continue;
            }
        }
        lexer.chars.next();
    }
    Ok(tokens)
}

struct Lexer<'a> {
    script: &'a str,
    chars: Peekable<CharIndices<'a>>,
}

impl Lexer<'_> {
    fn take_if(&mut self, wanted: impl Fn(char) -> bool) -> Option<char> {
        self.chars.next_if(|(_, c)| wanted(*c)).map(|(_, c)| c)
    }

    fn rest(&mut self) -> &str {
        self.chars.peek().map_or("", |(at, _)| &self.script[*at..])
    }

    fn word(&mut self, start: usize) -> Result<Word, SyntaxError> {
        let unclosed = || SyntaxError(start, "a quote is not closed");
        let mut parts = Vec::new();
        while let Some(c) = self.take_if(|c| !" \t\r\n;{}".contains(c)) {
            match c {
                '\\' if starts_with_hex_code(self.rest()) => parts.push(Part::HexBackslash),
                '&' | '|' | '<' | '>' => parts.push(Part::Reserved(c)),
                // `$"…"` marks text for translation.
                '$' if self.rest().starts_with('"') => {}
                '\\' => push(&mut parts, self.take_if(|_| true).filter(|c| *c != '\n')),
                '\'' => {
                    push(&mut parts, std::iter::from_fn(|| self.take_if(|c| c != '\'')));
                    self.take_if(|_| true).ok_or_else(unclosed)?;
                }
                '"' => self.double_quoted(&mut parts).ok_or_else(unclosed)?,
                '$' => self.variable(&mut parts, false),
                _ => push(&mut parts, [c]),
            }
        }
        let end = self.chars.peek().map_or(self.script.len(), |(at, _)| *at);
        parts.shrink_to_fit();
        Ok(Word { parts, span: start..end })
    }

    fn double_quoted(&mut self, parts: &mut Vec<Part>) -> Option<()> {
        push(parts, []);
        loop {
            match self.take_if(|_| true)? {
                '"' => return Some(()),
                '$' => self.variable(parts, true),
                '\\' => match self.take_if(|c| "$\"\\\n".contains(c)) {
                    Some('\n') => {}
                    escaped => push(parts, escaped.or(Some('\\'))),
                },
                c => push(parts, [c]),
            }
        }
    }

    fn variable(&mut self, parts: &mut Vec<Part>, quoted: bool) {
        let braced = self.take_if(|c| c == '{').is_some();
        let name: String = match self.take_if(|c| "?#@*".contains(c)) {
            Some(special) => special.into(),
            None if self.rest().starts_with(|c: char| c.is_ascii_digit()) => {
                std::iter::from_fn(|| self.take_if(|c| c.is_ascii_digit())).collect()
            }
            None => std::iter::from_fn(|| self.take_if(|c| c.is_ascii_alphanumeric() || c == '_'))
                .collect(),
        };
        if braced {
            self.take_if(|c| c == '}');
        }
        if name.is_empty() {
            push(parts, ['$'])
        } else {
            parts.push(Part::Variable { name, quoted })
        }
    }
}

fn push(parts: &mut Vec<Part>, chars: impl IntoIterator<Item = char>) {
    match parts.last_mut() {
        Some(Part::Text(text)) => text.extend(chars),
        _ => parts.push(Part::Text(chars.into_iter().collect())),
    }
}
