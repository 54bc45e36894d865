//! The value of a pipeline: its commands, operands and function calls.

use super::fields;
use super::state::{Executor, STEP_COST, Variable};
use crate::error::{ErrorKind, Result};
use crate::functions::{self, Argument};
use crate::limits::{VALUE_OVERHEAD, check_size};
use crate::parse::tree::{Binding, Command, Operand, Pipeline, Term};
use crate::value::Value;

impl<'a> Executor<'a> {
    /// Evaluates `pipeline`, and gives its value to its variables too.
    pub fn pipeline(&mut self, pipeline: &'a Pipeline<'a>, dot: &Value) -> Result<Value> {
        let mut piped = None;
        for command in &pipeline.commands {
            piped = Some(self.command(command, piped, dot)?);
        }
        let value = piped.unwrap_or(Value::Nil);
        for name in &pipeline.variables {
            match pipeline.binding {
                Binding::Assign => self.assign(pipeline.offset, name, value.clone())?,
                Binding::Declare => self.variables.push(Variable { name, value: value.clone() }),
            }
        }
        Ok(value)
    }

    /// `piped` is the value of the command before it, which becomes the last argument.
    fn command(
        &mut self,
        command: &'a Command<'a>,
        piped: Option<Value>,
        dot: &Value,
    ) -> Result<Value> {
        let Command { head, arguments } = command;
        let message = match head.term {
            Term::Function(name) if head.fields.is_empty() => {
                return self.call(head.offset, name, arguments, piped, dot);
            }
            Term::Literal(Value::Nil) => "nil cannot stand alone",
            _ if arguments.is_empty() && piped.is_none() => return self.operand(head, dot),
            _ => "only a function takes arguments, and its name comes first",
        };
        self.report(head.offset, ErrorKind::Syntax.error(message))?;
        Ok(Value::Unknown)
    }

    fn operand(&mut self, operand: &'a Operand<'a>, dot: &Value) -> Result<Value> {
        let Operand { offset, term, fields } = operand;
        // Looking up a variable may search all of them, and each field copies a value.
        let cost = STEP_COST + self.variables.len() + VALUE_OVERHEAD * fields.len();
        self.consume_fuel(*offset, cost)?;
        let base = match term {
            Term::Dot => dot.clone(),
            Term::Literal(value) => value.clone(),
            Term::Variable(name) => {
                let value = self.variable(name).cloned();
                self.recover(*offset, value)?
            }
            Term::Function(name) => self.call(*offset, name, &[], None, dot)?,
            Term::Group(pipeline) => self.pipeline(pipeline, dot)?,
        };
        let value = fields::follow(base, fields, self.host);
        self.recover(*offset, value)
    }

    fn call(
        &mut self,
        offset: usize,
        name: &str,
        operands: &'a [Operand<'a>],
        piped: Option<Value>,
        dot: &Value,
    ) -> Result<Value> {
        let mut arguments = Vec::new();
        for operand in operands {
            let value = self.operand(operand, dot)?;
            if short_circuits(name, &value) {
                return Ok(value);
            }
            let is_literal = matches!(operand.term, Term::Literal(_));
            arguments.push(Argument { value, is_literal });
        }
        if let Some(value) = piped {
            arguments.push(Argument { value, is_literal: false });
        }

        if arguments.iter().any(|argument| argument.value.is_unknown()) {
            return Ok(Value::Unknown);
        }
        let mutates_map = functions::mutates_its_argument(name);
        if mutates_map && self.is_dormant {
            return Ok(Value::Unknown);
        }

        // This bounds the result too: a function whose result can be more than a few times as large
        // as its arguments checks the size itself.
        let mut total_size = 0;
        for argument in &arguments {
            total_size += self.consume_fuel_for(offset, &argument.value)?;
            check_size(total_size, 1).map_err(|error| error.with_offset(offset))?;
            if mutates_map {
                self.track_mutated_maps(&argument.value);
            }
        }
        let result = self.functions.call(name, arguments);
        let value = self.recover(offset, result)?;
        self.consume_fuel_for(offset, &value)?;
        Ok(value)
    }
}

/// Whether `argument` is the result of `and` or `or`, so that Go evaluates no more arguments.
fn short_circuits(function: &str, argument: &Value) -> bool {
    match function {
        "and" => argument.is_unknown() || !argument.is_true(),
        "or" => argument.is_unknown() || argument.is_true(),
        _ => false,
    }
}
