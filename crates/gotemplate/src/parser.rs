//! From tokens to a tree, refusing what Go refuses before it runs anything.

use std::collections::HashMap;

use crate::Engine;
use crate::lexer::{self, Kind, Token};
use crate::tree::{Branch, Node, Operand, Pipeline, Term, Tree};
use crate::{ErrorKind, Result, TemplateError, Value};

const MAX_DEPTH: usize = 128;

/// The tree, and the calls of functions that the host does not have. Any of those stops Go from
/// parsing, even in a branch that is not taken.
pub fn parse<'a>(engine: &'a Engine, source: &'a str) -> Result<(Tree<'a>, Vec<TemplateError>)> {
    let mut parser = Parser {
        engine,
        tokens: lexer::tokens(&engine.host, source)?,
        next: 0,
        named: HashMap::new(),
        variables: vec!["$"],
        loops: 0,
        depth: 0,
        undefined: Vec::new(),
    };
    let (body, stop) = parser.list()?;
    if !matches!(stop.kind, Kind::End) {
        let problem = format!("this {} belongs to no if, range or with", stop.text);
        return Err(ErrorKind::Syntax.at(stop.at, problem));
    }
    Ok((Tree { body, named: parser.named }, parser.undefined))
}

struct Parser<'a> {
    engine: &'a Engine,
    tokens: Vec<Token<'a>>,
    next: usize,
    named: HashMap<String, Vec<Node<'a>>>,
    variables: Vec<&'a str>,
    loops: usize,
    depth: usize,
    undefined: Vec<TemplateError>,
}

impl<'a> Parser<'a> {
    fn peek(&self, ahead: usize) -> &Token<'a> {
        &self.tokens[(self.next + ahead).min(self.tokens.len() - 1)]
    }

    fn take(&mut self) -> Token<'a> {
        let token = self.peek(0).clone();
        self.next += 1;
        token
    }

    fn accept(&mut self, text: &str) -> bool {
        let found = self.peek(0).text == text;
        self.next += usize::from(found);
        found
    }

    fn expect(&mut self, text: &str) -> Result<()> {
        if self.accept(text) { Ok(()) } else { Err(unexpected(self.peek(0), text)) }
    }

    /// Whether the next token follows the last without a space.
    fn touches(&self) -> bool {
        self.tokens.get(self.next - 1).is_some_and(|it| it.at + it.text.len() == self.peek(0).at)
    }

    fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth == MAX_DEPTH {
            return Err(ErrorKind::Exhausted.at(self.peek(0).at, "it is nested more than 128 deep"));
        }
        self.depth += 1;
        parse(self).inspect(|_| self.depth -= 1)
    }

    /// Nodes up to an `end`, an `else` or the end of the text, and that token.
    fn list(&mut self) -> Result<(Vec<Node<'a>>, Token<'a>)> {
        let mut nodes = Vec::new();
        loop {
            let token = self.take();
            match token.kind {
                Kind::End => return Ok((nodes, token)),
                Kind::Text => nodes.push(Node::Text { at: token.at, text: token.text }),
                _ if matches!(self.peek(0).text, "end" | "else") => {
                    return Ok((nodes, self.take()));
                }
                _ => nodes.extend(self.action()?),
            }
        }
    }

    /// Checks that `stop` is the `end` of `opener`.
    fn end(&mut self, opener: &Token, stop: &Token) -> Result<()> {
        match stop.text {
            "end" => self.expect("}}"),
            "else" => Err(unexpected(stop, "end")),
            _ => Err(ErrorKind::Syntax
                .at(opener.at, format!("this {} has no {{{{ end }}}}", opener.text))),
        }
    }

    fn action(&mut self) -> Result<Option<Node<'a>>> {
        let word = self.take();
        Ok(Some(match word.text {
            "if" | "with" | "range" => self.nested(|parser| parser.branch(&word))?,
            "break" | "continue" if self.loops == 0 => {
                return Err(
                    ErrorKind::Syntax.at(word.at, format!("{} is outside a range", word.text))
                );
            }
            "break" => self.expect("}}").map(|()| Node::Break)?,
            "continue" => self.expect("}}").map(|()| Node::Continue)?,
            "define" if self.depth == 0 => {
                let name = self.name()?;
                self.expect("}}")?;
                return self.define(&word, name).map(|()| None);
            }
            "template" | "block" => {
                let name = self.name()?;
                let is_bare = word.text == "template" && self.accept("}}");
                let argument = if is_bare { None } else { Some(self.pipeline("}}", 1)?) };
                if word.text == "block" {
                    self.define(&word, name.clone())?;
                }
                Node::Include { at: word.at, name, argument }
            }
            _ => {
                self.next -= 1;
                Node::Print(self.pipeline("}}", 1)?)
            }
        }))
    }

    fn name(&mut self) -> Result<String> {
        let token = self.take();
        match &token.kind {
            Kind::Literal(Value::Text(name)) => Ok(name.to_string()),
            _ => Err(unexpected(&token, "a name in quotes")),
        }
    }

    fn define(&mut self, opener: &Token, name: String) -> Result<()> {
        let outer =
            (std::mem::replace(&mut self.variables, vec!["$"]), std::mem::take(&mut self.loops));
        let (body, stop) = self.nested(Self::list)?;
        self.end(opener, &stop)?;
        (self.variables, self.loops) = outer;
        let is_blank = |nodes: &[Node]| {
            nodes.iter().all(|it| matches!(it, Node::Text { text, .. } if text.trim().is_empty()))
        };
        if self.named.get(&name).is_none_or(|earlier| is_blank(earlier)) {
            self.named.insert(name, body);
        } else if !is_blank(&body) {
            return Err(ErrorKind::Syntax.at(opener.at, format!("{name:?} is defined twice")));
        }
        Ok(())
    }

    fn branch(&mut self, opener: &Token) -> Result<Node<'a>> {
        let kind = match opener.text {
            "if" => Branch::If,
            "with" => Branch::With,
            _ => Branch::Range,
        };
        let (scope, loops) = (self.variables.len(), usize::from(kind == Branch::Range));
        let pipeline = self.pipeline("}}", 1 + loops)?;
        self.loops += loops;
        let (body, stop) = self.list()?;
        self.loops -= loops;
        let otherwise = if stop.text != "else" {
            self.end(opener, &stop).map(|()| Vec::new())?
        } else if kind != Branch::Range && self.accept(opener.text) {
            vec![self.nested(|parser| parser.branch(opener))?]
        } else {
            self.expect("}}")?;
            let (nodes, stop) = self.list()?;
            self.end(opener, &stop).map(|()| nodes)?
        };
        self.variables.truncate(scope);
        Ok(Node::Branch { kind, pipeline, body, otherwise })
    }

    fn pipeline(&mut self, closing: &str, most_variables: usize) -> Result<Pipeline<'a>> {
        let at = self.peek(0).at;
        let (mut variables, mut assigns, mut commands) = (Vec::new(), false, Vec::new());
        while matches!(self.peek(0).kind, Kind::Variable)
            && matches!(self.peek(1).text, "," | "=" | ":=")
        {
            variables.push(self.take().text);
            let mark = self.take();
            assigns = mark.text == "=";
            if mark.text != "," {
                break;
            } else if variables.len() == most_variables {
                return Err(unexpected(&mark, ":="));
            }
        }
        self.variables.extend(&variables);
        if self.variables.len() > 4096 {
            return Err(ErrorKind::Exhausted.at(at, "it has more than 4096 variables"));
        }
        while commands.is_empty() || !self.accept(closing) {
            let mut operands = vec![self.operand()?];
            while !matches!(self.peek(0).text, "|" | ")" | "}}") {
                if self.touches() {
                    return Err(unexpected(self.peek(0), "a space"));
                }
                operands.push(self.operand()?);
            }
            let first = &operands[0];
            let is_value =
                matches!(first.term, Term::Literal(_) | Term::Dot) && first.fields.is_empty();
            if is_value && !commands.is_empty() {
                return Err(ErrorKind::Syntax.at(first.at, "a | must be followed by a function"));
            }
            commands.push(operands);
            if !self.accept("|") && self.peek(0).text != closing {
                return Err(unexpected(self.peek(0), closing));
            }
        }
        Ok(Pipeline { at, variables, assigns, commands })
    }

    fn operand(&mut self) -> Result<Operand<'a>> {
        const KEYWORDS: &str = "block break continue define else end if range template with";
        let token = self.take();
        let (at, mut fields) = (token.at, Vec::new());
        let term = match &token.kind {
            Kind::Dot => return Ok(Operand { at, term: Term::Dot, fields }),
            Kind::Literal(value) => {
                return Ok(Operand { at, term: Term::Literal(value.clone()), fields });
            }
            Kind::Field => {
                fields.push(&token.text[1..]);
                Term::Dot
            }
            Kind::Variable if self.variables.contains(&token.text) => Term::Variable(token.text),
            Kind::Variable => {
                let problem = format!("{} is not declared here; declare it with :=", token.text);
                return Err(ErrorKind::Syntax.at(at, problem));
            }
            Kind::Word if !KEYWORDS.split(' ').any(|keyword| keyword == token.text) => {
                if self.undefined.len() < 100 {
                    let fault = self.engine.functions.undefined(&self.engine.host, token.text);
                    self.undefined.extend(fault.map(|fault| TemplateError { offset: at, ..fault }));
                }
                Term::Function(token.text)
            }
            Kind::Mark if token.text == "(" => Term::Group(self.nested(|it| it.pipeline(")", 1))?),
            _ => return Err(unexpected(&token, "a value")),
        };
        while matches!(self.peek(0).kind, Kind::Field) && self.touches() {
            fields.push(&self.take().text[1..]);
        }
        Ok(Operand { at, term, fields })
    }
}

fn unexpected(token: &Token, wanted: &str) -> TemplateError {
    ErrorKind::Syntax.at(token.at, format!("unexpected {} where {wanted} should be", token.text))
}
