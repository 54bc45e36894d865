//! What the user sees of a run.

use std::fmt::Display;
use std::io::Write;
use std::time::Duration;

use anyhow::bail;
use tinplate_action::units;
use tinplate_template::Action;

/// A closed pipe must not end the run before its clean-up.
fn print(line: impl Display) {
    let _ = writeln!(std::io::stdout(), "{line}");
}

/// Announces a step of the run.
pub fn say(message: impl Display) {
    print(format_args!("==> {message}"));
}

/// Shows a line that an action or the machine printed.
pub fn quote(line: impl Display) {
    print(format_args!("    {line}"));
}

/// A container's output, shown line by line.
#[derive(Default)]
pub struct Output(Vec<u8>);

impl Output {
    pub fn push(&mut self, bytes: &[u8]) {
        self.0.extend(bytes);
        while let Some(end) = self.0.iter().position(|byte| *byte == b'\n') {
            quote(readable(String::from_utf8_lossy(&self.0[..end]).trim_end()));
            self.0.drain(..=end);
        }
    }

    pub fn finish(mut self) {
        if !self.0.is_empty() {
            self.push(b"\n");
        }
    }
}

/// A JSON log line as text; any other line as it is.
fn readable(line: &str) -> String {
    let record: serde_json::Value = serde_json::from_str(line).unwrap_or_default();
    match (record["level"].as_str(), record["msg"].as_str()) {
        (Some("INFO"), Some(message)) => message.to_owned(),
        (Some(level), Some(message)) => format!("{level}: {message}"),
        _ => line.to_owned(),
    }
}

/// How an action ended.
pub enum Outcome {
    Success,
    Failed(String),
    Timeout,
    /// The machine left the installer before the agent could report.
    Unreported,
}

impl Outcome {
    /// The state that Tinkerbell would show.
    fn state(&self) -> &'static str {
        match self {
            Self::Success => "SUCCESS",
            Self::Failed(_) => "FAILED",
            Self::Timeout => "TIMEOUT",
            Self::Unreported => "RUNNING",
        }
    }
}

pub struct Report<'a> {
    actions: &'a [Action],
    results: Vec<(Outcome, Duration)>,
}

impl<'a> Report<'a> {
    pub fn new(actions: &'a [Action]) -> Self {
        Self { actions, results: Vec::new() }
    }

    /// Notes the next action's result, and says whether the workflow goes on.
    pub fn record(&mut self, outcome: Outcome, time: Duration) -> bool {
        let goes_on = matches!(outcome, Outcome::Success);
        self.results.push((outcome, time));
        goes_on
    }

    /// Prints the table of results, and fails unless the workflow succeeded.
    pub fn conclude(&self) -> anyhow::Result<()> {
        let Some((action, (last, _))) = self.actions.iter().zip(&self.results).next_back() else {
            bail!("no action ran");
        };
        say(format_args!("Workflow {}", last.state()));
        let width =
            self.actions.iter().map(|action| action.name.chars().count()).max().unwrap_or(0);
        for (index, action) in self.actions.iter().enumerate() {
            let result = self
                .results
                .get(index)
                .map(|(outcome, time)| (outcome.state(), units::time(*time)));
            let (state, time) = result.unwrap_or(("PENDING", String::new()));
            quote(format!("{:width$}  {state}  {time}", action.name).trim_end());
        }
        let name = &action.name;
        match last {
            Outcome::Success => Ok(()),
            Outcome::Failed(why) => bail!("the action {name:?} failed: {why}"),
            Outcome::Timeout => {
                bail!("the action {name:?} reached its timeout of {} s", action.timeout)
            }
            Outcome::Unreported => bail!(
                "the machine left the installer before the action {name:?} was reported, so the \
                 workflow would never end; jump only from the last action, with WAIT_SECONDS above 0"
            ),
        }
    }
}
