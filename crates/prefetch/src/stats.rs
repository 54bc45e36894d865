//! How far the download has come, for progress reports from another thread.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

/// The counters of one or more successive downloads.
#[derive(Clone, Copy, Debug, Default)]
pub struct Stats {
    /// The bytes that the reader has been given of the latest download.
    pub bytes_read: u64,
    /// The length of the latest download, if it is known.
    pub source_size: Option<u64>,
    /// The bytes that the reader has been given of all downloads together.
    pub total_bytes_read: u64,
    /// How long the reader has waited for data.
    pub waited: Duration,
    /// How long the hashing thread has been busy.
    pub hashing: Duration,
}

/// [`Stats`] that several threads update and read. Clones share the counters.
#[derive(Clone, Default)]
pub struct SharedStats(Arc<Mutex<Stats>>);

impl SharedStats {
    /// The counters at this moment.
    pub fn get(&self) -> Stats {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Changes the counters under their lock.
    pub fn update(&self, change: impl FnOnce(&mut Stats)) {
        change(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner));
    }
}
