//! The error for a mistake in a text.

use std::fmt;

/// A mistake in a text: its line, counted from 1, and what is wrong there.
#[derive(Debug)]
pub struct LineError(pub usize, pub String);

impl LineError {
    /// `problem`, at `line`.
    pub fn new(line: usize, problem: impl Into<String>) -> Self {
        Self(line, problem.into())
    }

    /// Counted from 1.
    pub fn line(&self) -> usize {
        self.0
    }

    /// What is wrong, without the line.
    pub fn problem(&self) -> &str {
        &self.1
    }
}

impl fmt::Display for LineError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "line {}: {}", self.line(), self.problem())
    }
}

impl std::error::Error for LineError {}
