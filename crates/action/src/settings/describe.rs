//! What `--describe` prints.

use std::time::Duration;

use clap::{Arg, Command};
use serde_json::{Value, json};

use super::{Lenient, holds, variable};

/// The settings as JSON, from which the reference pages are made.
pub fn describe(command: &Command) -> Value {
    let settings = command.get_arguments().map(|arg| {
        let choices = arg.get_possible_values();
        json!({
            "variable": variable(arg),
            "flag": arg.get_long(),
            "type": value_type(arg),
            "required": arg.is_required_set(),
            "default": arg.get_default_values().first().map(|value| value.to_string_lossy()),
            "choices": choices.iter().map(|choice| choice.get_name()).collect::<Vec<_>>(),
            "help": arg.get_help().map(ToString::to_string),
        })
    });
    json!({
        "name": command.get_name(),
        "about": command.get_about().map(ToString::to_string),
        "example": command.get_after_help().map(ToString::to_string),
        "settings": settings.collect::<Vec<_>>(),
    })
}

/// What a setting takes, as far as a template can be checked without running the action.
fn value_type(arg: &Arg) -> &'static str {
    let numbers = [holds::<Lenient>, holds::<u8>, holds::<u32>, holds::<u64>, holds::<i64>];
    if holds::<bool>(arg) {
        "bool"
    } else if holds::<Duration>(arg) {
        "seconds"
    } else if numbers.iter().any(|is_number| is_number(arg)) {
        "number"
    } else if arg.get_possible_values().is_empty() {
        "text"
    } else {
        "choice"
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::settings::{Verbatim, declaration, seconds};

    #[derive(clap::Parser)]
    struct Kinds {
        #[arg(long, env)]
        contents: Verbatim,
        #[arg(long, env, value_parser = seconds)]
        wait: Option<Duration>,
        #[arg(long, env)]
        minutes: Option<Lenient>,
        #[arg(long, env, value_parser = ["a", "b"])]
        mode: Option<String>,
    }

    #[test]
    fn the_description_gives_each_type() {
        let description = describe(&declaration::<Kinds>());
        let settings = description["settings"].as_array().unwrap();
        let types: Vec<_> = settings.iter().map(|setting| &setting["type"]).collect();
        assert_eq!(types, ["text", "seconds", "number", "choice", "bool"]);
    }
}
