//! Joins the stages: from a source, through the unpacker and the sink, to a target.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::sync::OnceLock;
use std::sync::mpsc::TryRecvError;

use anyhow::{Context, anyhow, ensure};
use tinplate_action::retry::Fault;
use tinplate_action::{Advise, log, signal};
use tinplate_fetch::{Changed, Checksum, ChecksumSource, Client, Location, Stream};

use crate::declared::Declared;
use crate::inspect::Inspection;
use crate::meter::Meter;
use crate::sink::{Order, Orders, Sink};
use crate::target::{Medium, Shape, Target};
use crate::unpack::{Length, Unpacker};
use tinplate_codec::Lookahead;
use tinplate_prefetch::Prefetcher;

/// How often to start over because the source was replaced while it was being read.
const MAX_RESTARTS: u32 = 2;

/// One image, and how to write it.
pub struct Job<'a> {
    pub client: &'a Client,
    pub source: &'a Location,
    pub checksum: Option<&'a ChecksumSource>,
    pub as_is: bool,
    /// A setting that says that the image is packed.
    pub packed_by: Option<&'static str>,
    pub fix_gpt: bool,
    pub verify_write: bool,
    pub meter: &'a Meter,
}

impl Job<'_> {
    pub fn run(&self, medium: &mut impl Medium) -> anyhow::Result<()> {
        let shape = medium.shape();
        let (mut backoff, mut restarts, mut touched) = (self.client.retry.backoff(), 0, false);
        let result = loop {
            let mut target = Target::new(medium, self.verify_write)?;
            let result = self.attempt(&mut target, &shape);
            touched |= target.is_touched();
            if result.is_err() && shape.capacity.is_none() {
                // Otherwise the next run would take the part that was written for the disk's size.
                let _ = target.blank();
            }
            match result {
                Err(error) if error.is::<Changed>() && restarts < MAX_RESTARTS => {
                    restarts += 1;
                    if let Err(error) = backoff.wait(Fault::Passing, error) {
                        break Err(error);
                    }
                }
                result => break result,
            }
        };
        let state = if touched { "left without a partition table" } else { "left untouched" };
        result.with_context(|| format!("imaging {} failed ({state})", shape.name))
    }

    fn attempt(&self, target: &mut Target<impl Medium>, shape: &Shape) -> anyhow::Result<()> {
        self.meter.reset_written();

        let exact_len = OnceLock::new();
        let (mut sink, orders) = Sink::new(shape.capacity, self.meter)?;
        let len = std::thread::scope(|scope| {
            let writer = scope.spawn(|| self.write(orders, target, shape, &exact_len));
            let unpacked = self.unpack(&mut sink, &exact_len);
            drop(sink);
            // The writer's error comes first: the unpacker only learns that it has stopped.
            let written = self.meter.time_disk_wait(|| writer.join());
            written.map_err(|_| anyhow!("the writing thread crashed"))?.and(unpacked)
        })?;

        let progress = |owed| self.meter.counters().deferred_zeros = owed;
        self.meter.time_disk_wait(|| target.finish_zeros(progress))?;
        let head = target.head().to_vec();
        let read_sector = |at: u64| if at + 512 <= len { target.read_sector(at) } else { None };
        let inspection = Inspection::with_records(&head, shape, read_sector);
        self.check(&inspection, Some(len))?;
        Self::blank_once(target, shape)?;
        inspection.warn();
        if self.fix_gpt
            && let Some(gpt) = inspection.gpt_to_move(len)
            && !target.move_backup(&gpt)
        {
            log::warn("the disk is too small for the backup GPT to be moved");
        }
        self.meter.time_disk_wait(|| target.commit(len))
    }

    /// Inspects the image's start before the rest has come. A raw file can be read ahead in.
    /// `len` is its exact length, if that is known.
    fn inspect_early<'a>(
        &self,
        head: &'a [u8],
        shape: &'a Shape,
        len: Option<u64>,
    ) -> Inspection<'a> {
        let file = match self.source {
            Location::File(path) if path.is_file() => File::open(path).ok(),
            _ => None,
        };
        let read_sector = |offset: u64| {
            let mut sector = vec![0; 512];
            file.as_ref()?.read_exact_at(&mut sector, offset).ok()?;
            Some(sector)
        };
        if read_sector(0).is_some_and(|first| head.starts_with(&first)) {
            Inspection::with_records(head, shape, read_sector)
        } else if len.is_some() && (self.as_is || self.checksum.is_some()) {
            // The length is meant to be so, and shows what fits. Empty records leave the logical
            // partitions to the check at the end.
            Inspection::with_records(head, shape, |_| Some(vec![0; 512]))
        } else {
            Inspection::new(head, shape)
        }
    }

    /// Checks the image against the disk. `len` is its exact length, if that is known.
    fn check(&self, inspection: &Inspection, len: Option<u64>) -> anyhow::Result<()> {
        let mut checked = inspection.ensure_suits(len);
        if let Some(len) = len.filter(|_| !self.as_is && self.checksum.is_none()) {
            checked = checked.and_then(|()| inspection.ensure_whole(len));
        }
        checked.with_context(|| format!("cannot use {}", self.source))?;
        if let Some(size) = len.or(inspection.declared_size()) {
            self.meter.counters().image_size = size;
        }
        Ok(())
    }

    fn blank_once(target: &mut Target<impl Medium>, shape: &Shape) -> anyhow::Result<()> {
        if target.is_touched() {
            return Ok(());
        }
        signal::stop_leaves(format_args!(
            "{} has no partition table, or all of the image",
            shape.name
        ));
        // A failed write may have landed in part, so the one retry is worth having.
        target.blank().inspect_err(|_| drop(target.blank()))
    }

    /// The writing thread.
    fn write(
        &self,
        orders: Orders,
        target: &mut Target<impl Medium>,
        shape: &Shape,
        exact_len: &OnceLock<u64>,
    ) -> anyhow::Result<()> {
        let mut least_len = 0;
        loop {
            self.meter.counters().deferred_zeros = target.zeros_owed();
            let order = match orders.queue.try_recv() {
                Err(TryRecvError::Empty) if target.use_idle_moment(least_len)? => continue,
                waiting => waiting.or_else(|_| orders.queue.recv()),
            };
            let Ok(order) = order else { return Ok(()) };
            let (range, buffer) = match order {
                Order::Expect(len) => {
                    least_len = len;
                    continue;
                }
                Order::Write(range, buffer) => (range, Some(buffer)),
                Order::Zero(range) => (range, None),
            };
            let len = range.end - range.start;
            let data = buffer.as_ref().map(|buffer| &buffer[..len as usize]);
            if target.needs_blanking_for(&range) {
                data.inspect(|data| target.hold(range.start, data));
                let image_len = exact_len.get().copied();
                self.check(&self.inspect_early(target.head(), shape, image_len), image_len)?;
                Self::blank_once(target, shape)?;
            }
            match data {
                Some(data) => target.write(range.start, data)?,
                None => target.zero(range)?,
            }
            let mut counts = self.meter.counters();
            counts.written += len;
            match buffer {
                Some(buffer) => drop(orders.spent.send(buffer)),
                None => counts.zeroed += len,
            }
        }
    }

    /// Puts the whole image in `sink`, verified, and returns its length.
    fn unpack(&self, sink: &mut Sink, exact_len: &OnceLock<u64>) -> anyhow::Result<u64> {
        let open = || self.meter.time_source_wait(|| self.client.open(self.source));
        let mut stream = open()?;
        let checksum = self.checksum.map(|source| source.resolve(self.client, &stream.name));
        let checksum = checksum.transpose().context("IMG_CHECKSUM")?;
        let mut unpacker = Unpacker {
            sink,
            as_is: self.as_is,
            vouched_for: checksum.is_some(),
            declared: Declared::default(),
            announce: &|len| _ = exact_len.set(len),
            formats: Vec::new(),
            qcow2: None,
        };
        let mut first_fingerprint = None;
        loop {
            let pass = self.pass(stream, checksum.as_ref(), &mut unpacker);
            let (len, fingerprint) = pass.with_context(|| format!("cannot use {}", self.source))?;
            ensure!(*first_fingerprint.get_or_insert(fingerprint) == fingerprint, Changed);
            self.meter.counters().formats = std::mem::take(&mut unpacker.formats);
            if let Some(len) = len {
                return unpacker.sink.flush().map(|()| len);
            }
            ensure!(
                fingerprint.is_some(),
                "this qcow2 image must be read twice, which a pipe does not allow; name the file"
            );
            log::info("the qcow2 tables follow their data, so the image is read once more");
            stream = open()?;
        }
    }

    /// Reads all of `stream` and checks it. Gives the image's length if the image is complete, and
    /// the stream's fingerprint.
    fn pass(
        &self,
        mut stream: Stream,
        checksum: Option<&Checksum>,
        unpacker: &mut Unpacker,
    ) -> anyhow::Result<(Option<u64>, Option<u128>)> {
        let digest = stream.digest.clone().filter(|digest| Some(digest) != checksum);
        let expected: Vec<_> = checksum.into_iter().chain(&digest).collect();
        if !expected.is_empty() {
            stream.rely_on_digest();
        }
        let mut counts = self.meter.counters();
        counts.source_is_file = matches!(self.source, Location::File(_));
        counts.checksum_verified = !expected.is_empty();
        drop(counts);

        unpacker.declared = Declared::new(&stream.name, self.packed_by);
        let length = stream.size.map_or(Length::AtLeast(0), Length::Exact);
        let encoding = stream.encoding.clone();
        let verifiers = expected.iter().map(|checksum| checksum.verifier()).collect();
        let mut intake = Prefetcher::start(stream, verifiers, self.meter.download_stats())?;
        // Publishers mean either the stored file or what a browser would save, so both count.
        let mut decoded = encoding.as_ref().and(expected.first()).map(|sum| sum.verifier());
        let input = Lookahead::new(&mut intake);
        let len = match &encoding {
            Some(encoding) => unpacker.encoded_pass(input, encoding, length, decoded.as_mut()),
            None => unpacker.pass(input, length),
        };
        let len = len.map_err(|error| intake.take_failure().unwrap_or(error))?;

        let receipt = intake.finish()?;
        for verifier in receipt.verifiers {
            let alternative = decoded.take();
            let verdict = verifier.finish().or_else(|mismatch| {
                alternative.and_then(|verifier| verifier.finish().ok()).ok_or(mismatch)
            });
            verdict.advise("the file is damaged, or is not the one that the checksum is for")?;
        }
        Ok((len, receipt.fingerprint))
    }
}
