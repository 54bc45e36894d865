//! Trying again after an error.
//!
//! An attempt fails with an [`AttemptError`], whose [`ErrorClass`] says whether another attempt
//! can help. There are two schedules for the next one:
//!
//! - [`Policy::retry`] is for work that should succeed at once, such as a download. It backs off
//!   exponentially, and logs each failure as a warning.
//! - [`Deadline::poll`] is for waiting, such as for a node to boot. Failures are expected, so it
//!   asks at short intervals and logs only when the reason changes.

mod backoff;
mod deadline;
mod error;

use std::time::Duration;

pub use self::backoff::{Backoff, Policy};
pub use self::deadline::Deadline;
pub use self::error::{AttemptError, ErrorClass, RetryAfter};
#[allow(deprecated)]
pub use crate::deprecated::Fault;
use crate::settings::Lenient;
pub use crate::{bail_permanent, bail_transient};

/// The retry settings of every network action.
#[derive(clap::Args, Clone, Debug)]
pub struct RetrySettings {
    /// By default only transient errors are retried. With true, a 404 or a missing device is
    /// retried too; with false, nothing is
    #[arg(long, env)]
    retry_enabled: Option<bool>,
    /// How long to keep retrying without progress; 0 means no limit
    #[arg(long, env, default_value = "10")]
    retry_duration_minutes: Lenient,
}

impl RetrySettings {
    /// The policy that these settings ask for.
    pub fn policy(&self) -> Policy {
        let minutes = self.retry_duration_minutes.at_least(0, "RETRY_DURATION_MINUTES", 10);
        Policy {
            retries: match self.retry_enabled {
                Some(false) => None,
                None => Some(ErrorClass::Transient),
                Some(true) => Some(ErrorClass::NotFound),
            },
            budget: (minutes > 0).then(|| Duration::from_secs(minutes.saturating_mul(60))),
            first_delay: Duration::from_millis(250),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_retried(enabled: Option<bool>, class: ErrorClass) -> bool {
        let settings =
            RetrySettings { retry_enabled: enabled, retry_duration_minutes: "1".to_owned().into() };
        let policy = Policy { first_delay: Duration::ZERO, ..settings.policy() };
        policy.backoff().wait_after(AttemptError::new(class, anyhow::anyhow!("no"))).is_ok()
    }

    #[test]
    fn retry_enabled_has_three_meanings() {
        let classes = [ErrorClass::Transient, ErrorClass::NotFound, ErrorClass::Permanent];
        assert_eq!(classes.map(|class| is_retried(None, class)), [true, false, false]);
        assert_eq!(classes.map(|class| is_retried(Some(true), class)), [true, true, false]);
        assert_eq!(classes.map(|class| is_retried(Some(false), class)), [false, false, false]);
    }
}
