//! Errors that say whether, and when, to try again.

use std::fmt;
use std::time::Duration;

use crate::{find_cause, units};

/// How likely an error is to clear by itself. The order matters: the most likely comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ErrorClass {
    /// A dropped connection, a stall, an overloaded server.
    Transient,
    /// Something that is not there, or not there yet.
    NotFound,
    /// Trying again cannot help.
    Permanent,
}

/// Why one attempt failed, and whether to make another.
///
/// `?` turns a plain [`anyhow::Error`] into a permanent one, so nothing is retried by accident.
#[derive(Debug)]
pub struct AttemptError {
    /// Whether another attempt can help.
    pub class: ErrorClass,
    /// What went wrong.
    pub error: anyhow::Error,
    is_uncertain: bool,
}

impl AttemptError {
    /// The retries end when this many attempts have failed with an [uncertain](Self::uncertain)
    /// error.
    pub(super) const MAX_UNCERTAIN: u32 = 5;

    /// An error of any class.
    pub fn new(class: ErrorClass, error: anyhow::Error) -> Self {
        Self { class, error, is_uncertain: false }
    }

    /// An error that is expected to clear by itself.
    pub fn transient(error: anyhow::Error) -> Self {
        Self::new(ErrorClass::Transient, error)
    }

    /// An error that may or may not be transient. It is retried as if it were, but the fifth one
    /// ends the retries, however much time is left.
    pub fn uncertain(error: anyhow::Error) -> Self {
        Self { is_uncertain: true, ..Self::transient(error) }
    }

    /// An error for something that is not there, or not there yet.
    pub fn not_found(error: anyhow::Error) -> Self {
        Self::new(ErrorClass::NotFound, error)
    }

    /// An error that another attempt cannot mend.
    pub fn permanent(error: anyhow::Error) -> Self {
        Self::new(ErrorClass::Permanent, error)
    }

    /// Whether it is known to be transient, which an [uncertain](Self::uncertain) error is not.
    pub fn is_transient(&self) -> bool {
        self.class == ErrorClass::Transient && !self.is_uncertain
    }

    pub(super) fn is_uncertain(&self) -> bool {
        self.is_uncertain
    }

    /// Adds context to the error, and keeps its class.
    pub fn context(self, context: impl fmt::Display + Send + Sync + 'static) -> Self {
        Self { error: self.error.context(context), ..self }
    }
}

impl From<anyhow::Error> for AttemptError {
    fn from(error: anyhow::Error) -> Self {
        Self::permanent(error)
    }
}

/// Like [`anyhow::bail!`], but returns a transient [`AttemptError`].
#[macro_export]
macro_rules! bail_transient {
    ($($message:tt)*) => {
        return Err($crate::retry::AttemptError::transient(::anyhow::anyhow!($($message)*)))
    };
}

/// Like [`anyhow::bail!`], but returns a permanent [`AttemptError`].
#[macro_export]
macro_rules! bail_permanent {
    ($($message:tt)*) => {
        return Err($crate::retry::AttemptError::permanent(::anyhow::anyhow!($($message)*)))
    };
}

/// A server's request not to be asked again for some time. As an error's context, it makes
/// [`Backoff::wait_after`](super::Backoff::wait_after) wait that long.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct RetryAfter(pub Duration);

impl RetryAfter {
    /// The header may hold a date, which a wrong clock turns into a wait of years.
    const MAX_DELAY: Duration = Duration::from_secs(3600);

    /// The request that `error` carries, if any.
    pub fn of(error: &anyhow::Error) -> Option<Self> {
        find_cause(error).copied()
    }

    /// How long to wait, which is at most an hour.
    pub fn delay(self) -> Duration {
        self.0.min(Self::MAX_DELAY)
    }
}

impl fmt::Display for RetryAfter {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "Retry-After asks for a wait of {}", units::time(self.0))
    }
}
