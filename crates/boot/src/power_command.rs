//! The `command` of a template that was written for waitdaemon, such as `["poweroff", "-f"]`.

use std::ffi::OsString;

use anyhow::ensure;

use crate::defer::Jump;

/// The programs that restart or stop a machine.
const PROGRAMS: [&str; 7] =
    ["reboot", "poweroff", "halt", "shutdown", "init", "telinit", "sysrq-trigger"];
/// Their long flags. Any other is taken for a setting, so that a misspelt one is reported.
const LONG_FLAGS: [&str; 5] = ["--force", "--halt", "--no-sync", "--poweroff", "--reboot"];

/// An action's arguments: its own flags, and the words of some other program's command.
#[derive(Debug, Default)]
pub struct PowerCommand {
    /// The program's name, and then the arguments that are settings.
    pub settings: Vec<OsString>,
    words: Vec<String>,
}

impl PowerCommand {
    /// This process's arguments, for the action whose settings are `S`.
    pub fn of<S: clap::CommandFactory>() -> Self {
        Self::split(std::env::args_os(), &S::command())
    }

    fn split(arguments: impl Iterator<Item = OsString>, declared: &clap::Command) -> Self {
        let mut arguments = arguments.peekable();
        let mut command = Self { settings: arguments.next().into_iter().collect(), words: vec![] };
        let mut is_past_flags = false;
        while let Some(argument) = arguments.next() {
            let word = argument.to_string_lossy().into_owned();
            is_past_flags |= word == "--";
            let name = word.trim_start_matches('-').split('=').next().unwrap_or_default();
            let is_setting = name == "text-logging"
                || declared.get_arguments().any(|setting| setting.get_long() == Some(name));
            let is_short_flag = !is_setting && !word.starts_with("--");
            // After a program's name, `-h` is that of `shutdown -h` and does not ask for help.
            let is_programs_flag =
                !command.words.is_empty() && (is_short_flag || LONG_FLAGS.contains(&&*word));
            if is_past_flags || !word.starts_with('-') || is_programs_flag {
                command.words.push(word);
                continue;
            }
            command.settings.push(argument);
            if is_setting && !word.contains('=') {
                command.settings.extend(arguments.next_if(is_value));
            }
        }
        command
    }

    /// What the words ask for, if anything. Words that have no bearing on that are ignored.
    pub fn jump(&self) -> anyhow::Result<Option<Jump>> {
        let script = self.words.join(" ").to_lowercase();
        let mut jumps = Vec::new();
        for statement in script.split([';', '&', '|', '\n']) {
            // Slashes separate too, which parts a program's name from its directory.
            let words: Vec<_> = statement.split([' ', '\t', '/', '>', '"', '\'']).collect();
            jumps.extend(jump_of(&words)?);
        }
        jumps.dedup();
        ensure!(jumps.len() <= 1, "the command has both reboot and poweroff; keep one");
        Ok(jumps.pop())
    }
}

/// Whether `argument` is the value of the flag before it, and not the next flag.
fn is_value(argument: &OsString) -> bool {
    let text = argument.to_string_lossy();
    !text.starts_with('-') || text.parse::<i64>().is_ok()
}

/// What one statement of a shell script does to the machine.
fn jump_of(words: &[&str]) -> anyhow::Result<Option<Jump>> {
    let has = |wanted: &[&str]| words.iter().any(|word| wanted.contains(word));
    // Short flags may be grouped, as in `-rf`.
    let has_letter = |letter| {
        words
            .iter()
            .any(|word| word.starts_with('-') && !word.starts_with("--") && word.contains(letter))
    };
    let Some(program) = words.iter().find(|word| PROGRAMS.contains(word)) else {
        for word in words {
            // To ignore this would restart a machine that is meant to stay off.
            let is_misspelt = |right| strsim::damerau_levenshtein(word, right) <= 2;
            ensure!(
                !is_misspelt("poweroff") && !is_misspelt("shutdown"),
                "the command has {word:?}, which is not known; use `command: [poweroff]`, or remove \
                 it and set POWER_ACTION"
            );
        }
        return Ok(None);
    };
    let powers_off = match *program {
        "reboot" => has_letter('p') || has(&["--poweroff", "poweroff"]),
        "shutdown" => !has_letter('r') && !has(&["--reboot"]),
        "init" | "telinit" => has(&["0"]),
        "sysrq-trigger" if has(&["o"]) || has(&["b"]) => has(&["o"]),
        // Its other letters, such as the one that syncs, leave the machine running.
        "sysrq-trigger" => return Ok(None),
        _ => true,
    };
    Ok(Some(if powers_off { Jump::PowerOff } else { Jump::Reboot }))
}
