//! A time limit, and polling until it is reached.

use std::time::{Duration, Instant};

use super::error::{AttemptError, ErrorClass};
use crate::{log, units};

/// Short enough that a change is noticed within a second.
const POLL_INTERVAL: Duration = Duration::from_millis(250);
/// How often an unchanged reason for waiting is logged again.
const REMINDER_INTERVAL: Duration = Duration::from_secs(60);

/// A time limit that has started to run.
#[derive(Clone, Copy, Debug)]
pub struct Deadline {
    // A start and a length, because an `Instant` cannot be as far away as `Duration::MAX`.
    started: Instant,
    limit: Duration,
}

impl Deadline {
    /// The deadline that is `limit` from now. [`Duration::MAX`] is never reached.
    pub fn after(limit: Duration) -> Self {
        Self { started: Instant::now(), limit }
    }

    /// The deadline for a setting such as `TIMEOUT_SECONDS`, in which zero means no limit.
    pub fn from_timeout(timeout: Duration) -> Self {
        Self::after(if timeout.is_zero() { Duration::MAX } else { timeout })
    }

    /// The time since it was set.
    pub fn elapsed(self) -> Duration {
        self.started.elapsed()
    }

    /// The time until it is reached, or zero after that.
    pub fn remaining(self) -> Duration {
        self.limit.saturating_sub(self.elapsed())
    }

    /// Whether it has been reached.
    pub fn has_passed(self) -> bool {
        self.remaining().is_zero()
    }

    /// Repeats `attempt` until it succeeds or fails permanently, and logs each new reason for
    /// waiting. If the deadline passes first, the error names `TIMEOUT_SECONDS` as the limit.
    pub fn poll<T>(
        self,
        mut attempt: impl FnMut() -> Result<T, AttemptError>,
    ) -> anyhow::Result<T> {
        let mut poller = Poller::new(self);
        loop {
            match attempt() {
                Ok(value) => return Ok(value),
                Err(failure) => poller.wait_after(failure)?,
            }
        }
    }
}

/// What [`Deadline::poll`] remembers between attempts.
struct Poller {
    deadline: Deadline,
    uncertain_failures: u32,
    logged_reason: String,
    logged_at: Instant,
}

impl Poller {
    fn new(deadline: Deadline) -> Self {
        Self {
            deadline,
            uncertain_failures: 0,
            logged_reason: String::new(),
            logged_at: Instant::now(),
        }
    }

    /// Sleeps if there should be another attempt; otherwise gives the error back.
    fn wait_after(&mut self, failure: AttemptError) -> anyhow::Result<()> {
        let Some(pause) = self.pause_after(&failure) else { return Err(failure.error) };
        if self.deadline.has_passed() {
            let spent = units::time(self.deadline.elapsed());
            return Err(failure.error.context(format!("gave up after {spent} (TIMEOUT_SECONDS)")));
        }
        self.log_reason(format!("{:#}", failure.error));
        std::thread::sleep(pause.min(self.deadline.remaining()));
        Ok(())
    }

    /// `None` if `failure` is not retried.
    fn pause_after(&mut self, failure: &AttemptError) -> Option<Duration> {
        if failure.class == ErrorClass::Permanent {
            return None;
        }
        if !failure.is_uncertain() {
            return Some(POLL_INTERVAL);
        }
        self.uncertain_failures += 1;
        if self.uncertain_failures >= AttemptError::MAX_UNCERTAIN {
            return None;
        }
        // There are only a few of these attempts, so they are spread out.
        Some(POLL_INTERVAL * self.uncertain_failures)
    }

    fn log_reason(&mut self, reason: String) {
        if reason != self.logged_reason || self.logged_at.elapsed() > REMINDER_INTERVAL {
            log::info(format_args!("waiting: {reason}"));
            self.logged_reason = reason;
            self.logged_at = Instant::now();
        }
    }
}

#[cfg(test)]
mod tests {
    use anyhow::anyhow;

    use super::*;

    #[test]
    fn a_timeout_of_zero_is_no_limit() {
        assert!(!Deadline::from_timeout(Duration::ZERO).has_passed());
        assert!(Deadline::after(Duration::ZERO).has_passed());
    }

    #[test]
    fn polling_ends_at_the_deadline_and_keeps_the_cause() {
        let attempt = || Err::<(), _>(AttemptError::transient(anyhow!("booting")));
        let text = format!("{:#}", Deadline::after(Duration::ZERO).poll(attempt).unwrap_err());
        assert!(text.starts_with("gave up after"), "{text}");
        assert!(text.ends_with("(TIMEOUT_SECONDS): booting"), "{text}");
    }

    #[test]
    fn polling_ends_at_a_permanent_error() {
        let attempt = || Err::<(), _>(AttemptError::from(anyhow!("refused")));
        let error = Deadline::after(Duration::MAX).poll(attempt).unwrap_err();
        assert_eq!(format!("{error:#}"), "refused");
    }

    #[test]
    fn uncertain_errors_get_five_attempts_with_growing_pauses() {
        let mut poller = Poller::new(Deadline::after(Duration::MAX));
        let uncertain = AttemptError::uncertain(anyhow!("internal error"));
        let transient = AttemptError::transient(anyhow!("booting"));
        for milliseconds in [250, 500, 750, 1000] {
            assert_eq!(poller.pause_after(&uncertain), Some(Duration::from_millis(milliseconds)));
            assert_eq!(poller.pause_after(&transient), Some(POLL_INTERVAL));
        }
        assert_eq!(poller.pause_after(&uncertain), None);
    }
}
