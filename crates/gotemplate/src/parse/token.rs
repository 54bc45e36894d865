//! Tokens, and the parser's position among them.

use crate::error::{ErrorKind, Result, TemplateError};
use crate::value::Value;

#[derive(Clone, Debug)]
pub enum TokenKind {
    /// Text outside `{{ }}`.
    Text,
    /// `{{`
    Open,
    /// `}}`
    Close,
    /// One of `| ( ) , = :=`.
    Punctuation,
    Dot,
    /// A name with a dot before it.
    Field,
    Variable,
    /// A keyword or a function's name.
    Identifier,
    Literal(Value),
    EndOfInput,
}

#[derive(Clone, Debug)]
pub struct Token<'a> {
    pub kind: TokenKind,
    /// The byte of the template at which it starts.
    pub offset: usize,
    pub text: &'a str,
}

impl Token<'_> {
    pub fn syntax_error(&self, message: String) -> TemplateError {
        ErrorKind::Syntax.error_at(self.offset, message)
    }

    /// The error for finding this token where `wanted` should be.
    pub fn unexpected(&self, wanted: &str) -> TemplateError {
        self.syntax_error(format!("unexpected {} where {wanted} should be", self.text))
    }
}

/// Reads tokens in order. Past the end it keeps giving the last one.
pub struct TokenStream<'a> {
    tokens: Vec<Token<'a>>,
    position: usize,
}

impl<'a> TokenStream<'a> {
    /// The last of `tokens` must be [`TokenKind::EndOfInput`].
    pub fn new(tokens: Vec<Token<'a>>) -> Self {
        Self { tokens, position: 0 }
    }

    fn token_at(&self, position: usize) -> &Token<'a> {
        &self.tokens[position.min(self.tokens.len() - 1)]
    }

    pub fn peek(&self) -> &Token<'a> {
        self.token_at(self.position)
    }

    pub fn peek_second(&self) -> &Token<'a> {
        self.token_at(self.position + 1)
    }

    pub fn take(&mut self) -> Token<'a> {
        let token = self.peek().clone();
        self.position += 1;
        token
    }

    /// Undoes the last [`Self::take`].
    pub fn put_back(&mut self) {
        self.position -= 1;
    }

    /// Takes the next token if it is `text`, and tells whether it was.
    pub fn accept(&mut self, text: &str) -> bool {
        let is_next = self.peek().text == text;
        if is_next {
            self.position += 1;
        }
        is_next
    }

    pub fn expect(&mut self, text: &str) -> Result<()> {
        if self.accept(text) { Ok(()) } else { Err(self.peek().unexpected(text)) }
    }

    /// Whether the next token follows the last one taken without a space.
    pub fn next_is_adjacent(&self) -> bool {
        let previous = self.tokens.get(self.position - 1);
        previous.is_some_and(|previous| previous.offset + previous.text.len() == self.peek().offset)
    }
}
