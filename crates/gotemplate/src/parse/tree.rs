//! A parsed template. Every `offset` counts bytes of its text.

use std::collections::HashMap;

use crate::error::TemplateError;
use crate::value::Value;

pub struct Tree<'a> {
    pub body: Vec<Statement<'a>>,
    /// The bodies of the templates that `define` and `block` have named.
    pub definitions: HashMap<String, Vec<Statement<'a>>>,
    /// The calls of functions that the host does not have. Any of them stops Go from parsing, even
    /// in a branch that is not taken. Here the template still runs, to find its other mistakes.
    pub undefined_functions: Vec<TemplateError>,
}

pub enum Statement<'a> {
    /// Text outside `{{ }}`.
    Text {
        offset: usize,
        text: &'a str,
    },
    /// A pipeline whose value is printed, unless it goes into a variable.
    Print(Pipeline<'a>),
    Branch(Branch<'a>),
    /// `{{ template "name" argument }}`, or the call that a `block` makes.
    Include {
        offset: usize,
        name: String,
        argument: Option<Pipeline<'a>>,
    },
    Break,
    Continue,
}

/// An `if`, `with` or `range`, up to its `end`.
pub struct Branch<'a> {
    pub kind: BranchKind,
    pub pipeline: Pipeline<'a>,
    pub body: Vec<Statement<'a>>,
    /// Empty if there is no `else`.
    pub else_body: Vec<Statement<'a>>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum BranchKind {
    If,
    With,
    Range,
}

/// Commands joined by `|`, such as `$name := .name | trim`.
pub struct Pipeline<'a> {
    pub offset: usize,
    /// The variables that get its value.
    pub variables: Vec<&'a str>,
    pub binding: Binding,
    pub commands: Vec<Command<'a>>,
}

/// How a pipeline's variables get its value.
#[derive(Clone, Copy)]
pub enum Binding {
    /// `:=` makes new variables.
    Declare,
    /// `=` changes variables that exist.
    Assign,
}

/// A function with its arguments, or a single value.
pub struct Command<'a> {
    pub head: Operand<'a>,
    pub arguments: Vec<Operand<'a>>,
}

/// A term and the fields that follow it, such as `(index .list 0).a.b`.
pub struct Operand<'a> {
    pub offset: usize,
    pub term: Term<'a>,
    /// Without their dots.
    pub fields: Vec<&'a str>,
}

pub enum Term<'a> {
    Dot,
    Literal(Value),
    /// With its `$`.
    Variable(&'a str),
    Function(&'a str),
    /// A pipeline in parentheses.
    Group(Pipeline<'a>),
}
