//! Lowering or dropping the findings that rest on values which lint could only guess.

use std::collections::BTreeSet;

use tinplate_gotemplate::{ErrorKind, UNKNOWN};
use tinplate_tinkerbell::{Rendering, TemplateFile};

use crate::{Finding, Options, Rule, Severity};

/// The parts of a template whose output here may differ from Tinkerbell's.
struct Doubts {
    /// The file's lines that hold a placeholder, or a variable that clusterctl may replace.
    unknown_lines: BTreeSet<usize>,
    /// The lines for which the sample machine had no value.
    blank_lines: BTreeSet<usize>,
    /// Whether whole keys or blocks of the YAML may be missing.
    is_partial: bool,
}

impl Doubts {
    fn of(rendering: &Rendering, source: &TemplateFile, options: &Options) -> Self {
        let template = rendering.template;
        let output = &rendering.output;
        let lines = || (0..).map(|index| template.file_line(index)).zip(template.text.lines());

        // A field in a branch that was not taken has left nothing in the output.
        let errors = output.errors.iter().filter(|error| error.kind != ErrorKind::DormantField);
        let mut unknown_lines: BTreeSet<_> =
            errors.map(|error| rendering.line_at(error.offset)).collect();
        let is_partial = output.is_partial
            || lines().any(|(line, text)| unknown_lines.contains(&line) && may_give_keys(text));
        if !source.resources.is_empty() {
            let with_variables = lines().filter(|(_, text)| text.contains("${"));
            unknown_lines.extend(with_variables.map(|(line, _)| line));
        }
        let blanks = output.blanks.iter().filter(|_| options.hardware.is_sample);
        let blank_lines = blanks.map(|offset| rendering.line_at(*offset)).collect();
        Self { unknown_lines, blank_lines, is_partial }
    }

    /// Whether `finding` only complains of a placeholder, whose cause is reported already.
    fn is_about_placeholder(&self, finding: &Finding) -> bool {
        let is_unknown =
            self.unknown_lines.contains(&finding.line) || finding.problem.contains(UNKNOWN);
        // YAML that cannot be read hides all other findings, so the user must hear of it.
        is_unknown && depends_on_values(finding.rule) && finding.rule != Rule::RenderedYaml
    }

    /// What to add to an error at `line` that may not be one.
    fn caveat(&self, line: usize) -> Option<&'static str> {
        if self.is_partial || self.unknown_lines.contains(&line) {
            Some(" It may only follow from a part that could not be rendered.")
        } else if self.blank_lines.contains(&line) {
            Some(" The sample machine gave no value here; try yours with --hardware FILE.")
        } else {
            None
        }
    }
}

/// Whether a line of a template may render as YAML's structure, and not only as one value.
fn may_give_keys(line: &str) -> bool {
    let is_whole_line_action = line.trim_start().starts_with("{{") && !line.contains(":=");
    is_whole_line_action || line.contains("indent ")
}

fn depends_on_values(rule: Rule) -> bool {
    matches!(
        rule,
        Rule::BadSetting
            | Rule::Compression
            | Rule::MissingSetting
            | Rule::RenderedYaml
            | Rule::Timeouts
            | Rule::UpstreamValidation
    )
}

/// Drops the findings that only repeat that a value could not be rendered, and makes warnings of
/// the errors that rest on a guess.
pub fn discount(
    mut findings: Vec<Finding>,
    rendering: &Rendering,
    source: &TemplateFile,
    options: &Options,
) -> Vec<Finding> {
    let doubts = Doubts::of(rendering, source, options);
    findings.retain(|finding| !doubts.is_about_placeholder(finding));
    for finding in &mut findings {
        if finding.severity == Severity::Error
            && depends_on_values(finding.rule)
            && let Some(caveat) = doubts.caveat(finding.line)
        {
            finding.severity = Severity::Warning;
            finding.fix += caveat;
        }
    }
    findings
}
