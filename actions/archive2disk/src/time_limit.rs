//! The limit that `HTTP_CLIENT_TIMEOUT_MINUTES` puts on each reading of the archive.

use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;

use anyhow::bail;

/// How long a step may take. `None` is no limit.
#[derive(Clone, Copy)]
pub struct TimeLimit(Option<Duration>);

impl TimeLimit {
    /// 0 means no limit.
    pub fn from_minutes(minutes: u32) -> Self {
        let limit = Duration::from_secs(u64::from(minutes) * 60);
        Self((minutes > 0).then_some(limit))
    }

    /// Runs `work` on a thread of its own, and fails once the time is up. A thread cannot be
    /// stopped, so that one goes on until the error ends the process.
    pub fn run<T: Send + 'static>(
        self,
        work: impl FnOnce() -> anyhow::Result<T> + Send + 'static,
    ) -> anyhow::Result<T> {
        let Some(limit) = self.0 else { return work() };
        let (sender, receiver) = channel();
        std::thread::Builder::new().spawn(move || {
            // Nobody is listening if the time is up.
            let _ = sender.send(work());
        })?;
        match receiver.recv_timeout(limit) {
            Ok(result) => result,
            Err(RecvTimeoutError::Timeout) => bail!(
                "the archive took longer than HTTP_CLIENT_TIMEOUT_MINUTES; raise that, or set 0"
            ),
            Err(RecvTimeoutError::Disconnected) => bail!("the unpacking thread crashed"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn work_that_never_ends_is_given_up() {
        let (_silent_sender, receiver) = channel::<()>();
        let wait_for_ever = move || Ok(receiver.recv()?);
        let error = TimeLimit(Some(Duration::ZERO)).run(wait_for_ever).unwrap_err();
        assert!(error.to_string().contains("HTTP_CLIENT_TIMEOUT_MINUTES"));
    }

    #[test]
    fn work_that_ends_in_time_gives_its_result() {
        assert_eq!(TimeLimit::from_minutes(10).run(|| Ok(7)).unwrap(), 7);
    }
}
