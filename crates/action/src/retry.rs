//! Which faults are tried again, how soon and for how long.

use std::fmt;
use std::time::{Duration, Instant};

use crate::settings::Lenient;
use crate::{log, units};

/// The retry settings of every network action.
#[derive(clap::Args, Clone, Debug)]
pub struct RetrySettings {
    /// Unset retries passing faults only; true also waits out a 404 or a missing device; false
    /// never retries
    #[arg(long, env)]
    retry_enabled: Option<bool>,
    /// How long to keep retrying without progress; 0 is for ever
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
                None => Some(Fault::Passing),
                Some(true) => Some(Fault::Absent),
            },
            budget: (minutes > 0).then(|| Duration::from_secs(minutes.saturating_mul(60))),
            first_delay: Duration::from_millis(250),
        }
    }
}

/// How likely a fault is to clear by itself, most likely first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    /// A dropped connection, a stall, an overloaded server.
    Passing,
    /// Something that is not there, or not there yet.
    Absent,
    /// Trying again cannot help.
    Lasting,
}

/// A server's request not to be asked again for some time. As an error's context, it makes
/// [`Backoff::wait`] wait that long.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct RetryAfter(pub Duration);

impl RetryAfter {
    /// The request that `error` carries, if any.
    pub fn of(error: &anyhow::Error) -> Option<Self> {
        error.downcast_ref().copied()
    }

    /// How long to wait. It is at most an hour, since a wrong clock can make it years.
    pub fn delay(self) -> Duration {
        self.0.min(Duration::from_secs(3600))
    }
}

impl fmt::Display for RetryAfter {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "Retry-After asks for a wait of {}", units::time(self.0))
    }
}

/// When to try again.
#[derive(Clone, Copy, Debug)]
pub struct Policy {
    /// The worst kind of fault that is retried, if any is.
    pub retries: Option<Fault>,
    /// How long a run of failures may last. `None` is for ever.
    pub budget: Option<Duration>,
    /// The first retry is immediate and the second waits this long. Later waits double six times.
    pub first_delay: Duration,
}

/// A run of failures under a [`Policy`].
#[derive(Debug)]
pub struct Backoff {
    policy: Policy,
    failing_since: Option<Instant>,
    failures: u32,
}

impl Policy {
    /// A run with no failures yet.
    pub fn backoff(self) -> Backoff {
        Backoff { policy: self, failing_since: None, failures: 0 }
    }

    /// Repeats `attempt` until it succeeds, or fails in a way that is not waited out.
    pub fn repeat<T>(
        self,
        mut attempt: impl FnMut() -> Result<T, (Fault, anyhow::Error)>,
    ) -> anyhow::Result<T> {
        let mut backoff = self.backoff();
        loop {
            match attempt() {
                Ok(value) => return Ok(value),
                Err((fault, error)) => backoff.wait(fault, error)?,
            }
        }
    }
}

impl Backoff {
    /// Forgets earlier failures, because the work has moved on.
    pub fn reset(&mut self) {
        *self = self.policy.backoff();
    }

    /// How many failures in a row have been waited out.
    pub fn failures(&self) -> u32 {
        self.failures
    }

    /// Logs `error` and sleeps if the caller should try again; otherwise gives the error back.
    /// The sleep is as long as a [`RetryAfter`] in `error` asks, but ends with the policy's budget.
    pub fn wait(&mut self, fault: Fault, error: anyhow::Error) -> anyhow::Result<()> {
        if fault == Fault::Lasting || self.policy.retries.is_none_or(|worst| fault > worst) {
            return Err(error);
        }
        let spent = self.failing_since.get_or_insert_with(Instant::now).elapsed();
        let left = self.policy.budget.map_or(Duration::MAX, |all| all.saturating_sub(spent));
        if left.is_zero() {
            let attempts = self.failures + 1;
            let spent = units::time(spent);
            return Err(error.context(format!("gave up after {attempts} attempts in {spent}")));
        }
        // Jitter keeps a rack of machines from returning to a struggling server in step.
        let factor = f64::from((1 << self.failures.min(7)) / 2) * (0.75 + fastrand::f64() / 2.0);
        let asked = RetryAfter::of(&error).map_or(Duration::ZERO, RetryAfter::delay);
        let asked_with_jitter = asked.mul_f64(1.0 + fastrand::f64() / 10.0);
        let delay = self.policy.first_delay.mul_f64(factor).max(asked_with_jitter).min(left);
        self.failures += 1;
        let early = if asked > left { ", when the time for retries ends" } else { "" };
        log::warn(format_args!("retrying in {}{early}: {error:#}", units::time(delay)));
        std::thread::sleep(delay);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn retried(enabled: Option<bool>, fault: Fault) -> bool {
        let settings =
            RetrySettings { retry_enabled: enabled, retry_duration_minutes: "1".to_owned().into() };
        let policy = Policy { first_delay: Duration::ZERO, ..settings.policy() };
        policy.backoff().wait(fault, anyhow::anyhow!("no")).is_ok()
    }

    #[test]
    fn retry_enabled_has_three_meanings() {
        let faults = [Fault::Passing, Fault::Absent, Fault::Lasting];
        assert_eq!(faults.map(|fault| retried(None, fault)), [true, false, false]);
        assert_eq!(faults.map(|fault| retried(Some(true), fault)), [true, true, false]);
        assert_eq!(faults.map(|fault| retried(Some(false), fault)), [false, false, false]);
    }

    #[test]
    fn an_attempt_is_repeated_until_its_fault_is_not_retried() {
        let policy =
            Policy { retries: Some(Fault::Passing), budget: None, first_delay: Duration::ZERO };
        let mut faults =
            [Fault::Passing, Fault::Passing, Fault::Absent, Fault::Passing].into_iter();
        let mut attempt = || faults.next().map_or(Ok(7), |it| Err((it, anyhow::anyhow!("{it:?}"))));
        assert_eq!(policy.repeat(&mut attempt).unwrap_err().to_string(), "Absent");
        assert_eq!(policy.repeat(&mut attempt).unwrap(), 7);
    }

    #[test]
    fn a_spent_budget_keeps_the_cause() {
        let budget = Some(Duration::ZERO);
        let policy = Policy { retries: Some(Fault::Passing), budget, first_delay: Duration::ZERO };
        let error = policy.backoff().wait(Fault::Passing, anyhow::anyhow!("reset")).unwrap_err();
        let text = format!("{error:#}");
        assert!(text.starts_with("gave up") && text.ends_with(": reset"), "{text}");
    }
}
