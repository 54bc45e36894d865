//! How much has been read and written so far, and which stage the others waited for.

use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use tinplate_action::progress::Position;
use tinplate_action::{log, units};
use tinplate_prefetch::SharedStats;

/// The counters of the stages after the download.
#[derive(Clone, Default)]
pub struct Counters {
    /// The bytes of the image that the writer has taken, as data or as zeros.
    pub written: u64,
    /// Those of `written` that came as a request to zero a range.
    pub zeroed: u64,
    /// Those of `zeroed` that still wait for an idle moment of the disk.
    pub deferred_zeros: u64,
    /// The largest size that any header has given for the image, or 0.
    pub image_size: u64,
    /// The formats that were found, outermost first.
    pub formats: Vec<&'static str>,
    pub source_is_file: bool,
    pub checksum_verified: bool,
    /// How long the decoding thread has waited for the writer.
    pub waited_for_disk: Duration,
}

/// The measurements of one install. Clones share them, so that every thread can add its own.
#[derive(Clone)]
pub struct Meter {
    counters: Arc<Mutex<Counters>>,
    download: SharedStats,
    started: Instant,
}

impl Meter {
    pub fn start() -> Self {
        Self { counters: Arc::default(), download: SharedStats::default(), started: Instant::now() }
    }

    pub fn counters(&self) -> MutexGuard<'_, Counters> {
        self.counters.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn download_stats(&self) -> &SharedStats {
        &self.download
    }

    /// Forgets what has been written, because the image is written again from its start.
    pub fn reset_written(&self) {
        let mut counters = self.counters();
        counters.written = 0;
        counters.zeroed = 0;
        counters.deferred_zeros = 0;
        counters.image_size = 0;
    }

    /// Runs `work`, and counts its time as spent waiting for the disk.
    pub fn time_disk_wait<T>(&self, work: impl FnOnce() -> T) -> T {
        let started = Instant::now();
        let result = work();
        self.counters().waited_for_disk += started.elapsed();
        result
    }

    /// Runs `work`, and counts its time as spent waiting for the source.
    pub fn time_source_wait<T>(&self, work: impl FnOnce() -> T) -> T {
        let started = Instant::now();
        let result = work();
        self.download.update(|stats| stats.waited += started.elapsed());
        result
    }

    /// What a progress line reports.
    pub fn position(&self) -> Position {
        let download = self.download.get();
        let counters = self.counters();
        // A header may give only a lower bound, which is of no use once it has been passed.
        let is_size_known = counters.image_size > 0 && counters.image_size >= counters.written;
        Position {
            read: download.bytes_read,
            source_size: download.source_size,
            written: counters.written.saturating_sub(counters.deferred_zeros),
            final_size: is_size_known.then_some(counters.image_size),
        }
    }

    /// Logs the line that ends a successful install.
    pub fn log_totals(&self, disk: &Path) {
        let download = self.download.get();
        let counters = self.counters().clone();
        let elapsed = self.started.elapsed();
        let timings = Timings {
            elapsed,
            waited_for_source: download.waited,
            waited_for_disk: counters.waited_for_disk,
            hashing: download.hashing,
        };
        let bottleneck = timings.bottleneck(counters.source_is_file);
        let message = format!(
            "wrote {} to {} in {} ({}, {} as zeros) from {} of {}{}; the {bottleneck} set the pace",
            units::bytes(counters.written),
            disk.display(),
            units::time(elapsed),
            units::rate(counters.written, elapsed),
            units::bytes(counters.zeroed),
            units::bytes(download.total_bytes_read),
            counters.formats.join(" > "),
            if counters.checksum_verified { ", checksum verified" } else { "" },
        );
        let fields = [
            ("bytesRead", download.total_bytes_read.into()),
            ("bytesWritten", counters.written.into()),
            ("bytesZeroed", counters.zeroed.into()),
            ("seconds", (elapsed.as_millis() as f64 / 1000.0).into()),
            ("pace", bottleneck.into()),
        ];
        log::record(message, &fields);
    }
}

/// Where the time of an install went.
struct Timings {
    elapsed: Duration,
    waited_for_source: Duration,
    waited_for_disk: Duration,
    hashing: Duration,
}

impl Timings {
    /// The slowest stage, as the log names it.
    fn bottleneck(&self, source_is_file: bool) -> &'static str {
        // The decoding thread is always waiting for input, waiting for the disk, or working.
        let decoding = self.elapsed.saturating_sub(self.waited_for_source + self.waited_for_disk);
        if self.waited_for_disk >= decoding.max(self.waited_for_source) {
            "disk"
        } else if decoding >= self.waited_for_source {
            "decoder"
        } else if self.hashing > self.elapsed * 3 / 4 {
            // The input passes through the hashing thread, which was hardly ever idle.
            "checksum"
        } else if source_is_file {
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
    fn the_stage_that_takes_longest_is_the_bottleneck() {
        for (source, disk, hashing, expected) in
            [(6, 1, 1, "network"), (1, 6, 1, "disk"), (2, 2, 1, "decoder"), (6, 1, 9, "checksum")]
        {
            let timings = Timings {
                elapsed: Duration::from_secs(10),
                waited_for_source: Duration::from_secs(source),
                waited_for_disk: Duration::from_secs(disk),
                hashing: Duration::from_secs(hashing),
            };
            assert_eq!(timings.bottleneck(false), expected);
        }
    }
}
