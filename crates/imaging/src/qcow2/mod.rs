//! qcow2, read front to back without seeking.
//!
//! The reader keeps a queue of the tables and clusters that it wants, in order of their place in
//! the file. qemu-img writes each table before its data, so one pass serves. Whatever turns out to
//! lie behind is left for another pass.

mod header;
mod inflate;

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::io::{self, Read};
use std::ops::Range;

use anyhow::ensure;

use self::header::{Header, OFFSET, Source};
use self::inflate::Inflater;
use crate::sink::Sink;
use tinplate_codec::{Lookahead, truncated};

/// The most that is queued, at 32 bytes each, before further tables wait for another pass.
const MAX_WANTED: usize = 1 << 18;
const BEFORE_L1: u64 = 4 << 20;
const MAX_PASSES: u32 = 8;
/// The start of the disk, which holds the partition table. It should reach the sink before anything
/// else, so that it is inspected before the target is touched.
const START_LEN: u64 = 32 << 10;
const TIDY: &str = "put it in order with `qemu-img convert -O qcow2 FILE tidy.qcow2`";

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    L1,
    L2,
    Plain,
    Compressed { len: u32 },
}

/// Something in the file, and the bytes of the disk that it is for.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Wanted {
    offset: u64,
    disk_start: u64,
    disk_end: u64,
    kind: Kind,
}

impl Wanted {
    fn is_for_start(&self) -> bool {
        self.disk_start < START_LEN
    }
}

/// A stretch of the file that has been passed, held to save another pass.
#[derive(Default)]
struct Kept {
    offset: u64,
    bytes: Vec<u8>,
}

impl Kept {
    fn get(&self, offset: u64, len: u64) -> Option<&[u8]> {
        self.bytes.get(offset.checked_sub(self.offset)? as usize..)?.get(..len as usize)
    }
}

/// One image, over as many passes as it takes.
pub struct Reader {
    header: Header,
    ahead: BinaryHeap<Reverse<Wanted>>,
    behind: Vec<Reverse<Wanted>>,
    holes: Vec<Range<u64>>,
    /// How many wanted things are for the disk's start.
    start_pending: usize,
    passes: u32,
}

impl Reader {
    /// For the file that begins with `start`.
    pub fn new(start: &[u8]) -> anyhow::Result<Self> {
        let header = Header::parse(start)?;
        ensure!(header.l1_entries() <= MAX_WANTED as u64, "its clusters are too small; {TIDY}");
        let (ahead, behind, holes) = Default::default();
        let mut reader = Self { header, ahead, behind, holes, start_pending: 0, passes: 0 };
        reader.want(Kind::L1, header.l1_offset, 0..header.size);
        Ok(reader)
    }

    /// The size of the disk inside.
    pub fn size(&self) -> u64 {
        self.header.size
    }

    /// Takes what it can from `input`, which is at the file's start. `true` once all is in `sink`.
    pub fn pass(&mut self, input: &mut Lookahead, sink: &mut Sink) -> anyhow::Result<bool> {
        self.passes += 1;
        ensure!(
            self.passes <= MAX_PASSES,
            "it would take over {MAX_PASSES} passes to read; {TIDY}"
        );
        self.ahead.extend(std::mem::take(&mut self.behind));
        let mut inflater = Inflater::new(self.header);
        let mut kept = Kept::default();
        while let Some(Reverse(wanted)) = self.ahead.pop() {
            let disk = wanted.disk_start..wanted.disk_end;
            let gap = wanted.offset.checked_sub(input.position());
            let len = match wanted.kind {
                Kind::Compressed { len } => len.into(),
                _ => self.header.cluster_len(),
            };
            match (wanted.kind, gap, kept.get(wanted.offset, len)) {
                _ if self.must_wait(&wanted) => {
                    self.behind.push(Reverse(wanted));
                    continue;
                }
                (_, Some(gap), _) => {
                    self.keep(&wanted, gap, input, &mut kept)?;
                    input.skip(wanted.offset - input.position())?;
                    self.take(&wanted, input, sink, &mut inflater)?;
                }
                (Kind::L2, None, Some(table)) => self.read_l2(table, disk),
                (Kind::Compressed { .. }, None, Some(packed)) => {
                    inflater.push(packed, disk, sink)?
                }
                _ => {
                    self.behind.push(Reverse(wanted));
                    continue;
                }
            }
            if wanted.is_for_start() {
                self.start_pending -= 1;
                inflater.flush(sink)?;
            }
            if self.start_pending == 0 {
                self.holes.drain(..).try_for_each(|hole| sink.zero(hole))?;
            }
        }
        inflater.flush(sink)?;
        Ok(self.behind.is_empty())
    }

    /// Keeps the bytes near `wanted`, which is `gap` ahead, that a later table is likely to name.
    fn keep(
        &self,
        wanted: &Wanted,
        gap: u64,
        input: &mut Lookahead,
        kept: &mut Kept,
    ) -> io::Result<()> {
        let more_follow = matches!(
            self.ahead.peek(),
            Some(Reverse(Wanted { kind: Kind::Compressed { .. }, .. }))
        );
        let range = match wanted.kind {
            // Writers that put the tables last put the L2 tables just before the L1 table.
            Kind::L1 => wanted.offset - gap.min(BEFORE_L1)..wanted.offset,
            // qemu-img fills the rest of this cluster with the first data of the next L2 table.
            Kind::Compressed { len } if !more_follow => {
                wanted.offset
                    ..(wanted.offset + u64::from(len)).next_multiple_of(self.header.cluster_len())
            }
            _ => return Ok(()),
        };
        input.skip(range.start - input.position())?;
        *kept = Kept {
            offset: range.start,
            bytes: input.peek((range.end - range.start) as usize)?.into(),
        };
        Ok(())
    }

    fn must_wait(&self, wanted: &Wanted) -> bool {
        let queued = self.ahead.len() + self.behind.len() + self.holes.len();
        match wanted.kind {
            _ if wanted.is_for_start() => false,
            Kind::L1 | Kind::L2 => queued > MAX_WANTED + self.header.l1_entries() as usize,
            // Early inspection is not worth a fourth pass. The start is inspected again at the end.
            Kind::Plain | Kind::Compressed { .. } => self.start_pending > 0 && self.passes < 3,
        }
    }

    fn take(
        &mut self,
        wanted: &Wanted,
        input: &mut Lookahead,
        sink: &mut Sink,
        inflater: &mut Inflater,
    ) -> anyhow::Result<()> {
        let disk = wanted.disk_start..wanted.disk_end;
        match wanted.kind {
            Kind::L1 => self.read_l1(input.peek_exact(self.header.l1_entries() as usize * 8)?),
            Kind::L2 => self.read_l2(input.peek_exact(self.header.cluster_len() as usize)?, disk),
            Kind::Plain => {
                let len = disk.end - disk.start;
                ensure!(sink.copy(disk.start, input.take(len))? == len, truncated());
            }
            Kind::Compressed { len } => inflater.push(input.peek(len as usize)?, disk, sink)?,
        }
        Ok(())
    }

    fn read_l1(&mut self, table: &[u8]) {
        let span = self.header.table_span();
        for (entry, start) in table.as_chunks().0.iter().zip((0..).step_by(span as usize)) {
            let disk = start..self.header.size.min(start + span);
            match u64::from_be_bytes(*entry) & OFFSET {
                0 => self.hole(disk),
                offset => self.want(Kind::L2, offset, disk),
            }
        }
    }

    fn read_l2(&mut self, table: &[u8], span: Range<u64>) {
        // Clusters that follow each other in the file and on the disk are wanted as one.
        let mut run: Option<(u64, Range<u64>)> = None;
        let mut runs = Vec::new();
        let mut at = span.start;
        let header = self.header;
        for (source, len) in header.stretches(table) {
            let disk = at..span.end.min(at + len);
            at = disk.end;
            match (source, &mut run) {
                _ if disk.is_empty() => break,
                (Source::Zeros, _) => self.hole(disk),
                (Source::Compressed { offset, len }, _) => {
                    self.want(Kind::Compressed { len: len as u32 }, offset, disk);
                }
                (Source::Plain { offset }, Some((first, so_far)))
                    if so_far.end == disk.start
                        && so_far.start >= START_LEN
                        && *first + (so_far.end - so_far.start) == offset =>
                {
                    so_far.end = disk.end;
                }
                (Source::Plain { offset }, _) => runs.extend(run.replace((offset, disk))),
            }
        }
        for (offset, disk) in runs.into_iter().chain(run) {
            self.want(Kind::Plain, offset, disk);
        }
    }

    fn want(&mut self, kind: Kind, offset: u64, disk: Range<u64>) {
        let wanted = Wanted { offset, disk_start: disk.start, disk_end: disk.end, kind };
        self.start_pending += usize::from(wanted.is_for_start());
        self.ahead.push(Reverse(wanted));
    }

    fn hole(&mut self, disk: Range<u64>) {
        match self.holes.last_mut() {
            Some(last) if last.end == disk.start => last.end = disk.end,
            _ => self.holes.push(disk),
        }
    }
}
