//! Go's `text/template`, with `missingkey=error` and Sprig's functions.
//!
//! Unlike a general engine it keeps Go's types apart (structs, nil pointers, `int` and `int64`),
//! knows where each byte of output came from, and can go on after a mistake to find the next.

#![allow(missing_docs)]

mod engine;
mod evaluate;
mod execute;
mod format;
pub mod functions;
pub mod json;
mod lexer;
mod literal;
mod map_type;
mod parser;
pub mod spelling;
mod tree;
mod value;

pub use engine::{Engine, Host};
pub use execute::{Output, Provenance, UNKNOWN};
pub use map_type::{MapSchema, MapType};
pub use value::{Dict, Value};

/// Why a template does not render.
#[derive(Clone, Debug, PartialEq)]
pub struct TemplateError {
    /// The byte of the template at which it arose.
    pub offset: usize,
    /// What sort of mistake it is.
    pub kind: ErrorKind,
    /// The problem, and after the last `; ` any advice.
    pub message: String,
}

/// What sort of mistake a [`TemplateError`] is.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ErrorKind {
    /// Bad syntax, or a call with the wrong arguments.
    Syntax,
    /// A field that the data's type does not have.
    Field,
    /// The same, in a branch that this data does not take.
    DormantField,
    /// Something that other data might have.
    Data,
    /// A key that whoever renders the template would have to add to the data.
    MapKey,
    /// An object that the data would have to refer to.
    Reference,
    /// A Sprig function that the host has withdrawn.
    Withdrawn,
    /// Go can do it and this engine cannot.
    Limit,
    /// The host's limit on the output.
    TooLarge,
    /// This engine's limit on time and memory.
    Exhausted,
}

impl ErrorKind {
    /// A fault whose place the caller fills in.
    pub fn because(self, message: impl Into<String>) -> TemplateError {
        self.at(0, message)
    }

    /// An error at a byte of the template.
    pub fn at(self, offset: usize, message: impl Into<String>) -> TemplateError {
        TemplateError { offset, kind: self, message: message.into() }
    }
}

/// The result of any step of rendering.
pub type Result<T> = std::result::Result<T, TemplateError>;

/// The most that one value may hold, roughly in bytes.
const MAX_VALUE: usize = 16 << 20;

/// Refuses to build a value of `count` pieces of `size` bytes if that is out of all proportion.
pub fn room(count: usize, size: usize) -> Result<()> {
    if count.saturating_mul(size) > MAX_VALUE {
        return Err(ErrorKind::Exhausted.because("a value grows beyond 16 MiB"));
    }
    Ok(())
}

/// The most items that one list may hold.
pub const MAX_ITEMS: usize = MAX_VALUE / 32;

/// Refuses to take `text` apart if the pieces could be out of all proportion.
pub fn room_to_parse(text: &str) -> Result<&str> {
    let refusal = || ErrorKind::Exhausted.because("the text is longer than 1 MiB");
    (text.len() <= 1 << 20).then_some(text).ok_or_else(refusal)
}

/// Go's strings may hold any bytes, and Rust's may not.
pub fn utf8(bytes: impl Into<Vec<u8>>) -> Result<String> {
    String::from_utf8(bytes.into())
        .map_err(|_| ErrorKind::Limit.because("the result is not UTF-8 text"))
}
