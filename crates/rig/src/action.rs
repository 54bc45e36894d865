//! Running an action's binary as a template would.

use std::ffi::OsStr;
use std::process::{Child, Command, Output, Stdio};

/// An action with its settings, and none of the host's environment.
#[derive(Debug)]
pub struct ActionRun(pub Command);

impl ActionRun {
    /// The action at `binary`.
    pub fn new(binary: impl AsRef<OsStr>) -> Self {
        let mut command = Command::new(binary);
        command.env_clear().stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        Self(command)
    }

    /// Sets a variable.
    pub fn set(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.0.env(name, value);
        self
    }

    /// Starts it.
    pub fn spawn(mut self) -> std::io::Result<Child> {
        self.0.spawn()
    }

    /// Runs it and asserts that it succeeds.
    #[track_caller]
    pub fn succeeds(mut self) -> Finished {
        let finished = Finished::from(self.0.output());
        finished.assert_succeeded();
        finished
    }

    /// Runs it and asserts that it fails with all of `words` in its last line.
    #[track_caller]
    pub fn fails_with(mut self, words: &[&str]) -> Finished {
        let finished = Finished::from(self.0.output());
        finished.assert_failed_with(words);
        finished
    }
}

/// How a program ended.
#[derive(Debug)]
pub struct Finished {
    /// Its exit code, unless a signal killed it or it did not start.
    pub code: Option<i32>,
    /// Its stdout, then its stderr.
    pub log: String,
}

impl From<std::io::Result<Output>> for Finished {
    fn from(output: std::io::Result<Output>) -> Self {
        match output {
            Ok(output) => {
                let log = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into();
                Self { code: output.status.code(), log }
            }
            Err(error) => Self { code: None, log: error.to_string() },
        }
    }
}

impl Finished {
    /// The last line of the log.
    pub fn last_line(&self) -> &str {
        self.log.lines().next_back().unwrap_or_default()
    }

    /// The last line as JSON, or null.
    pub fn last_record(&self) -> serde_json::Value {
        serde_json::from_str(self.last_line()).unwrap_or_default()
    }

    /// Asserts exit code 0.
    #[track_caller]
    pub fn assert_succeeded(&self) {
        assert_eq!(self.code, Some(0), "{}", self.log);
    }

    /// Asserts exit code 1, with all of `words` in the last line.
    #[track_caller]
    pub fn assert_failed_with(&self, words: &[&str]) {
        assert_eq!(self.code, Some(1), "{}", self.log);
        for word in words {
            assert!(self.last_line().contains(word), "no {word:?} at the end of:\n{}", self.log);
        }
    }

    /// Asserts that the log holds `texts` in this order.
    #[track_caller]
    pub fn assert_logged(&self, texts: &[&str]) {
        let mut rest = self.log.as_str();
        for text in texts {
            assert!(rest.contains(text), "no {text:?} in its place in:\n{}", self.log);
            (_, rest) = rest.split_once(text).unwrap_or_default();
        }
    }
}
