//! Running statements: text, printing, branches, loops and calls of named templates.

use std::mem;

use super::state::{Executor, STEP_COST, Variable};
use crate::error::{ErrorKind, Result};
use crate::limits::{MAX_VALUE_SIZE, VALUE_OVERHEAD};
use crate::output::Provenance;
use crate::parse::tree::{Branch, BranchKind, Pipeline, Statement};
use crate::value::Value;

/// Bounds the recursion of templates that call themselves.
const MAX_DEPTH: usize = 256;

/// The fuel for a dormant branch that ended in an error. Measuring a value that turns out too large
/// takes that much time, and consumes no fuel of its own.
const FAILED_DORMANT_COST: usize = MAX_VALUE_SIZE;

/// How a run of statements ended.
#[derive(PartialEq)]
pub enum Flow {
    Completed,
    Break,
    Continue,
}

/// One round of a `range`.
struct Round {
    /// The index in a list, or the key in a map.
    key: Value,
    item: Value,
}

type Rounds<'v> = Box<dyn Iterator<Item = Round> + 'v>;

impl<'a> Executor<'a> {
    /// Runs `statements` with `dot` as the value of `.`.
    pub fn run(&mut self, statements: &'a [Statement<'a>], dot: &Value) -> Result<Flow> {
        for statement in statements {
            match statement {
                Statement::Text { offset, text } => {
                    self.write(text, Provenance { offset: *offset, is_verbatim: true })?;
                }
                Statement::Print(pipeline) => self.print(pipeline, dot)?,
                Statement::Include { offset, name, argument } => {
                    self.include(*offset, name, argument.as_ref(), dot)?;
                }
                Statement::Break => return Ok(Flow::Break),
                Statement::Continue => return Ok(Flow::Continue),
                Statement::Branch(branch) => {
                    let outer_variable_count = self.variables.len();
                    self.depth += 1;
                    let flow = self.branch(branch, dot)?;
                    self.depth -= 1;
                    self.variables.truncate(outer_variable_count);
                    if flow != Flow::Completed {
                        return Ok(flow);
                    }
                }
            }
        }
        Ok(Flow::Completed)
    }

    fn print(&mut self, pipeline: &'a Pipeline<'a>, dot: &Value) -> Result<()> {
        let value = self.pipeline(pipeline, dot)?;
        if !pipeline.variables.is_empty() {
            return Ok(());
        }
        let offset = pipeline.offset;
        self.consume_fuel_for(offset, &value)?;
        let text = match value.dereference() {
            // Go's own text.
            Value::Nil => "<no value>".into(),
            other => other.to_string(),
        };
        if text.is_empty() || value.is_nil() {
            self.output.blanks.insert(offset);
        }
        self.write(&text, Provenance { offset, is_verbatim: false })
    }

    /// Runs the template that was defined as `name`.
    fn include(
        &mut self,
        offset: usize,
        name: &str,
        argument: Option<&'a Pipeline<'a>>,
        dot: &Value,
    ) -> Result<()> {
        let data = match argument {
            Some(pipeline) => self.pipeline(pipeline, dot)?,
            None => Value::Nil,
        };
        // The branch that is not taken may be the very one that ends a recursion.
        if self.is_dormant {
            return Ok(());
        }
        let Some(body) = self.tree.definitions.get(name) else {
            self.mark_partial();
            let message = format!("no template {name:?} is defined");
            return self.report(offset, ErrorKind::Syntax.error(message));
        };
        self.consume_fuel(offset, STEP_COST)?;
        if self.depth > MAX_DEPTH {
            let message = "templates call each other more than 256 deep";
            return Err(ErrorKind::Exhausted.error_at(offset, message));
        }
        let callers_variables = mem::replace(&mut self.variables, vec![Variable::root(&data)]);
        self.depth += 1;
        self.run(body, &data)?;
        self.depth -= 1;
        self.variables = callers_variables;
        Ok(())
    }

    fn branch(&mut self, branch: &'a Branch<'a>, dot: &Value) -> Result<Flow> {
        let offset = branch.pipeline.offset;
        let value = self.pipeline(&branch.pipeline, dot)?;
        if value.is_unknown() {
            self.mark_partial();
        }
        let is_taken = match branch.kind {
            BranchKind::If | BranchKind::With => value.is_true(),
            BranchKind::Range => self.range(branch, &value)?,
        };
        if !is_taken {
            // `with` and `range` would set the dot to a value that this data does not have.
            let body_dot = if branch.kind == BranchKind::If { dot } else { &Value::Unknown };
            self.run_dormant(offset, &branch.body, body_dot)?;
            return self.run(&branch.else_body, dot);
        }
        self.run_dormant(offset, &branch.else_body, dot)?;
        match branch.kind {
            BranchKind::If => self.run(&branch.body, dot),
            BranchKind::With => self.run(&branch.body, &value),
            // Its body has run above.
            BranchKind::Range => Ok(Flow::Completed),
        }
    }

    /// Runs a branch that is not taken, without effect, to find its misspelt fields.
    fn run_dormant(
        &mut self,
        offset: usize,
        statements: &'a [Statement<'a>],
        dot: &Value,
    ) -> Result<()> {
        if statements.is_empty() {
            return Ok(());
        }
        self.consume_fuel(offset, VALUE_OVERHEAD * self.variables.len())?;
        let saved_variables = self.variables.clone();
        let saved_depth = self.depth;
        let was_dormant = mem::replace(&mut self.is_dormant, true);

        let result = self.run(statements, dot);

        self.variables = saved_variables;
        self.depth = saved_depth;
        self.is_dormant = was_dormant;
        // Go never runs this branch, so an error in it must not end the run.
        if result.is_err() {
            self.consume_fuel(offset, FAILED_DORMANT_COST)?;
        }
        Ok(())
    }

    /// Runs the body of a `range` for each item of `value`, and tells whether there was any.
    fn range(&mut self, branch: &'a Branch<'a>, value: &Value) -> Result<bool> {
        let pipeline = &branch.pipeline;
        let outer_variable_count = self.variables.len();
        let mut has_run = false;
        for Round { key, item } in self.rounds(pipeline, value)? {
            has_run = true;
            self.consume_fuel(pipeline.offset, STEP_COST)?;
            // The last variable gets the item, and one before it gets the key.
            for (name, value) in pipeline.variables.iter().rev().zip([item.clone(), key]) {
                self.assign(pipeline.offset, name, value)?;
            }
            let flow = self.run(&branch.body, &item)?;
            self.variables.truncate(outer_variable_count);
            // One round is enough to find the misspelt fields of a dormant loop.
            if flow == Flow::Break || self.is_dormant {
                break;
            }
        }
        Ok(has_run)
    }

    /// The rounds of a `range` over `value`. There are none if Go cannot range over it.
    fn rounds<'v>(&mut self, pipeline: &Pipeline, value: &'v Value) -> Result<Rounds<'v>> {
        // A range over a number has no keys, so Go refuses a second variable there.
        let wants_key = pipeline.variables.len() == 2;
        let without_key = |item| Round { key: Value::Nil, item };
        Ok(match value {
            Value::Nil | Value::Unknown => Box::new(std::iter::empty()),
            Value::List(items, _) => {
                let indexed = (0..).zip(items.iter().cloned());
                Box::new(indexed.map(|(index, item)| Round { key: Value::Int(index), item }))
            }
            Value::Map(dict) => {
                let pairs = dict.pairs();
                self.consume_fuel(pipeline.offset, STEP_COST * pairs.len())?;
                Box::new(pairs.into_iter().map(|(key, item)| Round { key: Value::Text(key), item }))
            }
            Value::Int(count) if !wants_key => {
                Box::new((0..*count).map(Value::Int).map(without_key))
            }
            Value::Int64(count) if !wants_key => {
                Box::new((0..*count).map(Value::Int64).map(without_key))
            }
            other => {
                self.mark_partial();
                let message = format!("range cannot go over a {}", other.type_name());
                self.report(pipeline.offset, ErrorKind::Syntax.error(message))?;
                Box::new(std::iter::empty())
            }
        })
    }
}
