//! Finds what would go wrong with a template, before it meets a machine.

mod boot;
mod catalog;
mod cluster;
mod combinations;
mod disks;
mod finding;
mod images;
mod network;
mod pattern;
mod resources;
mod rules;
mod settings;
mod step;
mod structure;
mod talos;
mod text;
mod upstream;
mod workers;

use std::str::FromStr;

use tinplate_yaml::LineError;

use self::finding::Report;
pub use self::finding::{Finding, Severity};
pub use self::network::METADATA_PORTS;
pub use self::rules::Rule;
pub use self::settings::is_checksum;
use self::step::Subject;
use tinplate_tinkerbell::LineMap;
use tinplate_tinkerbell::Rendering;
use tinplate_tinkerbell::{Hardware, Template, TemplateFile, read_workflow};

/// The tag that advice gives for our own images.
const VERSION: &str = env!("CARGO_PKG_VERSION");

/// What a file is checked against.
#[derive(Clone, Debug)]
pub struct Options {
    /// The machine. With the sample one, what another machine could mend is no error.
    pub hardware: Hardware,
    /// Keys of the Workflow's `hardwareMap`.
    pub hardware_map: Vec<(String, String)>,
    /// The Tinkerbell that will run the template.
    pub tinkerbell: Version,
    /// Rules that are switched off.
    pub disabled: Vec<Rule>,
}

/// A release, by its first two numbers.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub struct Version(pub u32, pub u32);

impl FromStr for Version {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut numbers = text.trim_start_matches('v').split('.').map(|part| part.parse().ok());
        let both = numbers.next().flatten().zip(numbers.next().flatten());
        both.map(|(major, minor)| Self(major, minor)).ok_or("write a version such as v0.25".into())
    }
}

/// The findings for the text of one file, in the order of their lines.
pub fn check(file: &str, options: &Options) -> Vec<Finding> {
    let mut report = Report::default();
    let disabled = switched_off(file, &mut report);
    if let Err(error) = check_file(file, options, &mut report) {
        report.findings.push(unreadable(&error));
    }
    let mut findings = report.findings;
    findings.retain(|it| !options.disabled.contains(&it.rule) && !disabled.contains(&it.rule));
    findings.sort();
    findings.dedup();
    findings
}

/// The finding for a file that cannot be read at all.
pub fn unreadable(error: &anyhow::Error) -> Finding {
    let located = error.downcast_ref().map(|LineError(line, problem)| (*line, problem.clone()));
    let (line, problem) = located.unwrap_or((1, format!("{error:#}")));
    Finding {
        line,
        severity: Severity::Error,
        rule: Rule::Input,
        problem,
        effect: "Nothing from this file would reach a machine.".into(),
        fix: "Give a template, or resources that hold one, as YAML or JSON.".into(),
    }
}

fn check_file(file: &str, options: &Options, report: &mut Report) -> anyhow::Result<()> {
    let source = TemplateFile::parse(file)?;
    resources::check(&source, report);
    let is_cluster = cluster::check(&source, &LineMap::new(file), report);
    anyhow::ensure!(is_cluster || !source.templates.is_empty(), source.no_templates_message());
    source.templates.iter().for_each(|it| check_template(it, &source, options, report));
    Ok(())
}

fn check_template(
    template: &Template,
    source: &TemplateFile,
    options: &Options,
    report: &mut Report,
) {
    let rendering = Rendering::lenient(template, &options.hardware, &options.hardware_map);
    text::check(&rendering, source, options, report);
    if rendering.output.is_aborted {
        return;
    }
    let mut later = Report::default();
    match rendering.parse() {
        Ok(top) => {
            let (workflow, problems) = read_workflow(&top);
            if step::is_too_large(&workflow) {
                return report.warning(
                    Rule::TinplateLimit,
                    template.file_line(0),
                    [
                        "the workflow has too many actions, or too much in them, to be checked",
                        "Unknown: lint checked only that it renders.",
                        "Split it, or have the actions fetch large content.",
                    ],
                );
            }
            let subject = Subject::new(&rendering, &top, &workflow, source, options);
            structure::check(&subject, &problems, &mut later);
            let groups = [
                workers::check,
                images::check,
                settings::check,
                boot::check,
                disks::check,
                network::check,
                talos::check,
            ];
            groups.iter().for_each(|check| check(&subject, &mut later));
        }
        Err(error) => text::invalid_yaml(&rendering, &error, &mut later),
    }
    report.findings.extend(text::without_guesses(later.findings, &rendering, source, options));
}

/// The rules that comments such as `# tinplate-lint: disable=a,b` name.
fn switched_off(file: &str, report: &mut Report) -> Vec<Rule> {
    let mut rules = Vec::new();
    for (line, text) in (1..).zip(file.lines()) {
        let names = text.split_once("# tinplate-lint: disable=").map_or("", |(_, names)| names);
        for name in names.split([',', ' ']).filter(|name| !name.is_empty()) {
            match name.parse::<Rule>() {
                Ok(rule) => rules.push(rule),
                Err(problem) => report.warning(
                    Rule::Input,
                    line,
                    [
                        &problem,
                        "Nothing: only lint reads this comment.",
                        "Name rules only, and give the reason on a line of its own.",
                    ],
                ),
            }
        }
    }
    rules
}
