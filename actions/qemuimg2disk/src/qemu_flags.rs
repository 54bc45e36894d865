//! Telling the flags that only tune `qemu-img convert` from those that change what it writes.

use anyhow::{Context, anyhow};

/// qemu-img's names for plain bytes.
pub const RAW_OUTPUTS: [&str; 3] = ["host_device", "raw", "file"];

/// The short flags that take no value. All of them only tune qemu-img.
const SWITCHES: &str = "pqnWCU";
/// The short flags that take a value and only tune qemu-img.
const TUNING_OPTIONS: &str = "tTmSr";
// Whether these three change the result depends on their value.
const SOURCE_FORMAT: char = 'f';
const TARGET_FORMAT: char = 'O';
const TARGET_OPTIONS: char = 'o';

/// How the flags ask for the image to be read.
#[derive(Debug, PartialEq)]
pub enum Input {
    /// They do not say, so the image's first bytes decide.
    ByContent,
    Qcow2,
    Raw,
}

/// Fails for any of `flags` that would make qemu-img write something other than we do.
pub fn check(flags: &str) -> anyhow::Result<Input> {
    let mut input = Input::ByContent;
    let mut words = flags.split_whitespace();
    while let Some(word) = words.next() {
        // It only lets qemu-img skip zeros, and has no short form.
        if word == "--target-is-zero" {
            continue;
        }
        let letters = short_form(word).ok_or_else(|| unsupported(word))?;

        // Short flags can be joined, as in `-pWm8`: switches, then one flag with its value.
        let mut rest = letters.trim_start_matches(|letter| SWITCHES.contains(letter)).chars();
        let Some(letter) = rest.next() else { continue };
        let is_tuning = TUNING_OPTIONS.contains(letter);
        if !is_tuning && !matches!(letter, SOURCE_FORMAT | TARGET_FORMAT | TARGET_OPTIONS) {
            return Err(unsupported(word));
        }
        let value = match rest.as_str() {
            "" => words.next().with_context(|| {
                format!("EXTRA_ARGS ends with {}; add its value", name_for_messages(word))
            })?,
            joined_value => joined_value,
        };

        match letter {
            SOURCE_FORMAT if value == "raw" => input = Input::Raw,
            SOURCE_FORMAT if value == "qcow2" => input = Input::Qcow2,
            TARGET_FORMAT if RAW_OUTPUTS.contains(&value) => {}
            TARGET_OPTIONS if is_only_preallocation(value) => {}
            _ if is_tuning => {}
            _ => return Err(unsupported(word)),
        }
    }
    Ok(input)
}

/// `word` as short flags without the dash: `m4` for both `-m4` and `--parallel=4`. `None` for an
/// unknown long flag, or a word that is no flag.
fn short_form(word: &str) -> Option<String> {
    let Some(long_flag) = word.strip_prefix("--") else {
        return word.strip_prefix('-').map(String::from);
    };
    let (name, value) = long_flag.split_once('=').unwrap_or((long_flag, ""));
    let letter = match name {
        "progress" => 'p',
        "quiet" => 'q',
        "no-create" => 'n',
        "oob-writes" => 'W',
        "copy-range-offloading" => 'C',
        "force-share" => 'U',
        "target-cache" => 't',
        "source-cache" => 'T',
        "parallel" => 'm',
        "sparse-size" => 'S',
        "rate-limit" => 'r',
        "source-format" => SOURCE_FORMAT,
        "target-format" => TARGET_FORMAT,
        _ => return None,
    };
    Some(format!("{letter}{value}"))
}

/// Preallocation is the one target option that leaves the bytes on a disk the same.
fn is_only_preallocation(options: &str) -> bool {
    options.split(',').all(|option| option.starts_with("preallocation="))
}

fn unsupported(word: &str) -> anyhow::Error {
    anyhow!(
        "EXTRA_ARGS has {}, which would change what is written and is not supported; remove it, \
         and convert the image beforehand if need be",
        name_for_messages(word)
    )
}

/// Values stay out of messages, since `--object` carries secrets.
fn name_for_messages(word: &str) -> &str {
    if !word.starts_with('-') {
        return "a file name";
    }
    word.split_once('=').map_or(word, |(name, _value)| name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn flags_that_only_tune_are_accepted() {
        for flags in [
            "-W -m 16 -t none",
            "-pWm8 -S0 --target-is-zero",
            "--parallel=4 -O raw",
            "-o preallocation=full",
        ] {
            assert_eq!(check(flags).unwrap(), Input::ByContent, "{flags}");
        }
    }

    #[test]
    fn the_source_format_says_how_to_read_the_image() {
        assert_eq!(check("-f qcow2").unwrap(), Input::Qcow2);
        assert_eq!(check("-n -f raw").unwrap(), Input::Raw);
    }

    #[test]
    fn a_flag_that_changes_the_result_is_refused_by_name() {
        for flag in ["-c", "-Wc", "-O qcow2", "-f vmdk", "-l snap", "-o size=1G", "--salvage"] {
            let error = check(&format!("-p {flag}")).unwrap_err().to_string();
            let name = flag.split(' ').next().unwrap();
            assert!(error.starts_with(&format!("EXTRA_ARGS has {name},")), "{error}");
        }
    }

    #[test]
    fn a_flag_without_its_value_is_refused() {
        assert_eq!(
            check("-p -m").unwrap_err().to_string(),
            "EXTRA_ARGS ends with -m; add its value"
        );
    }

    #[test]
    fn a_refusal_does_not_quote_the_value() {
        let error = check("--object=secret,data=hunter2").unwrap_err().to_string();
        assert!(!error.contains("hunter2"), "{error}");
    }
}
