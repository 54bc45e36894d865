//! Whether the demo prints its progress, as it does for people and not as a test.

use std::fmt::Display;
use std::io::Write;

/// What the demo prints while it runs.
#[derive(Clone, Copy, PartialEq)]
pub enum Verbosity {
    Everything,
    Quiet,
}

impl Verbosity {
    /// Prints a line, unless the demo is quiet.
    pub fn print(self, text: impl Display) {
        if self == Self::Everything {
            // A reader that has gone away is no reason to panic.
            let _ = writeln!(std::io::stdout(), "{text}");
        }
    }
}
