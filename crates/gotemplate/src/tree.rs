//! A parsed template. Every `at` is a byte offset into its text.

use std::collections::HashMap;

use crate::Value;

pub struct Tree<'a> {
    pub body: Vec<Node<'a>>,
    /// What `define` and `block` have named.
    pub named: HashMap<String, Vec<Node<'a>>>,
}

pub enum Node<'a> {
    Text { at: usize, text: &'a str },
    Print(Pipeline<'a>),
    Branch { kind: Branch, pipeline: Pipeline<'a>, body: Vec<Self>, otherwise: Vec<Self> },
    Include { at: usize, name: String, argument: Option<Pipeline<'a>> },
    Break,
    Continue,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Branch {
    If,
    With,
    Range,
}

pub struct Pipeline<'a> {
    pub at: usize,
    /// The variables that get its value.
    pub variables: Vec<&'a str>,
    /// Whether they exist already (`=`) or are declared here (`:=`).
    pub assigns: bool,
    /// Each has at least one operand.
    pub commands: Vec<Vec<Operand<'a>>>,
}

/// A term and the fields that follow it, such as `(index .list 0).a.b`.
pub struct Operand<'a> {
    pub at: usize,
    pub term: Term<'a>,
    pub fields: Vec<&'a str>,
}

pub enum Term<'a> {
    Dot,
    Literal(Value),
    Variable(&'a str),
    Function(&'a str),
    Group(Pipeline<'a>),
}
