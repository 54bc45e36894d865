//! Rules on the template's text, and on what happens when it is rendered.

use std::collections::BTreeSet;

use tinplate_yaml::LineError;

use crate::finding::{Report, sentence};
use crate::pattern::pattern;
use crate::{Finding, Options, Rule, Severity, Version};
use tinplate_gotemplate::{ErrorKind, TemplateError};
use tinplate_tinkerbell::TemplateFile;
use tinplate_tinkerbell::{OutputLine, Rendering};

pub const NOT_RENDERED: &str =
    "Tinkerbell refuses the template, so the Workflow never starts and the machine waits.";
const UNCHECKED: &str =
    "Tinkerbell can render this. It is a limit of tinplate, not a mistake in the template.";

pub fn check(rendering: &Rendering, source: &TemplateFile, options: &Options, report: &mut Report) {
    for fault in &rendering.output.errors {
        report_fault(fault, rendering, options, report);
    }
    let template = rendering.template;
    for (index, text) in
        template.text.lines().enumerate().filter(|(_, it)| !it.trim_start().starts_with('#'))
    {
        let line = template.file_line(index);
        let appends =
            pattern!(r#"(?i)disk[^}]*\}\}(?:p|-part)?\d|printf\s+"%sp?(?:\d|%d)"[^}]*disk"#);
        if text.contains("{{") && appends.is_in(text) && !text.contains("len ") {
            report.warning(Rule::HandBuiltPartition, line, [
                "a partition's name is made by appending its number to the disk's",
                "It is right for one kind of disk only: /dev/sda has sda1, but /dev/nvme0n1 has nvme0n1p1.",
                "Write {{ formatPartition (index .Hardware.Disks 0) 1 }}, with your partition's number.",
            ]);
        }
        if let Some(name) =
            pattern!(r"\$\{(\w+)").group(text).filter(|_| !source.resources.is_empty())
        {
            report.warning(Rule::ClusterctlVariable, line, [
                &format!("${{{name}}} is a variable to clusterctl, and to nothing in Tinkerbell"),
                "clusterctl generate replaces it or fails for want of it. Applied directly, the action gets it as it stands.",
                &format!("For a shell write ${name}, and for clusterctl lint the output of clusterctl generate."),
            ]);
        }
    }
}

fn report_fault(
    fault: &TemplateError,
    rendering: &Rendering,
    options: &Options,
    report: &mut Report,
) {
    use Severity::{Error, Note, Warning};
    let template = rendering.template;
    let (problem, advice) = match fault.message.rsplit_once("; ") {
        Some((problem, advice)) => (problem, sentence(advice)),
        None if fault.kind == ErrorKind::Data => (
            &*fault.message,
            "Give the Hardware that data, or guard the expression with if.".into(),
        ),
        None => (
            &*fault.message,
            "Correct the expression. Those in YAML comments are rendered too.".into(),
        ),
    };
    let (severity, rule, effect, fix) = match fault.kind {
        ErrorKind::Syntax => (Error, Rule::TemplateSyntax, NOT_RENDERED, &*advice),
        ErrorKind::Field => (Error, Rule::UnknownField, NOT_RENDERED, &*advice),
        ErrorKind::DormantField => (
            Warning,
            Rule::UnknownField,
            "This machine does not take the branch. For one that does, the template is refused.",
            &*advice,
        ),
        ErrorKind::Data if options.hardware.is_sample => (
            Warning,
            Rule::MissingData,
            "The template is refused for a machine that, like the sample one, lacks this.",
            "Check it against your own machine with --hardware FILE.",
        ),
        ErrorKind::Data => (Error, Rule::MissingData, NOT_RENDERED, &*advice),
        ErrorKind::Reference => (
            Warning,
            Rule::MissingData,
            "The template is refused unless the object exists and Tinkerbell's rules allow the reference.",
            &*advice,
        ),
        ErrorKind::MapKey if template.is_for_cluster_api => (
            Error,
            Rule::WorkerId,
            NOT_RENDERED,
            "Cluster API gives only .device_1. Take anything else from .hardware.",
        ),
        ErrorKind::MapKey if template.hardware_map.is_some() => {
            (Error, Rule::MissingData, NOT_RENDERED, "Add the key to the Workflow's hardwareMap.")
        }
        ErrorKind::MapKey => {
            let is_slip =
                pattern!(r"(?i)key (device_?1|hardware\w*|disks|userdata)$").is_in(problem);
            (
                if is_slip { Warning } else { Note },
                Rule::MissingData,
                "The template is refused unless the Workflow's hardwareMap has that key.",
                &*advice,
            )
        }
        ErrorKind::Withdrawn if options.tinkerbell >= Version(0, 25) => {
            (Error, Rule::NonHermetic, NOT_RENDERED, &*advice)
        }
        ErrorKind::Withdrawn => (
            Warning,
            Rule::NonHermetic,
            "It works today, and is refused once Tinkerbell is upgraded.",
            &*advice,
        ),
        ErrorKind::TooLarge => (
            Error,
            Rule::UpstreamValidation,
            NOT_RENDERED,
            "Have the action fetch large content from a URL.",
        ),
        ErrorKind::Limit => {
            (Note, Rule::TinplateLimit, UNCHECKED, "None is needed, but this value is not checked.")
        }
        ErrorKind::Exhausted => (
            Warning,
            Rule::TinplateLimit,
            "It may hang Tinkerbell's controller. tinplate gave up, and checked no further.",
            "Look for a loop or a recursion without end.",
        ),
    };
    report.add(severity, rule, rendering.line_at(fault.offset), [problem, effect, fix]);
}

pub fn invalid_yaml(
    rendering: &Rendering,
    LineError(number, problem): &LineError,
    report: &mut Report,
) {
    let OutputLine { text, start } = rendering.line(*number);
    // A line from the middle of inserted data may be one of the user data's secrets.
    let is_inserted = start > 0
        && !rendering.output.source_of(start - 1).is_verbatim
        && !rendering.output.source_of(start).is_verbatim;
    let (shown, fix) = if is_inserted {
        (
            text.split_once(':').map_or("…".into(), |(key, _)| format!("{}: …", key.trim())),
            "Text of several lines needs `| quote`, or a | block with `| nindent N`.",
        )
    } else if rendering.is_verbatim(*number) {
        (
            text.trim().chars().take(200).collect(),
            "Check the indentation here and above, and quote values that hold `: ` or start with a symbol.",
        )
    } else if problem.contains("alias") {
        // The inserted value starts with `*`, as a password may.
        (
            format!("{}…", text.trim().split('*').next().unwrap_or_default()),
            "Pass the inserted value through `| quote`.",
        )
    } else {
        (text.trim().chars().take(200).collect(), "Pass the inserted value through `| quote`.")
    };
    let problem = format!("in the rendered YAML: {problem}; the line renders as `{shown}`");
    report.error(Rule::RenderedYaml, rendering.file_line(*number), [&problem, NOT_RENDERED, fix]);
}

/// Drops the findings that only echo a value that could not be rendered, and makes warnings of the
/// errors that rest on a guess.
pub fn without_guesses(
    mut findings: Vec<Finding>,
    rendering: &Rendering,
    source: &TemplateFile,
    options: &Options,
) -> Vec<Finding> {
    let (template, output) = (rendering.template, &rendering.output);
    let errors = output.errors.iter().filter(|fault| fault.kind != ErrorKind::DormantField);
    let mut unknown: BTreeSet<_> = errors.map(|fault| rendering.line_at(fault.offset)).collect();
    let mut is_partial = output.is_partial;
    for (index, text) in template.text.lines().enumerate() {
        let shapes_yaml =
            text.contains("indent ") || text.trim_start().starts_with("{{") && !text.contains(":=");
        is_partial |= shapes_yaml && unknown.contains(&template.file_line(index));
    }
    let variables = template
        .text
        .lines()
        .enumerate()
        .filter(|(_, text)| text.contains("${") && !source.resources.is_empty());
    unknown.extend(variables.map(|(index, _)| template.file_line(index)));
    let blanks = output.blanks.iter().filter(|_| options.hardware.is_sample);
    let blanks: BTreeSet<_> = blanks.map(|offset| rendering.line_at(*offset)).collect();

    let is_on_value = |finding: &Finding| {
        use Rule::{
            BadSetting, Compression, MissingSetting, RenderedYaml, Timeouts, UpstreamValidation,
        };
        matches!(
            finding.rule,
            BadSetting
                | Compression
                | MissingSetting
                | RenderedYaml
                | Timeouts
                | UpstreamValidation
        )
    };
    findings.retain(|it| {
        let is_echo =
            unknown.contains(&it.line) || it.problem.contains(tinplate_gotemplate::UNKNOWN);
        !(is_on_value(it) && is_echo && it.rule != Rule::RenderedYaml)
    });
    for finding in
        findings.iter_mut().filter(|it| it.severity == Severity::Error && is_on_value(it))
    {
        if is_partial || unknown.contains(&finding.line) {
            finding.severity = Severity::Warning;
            finding.fix += " It may only follow from a part that could not be rendered.";
        } else if blanks.contains(&finding.line) {
            finding.severity = Severity::Warning;
            finding.fix +=
                " The sample machine gave no value here; try yours with --hardware FILE.";
        }
    }
    findings
}
