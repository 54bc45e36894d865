//! An action's clap command, with what all actions have in common added.

use std::any::TypeId;

use clap::builder::ValueParser;
use clap::{Arg, ArgAction, Command};
use tinplate_contract::values::boolean;
use tinplate_contract::{Contract, DeclareSetting, ValueKind};

use super::lenient::Lenient;

/// The IDs of the arguments that every action has.
pub const TEXT_LOGGING: &str = "text_logging";
pub const DESCRIBE: &str = "describe";

/// `command` with the shared setting added, and with every `bool` taking a value.
pub fn complete(command: Command) -> Command {
    let text_logging = Arg::new(TEXT_LOGGING)
        .long("text-logging")
        .env("TEXT_LOGGING")
        .action(ArgAction::SetTrue)
        .help("Log text on stderr instead of JSON lines on stdout");
    command.arg(text_logging).mut_args(complete_setting)
}

fn complete_setting(mut arg: Arg) -> Arg {
    // --help must not print a password that is in the environment.
    arg = arg.hide_env_values(true).allow_negative_numbers(true);
    if has_type::<Lenient>(&arg) {
        return arg.value_kind(ValueKind::Integer);
    }
    let is_switch = matches!(arg.get_action(), ArgAction::SetTrue);
    if !is_switch && !has_type::<bool>(&arg) {
        return arg;
    }
    if is_switch && arg.get_default_values().is_empty() {
        arg = arg.default_value("false");
    }
    // A variable has a value such as `no`, so the flag takes one too. Alone it means true.
    arg.action(ArgAction::Set)
        .value_parser(boolean)
        .value_name("BOOL")
        .num_args(0..=1)
        .default_missing_value("true")
}

fn has_type<T: 'static>(arg: &Arg) -> bool {
    arg.get_value_parser().type_id() == TypeId::of::<T>()
}

/// `command` with no types, defaults or variables: it only finds which flags were given.
pub fn untyped(command: Command) -> Command {
    command
        .mut_args(|arg| {
            arg.value_parser(ValueParser::os_string()).required(false).default_value(None).env(None)
        })
        .args_override_self(true)
        .arg(Arg::new(DESCRIBE).long(DESCRIBE).action(ArgAction::SetTrue))
        // Templates often keep a `command: ["reboot"]` from the image that they used before.
        .arg(Arg::new("leftovers").action(ArgAction::Append))
}

/// What `--describe` prints.
pub fn contract(command: &Command) -> Contract {
    let mut contract = Contract::declared_by(command);
    for (setting, arg) in contract.settings.iter_mut().zip(command.get_arguments()) {
        setting.is_lenient = has_type::<Lenient>(arg);
    }
    contract
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use clap::CommandFactory;

    use super::*;
    use crate::settings::{Verbatim, seconds};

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
        let description = serde_json::to_value(contract(&complete(Kinds::command()))).unwrap();
        let settings = description["settings"].as_array().unwrap();
        let types: Vec<_> = settings.iter().map(|setting| &setting["type"]).collect();
        assert_eq!(types, ["text", "seconds", "number", "choice", "bool"]);
    }

    #[test]
    fn only_a_lenient_number_is_described_as_lenient() {
        let settings = contract(&complete(Kinds::command())).settings;
        let lenient: Vec<_> = settings.iter().filter(|setting| setting.is_lenient).collect();
        assert_eq!(lenient.len(), 1);
        assert_eq!(lenient[0].variable, "MINUTES");
    }
}
