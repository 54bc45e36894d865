//! Released names that have been replaced. Each forwards to its replacement.
#![allow(missing_docs, non_upper_case_globals)]

use crate::retry::{AttemptError, Backoff, ErrorClass, Policy};

#[deprecated(note = "use `retry::ErrorClass`")]
pub type Fault = ErrorClass;

impl ErrorClass {
    #[deprecated(note = "use `ErrorClass::Transient`")]
    pub const Passing: Self = Self::Transient;
    #[deprecated(note = "use `ErrorClass::NotFound`")]
    pub const Absent: Self = Self::NotFound;
    #[deprecated(note = "use `ErrorClass::Permanent`")]
    pub const Lasting: Self = Self::Permanent;
}

impl Policy {
    #[deprecated(note = "use `Policy::retry`")]
    pub fn repeat<T>(
        self,
        mut attempt: impl FnMut() -> Result<T, (ErrorClass, anyhow::Error)>,
    ) -> anyhow::Result<T> {
        self.retry(|| attempt().map_err(|(class, error)| AttemptError::new(class, error)))
    }
}

impl Backoff {
    #[deprecated(note = "use `Backoff::wait_after`")]
    pub fn wait(&mut self, class: ErrorClass, error: anyhow::Error) -> anyhow::Result<()> {
        self.wait_after(AttemptError::new(class, error))
    }
}
