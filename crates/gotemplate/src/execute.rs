//! Walking the tree and writing the output.

use std::collections::BTreeSet;
use std::rc::Rc;

use crate::tree::{Branch, Node, Pipeline, Tree};
use crate::{Dict, Engine, ErrorKind, MAX_VALUE, Result, TemplateError, Value};

/// The work that one template may ask for, in bytes handled. A step counts as [`STEP`] of them.
const FUEL: usize = 256 << 20;
pub(crate) const STEP: usize = 128;
const MAX_DEPTH: usize = 256;
const MAX_FAULTS: usize = 100;

/// Printed in place of an expression that failed. It is harmless anywhere in YAML.
pub const UNKNOWN: &str = "tinplate-unknown";

/// Where a byte of output came from.
#[derive(Clone, Copy, Debug)]
pub struct Provenance {
    /// The byte of the template: the same character, or the start of the expression that printed it.
    pub offset: usize,
    /// Whether it was copied from the template's text.
    pub is_verbatim: bool,
}

/// What a template rendered to, and what went wrong on the way.
#[derive(Default)]
pub struct Output {
    /// The rendered text.
    pub text: String,
    /// In the order in which they arose. Go stops at the first that is not dormant.
    pub errors: Vec<TemplateError>,
    /// Whether a fault decided which parts of the template were rendered.
    pub is_partial: bool,
    /// Whether it stopped before the end.
    pub is_aborted: bool,
    /// Where in the template an expression printed nothing, or `<no value>`.
    pub blanks: BTreeSet<usize>,
    pieces: Vec<Piece>,
}

struct Piece {
    start: usize,
    source: usize,
    is_verbatim: bool,
}

impl Output {
    /// Of a template that did not get as far as running.
    pub(crate) fn aborted(fault: TemplateError) -> Self {
        Self { errors: vec![fault], is_aborted: true, ..Self::default() }
    }

    /// The byte of the template that gave this byte of output, and whether it was simply copied.
    pub fn source_of(&self, offset: usize) -> Provenance {
        match self.pieces[..self.pieces.partition_point(|piece| piece.start <= offset)].last() {
            Some(piece) if piece.is_verbatim => {
                Provenance { offset: piece.source + offset - piece.start, is_verbatim: true }
            }
            piece => {
                Provenance { offset: piece.map_or(0, |piece| piece.source), is_verbatim: false }
            }
        }
    }
}

/// Renders as much as can be rendered.
pub fn execute(engine: &Engine, tree: &Tree, data: &Value) -> Output {
    let mut machine = Machine {
        engine,
        tree,
        output: Output::default(),
        variables: vec![("$", data.clone())],
        changed: Vec::new(),
        fuel: FUEL,
        depth: 0,
        is_dormant: false,
    };
    if let Err(fault) = machine.walk(&tree.body, data) {
        machine.output.errors.push(fault);
        machine.output.is_aborted = true;
    }
    machine.changed.iter().for_each(|dict| drop(dict.entries.take()));
    machine.output
}

pub(crate) struct Machine<'a> {
    pub engine: &'a Engine,
    tree: &'a Tree<'a>,
    output: Output,
    pub variables: Vec<(&'a str, Value)>,
    /// Maps that were changed in place. They may form cycles or long chains, and are emptied last.
    pub changed: Vec<Rc<Dict>>,
    fuel: usize,
    depth: usize,
    /// Whether this is only a look into a branch that is not taken.
    pub is_dormant: bool,
}

#[derive(PartialEq)]
enum Flow {
    Next,
    Break,
    Continue,
}

impl<'a> Machine<'a> {
    pub fn spend(&mut self, at: usize, bytes: usize) -> Result<()> {
        let left = self.fuel.checked_sub(bytes);
        self.fuel =
            left.ok_or_else(|| ErrorKind::Exhausted.at(at, "it takes millions of steps"))?;
        Ok(())
    }

    /// Notes a fault and goes on with an unknown value, unless there is no going on.
    pub fn recover(&mut self, at: usize, result: Result<Value>) -> Result<Value> {
        let Err(mut fault) = result else { return result };
        fault.offset = at;
        match fault.kind {
            ErrorKind::Exhausted | ErrorKind::TooLarge => return Err(fault),
            ErrorKind::Field if self.is_dormant => fault.kind = ErrorKind::DormantField,
            _ if self.is_dormant => return Ok(Value::Unknown),
            _ => {}
        }
        let errors = &mut self.output.errors;
        let same_kind = errors.iter().filter(|it| it.kind == fault.kind);
        if same_kind.clone().count() < MAX_FAULTS && same_kind.clone().all(|it| it.offset != at) {
            errors.push(fault);
        }
        self.spend(at, 16 * STEP).map(|()| Value::Unknown)
    }

    fn write(&mut self, source: usize, text: &str, is_verbatim: bool) -> Result<()> {
        self.spend(source, STEP)?;
        if self.is_dormant || text.is_empty() {
            return Ok(());
        }
        let start = self.output.text.len();
        let host = &self.engine.host;
        if start + text.len() > host.max_output {
            let message =
                format!("it renders to more than {}'s {} KiB", host.name, host.max_output >> 10);
            return Err(ErrorKind::TooLarge.at(source, message));
        }
        self.output.pieces.push(Piece { start, source, is_verbatim });
        self.output.text += text;
        Ok(())
    }

    fn walk(&mut self, nodes: &'a [Node<'a>], dot: &Value) -> Result<Flow> {
        for node in nodes {
            match node {
                Node::Text { at, text } => self.write(*at, text, true)?,
                Node::Print(pipeline) => self.print(pipeline, dot)?,
                Node::Include { at, name, argument } => self.include(*at, name, argument, dot)?,
                Node::Break => return Ok(Flow::Break),
                Node::Continue => return Ok(Flow::Continue),
                Node::Branch { kind, pipeline, body, otherwise } => {
                    let scope = self.variables.len();
                    self.depth += 1;
                    let flow = self.branch(*kind, pipeline, [body, otherwise], dot)?;
                    self.depth -= 1;
                    self.variables.truncate(scope);
                    if flow != Flow::Next {
                        return Ok(flow);
                    }
                }
            }
        }
        Ok(Flow::Next)
    }

    fn print(&mut self, pipeline: &'a Pipeline<'a>, dot: &Value) -> Result<()> {
        let value = self.pipeline(pipeline, dot)?;
        if !pipeline.variables.is_empty() {
            return Ok(());
        }
        self.pay_for(pipeline.at, &value)?;
        let text = match value.target() {
            Value::Nil => "<no value>".into(),
            other => other.to_string(),
        };
        if text.is_empty() || value == Value::Nil {
            self.output.blanks.insert(pipeline.at);
        }
        self.write(pipeline.at, &text, false)
    }

    fn include(
        &mut self,
        at: usize,
        name: &str,
        argument: &'a Option<Pipeline<'a>>,
        dot: &Value,
    ) -> Result<()> {
        let dot = argument.as_ref().map_or(Ok(Value::Nil), |it| self.pipeline(it, dot))?;
        let Some(body) = self.tree.named.get(name).filter(|_| !self.is_dormant) else {
            let fault = ErrorKind::Syntax.because(format!("no template {name:?} is defined"));
            self.output.is_partial |= !self.is_dormant;
            return self.recover(at, Err(fault)).map(drop);
        };
        self.spend(at, STEP)?;
        if self.depth > MAX_DEPTH {
            return Err(ErrorKind::Exhausted.at(at, "templates call each other more than 256 deep"));
        }
        let outer = std::mem::replace(&mut self.variables, vec![("$", dot.clone())]);
        self.depth += 1;
        self.walk(body, &dot)?;
        self.depth -= 1;
        self.variables = outer;
        Ok(())
    }

    fn branch(
        &mut self,
        kind: Branch,
        pipeline: &'a Pipeline<'a>,
        [body, otherwise]: [&'a [Node<'a>]; 2],
        dot: &Value,
    ) -> Result<Flow> {
        let value = self.pipeline(pipeline, dot)?;
        self.output.is_partial |= matches!(value, Value::Unknown) && !self.is_dormant;
        let is_taken = match kind {
            Branch::Range => self.range(pipeline, &value, body)?,
            _ => value.is_true(),
        };
        if !is_taken {
            self.look_into(
                pipeline.at,
                body,
                if kind == Branch::If { dot } else { &Value::Unknown },
            )?;
            return self.walk(otherwise, dot);
        }
        self.look_into(pipeline.at, otherwise, dot)?;
        match kind {
            Branch::If => self.walk(body, dot),
            Branch::With => self.walk(body, &value),
            Branch::Range => Ok(Flow::Next),
        }
    }

    /// Walks a branch that is not taken, without effect, for the sake of misspelt fields.
    fn look_into(&mut self, at: usize, nodes: &'a [Node<'a>], dot: &Value) -> Result<()> {
        if nodes.is_empty() {
            return Ok(());
        }
        self.spend(at, 32 * self.variables.len())?;
        let before = (self.variables.clone(), self.is_dormant, self.depth);
        self.is_dormant = true;
        // Go never runs it, so a fault in it costs only the time that it may have taken.
        let cost = if self.walk(nodes, dot).is_ok() { 0 } else { MAX_VALUE };
        (self.variables, self.is_dormant, self.depth) = before;
        self.spend(at, cost)
    }

    /// Whether there was anything to range over.
    fn range(
        &mut self,
        pipeline: &'a Pipeline<'a>,
        value: &Value,
        body: &'a [Node<'a>],
    ) -> Result<bool> {
        let takes_key = pipeline.variables.len() == 2;
        let rounds: Box<dyn Iterator<Item = (Value, Value)>> = match value {
            Value::Nil | Value::Unknown => return Ok(false),
            Value::List(items, _) => Box::new((0..).map(Value::Int).zip(items.iter().cloned())),
            Value::Map(dict) => {
                let pairs = dict.pairs();
                self.spend(pipeline.at, STEP * pairs.len())?;
                Box::new(pairs.into_iter().map(|(key, it)| (Value::Text(key), it)))
            }
            Value::Int(n) if !takes_key => Box::new((0..*n).map(|it| (Value::Nil, Value::Int(it)))),
            Value::Int64(n) if !takes_key => {
                Box::new((0..*n).map(|it| (Value::Nil, Value::Int64(it))))
            }
            other => {
                let problem = format!("range cannot go over a {}", other.type_name());
                self.output.is_partial |= !self.is_dormant;
                return self
                    .recover(pipeline.at, Err(ErrorKind::Syntax.because(problem)))
                    .map(|_| false);
            }
        };
        let (scope, mut ran) = (self.variables.len(), false);
        for (key, item) in rounds {
            ran = true;
            self.spend(pipeline.at, STEP)?;
            for (name, value) in pipeline.variables.iter().rev().zip([item.clone(), key]) {
                self.assign(pipeline.at, name, value)?;
            }
            let flow = self.walk(body, &item)?;
            self.variables.truncate(scope);
            if flow == Flow::Break || self.is_dormant {
                break;
            }
        }
        Ok(ran)
    }
}
