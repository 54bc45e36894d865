//! Gathers the image into large aligned writes and runs of zeros, for the writing thread.

use std::io::{self, Read};
use std::ops::Range;
use std::sync::mpsc::{Receiver, Sender, SyncSender, channel, sync_channel};

use anyhow::anyhow;
use tinplate_codec::is_zero;
use tinplate_disk::AlignedBuffer;
use tinplate_disk::table::HEAD_LEN;

use crate::capacity::ensure_fits;
use crate::meter::Meter;

const BUFFER_LEN: usize = 2 << 20;
const BUFFER_COUNT: usize = 8;
/// The buffers limit the requests with data, and this limits the others.
const MAX_QUEUED_REQUESTS: usize = 256;
/// Bytes are decoded and tested for zeros in steps that stay in the processor's cache. A shorter
/// run of zeros is cheaper to write than to interrupt a write for.
const STEP_LEN: usize = 256 << 10;
/// A run of zeros is sent once it is this long, so that the disk need not wait for its end.
const MAX_PENDING_ZEROS: u64 = 256 << 20;

/// What the writing thread is to do.
pub enum WriteRequest {
    /// Write the first bytes of `buffer` to `range`, then hand the buffer back.
    Data { range: Range<u64>, buffer: AlignedBuffer },
    /// Make the range zeros.
    Zeros(Range<u64>),
    /// Note that the image is at least this long.
    MinLength(u64),
}

/// The writing thread's end of a [`Sink`].
pub struct WriteQueue {
    pub requests: Receiver<WriteRequest>,
    pub used_buffers: Sender<AlignedBuffer>,
}

/// Takes each byte of the image once, in any order.
pub struct Sink {
    requests: SyncSender<WriteRequest>,
    free_buffers: Receiver<AlignedBuffer>,
    /// The buffer that is being filled.
    buffer: Option<AlignedBuffer>,
    /// The part of the image that `buffer` holds.
    pending_data: Range<u64>,
    /// A run of zeros that has not been sent, because it may still grow.
    pending_zeros: Range<u64>,
    capacity: Option<u64>,
    meter: Meter,
}

impl Sink {
    /// A sink for a disk of `capacity` bytes, and the queue that it fills.
    pub fn new(capacity: Option<u64>, meter: &Meter) -> io::Result<(Self, WriteQueue)> {
        let (request_sender, request_receiver) = sync_channel(MAX_QUEUED_REQUESTS);
        let (used_buffers, free_buffers) = channel();
        for _ in 0..BUFFER_COUNT {
            // This cannot fail, since the receiver is still here.
            let _ = used_buffers.send(AlignedBuffer::new(BUFFER_LEN)?);
        }
        let sink = Self {
            requests: request_sender,
            free_buffers,
            buffer: None,
            pending_data: 0..0,
            pending_zeros: 0..0,
            capacity,
            meter: meter.clone(),
        };
        Ok((sink, WriteQueue { requests: request_receiver, used_buffers }))
    }

    /// Notes that the image is at least `len` bytes long, and fails if that cannot fit.
    pub fn announce_min_len(&self, len: u64) -> anyhow::Result<()> {
        ensure_fits(len, self.capacity)?;
        self.send(WriteRequest::MinLength(len))?;
        let mut counters = self.meter.counters();
        counters.image_size = counters.image_size.max(len);
        Ok(())
    }

    /// Puts all of `source` at `offset`, and returns its length.
    pub fn copy(&mut self, offset: u64, mut source: impl Read) -> anyhow::Result<u64> {
        let mut position = offset;
        loop {
            let step = self.room_at(position)?;
            let len = read_until_full(&mut source, step)?;
            let is_last_step = len < step.len();
            let is_all_zeros = len == STEP_LEN && is_zero(step);

            let end = position + len as u64;
            ensure_fits(end, self.capacity)?;
            if is_all_zeros {
                self.zero(position..end)?;
            } else {
                self.pending_data.end = end;
            }
            if is_last_step {
                return Ok(end - offset);
            }
            position = end;
        }
    }

    /// The part of a buffer that takes the step of the image at `position`.
    fn room_at(&mut self, position: u64) -> anyhow::Result<&mut [u8]> {
        // A buffer holds one unbroken range.
        if self.pending_data.end != position || self.pending_len() == BUFFER_LEN {
            self.send_data()?;
            self.pending_data = position..position;
        }
        let buffer = match self.buffer.take() {
            Some(buffer) => buffer,
            None => {
                let received = self.meter.time_disk_wait(|| self.free_buffers.recv());
                received.map_err(|_| writer_stopped())?
            }
        };
        let filled = self.pending_len();
        let step_end = BUFFER_LEN.min(filled + STEP_LEN);
        Ok(&mut self.buffer.insert(buffer)[filled..step_end])
    }

    fn pending_len(&self) -> usize {
        (self.pending_data.end - self.pending_data.start) as usize
    }

    /// Makes `range` zeros.
    pub fn zero(&mut self, range: Range<u64>) -> anyhow::Result<()> {
        if self.pending_zeros.end != range.start {
            self.flush()?;
            self.pending_zeros.start = range.start;
        }
        self.pending_zeros.end = range.end;

        let run = &self.pending_zeros;
        let is_long = run.end - run.start >= MAX_PENDING_ZEROS;
        // The inspection of the image's start should not have to wait for the end of a long run.
        let head_end = HEAD_LEN as u64;
        let completes_head = run.start < head_end && head_end < run.end;
        if completes_head || is_long {
            self.flush()?;
        }
        Ok(())
    }

    /// Sends all that is pending. Data goes first, since the writer inspects the image's start as
    /// soon as it gets a request for anything beyond it.
    pub fn flush(&mut self) -> anyhow::Result<()> {
        self.send_data()?;
        self.send_zeros()
    }

    fn send_data(&mut self) -> anyhow::Result<()> {
        if self.pending_data.is_empty() {
            return Ok(());
        }
        // A run of zeros that this data follows has ended, and the disk can start on it.
        if !self.pending_zeros.is_empty() && self.pending_zeros.end == self.pending_data.start {
            self.send_zeros()?;
        }
        let Some(buffer) = self.buffer.take() else { return Ok(()) };
        let range = std::mem::take(&mut self.pending_data);
        self.send(WriteRequest::Data { range, buffer })
    }

    fn send_zeros(&mut self) -> anyhow::Result<()> {
        let range = std::mem::take(&mut self.pending_zeros);
        if range.is_empty() {
            return Ok(());
        }
        self.send(WriteRequest::Zeros(range))
    }

    fn send(&self, request: WriteRequest) -> anyhow::Result<()> {
        let sent = self.meter.time_disk_wait(|| self.requests.send(request));
        sent.map_err(|_| writer_stopped())
    }
}

/// Stands in for the writer's own error, which is collected when its thread is joined.
fn writer_stopped() -> anyhow::Error {
    anyhow!("the writer has stopped")
}

/// Fills `buffer`, or as much of it as `source` has left, and returns how much.
fn read_until_full(source: &mut impl Read, buffer: &mut [u8]) -> io::Result<usize> {
    let mut filled = 0;
    while filled < buffer.len() {
        match source.read(&mut buffer[filled..])? {
            0 => break,
            count => filled += count,
        }
    }
    Ok(filled)
}
