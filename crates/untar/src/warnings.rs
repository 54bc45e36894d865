//! What could not be unpacked as the archive has it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use tinplate_action::log;

/// Warnings grouped by their problem, so that the log does not get a line for each file.
#[derive(Default)]
pub struct Warnings(BTreeMap<String, AffectedFiles>);

struct AffectedFiles {
    first: PathBuf,
    others: u64,
}

impl Warnings {
    /// `problem` completes the sentence "`path` is ...".
    pub fn add(&mut self, path: &Path, problem: impl Into<String>) {
        self.0
            .entry(problem.into())
            .and_modify(|files| files.others += 1)
            .or_insert_with(|| AffectedFiles { first: path.into(), others: 0 });
    }

    /// Logs one line for each problem.
    pub fn log(&self) {
        for (problem, files) in &self.0 {
            let first = files.first.display();
            match files.others {
                0 => log::warn(format_args!("{first} is {problem}")),
                others => log::warn(format_args!("{first} is {problem}, and so are {others} more")),
            }
        }
    }
}
