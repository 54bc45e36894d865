//! The `command` of a template that was written for waitdaemon, such as `["poweroff", "-f"]`.

use std::ffi::OsString;
use std::os::unix::process::CommandExt;

use anyhow::{bail, ensure};

use crate::defer::Jump;

/// Flags that every action has, and that take no value.
const BARE_FLAGS: [&str; 5] = ["describe", "help", "version", "h", "V"];
/// Words that only lead to the real command, or ask for what happens anyway.
const FILLERS: [&str; 16] = [
    "waitdaemon",
    "busybox",
    "systemctl",
    "sudo",
    "sh",
    "bash",
    "-c",
    "sync",
    "&&",
    "-f",
    "-ff",
    "--force",
    "-n",
    "--no-sync",
    "now",
    "+0",
];

/// An action's arguments: its own flags, and the words of some other program's command.
#[derive(Debug, Default)]
pub struct PowerCommand {
    flags: Vec<OsString>,
    words: Vec<String>,
    /// Whether a word would be taken for one of the action's flags.
    has_stray_flag: bool,
}

impl PowerCommand {
    /// This process's arguments, for the action whose settings are `S`.
    pub fn of<S: clap::CommandFactory>() -> Self {
        Self::split(std::env::args_os().skip(1), &S::command())
    }

    fn split(arguments: impl Iterator<Item = OsString>, settings: &clap::Command) -> Self {
        let mut command = Self::default();
        let mut arguments = arguments.peekable();
        while let Some(argument) = arguments.next() {
            let word = argument.to_string_lossy().into_owned();
            if word == "--" {
                command.words.extend(arguments.map(|word| word.to_string_lossy().into_owned()));
                break;
            }
            let Some(flag) = word.strip_prefix("--").or(word.strip_prefix('-')) else {
                command.words.push(word);
                continue;
            };
            let name = flag.split('=').next().unwrap_or_default();
            let is_setting = name == "text-logging"
                || settings.get_arguments().any(|setting| setting.get_long() == Some(name));
            // After a word, `-h` is that of `shutdown -h`.
            let is_bare = BARE_FLAGS.contains(&name) && name != "h";
            if !is_setting && !is_bare && !command.words.is_empty() {
                command.has_stray_flag = true;
                command.words.push(word);
                continue;
            }
            command.flags.push(argument);
            if is_setting && !flag.contains('=') {
                let is_value = |next: &OsString| {
                    let next = next.to_string_lossy();
                    !next.starts_with('-') || next.parse::<i64>().is_ok()
                };
                command.flags.extend(arguments.next_if(is_value));
            }
        }
        command
    }

    /// If the words have flags of their own, starts this program over with the words after `--`,
    /// where the settings' parser leaves them alone. If that fails, the parser reports the flag.
    pub fn set_words_apart(&self) {
        if self.has_stray_flag {
            let mut program = std::process::Command::new("/proc/self/exe");
            let _ = program.args(&self.flags).arg("--").args(&self.words).exec();
        }
    }

    /// What the words ask for, if anything. Fails on one that is not known.
    pub fn jump(&self) -> anyhow::Result<Option<Jump>> {
        let mut asked = None;
        let mut program = String::new();
        let words = self.words.iter().flat_map(|script| script.split([' ', '\t', '\n', ';']));
        for word in words.filter(|word| !word.is_empty()) {
            let name = word.rsplit('/').next().unwrap_or_default().to_lowercase();
            match (&*name, &*program) {
                ("reboot" | "poweroff" | "halt" | "shutdown", earlier) => {
                    let jump = if name == "reboot" { Jump::Reboot } else { Jump::PowerOff };
                    ensure!(
                        asked.is_none_or(|asked| asked == jump),
                        "the command has both {earlier} and {name}; keep one"
                    );
                    asked = Some(jump);
                    program = name;
                }
                ("-r" | "--reboot", "shutdown") => asked = Some(Jump::Reboot),
                ("-h" | "--halt", "shutdown") => {}
                ("-p" | "--poweroff", "reboot" | "poweroff" | "halt" | "shutdown") => {
                    asked = Some(Jump::PowerOff);
                }
                _ if FILLERS.contains(&&*name) => {}
                _ => bail!(
                    "the command has {word:?}, which this action does not run; use `command: \
                     [reboot]` or `[poweroff]`, or remove it and set POWER_ACTION"
                ),
            }
        }
        Ok(asked)
    }
}
