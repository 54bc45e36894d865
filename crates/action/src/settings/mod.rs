//! Settings from flags and environment variables, by rules that are the same in every action.
//!
//! A flag beats its variable, padding is trimmed (except from [`Verbatim`] text), empty means unset,
//! and errors name the variable without repeating a value that may be secret.

mod describe;
mod values;

use std::any::TypeId;
use std::error::Error;
use std::ffi::{OsStr, OsString};

use anyhow::{Context, anyhow, bail};
use clap::builder::ValueParser;
use clap::error::{ContextKind, ErrorKind};
use clap::{Arg, ArgAction, Command};

use self::describe::describe;
pub use self::values::{Lenient, List, Verbatim, boolean, list_items, seconds};
use crate::{log, redact};

const TEXT_LOGGING: &str = "text_logging";

/// What the command line asks for.
pub(crate) enum Request<S> {
    Run(S),
    /// Help, the version or the description of the settings.
    Print(String),
}

pub(crate) fn read<S: clap::Parser>(
    args: impl IntoIterator<Item = OsString>,
    env: impl Fn(&OsStr) -> Option<OsString>,
) -> anyhow::Result<Request<S>> {
    let declared = declaration::<S>();
    let args = args.into_iter().map(|word| with_two_dashes(word, &declared));
    let given = match untyped(declared.clone()).try_get_matches_from(args) {
        Ok(given) => given,
        Err(error) if error.kind() == ErrorKind::DisplayHelp => {
            return Ok(Request::Print(declared.clone().render_long_help().to_string()));
        }
        Err(error) if !error.use_stderr() => return Ok(Request::Print(error.to_string())),
        Err(error) => {
            let flag = error.get(ContextKind::InvalidArg).map(ToString::to_string);
            bail!("{} {}; --help lists the settings", error.kind(), flag.unwrap_or_default());
        }
    };
    if given.get_flag("describe") {
        return Ok(Request::Print(describe(&declared).to_string()));
    }

    let mut flags = vec![declared.get_name().to_owned()];
    let mut missing = Vec::new();
    for arg in declared.get_arguments() {
        let flag = given.get_one::<OsString>(arg.get_id().as_str()).cloned();
        let raw = flag.or_else(|| env(arg.get_env()?)).unwrap_or_default();
        let value = raw.to_str().with_context(|| format!("{} is not UTF-8", variable(arg)))?;
        let value = if holds::<Verbatim>(arg) { value } else { value.trim() };
        if value.is_empty() {
            missing.extend(arg.is_required_set().then(|| variable(arg)));
            continue;
        }
        if arg.get_id() == TEXT_LOGGING && boolean(value) == Ok(true) {
            log::prefer_text();
        }
        flags.push(format!("--{}={value}", arg.get_long().unwrap_or_default()));
    }
    if !missing.is_empty() {
        bail!("{} must be set; --help has an example", missing.join(" and "));
    }
    let typed = declared.clone().mut_args(|arg| arg.env(None)).try_get_matches_from(&flags);
    let settings = typed.and_then(|matches| S::from_arg_matches(&matches));
    settings.map(Request::Run).map_err(|error| explain(&error, &declared, &flags))
}

/// The action's settings, with the shared one added and every `bool` taking a value.
fn declaration<S: clap::Parser>() -> Command {
    let text_logging = Arg::new(TEXT_LOGGING)
        .long("text-logging")
        .env("TEXT_LOGGING")
        .action(ArgAction::SetTrue)
        .help("Log text on stderr instead of JSON lines on stdout");
    S::command().arg(text_logging).mut_args(|mut arg| {
        arg = arg.hide_env_values(true).allow_negative_numbers(true);
        let switch = matches!(arg.get_action(), ArgAction::SetTrue);
        if switch && arg.get_default_values().is_empty() {
            arg = arg.default_value("false");
        }
        if !switch && !holds::<bool>(&arg) {
            return arg;
        }
        arg.action(ArgAction::Set)
            .value_parser(boolean)
            .value_name("BOOL")
            .num_args(0..=1)
            .default_missing_value("true")
    })
}

/// `command` with no types, defaults or variables: it only finds which flags were given.
fn untyped(command: Command) -> Command {
    command
        .mut_args(|arg| {
            arg.value_parser(ValueParser::os_string()).required(false).default_value(None).env(None)
        })
        .args_override_self(true)
        .arg(Arg::new("describe").long("describe").action(ArgAction::SetTrue))
        // Templates often keep a `command: ["reboot"]` from the image that they used before.
        .arg(Arg::new("leftovers").action(ArgAction::Append))
}

/// Go programs also take `-flag`, so existing templates may have that.
fn with_two_dashes(word: OsString, command: &Command) -> OsString {
    let name = word.to_str().and_then(|word| word.strip_prefix('-')?.split('=').next());
    if name.is_some() && command.get_arguments().any(|arg| arg.get_long() == name) {
        return OsString::from_iter(["-".as_ref(), &*word]);
    }
    word
}

fn holds<T: 'static>(arg: &Arg) -> bool {
    arg.get_value_parser().type_id() == TypeId::of::<T>()
}

fn variable(arg: &Arg) -> String {
    arg.get_env().unwrap_or_default().to_string_lossy().into_owned()
}

/// `flags` are all the settings that were given, as `--name=value`.
fn explain(error: &clap::Error, declared: &Command, flags: &[String]) -> anyhow::Error {
    let flag = error.get(ContextKind::InvalidArg).map(ToString::to_string).unwrap_or_default();
    let long = flag.trim_start_matches('-').split([' ', '=', '[']).next();
    let arg = declared.get_arguments().find(|arg| arg.get_long() == long);
    let name = arg.map_or(flag.clone(), variable);
    match (error.source(), error.get(ContextKind::ValidValue)) {
        (Some(cause), _) => {
            let prefix = format!("--{}=", long.unwrap_or_default());
            let value = flags.iter().find_map(|flag| flag.strip_prefix(&prefix));
            let cause = redact::complaint(&cause.to_string(), value.unwrap_or_default());
            anyhow!("{name} is not valid: {cause}")
        }
        (None, Some(choices)) => anyhow!("{name} is not valid: use one of {choices}"),
        (None, None) => anyhow!("{name} is not valid: {}", error.kind()),
    }
}

#[cfg(test)]
mod tests {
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
