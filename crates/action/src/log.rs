//! One line per event: JSON on stdout, or text on stderr for a terminal or `TEXT_LOGGING`.
//!
//! Secrets are hidden here, in every message and field, by [`redact::message`].

use std::fmt::Display;
use std::io::{IsTerminal, Write, stderr, stdout};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::SystemTime;

use serde_json::{Map, Value};

use crate::redact;

#[derive(Clone, Copy, PartialEq)]
enum Style {
    /// No action is running, or it has failed.
    Silent,
    Json,
    Text,
    Terminal,
}

struct Logger {
    action: String,
    style: Style,
    bar_shown: bool,
}

static LOGGER: Mutex<Logger> =
    Mutex::new(Logger { action: String::new(), style: Style::Silent, bar_shown: false });

const CLEAR_LINE: &str = "\r\x1b[K";

fn logger() -> MutexGuard<'static, Logger> {
    LOGGER.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(crate) fn init(action: &str) {
    let terminal = stdout().is_terminal() && stderr().is_terminal();
    let mut logger = logger();
    logger.action = action.to_owned();
    logger.style = if terminal { Style::Terminal } else { Style::Json };
}

/// Logs text from now on, where it would have logged JSON.
pub fn prefer_text() {
    let mut logger = logger();
    if logger.style == Style::Json {
        logger.style = Style::Text;
    }
}

pub(crate) fn is_terminal() -> bool {
    logger().style == Style::Terminal
}

/// Logs a step.
pub fn info(message: impl Display) {
    record(message, &[]);
}

/// Logs a step with fields for programs. Text logs show only the message.
pub fn record(message: impl Display, fields: &[(&str, Value)]) {
    logger().write("INFO", &message.to_string(), fields);
}

/// Logs something that the operator should know and that does not fail the action.
pub fn warn(message: impl Display) {
    logger().write("WARN", &message.to_string(), &[]);
}

/// `value` with the secrets hidden in all its text.
fn redacted(value: &Value) -> Value {
    match value {
        Value::String(text) => redact::message(text).into(),
        Value::Array(items) => items.iter().map(redacted).collect(),
        Value::Object(fields) => {
            fields.iter().map(|(key, field)| (key.clone(), redacted(field))).collect()
        }
        other => other.clone(),
    }
}

/// Logs why the action failed. Nothing is logged after it, whatever other threads still do.
pub(crate) fn failure(message: impl Display) {
    let mut logger = logger();
    logger.write("ERROR", &message.to_string(), &[]);
    logger.style = Style::Silent;
}

/// Redraws the terminal's progress line.
pub(crate) fn bar(line: &str) {
    let mut logger = logger();
    logger.bar_shown = true;
    // Wrapping is off while drawing, so that a narrow terminal still gets one line.
    let _ = write!(stderr(), "{CLEAR_LINE}\x1b[?7l{line}\x1b[?7h");
}

impl Logger {
    /// A log that cannot be written must not fail an install, so write errors are dropped.
    fn write(&mut self, level: &str, message: &str, fields: &[(&str, Value)]) {
        let message = redact::message(message);
        let _ = match self.style {
            Style::Silent => Ok(()),
            Style::Json => {
                let time = humantime::format_rfc3339_millis(clock()).to_string();
                let base = [("time", &*time), ("level", level), ("action", &self.action)];
                let mut line = Map::new();
                line.extend(base.map(|(key, value)| (key.to_owned(), value.into())));
                line.insert("msg".into(), message.into());
                line.extend(fields.iter().map(|(key, value)| ((*key).to_owned(), redacted(value))));
                stdout().write_all(format!("{}\n", Value::Object(line)).as_bytes())
            }
            Style::Text | Style::Terminal => {
                let clear = if std::mem::take(&mut self.bar_shown) { CLEAR_LINE } else { "" };
                let message = message.replace(char::is_control, " ");
                let line = format!("{clear}{level:<5} {}: {message}\n", self.action);
                stderr().write_all(line.as_bytes())
            }
        };
    }
}

/// The time now. A machine with a flat battery can be before 1970, which cannot be printed.
pub fn clock() -> SystemTime {
    SystemTime::now().max(SystemTime::UNIX_EPOCH)
}
