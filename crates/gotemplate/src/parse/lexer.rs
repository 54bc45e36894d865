//! From template text to tokens.

use super::token::{Token, TokenKind};
use crate::error::{ErrorKind, Result, TemplateError};
use crate::host::Host;
use crate::literal;
use crate::value::Value;

/// What Go's templates count as white space.
const SPACE: [char; 4] = [' ', '\t', '\r', '\n'];

/// The tokens of `source`, without comments and spaces. The last is [`TokenKind::EndOfInput`].
pub fn tokenize<'a>(source: &'a str, host: &'a Host) -> Result<Vec<Token<'a>>> {
    let mut lexer = Lexer { source, host, offset: 0, tokens: Vec::new() };
    while !lexer.rest().is_empty() {
        lexer.text();
        if !lexer.rest().is_empty() {
            lexer.action()?;
        }
    }
    lexer.emit(TokenKind::EndOfInput, 0);
    Ok(lexer.tokens)
}

struct Lexer<'a> {
    source: &'a str,
    host: &'a Host,
    offset: usize,
    tokens: Vec<Token<'a>>,
}

impl<'a> Lexer<'a> {
    fn rest(&self) -> &'a str {
        &self.source[self.offset..]
    }

    /// Makes a token of the next `length` bytes.
    fn emit(&mut self, kind: TokenKind, length: usize) {
        self.tokens.push(Token { kind, offset: self.offset, text: &self.rest()[..length] });
        self.offset += length;
    }

    /// Reads up to the next `{{`, or to the end.
    fn text(&mut self) {
        let rest = self.rest();
        let length = rest.find("{{").unwrap_or(rest.len());
        let (mut text, action) = rest.split_at(length);
        if has_trim_marker(action) {
            text = text.trim_end_matches(SPACE);
        }
        if !text.is_empty() {
            self.tokens.push(Token { kind: TokenKind::Text, offset: self.offset, text });
        }
        self.offset += length;
    }

    /// Reads from `{{` to `}}`, which Go calls an action.
    fn action(&mut self) -> Result<()> {
        let start = self.offset;
        let opening_length = if has_trim_marker(self.rest()) { "{{- ".len() } else { "{{".len() };
        if let Some(comment) = self.rest()[opening_length..].strip_prefix("/*") {
            return self.skip_comment(start, comment);
        }
        self.emit(TokenKind::Open, opening_length);
        loop {
            let offset = self.offset;
            // This comes before the skipping of spaces, since a space is part of ` -}}`.
            if self.skip_closing() {
                self.tokens.push(Token { kind: TokenKind::Close, offset, text: "}}" });
                return Ok(());
            }
            if self.rest().starts_with(SPACE) {
                self.offset += 1;
                continue;
            }
            if let Err(error) = self.token() {
                if self.looks_unclosed(start) {
                    return Err(ErrorKind::Syntax.error_at(start, "this {{ is not closed by }}"));
                }
                return Err(error.with_offset(offset));
            }
        }
    }

    /// Skips the action at `start`, given the rest of the template after its `/*`.
    fn skip_comment(&mut self, start: usize, comment: &str) -> Result<()> {
        let Some((_, after)) = comment.split_once("*/") else {
            return Err(ErrorKind::Syntax.error_at(start, "the comment has no */"));
        };
        self.skip_to(after);
        if !self.skip_closing() {
            let message = "a comment's */ must be followed at once by }}";
            return Err(ErrorKind::Syntax.error_at(start, message));
        }
        Ok(())
    }

    /// Skips `}}`, or ` -}}` and the white space after it. Tells whether either was next.
    fn skip_closing(&mut self) -> bool {
        let rest = self.rest();
        if let Some(after) = rest.strip_prefix(SPACE).and_then(|rest| rest.strip_prefix("-}}")) {
            self.skip_to(after.trim_start_matches(SPACE));
        } else if let Some(after) = rest.strip_prefix("}}") {
            self.skip_to(after);
        } else {
            return false;
        }
        true
    }

    /// Moves on to `tail`, which is a suffix of the template.
    fn skip_to(&mut self, tail: &str) {
        self.offset = self.source.len() - tail.len();
    }

    /// Whether the real cause of an error here is that the action at `start` has no `}}`. The text
    /// after such an action is read as tokens, and fails only at some later line's odd character.
    fn looks_unclosed(&self, start: usize) -> bool {
        let has_run_on = self.source[start..self.offset].contains('\n') || self.rest().is_empty();
        let before_next_action = self.rest().split("{{").next().unwrap_or_default();
        has_run_on && !before_next_action.contains("}}")
    }

    /// Reads one token inside an action.
    fn token(&mut self) -> Result<()> {
        let mut characters = self.rest().chars();
        let Some(first) = characters.next() else {
            return Err(ErrorKind::Syntax.error("the template ends early"));
        };
        match (first, characters.next()) {
            ('|' | '(' | ')' | ',' | '=', _) => self.emit(TokenKind::Punctuation, 1),
            (':', Some('=')) => self.emit(TokenKind::Punctuation, 2),
            ('`', _) => self.raw_string()?,
            ('"' | '\'', _) => self.quoted(first)?,
            ('+' | '-' | '0'..='9', _) | ('.', Some('0'..='9')) => self.number(first)?,
            _ if first == '.' || first == '$' || is_name_character(first) => self.name(first)?,
            _ => return Err(self.unexpected(first, "")),
        }
        Ok(())
    }

    fn raw_string(&mut self) -> Result<()> {
        let Some((content, _)) = self.rest()[1..].split_once('`') else {
            return Err(ErrorKind::Syntax.error("the ` is not closed"));
        };
        // Go drops the carriage returns in a raw string.
        let value = content.replace('\r', "").into();
        self.emit(TokenKind::Literal(value), content.len() + "``".len());
        Ok(())
    }

    /// Reads a string in `"` or a character in `'`.
    fn quoted(&mut self, quote: char) -> Result<()> {
        let rest = self.rest();
        let mut is_escaped = false;
        for (index, character) in rest.char_indices().skip(1) {
            if character == '\n' {
                break;
            }
            if character == quote && !is_escaped {
                let value = literal::quoted(&rest[..=index])?;
                self.emit(TokenKind::Literal(value), index + 1);
                return Ok(());
            }
            is_escaped = character == '\\' && !is_escaped;
        }
        Err(ErrorKind::Syntax.error("the quote is not closed on its line"))
    }

    /// Takes all that could belong to a number, and leaves it to [`literal::number`] to check it.
    fn number(&mut self, first: char) -> Result<()> {
        let rest = self.rest();
        let mut previous = first;
        let mut length = 1;
        for character in rest[1..].chars() {
            let is_exponent_sign =
                matches!(previous, 'e' | 'E' | 'p' | 'P') && matches!(character, '+' | '-');
            if !(is_name_character(character) || character == '.' || is_exponent_sign) {
                break;
            }
            previous = character;
            length += character.len_utf8();
        }
        let value = literal::number(&rest[..length])?;
        self.emit(TokenKind::Literal(value), length);
        Ok(())
    }

    /// Reads a field, a variable, an identifier or a lone dot.
    fn name(&mut self, first: char) -> Result<()> {
        let rest = self.rest();
        let after = rest[first.len_utf8()..].trim_start_matches(is_name_character);
        let name = &rest[..rest.len() - after.len()];
        // Go lets only these follow a name, so `.a-b` is an error and not `.a` with more after it.
        if let Some(next) = after.chars().next()
            && !(SPACE.contains(&next) || ".,|:()".contains(next) || after.starts_with("}}"))
        {
            return Err(self.unexpected(next, &format!(" after {name}")));
        }
        let kind = match name {
            "." => TokenKind::Dot,
            "true" => TokenKind::Literal(Value::Bool(true)),
            "false" => TokenKind::Literal(Value::Bool(false)),
            "nil" => TokenKind::Literal(Value::Nil),
            _ if first == '.' => TokenKind::Field,
            _ if first == '$' => TokenKind::Variable,
            _ => TokenKind::Identifier,
        };
        self.emit(kind, name.len());
        Ok(())
    }

    /// The error for a character that starts no token, with advice on the usual reason for it.
    fn unexpected(&self, found: char, place: &str) -> TemplateError {
        let host = self.host;
        let advice = match found {
            '/' => &format!("; put a path in double quotes, as in {}", host.path_example),
            '[' => &format!("; take an item with index, as in (index {} 0)", host.list_example),
            '-' => "; reach a key that has a dash with index, as in (index . \"a-b\")",
            '\\' => {
                "; the template is rendered before YAML is read, so its quotes take no backslash"
            }
            '}' => "; close with }}",
            '“' | '”' | '‘' | '’' => "; use straight double quotes",
            '\u{a0}' => "; it is a no-break space, so type a plain one",
            _ => "",
        };
        ErrorKind::Syntax.error(format!("unexpected {found:?}{place}{advice}"))
    }
}

/// Whether `action` starts with `{{- `, which removes the white space before it. Without the space,
/// the dash is the sign of a number.
fn has_trim_marker(action: &str) -> bool {
    action.strip_prefix("{{-").is_some_and(|after| after.starts_with(SPACE))
}

fn is_name_character(character: char) -> bool {
    character == '_' || character.is_alphanumeric()
}
