//! The command's output.

use std::io::{ErrorKind, Write};

/// Writes to stdout. A reader that has seen enough, as `head` does, is no failure.
pub fn print(text: impl AsRef<[u8]>) -> anyhow::Result<()> {
    match std::io::stdout().write_all(text.as_ref()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}
