//! Go's `text/template`, with `missingkey=error`.
//!
//! Unlike a general engine it keeps Go's types apart (structs, nil pointers, `int` and `int64`),
//! knows where each byte of output came from, and can go on after a mistake to find the next.

mod evaluate;
mod execute;
pub mod format;
pub mod json;
mod lexer;
pub mod literal;
mod parser;
mod tree;
mod value;

pub use execute::{Output, UNKNOWN, execute};
pub use parser::parse;
pub use value::{Dict, Value};

/// Why a template does not render.
#[derive(Clone, Debug, PartialEq)]
pub struct Fault {
    /// The byte of the template at which it arose.
    pub offset: usize,
    pub cause: Cause,
    pub message: String,
}

/// Whose fault a [`Fault`] is, which decides what lint makes of it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cause {
    /// Bad syntax, or a call with the wrong arguments.
    Syntax,
    /// A field that no machine has.
    Field,
    /// The same, in a branch that this machine does not take.
    DormantField,
    /// Something that another machine might have.
    Data,
    /// A key that the Workflow's `hardwareMap` would have to give.
    MapKey,
    /// An object that the Hardware would have to refer to.
    Reference,
    /// A Sprig function that Tinkerbell has withdrawn.
    Withdrawn,
    /// Tinkerbell can do it and tinplate cannot.
    Limit,
    /// Tinkerbell's limit on the output.
    TooLarge,
    /// tinplate's limit on time and memory.
    Exhausted,
}

impl Cause {
    /// A fault whose place the caller fills in.
    pub fn because(self, message: impl Into<String>) -> Fault {
        self.at(0, message)
    }

    pub fn at(self, offset: usize, message: impl Into<String>) -> Fault {
        Fault { offset, cause: self, message: message.into() }
    }
}

pub type Result<T> = std::result::Result<T, Fault>;

/// The most that one value may hold, roughly in bytes.
const MAX_VALUE: usize = 16 << 20;

/// Refuses to build a value of `count` pieces of `size` bytes if that is out of all proportion.
pub fn room(count: usize, size: usize) -> Result<()> {
    if count.saturating_mul(size) > MAX_VALUE {
        return Err(Cause::Exhausted.because("a value grows beyond 16 MiB"));
    }
    Ok(())
}

/// The most items that one list may hold.
pub const MAX_ITEMS: usize = MAX_VALUE / 32;

/// Refuses to take `text` apart if the pieces could be out of all proportion.
pub fn room_to_parse(text: &str) -> Result<&str> {
    let refusal = || Cause::Exhausted.because("the text is longer than 1 MiB");
    (text.len() <= 1 << 20).then_some(text).ok_or_else(refusal)
}

/// Go's strings may hold any bytes, and Rust's may not.
pub fn utf8(bytes: impl Into<Vec<u8>>) -> Result<String> {
    String::from_utf8(bytes.into())
        .map_err(|_| Cause::Limit.because("the result is not UTF-8 text"))
}
