//! Parsing statements: text, branches, loops, and the definitions and calls of named templates.

use std::mem;

use super::state::Parser;
use super::token::{Token, TokenKind};
use super::tree::{Branch, BranchKind, Statement};
use crate::error::Result;
use crate::value::Value;

/// A run of statements.
struct Block<'a> {
    statements: Vec<Statement<'a>>,
    /// What ended it: `end`, `else`, or the end of the input. Any `}}` after that is still unread.
    terminator: Token<'a>,
}

impl<'a> Parser<'a> {
    /// All the statements up to the end of the input.
    pub fn template_body(&mut self) -> Result<Vec<Statement<'a>>> {
        let Block { statements, terminator } = self.block()?;
        if !matches!(terminator.kind, TokenKind::EndOfInput) {
            let message = format!("this {} belongs to no if, range or with", terminator.text);
            return Err(terminator.syntax_error(message));
        }
        Ok(statements)
    }

    fn block(&mut self) -> Result<Block<'a>> {
        let mut statements = Vec::new();
        loop {
            let token = self.tokens.take();
            match token.kind {
                TokenKind::EndOfInput => return Ok(Block { statements, terminator: token }),
                TokenKind::Text => {
                    statements.push(Statement::Text { offset: token.offset, text: token.text });
                }
                // The only other token outside an action is `{{`.
                _ if matches!(self.tokens.peek().text, "end" | "else") => {
                    return Ok(Block { statements, terminator: self.tokens.take() });
                }
                _ => statements.extend(self.action()?),
            }
        }
    }

    /// The statements of `block`, which must have ended with the `{{ end }}` of `keyword`.
    fn finish_block(&mut self, keyword: &Token, block: Block<'a>) -> Result<Vec<Statement<'a>>> {
        match block.terminator.text {
            "end" => {
                self.tokens.expect("}}")?;
                Ok(block.statements)
            }
            "else" => Err(block.terminator.unexpected("end")),
            _ => Err(keyword.syntax_error(format!("this {} has no {{{{ end }}}}", keyword.text))),
        }
    }

    /// What follows a `{{`. A `define` gives no statement.
    fn action(&mut self) -> Result<Option<Statement<'a>>> {
        let keyword = self.tokens.take();
        let statement = match keyword.text {
            "if" | "with" | "range" => self.nested(|parser| parser.branch(&keyword))?,
            "break" | "continue" => self.loop_control(&keyword)?,
            // Go allows it only at the top level.
            "define" if self.is_at_top_level() => {
                let name = self.template_name()?;
                self.tokens.expect("}}")?;
                self.definition(&keyword, name)?;
                return Ok(None);
            }
            "template" => {
                let name = self.template_name()?;
                let argument =
                    if self.tokens.accept("}}") { None } else { Some(self.pipeline("}}", 1)?) };
                Statement::Include { offset: keyword.offset, name, argument }
            }
            // It defines a template and calls it at once.
            "block" => {
                let name = self.template_name()?;
                let argument = Some(self.pipeline("}}", 1)?);
                self.definition(&keyword, name.clone())?;
                Statement::Include { offset: keyword.offset, name, argument }
            }
            _ => {
                self.tokens.put_back();
                Statement::Print(self.pipeline("}}", 1)?)
            }
        };
        Ok(Some(statement))
    }

    fn loop_control(&mut self, keyword: &Token) -> Result<Statement<'a>> {
        if self.open_ranges == 0 {
            return Err(keyword.syntax_error(format!("{} is outside a range", keyword.text)));
        }
        self.tokens.expect("}}")?;
        Ok(if keyword.text == "break" { Statement::Break } else { Statement::Continue })
    }

    fn template_name(&mut self) -> Result<String> {
        let token = self.tokens.take();
        match &token.kind {
            TokenKind::Literal(Value::Text(name)) => Ok(name.to_string()),
            _ => Err(token.unexpected("a name in quotes")),
        }
    }

    /// The body of a `define` or `block`, which is stored under `name`.
    fn definition(&mut self, keyword: &Token, name: String) -> Result<()> {
        // A named template sees neither the variables nor the loops around its definition.
        let outer_variables = mem::replace(&mut self.variables, vec!["$"]);
        let outer_ranges = mem::take(&mut self.open_ranges);
        let block = self.nested(Self::block)?;
        let body = self.finish_block(keyword, block)?;
        self.variables = outer_variables;
        self.open_ranges = outer_ranges;

        // Go lets a name be defined again as long as one of the two bodies is blank.
        if self.definitions.get(&name).is_none_or(|earlier| is_blank(earlier)) {
            self.definitions.insert(name, body);
        } else if !is_blank(&body) {
            return Err(keyword.syntax_error(format!("{name:?} is defined twice")));
        }
        Ok(())
    }

    /// What follows `if`, `with` or `range`, up to and with its `{{ end }}`.
    fn branch(&mut self, keyword: &Token) -> Result<Statement<'a>> {
        let kind = match keyword.text {
            "if" => BranchKind::If,
            "with" => BranchKind::With,
            _ => BranchKind::Range,
        };
        let is_range = kind == BranchKind::Range;
        let outer_variable_count = self.variables.len();
        let max_variables = if is_range { 2 } else { 1 };
        let pipeline = self.pipeline("}}", max_variables)?;

        // The `else` of a range is not part of the loop.
        self.open_ranges += usize::from(is_range);
        let block = self.block()?;
        self.open_ranges -= usize::from(is_range);

        let body;
        let else_body;
        if block.terminator.text != "else" {
            body = self.finish_block(keyword, block)?;
            else_body = Vec::new();
        } else if !is_range && self.tokens.accept(keyword.text) {
            // `else if` and `else with` start a nested branch, whose `end` closes this one too.
            body = block.statements;
            else_body = vec![self.nested(|parser| parser.branch(keyword))?];
        } else {
            body = block.statements;
            self.tokens.expect("}}")?;
            let else_block = self.block()?;
            else_body = self.finish_block(keyword, else_block)?;
        }
        self.variables.truncate(outer_variable_count);
        Ok(Statement::Branch(Branch { kind, pipeline, body, else_body }))
    }
}

/// Whether a template's body is nothing but white space.
fn is_blank(body: &[Statement]) -> bool {
    body.iter().all(
        |statement| matches!(statement, Statement::Text { text, .. } if text.trim().is_empty()),
    )
}
