//! The two errors that every format's reader can give, worded alike.

use std::fmt::Display;
use std::io;

/// The input ended where its format says that there is more.
pub fn truncated() -> io::Error {
    io::Error::other("the data ends early, so the file is truncated; copy or upload it again")
}

/// The input breaks its format's rules.
pub fn damaged(format: &str, problem: impl Display) -> io::Error {
    io::Error::other(format!("the {format} data is damaged ({problem}); copy or upload it again"))
}
