//! Running a parsed template.
//!
//! Go stops at the first error. Here an expression that fails becomes [`Value::Unknown`] and the
//! template goes on, so that one run finds many mistakes. A branch that is not taken is run too,
//! but *dormant*: it writes and changes nothing, and only its misspelt fields are reported.

mod fields;
mod pipeline;
mod state;
mod statements;

use self::state::Executor;
use crate::function_table::FunctionTable;
use crate::host::Host;
use crate::output::Output;
use crate::parse::tree::Tree;
use crate::value::Value;

/// Renders as much as can be rendered.
pub fn execute(tree: &Tree, data: &Value, host: &Host, functions: &FunctionTable) -> Output {
    let mut executor = Executor::new(tree, data, host, functions);
    if let Err(error) = executor.run(&tree.body, data) {
        executor.output.errors.push(error);
        executor.output.is_aborted = true;
    }
    executor.finish()
}
