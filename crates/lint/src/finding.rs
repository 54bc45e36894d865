//! What lint reports.

use serde::Serialize;

use crate::Rule;

/// How bad a finding is.
#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    /// The template does not do what it says.
    Error,
    /// It may work, but not everywhere or not for long.
    Warning,
    /// No fault: something that lint could not check, or that is good to know.
    Note,
}

impl std::fmt::Display for Severity {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.serialize(f)
    }
}

/// One mistake.
#[derive(Clone, Debug, Eq, Ord, PartialEq, PartialOrd, Serialize)]
pub struct Finding {
    /// The line of the file, counted from 1.
    pub line: usize,
    /// How bad it is.
    pub severity: Severity,
    /// The rule that found it.
    pub rule: Rule,
    /// What is wrong.
    pub problem: String,
    /// What would happen on the machine.
    pub effect: String,
    /// What to do.
    pub fix: String,
}

/// The three texts of a [`Finding`].
#[derive(Clone, Copy)]
pub struct Explanation<'a> {
    /// What is wrong, as a clause.
    pub problem: &'a str,
    /// What would happen on the machine, in sentences.
    pub effect: &'a str,
    /// What to do, in sentences.
    pub fix: &'a str,
}

/// The effect of whatever makes an action exit with an error.
pub const ACTION_FAILS: &str = "The action fails, and the Workflow shows only that it did.";
/// The effect of whatever Tinkerbell cannot render or validate.
pub const TEMPLATE_REFUSED: &str =
    "Tinkerbell refuses the template, so the Workflow never starts and the machine waits.";

/// The findings so far.
#[derive(Default)]
pub struct Report {
    pub findings: Vec<Finding>,
}

impl Report {
    pub fn add(&mut self, severity: Severity, rule: Rule, line: usize, explanation: Explanation) {
        self.findings.push(Finding {
            line,
            severity,
            rule,
            problem: explanation.problem.to_owned(),
            effect: explanation.effect.to_owned(),
            fix: explanation.fix.to_owned(),
        });
    }

    pub fn error(&mut self, rule: Rule, line: usize, explanation: Explanation) {
        self.add(Severity::Error, rule, line, explanation);
    }

    pub fn warning(&mut self, rule: Rule, line: usize, explanation: Explanation) {
        self.add(Severity::Warning, rule, line, explanation);
    }
}

/// `clause` with a capital and a full stop.
pub fn sentence(clause: &str) -> String {
    let mut rest = clause.chars();
    let capital = rest.next().into_iter().flat_map(char::to_uppercase);
    capital.chain(rest).chain(['.']).collect()
}
