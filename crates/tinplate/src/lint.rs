//! `tinplate lint`: findings for people, or as JSON.

use std::fmt::{self, Write};
use std::path::PathBuf;

use anyhow::ensure;
use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use serde_json::json;
use tinplate_lint::{self as lint, Finding, Rule, Severity, Version};

use crate::contracts;
use crate::input::{self, Target};
use crate::output::print;

/// How many characters of the line at fault are shown.
const MAX_SHOWN_CHARS: usize = 160;

#[derive(clap::Args)]
pub struct Options {
    /// Bare templates, Template resources, or Cluster API manifests; - is stdin
    #[arg(value_name = "FILE", required_unless_present = "rules")]
    files: Vec<PathBuf>,
    #[command(flatten)]
    target: Target,
    #[command(flatten)]
    contracts: contracts::Options,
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

/// Parses a rule's name, and lets the shell complete it.
fn rule() -> impl TypedValueParser<Value = Rule> {
    let names = Rule::ALL.iter().map(|(_, name, _)| PossibleValue::new(name));
    PossibleValuesParser::new(names).try_map(|name| name.parse::<Rule>())
}

/// How many findings there are of each severity.
#[derive(Default)]
struct Counts {
    errors: usize,
    warnings: usize,
    notes: usize,
}

impl Counts {
    fn add(&mut self, severity: Severity) {
        match severity {
            Severity::Error => self.errors += 1,
            Severity::Warning => self.warnings += 1,
            Severity::Note => self.notes += 1,
        }
    }
}

impl fmt::Display for Counts {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let counted = |count, noun| format!("{count} {noun}{}", if count == 1 { "" } else { "s" });
        let errors = counted(self.errors, "error");
        let warnings = counted(self.warnings, "warning");
        let notes = counted(self.notes, "note");
        write!(f, "{errors}, {warnings}, {notes}")
    }
}

/// Checks the files and prints the findings. Fails if any of them is too severe.
pub fn run(options: &Options) -> anyhow::Result<()> {
    if options.rules {
        let lines = Rule::ALL.iter().map(|(_, name, summary)| format!("{name:24}{summary}\n"));
        return print(lines.collect::<String>());
    }
    let catalog = options.contracts.catalog()?;
    let lint_options = lint::Options {
        hardware: options.target.hardware(&options.files)?,
        hardware_map: options.target.set.clone(),
        tinkerbell: options.tinkerbell,
        disabled: options.disable.clone(),
    };

    let mut counts = Counts::default();
    let mut as_text = String::new();
    let mut as_json = Vec::new();
    for path in &options.files {
        let name = input::name(path);
        let text = input::read(path);
        let findings = match &text {
            Ok(text) => lint::check_with(text, &lint_options, &catalog),
            Err(error) => vec![lint::unreadable(error)],
        };
        let lines: Vec<_> = text.as_deref().unwrap_or_default().lines().collect();
        for finding in findings {
            counts.add(finding.severity);
            as_text += &describe(&name, &lines, &finding)?;
            let mut object = json!(finding);
            object["file"] = name.clone().into();
            as_json.push(object);
        }
    }

    let Counts { errors, warnings, notes } = counts;
    let passes = errors == 0 && !(options.strict && warnings > 0);
    print(match options.format {
        Format::Json => format!(
            "{:#}\n",
            json!({"errors": errors, "warnings": warnings, "notes": notes, "findings": as_json})
        ),
        Format::Text if passes => format!("{as_text}{counts}\n"),
        // The error below has the counts.
        Format::Text => as_text,
    })?;
    ensure!(passes, "lint found {counts}");
    Ok(())
}

/// A finding as text, with its line of the file unless that holds a secret.
fn describe(file: &str, lines: &[&str], finding: &Finding) -> anyhow::Result<String> {
    let Finding { line, severity, rule, problem, effect, fix } = finding;
    let mut text = format!("{file}:{line}: {severity}[{rule}]: {problem}\n");
    let source = lines.get(line.saturating_sub(1)).map_or("", |source| source.trim_start());
    if !source.is_empty() && *rule != Rule::SecretInEnv {
        let shown: String = source.chars().take(MAX_SHOWN_CHARS).collect();
        let ellipsis = if shown.len() < source.len() { "…" } else { "" };
        writeln!(text, "{line:>8} | {shown}{ellipsis}")?;
    }
    writeln!(text, "  effect: {effect}\n     fix: {fix}\n")?;
    // A file must not be able to send commands to the terminal.
    Ok(text.replace(|c: char| c.is_control() && !"\n\t".contains(c), "\u{fffd}"))
}
