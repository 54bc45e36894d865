//! What the program that renders templates tells the engine about itself.

use crate::functions::Function;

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
