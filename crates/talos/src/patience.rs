//! Trying again while a node starts, restarts or joins.

use std::time::{Duration, Instant};

use tinplate_action::{log, units};

/// Short enough that a change is noticed within a second.
const PAUSE: Duration = Duration::from_millis(250);
/// How often a [`Setback::Doubtful`] is tried.
const DOUBTS: u32 = 5;
/// How often an unchanged reason for waiting is logged again.
const REMINDER: Duration = Duration::from_secs(60);

/// Why an attempt did not finish the job.
#[derive(Debug)]
pub enum Setback {
    /// It clears by itself.
    Passing(anyhow::Error),
    /// It may clear, but is not waited for long.
    Doubtful(anyhow::Error),
    /// Trying again cannot help.
    Lasting(anyhow::Error),
}

/// Returns [`Setback::Passing`] with a message.
macro_rules! wait {
    ($($message:tt)*) => {
        return Err($crate::patience::Setback::Passing(anyhow::anyhow!($($message)*)))
    };
}

/// Returns [`Setback::Lasting`] with a message.
macro_rules! give_up {
    ($($message:tt)*) => {
        return Err($crate::patience::Setback::Lasting(anyhow::anyhow!($($message)*)))
    };
}

pub(crate) use {give_up, wait};

impl From<anyhow::Error> for Setback {
    fn from(error: anyhow::Error) -> Self {
        Self::Lasting(error)
    }
}

impl Setback {
    fn into_error(self) -> anyhow::Error {
        let (Self::Passing(error) | Self::Doubtful(error) | Self::Lasting(error)) = self;
        error
    }
}

/// The time that an action has left.
#[derive(Clone, Copy, Debug)]
pub struct Patience {
    started: Instant,
    limit: Duration,
}

impl Patience {
    /// A `limit` of zero is for ever.
    pub fn new(limit: Duration) -> Self {
        Self { started: Instant::now(), limit: if limit.is_zero() { Duration::MAX } else { limit } }
    }

    pub fn left(self) -> Duration {
        self.limit.saturating_sub(self.started.elapsed())
    }

    /// Repeats `attempt` until it succeeds, logging each new reason for waiting.
    pub fn until<T>(self, mut attempt: impl FnMut() -> Result<T, Setback>) -> anyhow::Result<T> {
        let (mut doubts, mut said, mut said_at) = (0, String::new(), Instant::now());
        loop {
            let (error, pause) = match attempt() {
                Ok(value) => return Ok(value),
                Err(Setback::Passing(error)) => (error, PAUSE),
                Err(Setback::Doubtful(error)) if doubts + 1 < DOUBTS => {
                    doubts += 1;
                    (error, PAUSE * doubts)
                }
                Err(setback) => return Err(setback.into_error()),
            };
            if self.left().is_zero() {
                let spent = units::time(self.started.elapsed());
                return Err(error.context(format!("gave up after {spent} (TIMEOUT_SECONDS)")));
            }
            let reason = format!("{error:#}");
            if reason != said || said_at.elapsed() > REMINDER {
                log::info(format_args!("waiting: {reason}"));
                (said, said_at) = (reason, Instant::now());
            }
            std::thread::sleep(pause.min(self.left()));
        }
    }
}
