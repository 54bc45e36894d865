//! Retrying with exponential backoff.

use std::time::Duration;

use super::deadline::Deadline;
use super::error::{AttemptError, ErrorClass, RetryAfter};
use crate::{log, units};

/// How often the delay doubles before it stays as it is.
const MAX_DOUBLINGS: u32 = 6;

/// Which errors are retried, how soon and for how long.
#[derive(Clone, Copy, Debug)]
pub struct Policy {
    /// Errors of this class, and of the classes before it, are retried. `None` retries nothing.
    pub retries: Option<ErrorClass>,
    /// How long a run of failures may last. `None` is no limit.
    pub budget: Option<Duration>,
    /// The first retry is immediate and the second waits this long. Later waits double six times.
    pub first_delay: Duration,
}

impl Policy {
    /// Repeats `attempt` until it succeeds, fails with an error that this policy does not retry,
    /// or has used up the budget.
    pub fn retry<T>(
        self,
        mut attempt: impl FnMut() -> Result<T, AttemptError>,
    ) -> anyhow::Result<T> {
        let mut backoff = self.backoff();
        loop {
            match attempt() {
                Ok(value) => return Ok(value),
                Err(failure) => backoff.wait_after(failure)?,
            }
        }
    }

    /// A run with no failures yet, for a caller that has a loop of its own.
    pub fn backoff(self) -> Backoff {
        Backoff { policy: self, deadline: None, failures: 0, uncertain_failures: 0 }
    }

    fn allows_retry_of(self, class: ErrorClass) -> bool {
        class != ErrorClass::Permanent && self.retries.is_some_and(|worst| class <= worst)
    }
}

/// A run of failures under a [`Policy`].
#[derive(Debug)]
pub struct Backoff {
    policy: Policy,
    /// The end of the policy's budget, which starts to run at the first failure.
    deadline: Option<Deadline>,
    failures: u32,
    uncertain_failures: u32,
}

impl Backoff {
    /// Forgets earlier failures, because the work has made progress.
    pub fn reset(&mut self) {
        *self = self.policy.backoff();
    }

    /// How many failures in a row have been retried.
    pub fn failures(&self) -> u32 {
        self.failures
    }

    /// Logs `failure` and sleeps if the caller should try again; otherwise gives its error back.
    /// The sleep is as long as a [`RetryAfter`] in the error asks, but ends with the policy's budget.
    pub fn wait_after(&mut self, failure: AttemptError) -> anyhow::Result<()> {
        self.uncertain_failures += u32::from(failure.is_uncertain());
        let error = failure.error;
        if !self.policy.allows_retry_of(failure.class)
            || self.uncertain_failures >= AttemptError::MAX_UNCERTAIN
        {
            return Err(error);
        }

        let budget = self.policy.budget.unwrap_or(Duration::MAX);
        let deadline = *self.deadline.get_or_insert_with(|| Deadline::after(budget));
        let remaining = deadline.remaining();
        if remaining.is_zero() {
            let attempts = self.failures + 1;
            let spent = units::time(deadline.elapsed());
            return Err(error.context(format!("gave up after {attempts} attempts in {spent}")));
        }

        // Jitter keeps a rack of machines from returning to a struggling server in step. It never
        // shortens the wait that the server asked for.
        let own_delay = jitter(self.exponential_delay(), 0.75, 1.25);
        let requested = RetryAfter::of(&error).map_or(Duration::ZERO, RetryAfter::delay);
        let delay = own_delay.max(jitter(requested, 1.0, 1.1)).min(remaining);
        self.failures += 1;

        let remark = if requested > remaining { ", when the time for retries ends" } else { "" };
        log::warn(format_args!("retrying in {}{remark}: {error:#}", units::time(delay)));
        std::thread::sleep(delay);
        Ok(())
    }

    fn exponential_delay(&self) -> Duration {
        if self.failures == 0 {
            return Duration::ZERO;
        }
        let doublings = (self.failures - 1).min(MAX_DOUBLINGS);
        self.policy.first_delay * (1 << doublings)
    }
}

/// `delay` times a random factor between `least` and `most`.
fn jitter(delay: Duration, least: f64, most: f64) -> Duration {
    delay.mul_f64(least + fastrand::f64() * (most - least))
}

#[cfg(test)]
mod tests {
    use anyhow::anyhow;

    use super::*;

    const WITHOUT_DELAY: Policy =
        Policy { retries: Some(ErrorClass::Transient), budget: None, first_delay: Duration::ZERO };

    #[test]
    fn an_attempt_is_repeated_until_its_error_is_not_retried() {
        use ErrorClass::{NotFound, Transient};
        let mut classes = [Transient, Transient, NotFound, Transient].into_iter();
        let mut attempt = || match classes.next() {
            Some(class) => Err(AttemptError::new(class, anyhow!("{class:?}"))),
            None => Ok(7),
        };
        assert_eq!(WITHOUT_DELAY.retry(&mut attempt).unwrap_err().to_string(), "NotFound");
        assert_eq!(WITHOUT_DELAY.retry(&mut attempt).unwrap(), 7);
    }

    #[test]
    fn uncertain_errors_get_five_attempts() {
        let mut attempts = 0;
        let result = WITHOUT_DELAY.retry(|| {
            attempts += 1;
            Err::<(), _>(AttemptError::uncertain(anyhow!("internal error")))
        });
        assert!(result.is_err());
        assert_eq!(attempts, 5);
    }

    #[test]
    fn a_spent_budget_keeps_the_cause() {
        let policy = Policy { budget: Some(Duration::ZERO), ..WITHOUT_DELAY };
        let failure = AttemptError::transient(anyhow!("reset"));
        let text = format!("{:#}", policy.backoff().wait_after(failure).unwrap_err());
        assert!(text.starts_with("gave up") && text.ends_with(": reset"), "{text}");
    }

    #[test]
    fn the_first_retry_is_immediate_and_the_delay_doubles_six_times() {
        let policy = Policy { first_delay: Duration::from_secs(1), ..WITHOUT_DELAY };
        let seconds_after =
            |failures| Backoff { failures, ..policy.backoff() }.exponential_delay().as_secs();
        let delays: Vec<u64> = (0..10).map(seconds_after).collect();
        assert_eq!(delays, [0, 1, 2, 4, 8, 16, 32, 64, 64, 64]);
    }
}
