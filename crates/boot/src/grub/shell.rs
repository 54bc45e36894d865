//! Running a GRUB script: variables, functions and control flow.

use std::cell::Cell;
use std::collections::HashMap;

use anyhow::{Context, ensure};

use super::lexer::{Part, Word};
use super::parser::{Block, Command};
use crate::menu::{Entry, Linux};
use crate::{BootDisk, BootFile};

const MAX_DEPTH: usize = 200;
/// The work that a config may do, in bytes of arguments. It bounds both time and memory.
pub const FUEL: usize = 32 << 20;
const COMMAND_COST: usize = 32;
/// What a byte costs that is going to be split into words, each with an allocation of its own.
const PARSING_COST: usize = 16;

/// Something that a script put in the menu.
pub enum Item {
    Script {
        arguments: Vec<String>,
        id: Option<String>,
        body: Block,
        is_submenu: bool,
        file: BootFile,
    },
    Ready(Entry),
}

/// How a command ended.
#[derive(Clone, Copy, PartialEq)]
pub enum Flow {
    Next(bool),
    Break,
    Continue,
    Return(bool),
}

/// GRUB's state, as far as it decides what boots. Nothing is ever written to the disk.
pub struct Shell<'a> {
    pub disk: &'a BootDisk,
    /// The volume of the first config, for paths whose device is not on this disk.
    pub home: usize,
    /// The file that is being run.
    pub script: BootFile,
    pub variables: HashMap<String, String>,
    pub arguments: Vec<String>,
    pub items: Vec<Item>,
    pub linux: Option<Linux>,
    functions: HashMap<String, Block>,
    status: bool,
    depth: usize,
    fuel: &'a Cell<usize>,
}

impl<'a> Shell<'a> {
    pub fn new(disk: &'a BootDisk, script: BootFile, fuel: &'a Cell<usize>) -> Self {
        let (variables, arguments, items, linux, functions) = Default::default();
        Self {
            disk,
            home: script.volume,
            script,
            variables,
            arguments,
            items,
            linux,
            functions,
            status: true,
            depth: 0,
            fuel,
        }
    }

    /// A copy with an empty menu, for running a menu item.
    pub fn child(&self, arguments: Vec<String>) -> anyhow::Result<Self> {
        let variables = self.variables.iter().map(|(name, value)| name.len() + value.len());
        let copies = variables.chain(self.functions.keys().map(String::len));
        self.spend(copies.map(|len| COMMAND_COST + len).sum())?;
        let (variables, functions) = (self.variables.clone(), self.functions.clone());
        let depth = self.depth + 1;
        Ok(Self {
            variables,
            functions,
            arguments,
            depth,
            home: self.home,
            ..Self::new(self.disk, self.script.clone(), self.fuel)
        })
    }

    pub fn get(&self, name: &str) -> &str {
        self.variables.get(name).map_or("", |value| value)
    }

    pub fn set(&mut self, name: &str, value: impl Into<String>) {
        self.variables.insert(name.to_owned(), value.into());
    }

    /// Once this has failed, it fails for any further cost.
    pub fn spend(&self, cost: usize) -> anyhow::Result<()> {
        let left = self.fuel.take().checked_sub(cost);
        self.fuel.set(left.context("the script does not end, or is too large")?);
        Ok(())
    }

    pub fn spend_on_parsing(&self, text: &str) -> anyhow::Result<()> {
        self.spend(text.len() * PARSING_COST)
    }

    /// Runs the script in `file`.
    pub fn source(&mut self, file: &BootFile) -> anyhow::Result<()> {
        let text = self.disk.text(file)?;
        self.spend_on_parsing(&text)?;
        let script = super::parser::parse(&text)
            .with_context(|| format!("cannot parse {}", self.disk.describe(file)))?;
        let outer = std::mem::replace(&mut self.script, file.clone());
        self.run(&script)?;
        self.script = outer;
        Ok(())
    }

    pub fn run(&mut self, block: &[Command]) -> anyhow::Result<Flow> {
        self.spend(COMMAND_COST)?;
        self.depth += 1;
        ensure!(self.depth < MAX_DEPTH, "the script calls itself without end");
        let mut flow = Flow::Next(true);
        for command in block {
            flow = self.command(command)?;
            let Flow::Next(status) = flow else { break };
            self.status = status;
        }
        self.depth -= 1;
        Ok(flow)
    }

    fn holds(&mut self, condition: &[Command]) -> anyhow::Result<bool> {
        Ok(self.run(condition)? == Flow::Next(true))
    }

    fn command(&mut self, command: &Command) -> anyhow::Result<Flow> {
        match command {
            Command::Simple(words, body) => {
                let arguments = self.expand(words)?;
                self.call(&arguments, body.as_ref())
            }
            Command::If(branches, otherwise) => {
                for (condition, branch) in branches {
                    if self.holds(condition)? {
                        return self.run(branch);
                    }
                }
                self.run(otherwise)
            }
            Command::For(name, words, body) => {
                let mut values = self.expand(words)?.into_iter();
                self.repeat(body, |shell| Ok(values.next().map(|it| shell.set(name, it)).is_some()))
            }
            Command::While(wanted, condition, body) => {
                self.repeat(body, |shell| Ok(shell.holds(condition)? == *wanted))
            }
        }
    }

    fn repeat(
        &mut self,
        body: &[Command],
        mut again: impl FnMut(&mut Self) -> anyhow::Result<bool>,
    ) -> anyhow::Result<Flow> {
        while again(self)? {
            match self.run(body)? {
                Flow::Break => break,
                flow @ Flow::Return(_) => return Ok(flow),
                Flow::Next(_) | Flow::Continue => {}
            }
        }
        Ok(Flow::Next(true))
    }

    fn call(&mut self, words: &[String], body: Option<&Block>) -> anyhow::Result<Flow> {
        let inversions = words.iter().take_while(|word| *word == "!").count();
        let [name, arguments @ ..] = &words[inversions..] else { return Ok(Flow::Next(true)) };
        let status = match (&**name, arguments, body) {
            ("break", ..) => return Ok(Flow::Break),
            ("continue", ..) => return Ok(Flow::Continue),
            ("return", ..) => {
                return Ok(Flow::Return(arguments.first().map_or(self.status, |code| code == "0")));
            }
            ("function", [name], Some(body)) => {
                self.functions.insert(name.clone(), body.clone());
                true
            }
            _ => match self.functions.get(name).cloned() {
                Some(function) => {
                    let outer = std::mem::replace(&mut self.arguments, arguments.to_vec());
                    let flow = self.run(&function)?;
                    self.arguments = outer;
                    !matches!(flow, Flow::Next(false) | Flow::Return(false))
                }
                None => self.builtin(name, arguments, body)?,
            },
        };
        Ok(Flow::Next(status ^ (inversions % 2 == 1)))
    }

    fn value(&self, name: &str) -> String {
        match (name, name.parse::<usize>()) {
            ("?", _) => u8::from(!self.status).to_string(),
            ("#", _) => self.arguments.len().to_string(),
            ("@" | "*", _) => self.arguments.join(" "),
            (_, Ok(number @ 1..)) => self.arguments.get(number - 1).cloned().unwrap_or_default(),
            _ => self.get(name).to_owned(),
        }
    }

    fn expand(&self, words: &[Word]) -> anyhow::Result<Vec<String>> {
        let mut arguments = Vec::new();
        for word in words {
            let mut current: Option<String> = None;
            for part in &word.parts {
                let (text, splits) = match part {
                    Part::Text(text) => (text.clone(), false),
                    Part::Variable { name, quoted } => (self.value(name), !quoted),
                };
                self.spend(COMMAND_COST + text.len())?;
                if !splits {
                    current.get_or_insert_default().push_str(&text);
                    continue;
                }
                self.spend(COMMAND_COST * text.split_ascii_whitespace().count())?;
                for c in text.chars() {
                    match c.is_ascii_whitespace() {
                        true => arguments.extend(current.take()),
                        false => current.get_or_insert_default().push(c),
                    }
                }
            }
            arguments.extend(current);
        }
        Ok(arguments)
    }
}
