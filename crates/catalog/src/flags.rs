//! The settings that an action's `command` gives as flags.

use std::ops::Range;

use tinplate_contract::{Contract, Setting};

/// One flag in a command.
#[derive(Clone, Debug)]
pub struct Flag {
    /// The variable that it stands for.
    pub variable: String,
    pub value: String,
    /// The one or two words of the command that it takes up.
    pub words: Range<usize>,
}

/// The flags of `contract` that `command` has, in their order.
pub fn find(contract: &Contract, command: &[String]) -> Vec<Flag> {
    let mut flags = Vec::new();
    let mut words = command.iter().enumerate().peekable();
    let is_value = |word: &str| !word.starts_with("--") && setting_of(contract, word).is_none();
    while let Some((index, word)) = words.next() {
        let Some(setting) = setting_of(contract, word) else { continue };
        let mut end = index + 1;
        let value = if let Some((_, value)) = word.split_once('=') {
            value
        } else if let Some((_, value)) = words.next_if(|(_, next)| is_value(next)) {
            end += 1;
            value
        } else {
            // Only a boolean may stand alone.
            "true"
        };
        let variable = setting.variable.clone();
        flags.push(Flag { variable, value: value.to_owned(), words: index..end });
    }
    flags
}

/// The setting that `word` is the flag of. Our actions take one dash or two, as Go programs do.
fn setting_of<'a>(contract: &'a Contract, word: &str) -> Option<&'a Setting> {
    let name = word.strip_prefix('-')?.trim_start_matches('-').split('=').next();
    contract.settings.iter().find(|setting| setting.flag.as_deref() == name)
}
