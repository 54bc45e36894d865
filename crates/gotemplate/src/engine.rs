//! The entry point, and what the program that renders templates tells the engine about itself.

use crate::execute::{self, Output};
use crate::functions::{Function, FunctionTable};
use crate::{Value, parser};

/// The Go program whose rendering is imitated: its functions, its limit, and its words in advice.
pub struct Host {
    /// The program's name, for messages.
    pub name: &'static str,
    /// The functions that it adds to Go's and Sprig's.
    pub functions: &'static [Function],
    /// The most output that it accepts, in bytes.
    pub max_output: usize,
    /// Where its users set a value that is missing. It completes "set it in …".
    pub data_source: &'static str,
    /// A call that takes a quoted path, as an example in advice.
    pub path_example: &'static str,
    /// A list in its data, as an example in advice.
    pub list_example: &'static str,
    /// The message for a call of a Sprig function that depends on the clock, chance or the
    /// environment. The engine has none of those.
    pub withdrawn_message: fn(function: &str) -> String,
    /// The full path to a struct field of this name, for a template that looks in the wrong struct.
    pub find_field: fn(field: &str) -> Option<String>,
}

/// Renders templates as one [`Host`] does.
pub struct Engine {
    pub(crate) host: Host,
    pub(crate) functions: FunctionTable,
}

impl Engine {
    /// An engine with Go's, Sprig's and the host's functions.
    pub fn new(host: Host) -> Self {
        let functions = FunctionTable::new(host.functions);
        Self { host, functions }
    }

    /// Renders as much of `template` as can be rendered. The errors are part of the output.
    pub fn render(&self, template: &str, data: &Value) -> Output {
        match parser::parse(self, template) {
            Ok((tree, undefined)) => {
                let mut output = execute::execute(self, &tree, data);
                output.errors.splice(..0, undefined);
                output
            }
            Err(error) => Output::aborted(error),
        }
    }
}
