//! The value of a pipeline: variables, fields and calls.

use crate::Host;
use crate::execute::{Machine, STEP};
use crate::functions::{self, Argument};
use crate::spelling;
use crate::tree::{Operand, Pipeline, Term};
use crate::{ErrorKind, Result, TemplateError, Value, room};

impl<'a> Machine<'a> {
    pub(crate) fn pipeline(&mut self, pipeline: &'a Pipeline<'a>, dot: &Value) -> Result<Value> {
        let mut piped = None;
        for command in &pipeline.commands {
            piped = Some(self.command(command, piped, dot)?);
        }
        let value = piped.unwrap_or(Value::Nil);
        for name in &pipeline.variables {
            if pipeline.assigns {
                self.assign(pipeline.at, name, value.clone())?;
            } else {
                self.variables.push((name, value.clone()));
            }
        }
        Ok(value)
    }

    fn variable(&mut self, name: &str) -> Result<&mut Value> {
        let found = self.variables.iter_mut().rfind(|(known, _)| *known == name);
        let problem =
            || ErrorKind::Syntax.because(format!("{name} is not declared; declare it with :="));
        found.map(|(_, value)| value).ok_or_else(problem)
    }

    pub(crate) fn assign(&mut self, at: usize, name: &str, value: Value) -> Result<()> {
        let result = self.variable(name).map(|slot| std::mem::replace(slot, value));
        self.recover(at, result).map(drop)
    }

    fn command(
        &mut self,
        command: &'a [Operand<'a>],
        piped: Option<Value>,
        dot: &Value,
    ) -> Result<Value> {
        let Some((first, arguments)) = command.split_first() else { return Ok(Value::Nil) };
        let problem = match first.term {
            Term::Function(name) if first.fields.is_empty() => {
                return self.call(first.at, name, arguments, piped, dot);
            }
            Term::Literal(Value::Nil) => "nil cannot stand alone",
            _ if arguments.is_empty() && piped.is_none() => return self.operand(first, dot),
            _ => "only a function takes arguments, and its name comes first",
        };
        self.recover(first.at, Err(ErrorKind::Syntax.because(problem)))
    }

    fn operand(&mut self, operand: &'a Operand<'a>, dot: &Value) -> Result<Value> {
        self.spend(operand.at, STEP + self.variables.len() + 32 * operand.fields.len())?;
        let start = match &operand.term {
            Term::Dot => Ok(dot.clone()),
            Term::Literal(value) => Ok(value.clone()),
            Term::Variable(name) => self.variable(name).cloned(),
            Term::Function(name) => Ok(self.call(operand.at, name, &[], None, dot)?),
            Term::Group(pipeline) => Ok(self.pipeline(pipeline, dot)?),
        };
        let fields = &operand.fields;
        let found = (0..fields.len())
            .fold(start, |value, step| field(&self.engine.host, &value?, fields, step));
        self.recover(operand.at, found)
    }

    fn call(
        &mut self,
        at: usize,
        name: &str,
        operands: &'a [Operand<'a>],
        piped: Option<Value>,
        dot: &Value,
    ) -> Result<Value> {
        let mut arguments = Vec::new();
        for operand in operands {
            let value = self.operand(operand, dot)?;
            let decides = matches!(value, Value::Unknown) || value.is_true() == (name == "or");
            if matches!(name, "and" | "or") && decides {
                return Ok(value);
            }
            arguments
                .push(Argument { value, is_literal: matches!(operand.term, Term::Literal(_)) });
        }
        arguments.extend(piped.map(|value| Argument { value, is_literal: false }));
        let changes_map = functions::changes_its_argument(name);
        let is_unknown = arguments.iter().any(|it| matches!(it.value, Value::Unknown));
        if is_unknown || changes_map && self.is_dormant {
            return Ok(Value::Unknown);
        }
        // No result is more than a few times as large as its arguments, unless it asks for room.
        let mut weight = 0;
        for Argument { value, .. } in &arguments {
            weight += self.pay_for(at, value)?;
            room(weight, 1).map_err(|fault| TemplateError { offset: at, ..fault })?;
            if changes_map {
                self.keep_maps(value);
            }
        }
        let value = self.recover(at, self.engine.functions.call(name, arguments))?;
        self.pay_for(at, &value).map(|_| value)
    }

    /// Spends the weight of `value`, and returns it.
    pub(crate) fn pay_for(&mut self, at: usize, value: &Value) -> Result<usize> {
        let weight = value.weigh().map_err(|fault| TemplateError { offset: at, ..fault })?;
        self.spend(at, weight).map(|()| weight)
    }

    fn keep_maps(&mut self, value: &Value) {
        if let Value::Map(dict) = value {
            self.changed.push(dict.clone());
            dict.entries.borrow().values().for_each(|inner| self.keep_maps(inner));
        }
    }
}

/// The field `path[step]` of `value`, which the steps before it have led to.
fn field(host: &Host, value: &Value, path: &[&str], step: usize) -> Result<Value> {
    let name = path[step];
    let owner =
        || if step == 0 { "the value".into() } else { format!(".{}", path[..step].join(".")) };
    match value.target() {
        Value::Unknown => Ok(Value::Unknown),
        Value::Map(dict) => {
            dict.get(name).ok_or_else(|| dict.shape.missing_key(&owner(), &path[step..]))
        }
        Value::Struct(members) => {
            let found = members.iter().find(|member| member.name == name);
            found.map(|member| member.value.clone()).ok_or_else(|| {
                let names = members.iter().map(|member| &*member.name);
                let elsewhere = (host.find_field)(name);
                let advice = match elsewhere {
                    Some(path) if spelling::closest(name, names.clone()).is_none() => {
                        format!("there is one at {path}")
                    }
                    _ => spelling::choices(name, names),
                };
                ErrorKind::Field.because(format!("{} has no field .{name}; {advice}", owner()))
            })
        }
        Value::Nil | Value::Pointer(None) => Err(ErrorKind::Data.because(format!(
            "{} is not set, so it has no .{name}; set it in {}, or guard it with `with`",
            owner(),
            host.data_source
        ))),
        Value::List(..) => Err(ErrorKind::Field.because(format!(
            "{} is a list, which has no .{name}; take an item first, as in (index … 0).{name}",
            owner()
        ))),
        other => Err(ErrorKind::Field.because(format!(
            "{} is a {}, which has no .{name}; leave that out",
            owner(),
            other.kind()
        ))),
    }
}
