//! Downloads and hashes a stream ahead of its reader, each on a thread of its own.
//!
//! ```text
//! download ─▶ hash ─▶ reader
//!     ▲                 │
//!     └─ empty buffers ─┘
//! ```
//!
//! A fixed pool of buffers goes round, so a slow reader slows the download and memory stays bounded.

mod hashing_reader;
mod prefetcher;
mod stats;

pub use hashing_reader::HashingReader;
pub use prefetcher::{Completed, Prefetcher};
pub use stats::{SharedStats, Stats};
