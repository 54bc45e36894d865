//! `tinplate lint`: findings for people, or as JSON.

use std::fmt::Write;
use std::path::PathBuf;

use anyhow::ensure;
use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use serde_json::json;
use tinplate_lint::{self as lint, Finding, Rule, Severity, Version};

use crate::input::{self, Target};

#[derive(clap::Args)]
pub struct Options {
    /// Bare templates, Template resources, or Cluster API manifests; - is stdin
    #[arg(value_name = "FILE", required_unless_present = "rules")]
    files: Vec<PathBuf>,
    #[command(flatten)]
    target: Target,
    /// The version of Tinkerbell that will run the templates
    #[arg(long, value_name = "VERSION", default_value = "v0.25")]
    tinkerbell: Version,
    /// Switch rules off, by their names with commas between
    #[arg(long, value_name = "RULE", value_delimiter = ',', value_parser = rule(), hide_possible_values = true)]
    disable: Vec<Rule>,
    /// Exit 1 on warnings too
    #[arg(long)]
    strict: bool,
    /// text is for people, and json for CI
    #[arg(long, default_value = "text")]
    format: Format,
    /// List the rules
    #[arg(long, exclusive = true)]
    rules: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
}

fn rule() -> impl TypedValueParser<Value = Rule> {
    let names = Rule::ALL.iter().map(|(_, name, _)| PossibleValue::new(name));
    PossibleValuesParser::new(names).try_map(|name| name.parse::<Rule>())
}

pub fn run(options: &Options) -> anyhow::Result<()> {
    if options.rules {
        let lines = Rule::ALL.iter().map(|(_, name, summary)| format!("{name:24}{summary}\n"));
        return crate::print(lines.collect::<String>());
    }
    let against = lint::Options {
        hardware: options.target.hardware(&options.files)?,
        hardware_map: options.target.set.clone(),
        tinkerbell: options.tinkerbell,
        disabled: options.disable.clone(),
    };
    let (mut described, mut objects, mut counts) = (String::new(), Vec::new(), [0; 3]);
    for path in &options.files {
        let (name, text) = (input::name(path), input::read(path));
        let findings = text
            .as_ref()
            .map_or_else(|it| vec![lint::unreadable(it)], |it| lint::check(it, &against));
        let lines: Vec<_> = text.as_deref().unwrap_or_default().lines().collect();
        for finding in findings {
            counts[finding.severity as usize] += 1;
            described += &describe(&name, &lines, &finding)?;
            let mut object = json!(finding);
            object["file"] = name.clone().into();
            objects.push(object);
        }
    }
    let [errors, warnings, notes] =
        [Severity::Error, Severity::Warning, Severity::Note].map(|it| counts[it as usize]);
    let count = |count, what| format!("{count} {what}{}", if count == 1 { "" } else { "s" });
    let summary = format!(
        "{}, {}, {}",
        count(errors, "error"),
        count(warnings, "warning"),
        count(notes, "note")
    );
    let passes = errors == 0 && !(options.strict && warnings > 0);
    crate::print(match options.format {
        Format::Json => format!(
            "{:#}\n",
            json!({"errors": errors, "warnings": warnings, "notes": notes, "findings": objects})
        ),
        Format::Text if passes => format!("{described}{summary}\n"),
        Format::Text => described,
    })?;
    ensure!(passes, "lint found {summary}");
    Ok(())
}

fn describe(file: &str, lines: &[&str], finding: &Finding) -> anyhow::Result<String> {
    let Finding { line, severity, rule, problem, effect, fix } = finding;
    let mut text = format!("{file}:{line}: {severity}[{rule}]: {problem}\n");
    let source = lines.get(line.saturating_sub(1)).filter(|_| *rule != Rule::SecretInEnv);
    if let Some(source) = source.map(|it| it.trim_start()).filter(|it| !it.is_empty()) {
        let shown: String = source.chars().take(160).collect();
        writeln!(text, "{line:>8} | {shown}{}", if shown.len() < source.len() { "…" } else { "" })?;
    }
    writeln!(text, "  effect: {effect}\n     fix: {fix}\n")?;
    // A file must not be able to send commands to the terminal.
    Ok(text.replace(|c: char| c.is_control() && !"\n\t".contains(c), "\u{fffd}"))
}
