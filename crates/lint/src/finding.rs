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

/// A finding's problem, effect and fix.
pub type Words<'a> = [&'a str; 3];

#[derive(Default)]
pub struct Report {
    pub findings: Vec<Finding>,
}

impl Report {
    pub fn add(&mut self, severity: Severity, rule: Rule, line: usize, words: Words) {
        let [problem, effect, fix] = words.map(str::to_owned);
        self.findings.push(Finding { line, severity, rule, problem, effect, fix });
    }

    pub fn error(&mut self, rule: Rule, line: usize, words: Words) {
        self.add(Severity::Error, rule, line, words);
    }

    pub fn warning(&mut self, rule: Rule, line: usize, words: Words) {
        self.add(Severity::Warning, rule, line, words);
    }
}

/// `text` with a capital and a full stop.
pub fn sentence(text: &str) -> String {
    let mut rest = text.chars();
    rest.next().into_iter().flat_map(char::to_uppercase).chain(rest).chain(['.']).collect()
}
