//! The two places where the timing of threads changes what the disk is asked to do.

use std::sync::mpsc::{Receiver, TryRecvError};

use tinplate_codec::Lookahead;
use tinplate_prefetch::Prefetcher;

use crate::sink::WriteRequest;

/// The crash tests put seeded choices in both places, so that a failure can be replayed.
pub trait Timing: Sync {
    /// Takes the writer's next request. [`TryRecvError::Empty`] gives the disk an idle moment.
    fn poll_queue(&self, requests: &Receiver<WriteRequest>) -> Result<WriteRequest, TryRecvError>;

    /// The download as the decoders read it. The size of its pieces decides how far they get
    /// before they notice a failure.
    fn read_download<'a>(&self, download: &'a mut Prefetcher) -> Lookahead<'a>;
}

/// Takes requests and bytes as they arrive.
pub struct RealTiming;

impl Timing for RealTiming {
    fn poll_queue(&self, requests: &Receiver<WriteRequest>) -> Result<WriteRequest, TryRecvError> {
        requests.try_recv()
    }

    fn read_download<'a>(&self, download: &'a mut Prefetcher) -> Lookahead<'a> {
        Lookahead::new(download)
    }
}
