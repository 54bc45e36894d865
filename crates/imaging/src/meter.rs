//! What has been moved so far, and which stage the others waited for.

use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use tinplate_action::progress::Position;
use tinplate_action::{log, units};

/// The counts of one install.
#[derive(Clone, Default)]
pub struct Counts {
    /// Bytes taken from the source in this pass over it, and in all passes.
    pub read: u64,
    pub read_in_all: u64,
    pub source_size: Option<u64>,
    pub source_is_file: bool,
    /// Bytes put on the disk, and how many of them were zeroed by request.
    pub written: u64,
    pub zeroed: u64,
    /// Those of them that still wait for an idle moment of the disk.
    pub zeros_owed: u64,
    /// The largest size that any header has given for the image.
    pub image_size: u64,
    /// The formats that were found, outermost first.
    pub formats: Vec<&'static str>,
    pub checksum_verified: bool,
    /// How long the decoding thread waited for each of its neighbours.
    pub waited_for_intake: Duration,
    pub waited_for_disk: Duration,
    /// How long the hashing thread was busy.
    pub hashing: Duration,
}

/// [`Counts`] that every stage can add to.
#[derive(Clone)]
pub struct Meter {
    counts: Arc<Mutex<Counts>>,
    started: Instant,
}

impl Meter {
    pub fn start() -> Self {
        Self { counts: Arc::default(), started: Instant::now() }
    }

    pub fn counts(&self) -> MutexGuard<'_, Counts> {
        self.counts.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Runs `work` and adds its time to one of the counts.
    pub fn time<T>(&self, count: fn(&mut Counts) -> &mut Duration, work: impl FnOnce() -> T) -> T {
        let started = Instant::now();
        let result = work();
        *count(&mut self.counts()) += started.elapsed();
        result
    }

    pub fn position(&self) -> Position {
        let Counts { read, source_size, written, zeros_owed, image_size, .. } = *self.counts();
        let final_size = Some(image_size).filter(|size| *size > 0 && *size >= written);
        Position { read, source_size, written: written.saturating_sub(zeros_owed), final_size }
    }

    pub fn log_totals(&self, disk: &Path) {
        let (counts, elapsed) = (self.counts().clone(), self.started.elapsed());
        let (format, pace) = (counts.formats.join(" > "), counts.pace(elapsed));
        let message = format!(
            "wrote {} to {} in {} ({}, {} as zeros) from {} of {format}{}; the {pace} set the pace",
            units::bytes(counts.written),
            disk.display(),
            units::time(elapsed),
            units::rate(counts.written, elapsed),
            units::bytes(counts.zeroed),
            units::bytes(counts.read_in_all),
            if counts.checksum_verified { ", checksum verified" } else { "" },
        );
        let fields = [
            ("bytesRead", counts.read_in_all.into()),
            ("bytesWritten", counts.written.into()),
            ("bytesZeroed", counts.zeroed.into()),
            ("seconds", (elapsed.as_millis() as f64 / 1000.0).into()),
            ("pace", pace.into()),
        ];
        log::record(message, &fields);
    }
}

impl Counts {
    /// The decoding thread is always waiting for input, waiting for the disk, or working.
    fn pace(&self, elapsed: Duration) -> &'static str {
        let decoding = elapsed.saturating_sub(self.waited_for_intake + self.waited_for_disk);
        if self.waited_for_disk >= decoding.max(self.waited_for_intake) {
            "disk"
        } else if decoding >= self.waited_for_intake {
            "decoder"
        } else if self.hashing > elapsed * 3 / 4 {
            "checksum"
        } else if self.source_is_file {
            "source file"
        } else {
            "network"
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_longest_wait_sets_the_pace() {
        let pace = |seconds: [u64; 3]| {
            let [waited_for_intake, waited_for_disk, hashing] = seconds.map(Duration::from_secs);
            Counts { waited_for_intake, waited_for_disk, hashing, ..Counts::default() }
                .pace(Duration::from_secs(10))
        };
        let paces = [[6, 1, 1], [1, 6, 1], [2, 2, 1], [6, 1, 9]].map(pace);
        assert_eq!(paces, ["network", "disk", "decoder", "checksum"]);
    }
}
