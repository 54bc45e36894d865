//! The `command` of a template that was written for waitdaemon, such as `["poweroff", "-f"]`.
//!
//! Nothing in it is run. It is read only to tell whether the machine should restart or stay off.

use std::ffi::OsString;

use anyhow::ensure;

use crate::defer::Jump;

/// The programs that restart or stop a machine, and the file in /proc that does.
const POWER_PROGRAMS: [&str; 7] =
    ["reboot", "poweroff", "halt", "shutdown", "init", "telinit", "sysrq-trigger"];
/// Their long flags. Any other is taken for a setting, so that a misspelt one is reported.
const POWER_PROGRAM_FLAGS: [&str; 5] = ["--force", "--halt", "--no-sync", "--poweroff", "--reboot"];
/// A flag that every action accepts, although its settings do not declare it.
const COMMON_FLAG: &str = "text-logging";

const STATEMENT_SEPARATORS: [char; 4] = [';', '&', '|', '\n'];
/// The slash is among them so that a program's name is found without its directory.
const WORD_SEPARATORS: [char; 6] = [' ', '\t', '/', '>', '"', '\''];
/// A word within this many edits of `poweroff` or `shutdown` is taken for a misspelling.
const MAX_TYPOS: usize = 2;

/// An action's arguments: its own flags, and the words of some other program's command.
#[derive(Debug, Default)]
pub struct PowerCommand {
    /// The action's own name, and then the arguments that are settings.
    pub settings: Vec<OsString>,
    words: Vec<String>,
}

impl PowerCommand {
    /// This process's arguments, for the action whose settings are `S`.
    pub fn of<S: clap::CommandFactory>() -> Self {
        Self::split(std::env::args_os(), &S::command())
    }

    /// Sorts `arguments` into the settings that `action` declares and the words of a command.
    fn split(arguments: impl Iterator<Item = OsString>, action: &clap::Command) -> Self {
        let mut arguments = arguments.peekable();
        let mut command = Self::default();
        let own_name = arguments.next();
        command.settings.extend(own_name);

        let mut is_past_flags = false;
        while let Some(argument) = arguments.next() {
            let word = argument.to_string_lossy().into_owned();
            if word == "--" {
                is_past_flags = true;
            }
            let is_setting = names_a_setting(&word, action);
            let is_short_flag = !is_setting && !word.starts_with("--");
            // After a program's name, `-h` is that of `shutdown -h` and does not ask for help.
            let is_flag_of_program = !command.words.is_empty()
                && (is_short_flag || POWER_PROGRAM_FLAGS.contains(&word.as_str()));
            if is_past_flags || !word.starts_with('-') || is_flag_of_program {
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
        for statement in script.split(STATEMENT_SEPARATORS) {
            let words: Vec<_> = statement.split(WORD_SEPARATORS).collect();
            match words.iter().find(|word| POWER_PROGRAMS.contains(word)) {
                Some(program) => jumps.extend(jump_made_by(program, &words)),
                None => check_spelling(&words)?,
            }
        }
        jumps.dedup();
        ensure!(jumps.len() <= 1, "the command has both reboot and poweroff; keep one");
        Ok(jumps.pop())
    }
}

/// Whether `word` is a flag of `action`, with any number of dashes and with or without a value.
fn names_a_setting(word: &str, action: &clap::Command) -> bool {
    let flag = word.trim_start_matches('-');
    let name = flag.split_once('=').map_or(flag, |(name, _)| name);
    name == COMMON_FLAG || action.get_arguments().any(|setting| setting.get_long() == Some(name))
}

/// Whether `argument` is the value of the flag before it, and not the next flag.
fn is_value(argument: &OsString) -> bool {
    let text = argument.to_string_lossy();
    let is_number = text.parse::<i64>().is_ok();
    !text.starts_with('-') || is_number
}

/// What a statement with these `words` does to the machine, where `program` is one of them.
fn jump_made_by(program: &str, words: &[&str]) -> Option<Jump> {
    let has = |word| words.contains(&word);
    // Short flags may be grouped, as in `-rf`.
    let has_short_flag = |letter| {
        let mut groups =
            words.iter().filter(|word| word.starts_with('-') && !word.starts_with("--"));
        groups.any(|group| group.contains(letter))
    };
    let jump = match program {
        "reboot" if has_short_flag('p') || has("--poweroff") || has("poweroff") => Jump::PowerOff,
        "reboot" => Jump::Reboot,
        "shutdown" if has_short_flag('r') || has("--reboot") => Jump::Reboot,
        "init" | "telinit" if has("0") => Jump::PowerOff,
        "init" | "telinit" => Jump::Reboot,
        "sysrq-trigger" if has("o") => Jump::PowerOff,
        "sysrq-trigger" if has("b") => Jump::Reboot,
        // Its other letters, such as the one that syncs, leave the machine running.
        "sysrq-trigger" => return None,
        _ => Jump::PowerOff,
    };
    Some(jump)
}

/// Fails on a near miss of `poweroff` or `shutdown`. To ignore that would restart a machine that is
/// meant to stay off.
fn check_spelling(words: &[&str]) -> anyhow::Result<()> {
    for word in words {
        let resembles = |program| strsim::damerau_levenshtein(word, program) <= MAX_TYPOS;
        ensure!(
            !resembles("poweroff") && !resembles("shutdown"),
            "the command has {word:?}, which is not known; use `command: [poweroff]`, or remove \
             it and set POWER_ACTION"
        );
    }
    Ok(())
}
