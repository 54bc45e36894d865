//! One function's names, signature and body.

use super::arguments::{Argument, Arguments, Parameter};
use crate::error::{ErrorKind, Result};
use crate::value::Value;

type Body = fn(&Arguments) -> Result<Value>;

/// A function that templates can call.
pub struct Function {
    /// Its name and aliases. Sprig's `mustFirst` returns the error with which `first` panics, and
    /// either ends the template, so such pairs are one function here.
    pub(crate) names: &'static [&'static str],
    parameters: &'static [Parameter],
    is_variadic: bool,
    body: Body,
}

impl Function {
    /// A function that takes exactly these parameters. `body` is only called with arguments that fit.
    pub const fn new(
        names: &'static [&'static str],
        parameters: &'static [Parameter],
        body: Body,
    ) -> Self {
        Self { names, parameters, is_variadic: false, body }
    }

    /// A function whose last parameter takes any number of arguments, or none.
    pub const fn variadic(
        names: &'static [&'static str],
        parameters: &'static [Parameter],
        body: Body,
    ) -> Self {
        Self { names, parameters, is_variadic: true, body }
    }

    pub(crate) fn call(&self, arguments: Vec<Argument>) -> Result<Value> {
        self.check_count(arguments.len())?;
        let arguments = Arguments::convert(arguments, self.parameters)?;
        (self.body)(&arguments)
    }

    fn check_count(&self, given: usize) -> Result<()> {
        let required = self.parameters.len() - usize::from(self.is_variadic);
        if given == required || (self.is_variadic && given > required) {
            return Ok(());
        }
        let or_more = if self.is_variadic { " or more" } else { "" };
        Err(ErrorKind::Syntax.error(format!(
            "wants {required}{or_more} arguments and gets {given}; a call inside a call needs \
             parentheses"
        )))
    }
}
