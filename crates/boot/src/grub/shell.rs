//! Running a GRUB script: variables, functions and control flow.

use std::cell::Cell;
use std::collections::{HashMap, HashSet};

use anyhow::{Context, ensure};

use super::dialect::Dialect;
use super::parser::{Block, Command};
use crate::menu::Linux;
use crate::{BootDisk, BootFile};

const MAX_DEPTH: usize = 200;
/// The work that a config may do, in bytes of arguments. It bounds both time and memory.
pub const FUEL: usize = 32 << 20;
pub const COMMAND_COST: usize = 32;
/// What a byte costs that is going to be split into words, each with an allocation of its own.
const PARSING_COST: usize = 16;

/// Something that a script put in the menu.
pub struct Item {
    /// Its title, and then what else its body gets as `$2` and so on.
    pub arguments: Vec<String>,
    pub id: Option<String>,
    pub body: Block,
    pub kind: ItemKind,
    /// The file that holds its arguments.
    pub file: BootFile,
}

pub enum ItemKind {
    Entry,
    Submenu,
    /// An entry that `blscfg` made.
    Bls(super::blscfg::Origin),
}

/// How a command ended.
#[derive(Clone, Copy, PartialEq)]
pub enum Flow {
    Next(bool),
    /// Leaves this many loops.
    Break(usize),
    /// Goes on with the loop that is this many levels out.
    Continue(usize),
    Return(bool),
    /// A kernel has started, or another config's menu has taken over.
    Leave,
}

/// GRUB's state, as far as it decides what boots. Nothing is ever written to the disk.
pub struct Shell<'a> {
    pub disk: &'a BootDisk,
    /// The volume of the first config, for kernels whose device is not on this disk.
    pub home: usize,
    /// The file that is being run.
    pub script: BootFile,
    pub dialect: Dialect,
    pub variables: HashMap<String, String>,
    /// The variables that a submenu and a `configfile` get.
    pub exported: HashSet<String>,
    /// The devices that `loopback` has made.
    pub loopbacks: HashSet<String>,
    pub arguments: Vec<String>,
    pub items: Vec<Item>,
    pub linux: Option<Linux>,
    /// See [`crate::menu::Entry::unsupported`].
    pub unsupported: Option<String>,
    /// See [`crate::menu::Entry::defect`].
    pub defect: Option<String>,
    pub status: bool,
    functions: HashMap<String, Block>,
    /// How many loops of the current function enclose the command.
    loops: usize,
    depth: usize,
    fuel: &'a Cell<usize>,
}

impl<'a> Shell<'a> {
    pub fn new(disk: &'a BootDisk, script: BootFile, fuel: &'a Cell<usize>) -> Self {
        Self {
            disk,
            home: script.volume,
            script,
            dialect: Dialect::Upstream,
            variables: HashMap::new(),
            exported: HashSet::new(),
            loopbacks: HashSet::new(),
            arguments: Vec::new(),
            items: Vec::new(),
            linux: None,
            unsupported: None,
            defect: None,
            status: true,
            functions: HashMap::new(),
            loops: 0,
            depth: 0,
            fuel,
        }
    }

    /// A copy with an empty menu, for running a menu item or another config.
    pub fn child(&self, arguments: Vec<String>) -> anyhow::Result<Self> {
        let variables = self.variables.iter().map(|(name, value)| name.len() + value.len());
        let names = self.functions.keys().chain(&self.exported).chain(&self.loopbacks);
        let copies = variables.chain(names.map(String::len));
        self.spend(copies.map(|len| COMMAND_COST + len).sum())?;
        Ok(Self {
            home: self.home,
            dialect: self.dialect,
            variables: self.variables.clone(),
            exported: self.exported.clone(),
            loopbacks: self.loopbacks.clone(),
            arguments,
            unsupported: self.unsupported.clone(),
            functions: self.functions.clone(),
            depth: self.depth + 1,
            ..Self::new(self.disk, self.script.clone(), self.fuel)
        })
    }

    pub fn forget_unexported(&mut self) {
        self.variables.retain(|name, _| self.exported.contains(name));
    }

    pub fn get(&self, name: &str) -> &str {
        self.variables.get(name).map_or("", |value| value)
    }

    pub fn set(&mut self, name: &str, value: impl Into<String>) {
        let mut value = value.into();
        let device = value.strip_prefix('(').and_then(|rest| rest.strip_suffix(')'));
        if let ("root", Some(device)) = (name, device) {
            value = device.to_owned();
        }
        self.variables.insert(name.to_owned(), value);
    }

    pub fn export(&mut self, name: &str, value: impl Into<String>) {
        self.set(name, value);
        self.exported.insert(name.to_owned());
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
    pub fn source(&mut self, file: &BootFile) -> anyhow::Result<Flow> {
        let text = self.disk.text(file)?;
        self.spend_on_parsing(&text)?;
        let script = super::parser::parse(&text)
            .with_context(|| format!("cannot parse {}", self.disk.describe(file)))?;
        if Dialect::of(file) == Dialect::RedHat {
            self.dialect = Dialect::RedHat;
        }
        let outer = std::mem::replace(&mut self.script, file.clone());
        if self.run(&script)? == Flow::Leave {
            return Ok(Flow::Leave);
        }
        self.script = outer;
        Ok(Flow::Next(true))
    }

    /// Runs the config in `file`. If it has a menu, that takes the place of this one.
    pub fn switch_config(
        &mut self,
        file: &BootFile,
        keeps_variables: bool,
    ) -> anyhow::Result<Flow> {
        let mut inner = self.child(Vec::new())?;
        if !keeps_variables {
            inner.forget_unexported();
        }
        let device = self.device_name(file.volume);
        inner.export("config_directory", format!("({device}){}", file.directory()));
        if inner.source(file)? == Flow::Leave || !inner.items.is_empty() {
            *self = Self { depth: self.depth, loops: self.loops, ..inner };
            return Ok(Flow::Leave);
        }
        self.functions = inner.functions;
        Ok(Flow::Next(true))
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

    fn command(&mut self, command: &Command) -> anyhow::Result<Flow> {
        match command {
            Command::Simple(words, body) => {
                let arguments = self.expand(words)?;
                self.call(&arguments, body.as_ref())
            }
            Command::If(branches, otherwise) => {
                for (condition, branch) in branches {
                    match self.run(condition)? {
                        Flow::Next(true) => return self.run(branch),
                        Flow::Next(false) => {}
                        jump => return Ok(jump),
                    }
                }
                self.run(otherwise)
            }
            Command::For(name, words, body) => {
                let mut values = self.expand(words)?.into_iter();
                self.repeat(body, |shell| {
                    Ok(values.next().map(|value| shell.set(name, value)).is_some())
                })
            }
            Command::While(wanted, condition, body) => {
                self.repeat(body, |shell| Ok(shell.run(condition)? == Flow::Next(*wanted)))
            }
        }
    }

    fn repeat(
        &mut self,
        body: &[Command],
        mut again: impl FnMut(&mut Self) -> anyhow::Result<bool>,
    ) -> anyhow::Result<Flow> {
        self.loops += 1;
        let mut last = Flow::Next(true);
        while again(self)? {
            let flow = self.run(body)?;
            last = match flow {
                Flow::Break(1) | Flow::Continue(1) => Flow::Next(true),
                Flow::Break(levels) => Flow::Break(levels - 1),
                Flow::Continue(levels) => Flow::Continue(levels - 1),
                other => other,
            };
            if !matches!(flow, Flow::Next(_) | Flow::Continue(1)) {
                break;
            }
        }
        self.loops -= 1;
        Ok(last)
    }

    fn call(&mut self, words: &[String], body: Option<&Block>) -> anyhow::Result<Flow> {
        let inversions = words.iter().take_while(|word| *word == "!").count();
        let [name, arguments @ ..] = &words[inversions..] else { return Ok(Flow::Next(true)) };
        let flow = match (&**name, arguments, body) {
            ("break" | "continue", ..) => {
                let levels = arguments.first().map_or(1, |count| count.parse().unwrap_or(0));
                match levels.min(self.loops) {
                    0 => Flow::Next(levels > 0),
                    levels if name == "break" => Flow::Break(levels),
                    levels => Flow::Continue(levels),
                }
            }
            ("return", ..) => {
                Flow::Return(arguments.first().map_or(self.status, |code| code == "0"))
            }
            ("function", [name], Some(body)) => {
                self.functions.insert(name.clone(), body.clone());
                Flow::Next(true)
            }
            _ => match self.functions.get(name).cloned() {
                Some(function) => self.call_function(&function, arguments)?,
                None => self.builtin(name, arguments, body)?,
            },
        };
        Ok(match flow {
            Flow::Next(status) => Flow::Next(status ^ (inversions % 2 == 1)),
            jump => jump,
        })
    }

    fn call_function(&mut self, body: &[Command], arguments: &[String]) -> anyhow::Result<Flow> {
        let outer_arguments = std::mem::replace(&mut self.arguments, arguments.to_vec());
        let outer_loops = std::mem::take(&mut self.loops);
        let flow = self.run(body)?;
        self.arguments = outer_arguments;
        self.loops = outer_loops;
        Ok(match flow {
            Flow::Return(status) => Flow::Next(status),
            other => other,
        })
    }
}
