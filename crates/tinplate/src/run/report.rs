//! What the user sees of a run.

use std::fmt::Display;
use std::io::Write;
use std::time::{Duration, Instant};

use anyhow::bail;
use tinplate_action::units;

use super::steps::Step;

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
pub struct Output {
    unfinished: Vec<u8>,
    last_line: String,
}

impl Output {
    pub fn push(&mut self, bytes: &[u8]) {
        for piece in bytes.split_inclusive(|byte| *byte == b'\n') {
            self.unfinished.extend(piece);
            if piece.ends_with(b"\n") {
                let line = std::mem::take(&mut self.unfinished);
                self.last_line = readable(String::from_utf8_lossy(&line).trim_end());
                quote(&self.last_line);
            }
        }
    }

    /// Shows what is left, and gives the last line.
    pub fn finish(mut self) -> String {
        if !self.unfinished.is_empty() {
            self.push(b"\n");
        }
        self.last_line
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
    /// It must mount, and so could not be tried. The run goes on without it.
    NeedsMachine,
}

impl Outcome {
    /// The state that Tinkerbell would show.
    fn state(&self) -> &'static str {
        match self {
            Self::Success => "SUCCESS",
            Self::Failed(_) => "FAILED",
            Self::Timeout => "TIMEOUT",
            Self::Unreported => "RUNNING",
            Self::NeedsMachine => "NOT TRIED",
        }
    }

    fn ends_workflow(&self) -> bool {
        !matches!(self, Self::Success | Self::NeedsMachine)
    }
}

/// The steps, and how far they have come.
pub struct Report<'a> {
    steps: &'a [Step],
    results: Vec<(Outcome, Duration)>,
    begun: Instant,
}

impl<'a> Report<'a> {
    pub fn new(steps: &'a [Step]) -> Self {
        Self { steps, results: Vec::new(), begun: Instant::now() }
    }

    /// How many steps have ended.
    pub fn done(&self) -> usize {
        self.results.len()
    }

    /// Announces the next step and gives it with its number, unless the workflow is over.
    pub fn begin(&mut self) -> Option<(usize, &'a Step)> {
        let number = self.done();
        let is_over = self.results.last().is_some_and(|(last, _)| last.ends_workflow());
        let step = self.steps.get(number).filter(|_| !is_over)?;
        let place = step.worker.as_ref().map(|worker| format!(", on the worker {worker}"));
        let (action, count) = (&step.action, self.steps.len());
        say(format_args!(
            "[{}/{count}] {} ({}){}",
            number + 1,
            action.name,
            action.image,
            place.unwrap_or_default()
        ));
        self.begun = Instant::now();
        Some((number, step))
    }

    /// Notes the result of the step that was begun, and says whether the workflow goes on.
    pub fn end(&mut self, outcome: Outcome) -> bool {
        let goes_on = !outcome.ends_workflow();
        self.results.push((outcome, self.begun.elapsed()));
        goes_on
    }

    /// Prints the table of results, and fails unless the workflow succeeded.
    pub fn conclude(&self) -> anyhow::Result<()> {
        let actions = || self.steps.iter().map(|step| &step.action);
        let mut ended =
            actions().zip(&self.results).map(|(action, (outcome, _))| (action, outcome));
        let trouble = ended.rfind(|(_, outcome)| !matches!(outcome, Outcome::Success));
        say(match trouble.map_or(&Outcome::Success, |(_, outcome)| outcome) {
            Outcome::NeedsMachine => "Workflow INCOMPLETE".to_owned(),
            outcome => format!("Workflow {}", outcome.state()),
        });
        let width = actions().map(|action| action.name.chars().count()).max().unwrap_or(0);
        for (index, action) in actions().enumerate() {
            let result = self
                .results
                .get(index)
                .map(|(outcome, time)| (outcome.state(), units::time(*time)));
            let (state, time) = result.unwrap_or(("PENDING", String::new()));
            quote(format!("{:width$}  {state:9}  {time}", action.name).trim_end());
        }
        let Some((action, outcome)) = trouble else { return Ok(()) };
        let name = &action.name;
        match outcome {
            Outcome::Success => Ok(()),
            Outcome::Failed(why) => bail!("the action {name:?} failed: {why}"),
            Outcome::Timeout => {
                bail!("the action {name:?} reached its timeout of {} s", action.timeout)
            }
            Outcome::Unreported => bail!(
                "the machine left the installer before the action {name:?} was reported, so the \
                 workflow would never end; jump only from the last action, with WAIT_SECONDS above 0"
            ),
            Outcome::NeedsMachine => bail!(
                "the action {name:?} must mount, and so was not tried; use --vm, or --privileged for \
                 tinplate's own images"
            ),
        }
    }
}
