//! From template text to a syntax tree, refusing what Go refuses before it runs anything.

mod lexer;
mod pipeline;
mod state;
mod statements;
mod token;
pub mod tree;

use self::state::Parser;
use self::tree::Tree;
use crate::error::Result;
use crate::function_table::FunctionTable;
use crate::host::Host;

/// Parses a whole template.
pub fn parse<'a>(
    source: &'a str,
    host: &'a Host,
    functions: &'a FunctionTable,
) -> Result<Tree<'a>> {
    let tokens = lexer::tokenize(source, host)?;
    let mut parser = Parser::new(tokens, host, functions);
    let body = parser.template_body()?;
    Ok(Tree {
        body,
        definitions: parser.definitions,
        undefined_functions: parser.undefined_functions,
    })
}
