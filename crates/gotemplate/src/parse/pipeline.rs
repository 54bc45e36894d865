//! Parsing a pipeline: its variables, commands and operands.

use super::state::Parser;
use super::token::{Token, TokenKind};
use super::tree::{Binding, Command, Operand, Pipeline, Term};
use crate::error::{ErrorKind, Result};

/// Variables are found by a linear search.
const MAX_VARIABLES: usize = 4096;
const MAX_UNDEFINED_FUNCTIONS: usize = 100;

const KEYWORDS: &[&str] =
    &["block", "break", "continue", "define", "else", "end", "if", "range", "template", "with"];

impl<'a> Parser<'a> {
    /// A pipeline, up to and with `closing`. It may set up to `max_variables` variables.
    pub fn pipeline(&mut self, closing: &str, max_variables: usize) -> Result<Pipeline<'a>> {
        let mut pipeline = Pipeline {
            offset: self.tokens.peek().offset,
            variables: Vec::new(),
            binding: Binding::Declare,
            commands: Vec::new(),
        };
        self.bound_variables(&mut pipeline, max_variables)?;
        loop {
            let command = self.command()?;
            let head = &command.head;
            let is_plain_value =
                matches!(head.term, Term::Literal(_) | Term::Dot) && head.fields.is_empty();
            if is_plain_value && !pipeline.commands.is_empty() {
                let message = "a | must be followed by a function";
                return Err(ErrorKind::Syntax.error_at(head.offset, message));
            }
            pipeline.commands.push(command);

            // Go also allows a `|` with nothing after it.
            let has_pipe = self.tokens.accept("|");
            if self.tokens.accept(closing) {
                return Ok(pipeline);
            }
            if !has_pipe {
                return Err(self.tokens.peek().unexpected(closing));
            }
        }
    }

    /// Reads any `$a :=`, `$a =` or `$a, $b :=` at the start of a pipeline.
    fn bound_variables(&mut self, pipeline: &mut Pipeline<'a>, max_variables: usize) -> Result<()> {
        while matches!(self.tokens.peek().kind, TokenKind::Variable)
            && matches!(self.tokens.peek_second().text, "," | "=" | ":=")
        {
            pipeline.variables.push(self.tokens.take().text);
            let separator = self.tokens.take();
            if separator.text == "=" {
                pipeline.binding = Binding::Assign;
            }
            if separator.text != "," {
                break;
            }
            if pipeline.variables.len() == max_variables {
                return Err(separator.unexpected(":="));
            }
        }
        // Go's parser takes an assignment for a declaration too. One to a variable that does not
        // exist fails only when it runs.
        self.variables.extend(&pipeline.variables);
        if self.variables.len() > MAX_VARIABLES {
            let message = "it has more than 4096 variables";
            return Err(ErrorKind::Exhausted.error_at(pipeline.offset, message));
        }
        Ok(())
    }

    fn command(&mut self) -> Result<Command<'a>> {
        let head = self.operand()?;
        let mut arguments = Vec::new();
        while !matches!(self.tokens.peek().text, "|" | ")" | "}}") {
            if self.tokens.next_is_adjacent() {
                return Err(self.tokens.peek().unexpected("a space"));
            }
            arguments.push(self.operand()?);
        }
        Ok(Command { head, arguments })
    }

    fn operand(&mut self) -> Result<Operand<'a>> {
        let token = self.tokens.take();
        let term = self.term(&token)?;
        let mut fields = Vec::new();
        if matches!(token.kind, TokenKind::Field) {
            fields.push(&token.text[1..]);
        }
        let can_have_fields = !matches!(token.kind, TokenKind::Dot | TokenKind::Literal(_));
        while can_have_fields
            && matches!(self.tokens.peek().kind, TokenKind::Field)
            && self.tokens.next_is_adjacent()
        {
            fields.push(&self.tokens.take().text[1..]);
        }
        Ok(Operand { offset: token.offset, term, fields })
    }

    /// The term that starts with `token`, which has been taken.
    fn term(&mut self, token: &Token<'a>) -> Result<Term<'a>> {
        let text = token.text;
        match &token.kind {
            TokenKind::Dot | TokenKind::Field => Ok(Term::Dot),
            TokenKind::Literal(value) => Ok(Term::Literal(value.clone())),
            TokenKind::Variable if self.variables.contains(&text) => Ok(Term::Variable(text)),
            TokenKind::Variable => {
                Err(token.syntax_error(format!("{text} is not declared here; declare it with :=")))
            }
            TokenKind::Identifier if !KEYWORDS.contains(&text) => {
                if self.undefined_functions.len() < MAX_UNDEFINED_FUNCTIONS
                    && let Err(error) = self.functions.check_defined(text, self.host)
                {
                    self.undefined_functions.push(error.with_offset(token.offset));
                }
                Ok(Term::Function(text))
            }
            TokenKind::Punctuation if text == "(" => {
                Ok(Term::Group(self.nested(|parser| parser.pipeline(")", 1))?))
            }
            _ => Err(token.unexpected("a value")),
        }
    }
}
