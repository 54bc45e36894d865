//! Released names that have been replaced. Each forwards to its replacement.
#![allow(deprecated, missing_docs, non_upper_case_globals)]

use std::fmt;
use std::str::FromStr;

use crate::MacAddress;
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

/// A MAC address as its bytes.
#[deprecated(note = "use MacAddress")]
#[derive(Clone, Debug, PartialEq)]
pub struct Mac(pub Vec<u8>);

impl From<MacAddress> for Mac {
    fn from(address: MacAddress) -> Self {
        Self(address.as_bytes().to_vec())
    }
}

impl FromStr for Mac {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        text.parse::<MacAddress>().map(Self::from)
    }
}

impl fmt::Display for Mac {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let pairs: Vec<_> = self.0.iter().map(|byte| format!("{byte:02x}")).collect();
        f.write_str(&pairs.join(":"))
    }
}
