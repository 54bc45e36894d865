//! Telling the flags that only tune `qemu-img convert` from those that change what it writes.

use anyhow::{Context, bail, ensure};

/// qemu-img's names for plain bytes.
pub const RAW_OUTPUTS: [&str; 3] = ["host_device", "raw", "file"];

/// Long flags with their short forms.
const LONG: [(&str, char); 13] = [
    ("progress", 'p'),
    ("quiet", 'q'),
    ("no-create", 'n'),
    ("oob-writes", 'W'),
    ("copy-range-offloading", 'C'),
    ("force-share", 'U'),
    ("target-cache", 't'),
    ("source-cache", 'T'),
    ("parallel", 'm'),
    ("sparse-size", 'S'),
    ("rate-limit", 'r'),
    ("source-format", 'f'),
    ("target-format", 'O'),
];
const SWITCHES: &str = "pqnWCU";
const VALUED: &str = "tTmSrfOo";

/// How the flags ask for the image to be read.
#[derive(Debug, PartialEq)]
pub enum Input {
    ByContent,
    Qcow2,
    Raw,
}

pub fn check(flags: &str) -> anyhow::Result<Input> {
    let mut input = Input::ByContent;
    let mut words = flags.split_whitespace();
    while let Some(word) = words.next() {
        // Values stay out of the message, since --object carries secrets.
        let name =
            word.split('=').next().filter(|name| name.starts_with('-')).unwrap_or("a file name");
        let refusal = format!(
            "EXTRA_ARGS has {name}, which would change what is written and is not supported; \
             remove it, and convert the image beforehand if need be"
        );
        let short = match word.strip_prefix("--") {
            Some("target-is-zero") => continue,
            Some(long) => {
                let (long, value) = long.split_once('=').unwrap_or((long, ""));
                let known = LONG.iter().find(|(name, _)| *name == long);
                known.map(|(_, letter)| format!("{letter}{value}"))
            }
            None => word.strip_prefix('-').map(Into::into),
        };
        let short = short.context(refusal.clone())?;
        let mut rest = short.trim_start_matches(|c| SWITCHES.contains(c)).chars();
        let Some(letter) = rest.next() else { continue };
        ensure!(VALUED.contains(letter), refusal);
        let value = Some(rest.as_str()).filter(|value| !value.is_empty()).or_else(|| words.next());
        match (
            letter,
            value.with_context(|| format!("EXTRA_ARGS ends with {name}; add its value"))?,
        ) {
            ('f', "raw") => input = Input::Raw,
            ('f', "qcow2") => input = Input::Qcow2,
            ('O', output) if RAW_OUTPUTS.contains(&output) => {}
            ('o', options) if options.split(',').all(|it| it.starts_with("preallocation=")) => {}
            ('f' | 'O' | 'o', _) => bail!(refusal),
            _ => {}
        }
    }
    Ok(input)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tuning_passes() {
        for flags in ["-W -m 16 -t none", "-pWm8 -S0 --target-is-zero", "--parallel=4 -O raw"] {
            assert_eq!(check(flags).unwrap(), Input::ByContent, "{flags}");
        }
        assert_eq!(check("-f qcow2").unwrap(), Input::Qcow2);
        assert_eq!(check("-n -f raw").unwrap(), Input::Raw);
    }

    #[test]
    fn whatever_changes_the_result_is_named() {
        for flag in
            ["-c", "-Wc", "-O qcow2", "-f vmdk", "-l snap", "-o size=1G", "--salvage", "-B a", "-m"]
        {
            let error = check(&format!("-p {flag}")).unwrap_err().to_string();
            assert!(error.contains(flag.split(' ').next().unwrap()), "{error}");
        }
        assert!(
            !check("--object=secret,data=hunter2").unwrap_err().to_string().contains("hunter2")
        );
    }
}
