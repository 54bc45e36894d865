//! Progress of a transfer: a bar on a terminal, a log record at intervals elsewhere.

use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::{Duration, Instant};

use crate::{log, units};

/// How far a transfer has come.
#[derive(Clone, Copy, Debug)]
pub struct Position {
    /// Bytes taken from the source.
    pub read: u64,
    /// The source's size, if it is known.
    pub source_size: Option<u64>,
    /// Bytes put on the target.
    pub written: u64,
    /// What `written` will come to, if it is known.
    pub final_size: Option<u64>,
}

/// Runs `work`, reporting `position` every `interval` until it returns.
pub fn report<T>(
    interval: Duration,
    position: impl Fn() -> Position + Send,
    work: impl FnOnce() -> T,
) -> T {
    let terminal = log::is_terminal();
    let interval = if terminal { Duration::from_millis(100) } else { interval };
    let (running, finished) = channel::<()>();
    let start = Instant::now();
    std::thread::scope(|scope| {
        scope.spawn(move || {
            while finished.recv_timeout(interval) == Err(RecvTimeoutError::Timeout) {
                position().show(start.elapsed(), terminal);
            }
        });
        let _running = running;
        work()
    })
}

impl Position {
    /// Zeros cost nothing to fetch and noise costs nothing to decode, so whichever end is further
    /// behind is the better measure.
    fn fraction(&self) -> Option<f64> {
        [(self.read, self.source_size), (self.written, self.final_size)]
            .into_iter()
            .filter_map(|(done, total)| Some((done as f64 / total?.max(1) as f64).min(1.0)))
            .reduce(f64::min)
    }

    fn time_left(&self, elapsed: Duration) -> Option<Duration> {
        let done = self.fraction()?;
        Duration::try_from_secs_f64(elapsed.as_secs_f64() * (1.0 - done) / done).ok()
    }

    fn describe(&self, elapsed: Duration) -> String {
        let amount = |done, total: Option<u64>| match total {
            Some(total) => format!("{} of {}", units::bytes(done), units::bytes(total)),
            None => units::bytes(done),
        };
        let left = self.time_left(elapsed).map(|left| format!(", {} left", units::time(left)));
        // What writes without having read has no source to tell of.
        let read = match self {
            Self { read: 0, source_size: None, written: 1.., .. } => String::new(),
            _ => format!("read {}, ", amount(self.read, self.source_size)),
        };
        format!(
            "{read}wrote {} at {}{}",
            amount(self.written, self.final_size),
            units::rate(self.written, elapsed),
            left.unwrap_or_default()
        )
    }

    fn show(&self, elapsed: Duration, terminal: bool) {
        let text = self.describe(elapsed);
        if terminal {
            const WIDTH: usize = 20;
            let filled = (self.fraction().unwrap_or(0.0) * WIDTH as f64) as usize;
            log::bar(&format!("[{:<WIDTH$}] {text}", "#".repeat(filled)));
        } else {
            let fields = [
                ("read", units::bytes(self.read).into()),
                ("written", units::bytes(self.written).into()),
                ("compressedSize", self.source_size.map(units::bytes).into()),
                ("rate", units::rate(self.written, elapsed).into()),
                ("secondsLeft", self.time_left(elapsed).map(|left| left.as_secs()).into()),
            ];
            log::record(text, &fields);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn time_left_follows_the_end_that_is_behind() {
        let position = Position {
            read: 3 << 20,
            source_size: Some(4 << 20),
            written: 10 << 20,
            final_size: Some(40 << 20),
        };
        assert_eq!(
            position.describe(Duration::from_secs(2)),
            "read 3.0 MiB of 4.0 MiB, wrote 10.0 MiB of 40.0 MiB at 5.0 MiB/s, 6.0 s left"
        );
    }

    #[test]
    fn no_estimate_without_a_size_or_a_start() {
        let unknown = Position { read: 5, source_size: None, written: 5, final_size: None };
        assert_eq!(unknown.time_left(Duration::from_secs(1)), None);
        let unstarted = Position { read: 0, source_size: Some(9), ..unknown };
        assert_eq!(unstarted.time_left(Duration::from_secs(1)), None);
    }
}
