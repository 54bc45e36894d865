//! What a run prints.

use std::fmt::Display;
use std::io::Write;

/// A closed pipe must not end the run before its clean-up, so errors are ignored.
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
    unfinished_line: Vec<u8>,
    last_line: String,
}

impl Output {
    /// Shows the lines that `bytes` complete.
    pub fn push(&mut self, bytes: &[u8]) {
        for piece in bytes.split_inclusive(|byte| *byte == b'\n') {
            self.unfinished_line.extend(piece);
            if piece.ends_with(b"\n") {
                let line = std::mem::take(&mut self.unfinished_line);
                self.last_line = readable(String::from_utf8_lossy(&line).trim_end());
                quote(&self.last_line);
            }
        }
    }

    /// Shows what is left, and gives the last line.
    pub fn finish(mut self) -> String {
        if !self.unfinished_line.is_empty() {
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
