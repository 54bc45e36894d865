//! Go's `text/template`, with `missingkey=error` and Sprig's functions.
//!
//! Unlike a general engine it keeps Go's types apart (structs, nil pointers, `int` and `int64`),
//! knows where each byte of output came from, and can go on after a mistake to find the next.
//!
//! It predicts what a Go program, the [`Host`], would do with a template. So it renders the same
//! bytes as Go and fails where Go fails, even where Go or Sprig is surprising. The wording of a
//! [`TemplateError`] is its own, but error texts that Go writes into the output are Go's.

mod engine;
mod error;
mod execute;
mod format;
mod function_table;
mod functions;
mod host;
pub mod json;
pub mod limits;
mod literal;
mod map_type;
mod output;
mod parse;
pub mod spelling;
mod value;

pub use engine::Engine;
pub use error::{ErrorKind, Result, TemplateError};
pub use functions::{Arguments, Function, Parameter};
pub use host::Host;
pub use map_type::{MapSchema, MapType};
pub use output::{Output, Provenance};
pub use value::{Dict, ElementType, StructField, UNKNOWN, Value};
