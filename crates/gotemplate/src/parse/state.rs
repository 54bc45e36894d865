//! The state of the parser: its place among the tokens, and what is in scope there.

use std::collections::HashMap;

use super::token::{Token, TokenStream};
use super::tree::Statement;
use crate::error::{ErrorKind, Result, TemplateError};
use crate::function_table::FunctionTable;
use crate::host::Host;

/// Bounds the recursion of the parser, and of all that walks the tree.
const MAX_DEPTH: usize = 128;

pub struct Parser<'a> {
    pub tokens: TokenStream<'a>,
    pub host: &'a Host,
    pub functions: &'a FunctionTable,
    pub definitions: HashMap<String, Vec<Statement<'a>>>,
    pub undefined_functions: Vec<TemplateError>,
    /// The variables in scope, innermost last.
    pub variables: Vec<&'a str>,
    /// How many `range` bodies are around this point. `break` and `continue` need one.
    pub open_ranges: usize,
    /// How many branches, definitions and parentheses are open.
    depth: usize,
}

impl<'a> Parser<'a> {
    pub fn new(tokens: Vec<Token<'a>>, host: &'a Host, functions: &'a FunctionTable) -> Self {
        Self {
            tokens: TokenStream::new(tokens),
            host,
            functions,
            definitions: HashMap::new(),
            undefined_functions: Vec::new(),
            variables: vec!["$"],
            open_ranges: 0,
            depth: 0,
        }
    }

    pub fn is_at_top_level(&self) -> bool {
        self.depth == 0
    }

    /// Runs `parse` one level deeper.
    pub fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth == MAX_DEPTH {
            let offset = self.tokens.peek().offset;
            return Err(ErrorKind::Exhausted.error_at(offset, "it is nested more than 128 deep"));
        }
        self.depth += 1;
        let parsed = parse(self)?;
        self.depth -= 1;
        Ok(parsed)
    }
}
