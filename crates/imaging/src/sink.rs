//! Gathers the image into large aligned writes and runs of zeros, for the writing thread.

use std::io::{self, Read};
use std::ops::Range;
use std::sync::mpsc::{Receiver, Sender, SyncSender, channel, sync_channel};

use anyhow::{anyhow, ensure};
use tinplate_action::units;
use tinplate_codec::is_zero;
use tinplate_disk::AlignedBuffer;
use tinplate_disk::table::HEAD_LEN;

use crate::meter::Meter;

const BUFFER_LEN: usize = 2 << 20;
const BUFFERS: usize = 8;
/// Bytes are decoded and tested for zeros in steps that stay in the processor's cache. A shorter
/// run of zeros is cheaper to write than to interrupt a write for.
const STEP: usize = 256 << 10;
const LONG_RUN: u64 = 256 << 20;

/// What the writing thread is to do.
pub enum Order {
    /// Write the first bytes of the buffer, then hand it back.
    Write(Range<u64>, AlignedBuffer),
    Zero(Range<u64>),
    /// The image is at least this long.
    Expect(u64),
}

/// The writing thread's end.
pub struct Orders {
    pub queue: Receiver<Order>,
    pub spent: Sender<AlignedBuffer>,
}

/// Takes each byte of the image once, in any order.
pub struct Sink {
    queue: SyncSender<Order>,
    free: Receiver<AlignedBuffer>,
    /// The buffer being filled, and the part of the image that it holds.
    buffer: Option<AlignedBuffer>,
    data: Range<u64>,
    zeros: Range<u64>,
    capacity: Option<u64>,
    meter: Meter,
}

impl Sink {
    /// A sink for a disk of `capacity` bytes.
    pub fn new(capacity: Option<u64>, meter: &Meter) -> io::Result<(Self, Orders)> {
        let (queue, orders) = sync_channel(256);
        let (spent, free) = channel();
        for _ in 0..BUFFERS {
            let _ = spent.send(AlignedBuffer::new(BUFFER_LEN)?);
        }
        let meter = meter.clone();
        let sink = Self { queue, free, buffer: None, data: 0..0, zeros: 0..0, capacity, meter };
        Ok((sink, Orders { queue: orders, spent }))
    }

    /// Notes that the image is at least `size` bytes long, and fails if that cannot fit.
    pub fn expect(&self, size: u64) -> anyhow::Result<()> {
        ensure_fits(size, self.capacity)?;
        self.send(Order::Expect(size))?;
        let mut counts = self.meter.counters();
        counts.image_size = counts.image_size.max(size);
        Ok(())
    }

    /// Puts all of `source` at `offset`, and returns its length.
    pub fn copy(&mut self, offset: u64, mut source: impl Read) -> anyhow::Result<u64> {
        let mut at = offset;
        loop {
            if self.data.end != at || self.data.end - self.data.start == BUFFER_LEN as u64 {
                self.send_data()?;
                self.data = at..at;
            }
            let buffer = match &mut self.buffer {
                Some(buffer) => buffer,
                empty => {
                    let free = self.meter.time_disk_wait(|| self.free.recv());
                    empty.insert(free.map_err(|_| writer_stopped())?)
                }
            };
            let filled = (self.data.end - self.data.start) as usize;
            let step = &mut buffer[filled..BUFFER_LEN.min(filled + STEP)];
            let len = read_fully(&mut source, step)?;
            let (ended, end) = (len < step.len(), at + len as u64);
            ensure_fits(end, self.capacity)?;
            if len == STEP && is_zero(step) {
                self.zero(at..end)?;
            } else {
                self.data.end = end;
            }
            at = end;
            if ended {
                return Ok(at - offset);
            }
        }
    }

    /// Makes `range` zeros.
    pub fn zero(&mut self, range: Range<u64>) -> anyhow::Result<()> {
        if self.zeros.end != range.start {
            self.flush()?;
            self.zeros.start = range.start;
        }
        self.zeros.end = range.end;
        // Neither the disk, nor the inspection of the image's start, should have to wait for the
        // end of a long run.
        let head_end = HEAD_LEN as u64;
        let completes_head = self.zeros.start < head_end && head_end < self.zeros.end;
        if completes_head || self.zeros.end - self.zeros.start >= LONG_RUN {
            self.flush()?;
        }
        Ok(())
    }

    /// Sends all that is held back. Data goes first: the writer inspects the image's start when it
    /// gets its first order for anything else.
    pub fn flush(&mut self) -> anyhow::Result<()> {
        self.send_data()?;
        let zeros = std::mem::take(&mut self.zeros);
        if zeros.is_empty() { Ok(()) } else { self.send(Order::Zero(zeros)) }
    }

    fn send_data(&mut self) -> anyhow::Result<()> {
        // A run of zeros that this data follows has ended, and the disk can start on it.
        if !self.data.is_empty() && !self.zeros.is_empty() && self.zeros.end == self.data.start {
            let zeros = std::mem::take(&mut self.zeros);
            self.send(Order::Zero(zeros))?;
        }
        match self.buffer.take_if(|_| !self.data.is_empty()) {
            Some(buffer) => {
                let data = std::mem::take(&mut self.data);
                self.send(Order::Write(data, buffer))
            }
            None => Ok(()),
        }
    }

    fn send(&self, order: Order) -> anyhow::Result<()> {
        let sent = self.meter.time_disk_wait(|| self.queue.send(order));
        sent.map_err(|_| writer_stopped())
    }
}

/// Stands in for the writer's own error, which is collected when its thread is joined.
fn writer_stopped() -> anyhow::Error {
    anyhow!("the writer has stopped")
}

pub fn ensure_fits(size: u64, capacity: Option<u64>) -> anyhow::Result<()> {
    let capacity = capacity.unwrap_or(i64::MAX as u64);
    ensure!(
        size <= capacity,
        "the image is too large: it needs at least {} ({size} bytes) and the disk has {} \
         ({capacity} bytes); use a larger disk",
        units::bytes(size),
        units::bytes(capacity),
    );
    Ok(())
}

fn read_fully(source: &mut impl Read, buffer: &mut [u8]) -> io::Result<usize> {
    let mut filled = 0;
    while filled < buffer.len() {
        match source.read(&mut buffer[filled..])? {
            0 => break,
            count => filled += count,
        }
    }
    Ok(filled)
}
