//! Finds what would go wrong with a template, before it meets a machine.
//!
//! Each template of a file is rendered for one machine and read as Tinkerbell reads it. The checks
//! then look at its steps, which they know from the contracts in a [`Catalog`].

mod checks;
mod departure;
mod doubt;
mod finding;
mod options;
mod pattern;
mod rule;
mod script;
mod workflow;

use tinplate_catalog::Catalog;
use tinplate_catalog::contract::values::DigestSource;
use tinplate_tinkerbell::{LineMap, Rendering, Template, TemplateFile, read_workflow};
use tinplate_yaml::LineError;

pub use self::checks::network::METADATA_PORTS;
use self::finding::{Explanation, Report};
pub use self::finding::{Finding, Severity};
pub use self::options::{Options, Version};
pub use self::rule::Rule;
use self::workflow::RenderedWorkflow;

/// The tag that advice gives for our own images.
const VERSION: &str = env!("CARGO_PKG_VERSION");

/// What starts a comment that switches rules off.
const DISABLE_COMMENT: &str = "# tinplate-lint: disable=";

/// The findings for the text of one file, in the order of their lines.
pub fn check(file: &str, options: &Options) -> Vec<Finding> {
    check_with(file, options, Catalog::built_in())
}

/// Like [`check`], with a catalogue that may hold the user's own actions too.
pub fn check_with(file: &str, options: &Options, catalog: &Catalog) -> Vec<Finding> {
    let mut report = Report::default();
    let mut disabled = rules_disabled_by_comments(file, &mut report);
    disabled.extend(&options.disabled);
    if let Err(error) = check_file(file, options, catalog, &mut report) {
        report.findings.push(unreadable(&error));
    }
    let mut findings = report.findings;
    findings.retain(|finding| !disabled.contains(&finding.rule));
    findings.sort();
    findings.dedup();
    findings
}

/// The finding for a file that cannot be read at all.
pub fn unreadable(error: &anyhow::Error) -> Finding {
    let (line, problem) = match error.downcast_ref() {
        Some(LineError(line, problem)) => (*line, problem.clone()),
        None => (1, format!("{error:#}")),
    };
    Finding {
        line,
        severity: Severity::Error,
        rule: Rule::Input,
        problem,
        effect: "Nothing from this file would reach a machine.".into(),
        fix: "Give a template, or resources that hold one, as YAML or JSON.".into(),
    }
}

/// Whether tinplate's actions take `text` as a digest: hex, after an optional label that fits its
/// length, and before an optional file name.
pub fn is_checksum(text: &str) -> bool {
    matches!(text.parse(), Ok(DigestSource::Inline(_)))
}

fn check_file(
    file: &str,
    options: &Options,
    catalog: &Catalog,
    report: &mut Report,
) -> anyhow::Result<()> {
    let source = TemplateFile::parse(file)?;
    checks::resources::check(&source, report);
    checks::cluster::check(&source, &LineMap::new(file), report);
    // A cluster's manifests are worth checking even if their templates are kept elsewhere.
    let has_content = checks::cluster::is_cluster(&source) || !source.templates.is_empty();
    anyhow::ensure!(has_content, source.no_templates_message());
    for template in &source.templates {
        check_template(template, &source, options, catalog, report);
    }
    Ok(())
}

fn check_template(
    template: &Template,
    source: &TemplateFile,
    options: &Options,
    catalog: &Catalog,
    report: &mut Report,
) {
    let rendering = Rendering::lenient(template, &options.hardware, &options.hardware_map);
    checks::text::check(&rendering, source, options, report);
    if rendering.output.is_aborted {
        return;
    }
    // These rest on the rendered text, parts of which may only be placeholders.
    let mut on_output = Report::default();
    match rendering.parse() {
        Ok(root) => {
            let (workflow, violations) = read_workflow(&root);
            if workflow::is_too_large(&workflow) {
                return report_too_large(template, report);
            }
            let workflow =
                RenderedWorkflow::new(&rendering, &root, &workflow, source, options, catalog);
            checks::check_workflow(&workflow, &violations, &mut on_output);
        }
        Err(error) => checks::text::report_invalid_yaml(&rendering, &error, &mut on_output),
    }
    report.findings.extend(doubt::discount(on_output.findings, &rendering, source, options));
}

fn report_too_large(template: &Template, report: &mut Report) {
    let explanation = Explanation {
        problem: "the workflow has too many actions, or too much in them, to be checked",
        effect: "Unknown: lint checked only that it renders.",
        fix: "Split it, or have the actions fetch large content.",
    };
    report.warning(Rule::TinplateLimit, template.file_line(0), explanation);
}

/// The rules that comments such as `# tinplate-lint: disable=a,b` name.
fn rules_disabled_by_comments(file: &str, report: &mut Report) -> Vec<Rule> {
    let mut rules = Vec::new();
    for (line, text) in (1..).zip(file.lines()) {
        let Some((_, names)) = text.split_once(DISABLE_COMMENT) else { continue };
        for name in names.split([',', ' ']).filter(|name| !name.is_empty()) {
            match name.parse::<Rule>() {
                Ok(rule) => rules.push(rule),
                Err(problem) => {
                    let explanation = Explanation {
                        problem: &problem,
                        effect: "Nothing: only lint reads this comment.",
                        fix: "Name rules only, and give the reason on a line of its own.",
                    };
                    report.warning(Rule::Input, line, explanation);
                }
            }
        }
    }
    rules
}
