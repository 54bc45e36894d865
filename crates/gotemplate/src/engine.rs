//! The entry point: from a template and its data to the output.

use crate::function_table::FunctionTable;
use crate::host::Host;
use crate::output::Output;
use crate::value::Value;
use crate::{execute, parse};

/// Renders templates as one [`Host`] does.
pub struct Engine {
    host: Host,
    functions: FunctionTable,
}

impl Engine {
    /// An engine with Go's, Sprig's and the host's functions.
    pub fn new(host: Host) -> Self {
        let functions = FunctionTable::new(host.functions);
        Self { host, functions }
    }

    /// Renders as much of `template` as can be rendered. The errors are part of the output.
    pub fn render(&self, template: &str, data: &Value) -> Output {
        let tree = match parse::parse(template, &self.host, &self.functions) {
            Ok(tree) => tree,
            Err(error) => return Output::aborted(error),
        };
        let mut output = execute::execute(&tree, data, &self.host, &self.functions);
        // Go finds these while it parses, so they come before any error of execution.
        output.errors.splice(..0, tree.undefined_functions);
        output
    }
}
