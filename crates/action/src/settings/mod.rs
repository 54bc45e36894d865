//! Settings from flags and environment variables, by rules that are the same in every action.
//!
//! A flag beats its variable, padding is trimmed (except from [`Verbatim`] text), empty means unset,
//! and errors name the variable without repeating a value that may be secret.
//!
//! clap alone would take an empty variable for a value, so it runs twice: once to find the flags
//! that were given, and once to parse the values that those rules have chosen.

mod declaration;
mod lenient;

use std::error::Error;
use std::ffi::{OsStr, OsString};

use anyhow::{Context, anyhow, bail};
use clap::error::{ContextKind, ErrorKind};
use clap::{ArgMatches, Command};
pub use tinplate_contract::values::{List, Verbatim, boolean, list_items, seconds};
use tinplate_contract::{Constraint, Setting};

use self::declaration::{DESCRIBE, TEXT_LOGGING};
pub use self::lenient::Lenient;
use crate::{log, redact};

/// What the command line asks for.
pub(crate) enum Request<S> {
    Run(S),
    /// Help, the version or the contract.
    Print(String),
}

/// A setting that has a value, from its flag or its variable.
struct Given {
    setting: Setting,
    value: String,
}

impl Given {
    /// The word that passes the value to clap.
    fn as_flag(&self) -> String {
        format!("--{}={}", self.setting.flag.as_deref().unwrap_or_default(), self.value)
    }
}

/// Reads the settings from the program's `arguments`, and from the variables that `env` looks up.
pub(crate) fn read<S: clap::Parser>(
    arguments: impl IntoIterator<Item = OsString>,
    env: impl Fn(&OsStr) -> Option<OsString>,
) -> anyhow::Result<Request<S>> {
    let mut command = declaration::complete(S::command());
    let arguments: Vec<_> =
        arguments.into_iter().map(|word| with_two_dashes(word, &command)).collect();
    let flags = match declaration::untyped(command.clone()).try_get_matches_from(arguments) {
        Ok(flags) => flags,
        // The untyped command's help would lack the defaults and the variables.
        Err(error) if error.kind() == ErrorKind::DisplayHelp => {
            return Ok(Request::Print(command.render_long_help().to_string()));
        }
        // clap delivers the version as an error, too.
        Err(error) if !error.use_stderr() => return Ok(Request::Print(error.to_string())),
        Err(error) => {
            bail!("{} {}; --help lists the settings", error.kind(), offending_flag(&error))
        }
    };
    if flags.get_flag(DESCRIBE) {
        return Ok(Request::Print(serde_json::to_string(&declaration::contract(&command))?));
    }

    let given = choose_values(&command, &flags, &env)?;
    let program = command.get_name().to_owned();
    let words = std::iter::once(program).chain(given.iter().map(Given::as_flag));
    let without_variables = command.clone().mut_args(|arg| arg.env(None));
    let settings = without_variables
        .try_get_matches_from(words.collect::<Vec<_>>())
        .and_then(|matches| S::from_arg_matches(&matches))
        .map_err(|error| explain_invalid_value(&error, &given))?;
    check_constraints(&command, &given)?;
    Ok(Request::Run(settings))
}

/// Go programs also take `-flag`, so existing templates may have that.
fn with_two_dashes(word: OsString, command: &Command) -> OsString {
    let name = word.to_str().and_then(|word| word.strip_prefix('-')?.split('=').next());
    if name.is_some() && command.get_arguments().any(|arg| arg.get_long() == name) {
        return OsString::from_iter(["-".as_ref(), &*word]);
    }
    word
}

/// The value of each setting that has one. Fails if a required setting has none.
fn choose_values(
    command: &Command,
    flags: &ArgMatches,
    env: &dyn Fn(&OsStr) -> Option<OsString>,
) -> anyhow::Result<Vec<Given>> {
    let mut given = Vec::new();
    let mut missing = Vec::new();
    for arg in command.get_arguments() {
        let setting = Setting::declared_by(arg);
        let from_flag = flags.get_one::<OsString>(arg.get_id().as_str()).cloned();
        let raw = from_flag.or_else(|| env(arg.get_env()?)).unwrap_or_default();
        let text = raw.to_str().with_context(|| format!("{} is not UTF-8", setting.variable))?;
        let value = if setting.is_verbatim { text } else { text.trim() };
        if value.is_empty() {
            if setting.required {
                missing.push(setting.variable);
            }
            continue;
        }
        // This takes effect at once, so that an error in another setting is logged as text.
        if arg.get_id() == TEXT_LOGGING && boolean(value) == Ok(true) {
            log::prefer_text();
        }
        given.push(Given { setting, value: value.to_owned() });
    }
    if !missing.is_empty() {
        bail!("{} must be set; --help has an example", missing.join(" and "));
    }
    Ok(given)
}

fn check_constraints(command: &Command, given: &[Given]) -> anyhow::Result<()> {
    let item_count = |variable: &str| {
        let found = given.iter().find(|given| given.setting.variable == variable);
        found.map_or(0, |given| given.setting.item_count(&given.value))
    };
    for constraint in Constraint::declared_by(command) {
        if !constraint.is_checked_late
            && let Err(violation) = constraint.check(&item_count)
        {
            bail!("{violation}");
        }
    }
    Ok(())
}

/// The flag that `error` is about, as clap shows it: `--dest-disk <DEST_DISK>`.
fn offending_flag(error: &clap::Error) -> String {
    error.get(ContextKind::InvalidArg).map(ToString::to_string).unwrap_or_default()
}

/// clap's `error`, with the variable's name in place of the flag's and without the value's secrets.
fn explain_invalid_value(error: &clap::Error, given: &[Given]) -> anyhow::Error {
    let shown_flag = offending_flag(error);
    let flag = shown_flag.trim_start_matches('-').split([' ', '=', '[']).next();
    let invalid = given.iter().find(|given| given.setting.flag.as_deref() == flag);
    let name = invalid.map_or(&shown_flag, |given| &given.setting.variable);
    let problem = if let Some(cause) = error.source() {
        redact::complaint(&cause.to_string(), invalid.map_or("", |given| &given.value))
    } else if let Some(choices) = error.get(ContextKind::ValidValue) {
        format!("use one of {choices}")
    } else {
        error.kind().to_string()
    };
    anyhow!("{name} is not valid: {problem}")
}

#[cfg(test)]
mod tests {
    use tinplate_contract::DeclareAction;

    use super::*;

    #[derive(clap::Parser, Debug, PartialEq)]
    struct Sample {
        #[arg(long, env)]
        dest_disk: String,
        #[arg(long, env)]
        dry_run: bool,
        #[arg(long, env, default_value = "true")]
        fix_gpt: bool,
        #[arg(long, env, default_value = "10")]
        count: u8,
        #[arg(long, env)]
        names: Option<List<String>>,
    }

    fn sample(args: &[&str], env: &[(&str, &str)]) -> Result<Sample, String> {
        let args = ["sample"].iter().chain(args).map(OsString::from);
        let env = |name: &OsStr| env.iter().find(|(key, _)| name == *key).map(|(_, v)| v.into());
        match read(args, env).map_err(|error| error.to_string())? {
            Request::Run(sample) => Ok(sample),
            Request::Print(text) => Err(text),
        }
    }

    #[test]
    fn empty_is_unset_and_padding_is_trimmed() {
        let env = [("DEST_DISK", " /dev/x\n"), ("COUNT", ""), ("FIX_GPT", " "), ("NAMES", "")];
        let dest_disk = "/dev/x".into();
        let expected = Sample { dest_disk, dry_run: false, fix_gpt: true, count: 10, names: None };
        assert_eq!(sample(&[], &env), Ok(expected));
    }

    #[test]
    fn booleans_take_every_spelling() {
        for (words, value) in [("TRUE t Yes y oN 1", true), ("False F no N OFF 0", false)] {
            for word in words.split(' ') {
                let env = [("DEST_DISK", "x"), ("DRY_RUN", word), ("FIX_GPT", word)];
                let read = sample(&[], &env).unwrap();
                assert_eq!((read.dry_run, read.fix_gpt), (value, value), "{word}");
            }
        }
    }

    #[test]
    fn flags_beat_variables_and_leftovers_are_ignored() {
        let args = ["reboot", "--dest-disk", "b", "--fix-gpt=no", "--dry-run"];
        let read = sample(&args, &[("DEST_DISK", "a"), ("NAMES", "x, y\nz")]).unwrap();
        assert_eq!((&*read.dest_disk, read.dry_run, read.fix_gpt), ("b", true, false));
        assert_eq!(read.names.unwrap().0, ["x", "y", "z"]);
    }

    #[test]
    fn errors_name_the_variable() {
        let error = |name, value| sample(&[], &[(name, value), ("DEST_DISK", "x")]).unwrap_err();
        assert!(error("DEST_DISK", "").starts_with("DEST_DISK must be set"));
        assert!(error("DRY_RUN", "maybe").starts_with("DRY_RUN is not valid: \"maybe\""));
        assert!(error("TEXT_LOGGING", "2").starts_with("TEXT_LOGGING is not valid"));
        assert!(error("COUNT", "-1").starts_with("COUNT is not valid"));
        assert!(sample(&["--dest"], &[]).unwrap_err().contains("--dest"));
    }

    #[derive(clap::Parser)]
    struct File {
        #[arg(long, env)]
        contents: Verbatim,
    }

    #[test]
    fn verbatim_text_keeps_its_padding() {
        let env = |name: &OsStr| (name == "CONTENTS").then(|| " -a\n\n".into());
        let Ok(Request::Run(File { contents })) = read(["file".into()], env) else {
            panic!("not read")
        };
        assert_eq!(contents.0, " -a\n\n");
    }

    #[derive(clap::Parser)]
    #[command(constraint = Constraint::any_of(&["SUM", "INSECURE"], "or set INSECURE"))]
    #[command(constraint = Constraint::requires("SUM", &["INSECURE"], "").checked_late())]
    struct Constrained {
        #[arg(long, env)]
        sum: Option<String>,
        #[arg(long, env)]
        insecure: bool,
    }

    fn constraint_error(flags: &[&str]) -> Option<String> {
        let arguments = ["constrained"].iter().chain(flags).map(OsString::from);
        read::<Constrained>(arguments, |_| None).err().map(|error| error.to_string())
    }

    #[test]
    fn a_false_boolean_does_not_meet_a_constraint() {
        assert_eq!(constraint_error(&["--insecure"]), None);
        let error = constraint_error(&["--insecure=false"]).unwrap();
        assert_eq!(error, "SUM must be set; or set INSECURE");
    }

    #[test]
    fn a_late_constraint_is_left_to_the_action() {
        assert_eq!(constraint_error(&["--sum=1"]), None);
    }

    #[test]
    fn a_flag_may_have_one_dash() {
        let read = sample(&["-dest-disk", "b", "-count=3"], &[]).unwrap();
        assert_eq!((&*read.dest_disk, read.count), ("b", 3));
    }

    #[test]
    fn help_lists_variables_and_defaults() {
        let help = sample(&["--help"], &[]).unwrap_err();
        assert!(help.contains("[env: DEST_DISK]") && help.contains("[default: 10]"), "{help}");
    }
}
