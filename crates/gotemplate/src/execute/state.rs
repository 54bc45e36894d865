//! The state of a running template: its variables, its output and its budget of work.

use std::rc::Rc;

use crate::error::{ErrorKind, Result, TemplateError};
use crate::function_table::FunctionTable;
use crate::host::Host;
use crate::output::{Output, Provenance};
use crate::parse::tree::Tree;
use crate::value::{Dict, Value};

/// The work that one template may ask for, in bytes handled.
const FUEL: usize = 256 << 20;
/// The fuel that one step uses, such as writing a piece of text or starting a loop's next round.
pub const STEP_COST: usize = 128;
/// The fuel for wording an error and looking for it among the earlier ones.
const ERROR_COST: usize = 16 * STEP_COST;
const MAX_ERRORS_OF_A_KIND: usize = 100;

#[derive(Clone)]
pub struct Variable<'a> {
    /// With its `$`.
    pub name: &'a str,
    pub value: Value,
}

impl Variable<'_> {
    /// `$`, which holds the data that a template was called with.
    pub fn root(data: &Value) -> Self {
        Self { name: "$", value: data.clone() }
    }
}

/// Its methods return `Err` only for errors that end the run. Each `offset` is the byte of the
/// template that such an error would point at.
pub struct Executor<'a> {
    pub tree: &'a Tree<'a>,
    pub host: &'a Host,
    pub functions: &'a FunctionTable,
    pub output: Output,
    /// The variables in scope, innermost last.
    pub variables: Vec<Variable<'a>>,
    /// How many branches and template calls are open.
    pub depth: usize,
    /// Whether the current branch is not taken, and is run only to find misspelt fields.
    pub is_dormant: bool,
    /// The maps that may have been changed in place. See [`Self::finish`].
    mutated_maps: Vec<Rc<Dict>>,
    fuel: usize,
}

impl<'a> Executor<'a> {
    pub fn new(tree: &'a Tree, data: &Value, host: &'a Host, functions: &'a FunctionTable) -> Self {
        Self {
            tree,
            host,
            functions,
            output: Output::default(),
            variables: vec![Variable::root(data)],
            depth: 0,
            is_dormant: false,
            mutated_maps: Vec::new(),
            fuel: FUEL,
        }
    }

    /// Ends the run. Maps that were changed in place are emptied first: they may form a cycle,
    /// which would never be freed, or a chain so long that dropping it would overflow the stack.
    pub fn finish(self) -> Output {
        for dict in &self.mutated_maps {
            dict.entries.take();
        }
        self.output
    }

    /// Notes that `value`, if it is a map, and the maps within it may be changed in place.
    pub fn track_mutated_maps(&mut self, value: &Value) {
        if let Value::Map(dict) = value {
            self.mutated_maps.push(dict.clone());
            for inner in dict.entries.borrow().values() {
                self.track_mutated_maps(inner);
            }
        }
    }

    pub fn consume_fuel(&mut self, offset: usize, amount: usize) -> Result<()> {
        if amount > self.fuel {
            return Err(ErrorKind::Exhausted.error_at(offset, "it takes millions of steps"));
        }
        self.fuel -= amount;
        Ok(())
    }

    /// Consumes as much fuel as `value` is large, and returns that size.
    pub fn consume_fuel_for(&mut self, offset: usize, value: &Value) -> Result<usize> {
        let size = value.checked_size().map_err(|error| error.with_offset(offset))?;
        self.consume_fuel(offset, size)?;
        Ok(size)
    }

    /// The value of `result`. If that is an error, it is reported and the value is unknown.
    pub fn recover(&mut self, offset: usize, result: Result<Value>) -> Result<Value> {
        match result {
            Ok(value) => Ok(value),
            Err(error) => {
                self.report(offset, error)?;
                Ok(Value::Unknown)
            }
        }
    }

    /// Adds `error` to the output so that the run can go on, or returns it if it cannot.
    pub fn report(&mut self, offset: usize, error: TemplateError) -> Result<()> {
        let mut error = error.with_offset(offset);
        match error.kind {
            ErrorKind::Exhausted | ErrorKind::TooLarge => return Err(error),
            ErrorKind::Field if self.is_dormant => error.kind = ErrorKind::DormantField,
            // A branch is often there to guard against just such an error.
            _ if self.is_dormant => return Ok(()),
            _ => {}
        }
        let errors = &mut self.output.errors;
        let same_kind = || errors.iter().filter(|earlier| earlier.kind == error.kind);
        // A loop meets the same error in every round.
        let is_repeated = same_kind().any(|earlier| earlier.offset == offset);
        if !is_repeated && same_kind().count() < MAX_ERRORS_OF_A_KIND {
            errors.push(error);
        }
        self.consume_fuel(offset, ERROR_COST)
    }

    /// Notes that an error has decided which part of the template is rendered.
    pub fn mark_partial(&mut self) {
        if !self.is_dormant {
            self.output.is_partial = true;
        }
    }

    pub fn write(&mut self, text: &str, provenance: Provenance) -> Result<()> {
        self.consume_fuel(provenance.offset, STEP_COST)?;
        if self.is_dormant || text.is_empty() {
            return Ok(());
        }
        if self.output.text.len() + text.len() > self.host.max_output {
            let kibibytes = self.host.max_output / 1024;
            let message = format!("it renders to more than {}'s {kibibytes} KiB", self.host.name);
            return Err(ErrorKind::TooLarge.error_at(provenance.offset, message));
        }
        self.output.append(text, provenance);
        Ok(())
    }

    /// The value of the innermost variable called `name`. The error is for the caller to report.
    pub fn variable(&mut self, name: &str) -> Result<&mut Value> {
        match self.variables.iter_mut().rfind(|variable| variable.name == name) {
            Some(variable) => Ok(&mut variable.value),
            None => {
                Err(ErrorKind::Syntax.error(format!("{name} is not declared; declare it with :=")))
            }
        }
    }

    pub fn assign(&mut self, offset: usize, name: &str, value: Value) -> Result<()> {
        match self.variable(name) {
            Ok(slot) => *slot = value,
            Err(error) => self.report(offset, error)?,
        }
        Ok(())
    }
}
