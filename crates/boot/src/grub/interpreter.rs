//! Running a GRUB script: control flow, functions, and the commands that run other scripts.

use anyhow::{Context, ensure};

use super::budget::STEP_COST;
use super::dialect::Dialect;
use super::parser::{self, Block, Branch, Command};
use super::shell::Shell;
use crate::disk::BootFile;

/// Keeps a script that calls itself from overflowing this program's stack.
const MAX_CALL_DEPTH: usize = 200;

/// How a command ended.
#[derive(Clone, Copy, PartialEq)]
pub enum Flow {
    /// The script goes on with the next command.
    Next { succeeded: bool },
    /// Leaves this many loops.
    Break { levels: usize },
    /// Goes on with the loop that is this many levels out, where 1 is the innermost.
    Continue { levels: usize },
    /// Leaves the function.
    Return { succeeded: bool },
    /// Nothing more is run: a kernel has started, or another config's menu has taken over.
    Leave,
}

impl Flow {
    const SUCCESS: Self = Self::Next { succeeded: true };
    const FAILURE: Self = Self::Next { succeeded: false };
}

/// The ways to run another file.
#[derive(Clone, Copy, PartialEq)]
enum Include {
    /// `source` runs it in this shell.
    Source,
    /// `configfile` gives it a menu of its own, and the exported variables.
    ConfigFile,
    /// `normal` gives it a menu of its own, and all the variables.
    Normal,
}

impl Shell<'_> {
    /// Runs the script in `file`.
    pub fn run_file(&mut self, file: &BootFile) -> anyhow::Result<Flow> {
        let text = self.disk.read_text(file)?;
        self.budget.spend_on_parsing(&text)?;
        let commands = parser::parse(&text)
            .with_context(|| format!("cannot parse {}", self.disk.describe(file)))?;
        // One file that points to a patched GRUB settles it, whatever is read afterwards.
        if Dialect::of(file) == Dialect::RedHat {
            self.dialect = Dialect::RedHat;
        }

        let outer_script = std::mem::replace(&mut self.script, file.clone());
        if self.run(&commands)? == Flow::Leave {
            // `script` stays as it is, to tell in which file the boot was decided.
            return Ok(Flow::Leave);
        }
        self.script = outer_script;
        Ok(Flow::SUCCESS)
    }

    /// Runs the commands in turn, whether they succeed or not, until one jumps elsewhere.
    pub fn run(&mut self, block: &[Command]) -> anyhow::Result<Flow> {
        self.budget.spend(STEP_COST)?;
        self.call_depth += 1;
        ensure!(self.call_depth < MAX_CALL_DEPTH, "the script calls itself without end");
        let mut flow = Flow::SUCCESS;
        for command in block {
            flow = self.run_command(command)?;
            let Flow::Next { succeeded } = flow else { break };
            self.last_succeeded = succeeded;
        }
        self.call_depth -= 1;
        Ok(flow)
    }

    fn run_command(&mut self, command: &Command) -> anyhow::Result<Flow> {
        match command {
            Command::Simple { words, body } => {
                let words = self.expand(words)?;
                self.run_simple(&words, body.as_ref())
            }
            Command::If { branches, otherwise } => self.run_if(branches, otherwise),
            Command::For { variable, values, body } => {
                let mut values = self.expand(values)?.into_iter();
                self.run_loop(body, |shell| {
                    let Some(value) = values.next() else { return Ok(false) };
                    shell.set(variable, value);
                    Ok(true)
                })
            }
            Command::While { condition, body } => {
                self.run_loop(body, |shell| Ok(shell.run(condition)? == Flow::SUCCESS))
            }
            Command::Until { condition, body } => {
                self.run_loop(body, |shell| Ok(shell.run(condition)? == Flow::FAILURE))
            }
        }
    }

    fn run_if(&mut self, branches: &[Branch], otherwise: &[Command]) -> anyhow::Result<Flow> {
        for branch in branches {
            match self.run(&branch.condition)? {
                Flow::Next { succeeded: true } => return self.run(&branch.body),
                Flow::Next { succeeded: false } => {}
                jump => return Ok(jump),
            }
        }
        self.run(otherwise)
    }

    /// Runs `body` for as long as `start_round`, which is called before each round, gives true.
    fn run_loop(
        &mut self,
        body: &[Command],
        mut start_round: impl FnMut(&mut Self) -> anyhow::Result<bool>,
    ) -> anyhow::Result<Flow> {
        self.loop_depth += 1;
        let mut outcome = Flow::SUCCESS;
        while start_round(self)? {
            let flow = self.run(body)?;
            // Seen from outside this loop, a jump has one level less to go.
            outcome = match flow {
                Flow::Break { levels: 1 } | Flow::Continue { levels: 1 } => Flow::SUCCESS,
                Flow::Break { levels } => Flow::Break { levels: levels - 1 },
                Flow::Continue { levels } => Flow::Continue { levels: levels - 1 },
                other => other,
            };
            let stays_in_loop = matches!(flow, Flow::Next { .. } | Flow::Continue { levels: 1 });
            if !stays_in_loop {
                break;
            }
        }
        self.loop_depth -= 1;
        Ok(outcome)
    }

    /// Runs a command whose words have been expanded. Each `!` before it inverts its outcome.
    fn run_simple(&mut self, words: &[String], body: Option<&Block>) -> anyhow::Result<Flow> {
        let inversions = words.iter().take_while(|word| *word == "!").count();
        let [name, arguments @ ..] = &words[inversions..] else { return Ok(Flow::SUCCESS) };
        let flow = match (name.as_str(), arguments, body) {
            ("break" | "continue", _, _) => self.loop_jump(name, arguments),
            ("return", [], _) => Flow::Return { succeeded: self.last_succeeded },
            ("return", [code, ..], _) => Flow::Return { succeeded: code == "0" },
            ("function", [function_name], Some(body)) => {
                self.functions.insert(function_name.clone(), body.clone());
                Flow::SUCCESS
            }
            _ => match self.functions.get(name).cloned() {
                Some(function) => self.call_function(&function, arguments)?,
                None => self.call_builtin(name, arguments, body)?,
            },
        };
        match flow {
            Flow::Next { succeeded } if inversions % 2 == 1 => {
                Ok(Flow::Next { succeeded: !succeeded })
            }
            other => Ok(other),
        }
    }

    /// Where `break [LEVELS]` or `continue [LEVELS]` leads.
    fn loop_jump(&self, name: &str, arguments: &[String]) -> Flow {
        let wanted_levels: usize = arguments.first().map_or(1, |count| count.parse().unwrap_or(0));
        if wanted_levels == 0 {
            return Flow::FAILURE;
        }
        match wanted_levels.min(self.loop_depth) {
            // Outside a loop, it does nothing.
            0 => Flow::SUCCESS,
            levels if name == "break" => Flow::Break { levels },
            levels => Flow::Continue { levels },
        }
    }

    fn call_function(&mut self, body: &[Command], arguments: &[String]) -> anyhow::Result<Flow> {
        let outer_arguments = std::mem::replace(&mut self.arguments, arguments.to_vec());
        // A `break` in the function does not reach the caller's loops.
        let outer_loop_depth = std::mem::take(&mut self.loop_depth);
        let flow = self.run(body)?;
        self.arguments = outer_arguments;
        self.loop_depth = outer_loop_depth;
        match flow {
            Flow::Return { succeeded } => Ok(Flow::Next { succeeded }),
            other => Ok(other),
        }
    }

    /// Runs one of GRUB's own commands. Those that can change the script's course are here.
    fn call_builtin(
        &mut self,
        name: &str,
        arguments: &[String],
        body: Option<&Block>,
    ) -> anyhow::Result<Flow> {
        match (name, arguments) {
            ("source" | ".", [path, ..]) => self.include(path, Include::Source),
            ("configfile", [path, ..]) => self.include(path, Include::ConfigFile),
            ("normal", [path, ..]) => self.include(path, Include::Normal),
            ("normal", []) => {
                let path = format!("{}/grub.cfg", self.get("prefix"));
                self.include(&path, Include::Normal)
            }
            ("eval", _) => self.eval(&arguments.join(" ")),
            ("boot", _) => Ok(self.boot()),
            _ => Ok(Flow::Next { succeeded: self.run_builtin(name, arguments, body)? }),
        }
    }

    fn include(&mut self, path: &str, how: Include) -> anyhow::Result<Flow> {
        self.check_device(path);
        let Some(file) = self.file_to_read(path).filter(|file| self.disk.is_file(file)) else {
            // GRUB reports success even for a missing file.
            return Ok(Flow::SUCCESS);
        };
        if how == Include::Source {
            return self.run_file(&file);
        }

        let mut inner = self.child(Vec::new())?;
        if how == Include::ConfigFile {
            inner.forget_unexported();
        }
        inner.export("config_directory", self.directory_of(file.volume, path));
        let has_left = inner.run_file(&file)? == Flow::Leave;
        if has_left || !inner.items.is_empty() {
            // GRUB boots, or shows the inner menu, and never comes back. The depths are kept for
            // the callers, which count them down.
            *self = Self { call_depth: self.call_depth, loop_depth: self.loop_depth, ..inner };
            return Ok(Flow::Leave);
        }
        // Unlike variables, functions are global.
        self.functions = inner.functions;
        Ok(Flow::SUCCESS)
    }

    fn eval(&mut self, script: &str) -> anyhow::Result<Flow> {
        self.budget.spend_on_parsing(script)?;
        match parser::parse(script) {
            Ok(commands) => self.run(&commands),
            Err(_) => Ok(Flow::FAILURE),
        }
    }

    /// Starts what has been loaded, if anything has. Any menu is then never shown.
    fn boot(&mut self) -> Flow {
        if self.linux.is_none() && self.unsupported_feature.is_none() {
            return Flow::FAILURE;
        }
        self.items.clear();
        Flow::Leave
    }
}
