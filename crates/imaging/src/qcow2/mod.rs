//! qcow2, read front to back without seeking.
//!
//! An L1 table names L2 tables, and those name the clusters of the disk. The reader keeps a queue of
//! the tables and clusters that it knows of, in order of their place in the file. qemu-img writes
//! each table before its data, so one pass serves. Whatever turns out to have gone by already is
//! left for another pass.

mod decompress;
mod header;
mod l2;
mod plan;

use std::io::{self, Read};

use anyhow::ensure;
use tinplate_codec::{Lookahead, truncated};

use self::decompress::Decompressor;
use self::header::Header;
use self::plan::{Item, ItemKind, L1_ENTRY_LEN, ReadPlan};
use crate::sink::Sink;

/// The most items that are queued, at 32 bytes each, before further tables wait for another pass.
const MAX_QUEUED_ITEMS: usize = 1 << 18;
/// How much of the file before the L1 table is cached.
const CACHE_BEFORE_L1: u64 = 4 << 20;
const MAX_PASSES: u32 = 8;
/// For how many passes other data waits for the disk's start. Inspecting that early is not worth a
/// fourth pass, and it is inspected again at the end.
const MAX_PASSES_WAITING_FOR_START: u32 = 2;
const REORDER: &str = "put it in order with `qemu-img convert -O qcow2 FILE tidy.qcow2`";

/// A part of the file that has gone by, kept in case it saves another pass.
#[derive(Default)]
struct Cache {
    file_offset: u64,
    bytes: Vec<u8>,
}

impl Cache {
    fn get(&self, file_offset: u64, len: u64) -> Option<&[u8]> {
        let start = file_offset.checked_sub(self.file_offset)? as usize;
        self.bytes.get(start..)?.get(..len as usize)
    }
}

/// What lasts for one pass over the file.
struct Pass<'a, 'input> {
    input: &'a mut Lookahead<'input>,
    sink: &'a mut Sink,
    decompressor: Decompressor,
    cache: Cache,
}

/// Reads one image, over as many passes as it takes.
pub struct Qcow2Reader {
    header: Header,
    plan: ReadPlan,
    /// How many passes have been started.
    passes: u32,
}

impl Qcow2Reader {
    /// For the file that begins with `start`.
    pub fn new(start: &[u8]) -> anyhow::Result<Self> {
        let header = Header::parse(start)?;
        ensure!(
            header.l1_entries() <= MAX_QUEUED_ITEMS as u64,
            "its clusters are too small; {REORDER}"
        );
        Ok(Self { header, plan: ReadPlan::new(header), passes: 0 })
    }

    /// The size of the disk inside.
    pub fn disk_size(&self) -> u64 {
        self.header.disk_size
    }

    /// Takes what it can from `input`, which is at the file's start. Returns whether `sink` then has
    /// the whole disk.
    pub fn read_pass(&mut self, input: &mut Lookahead, sink: &mut Sink) -> anyhow::Result<bool> {
        self.passes += 1;
        ensure!(
            self.passes <= MAX_PASSES,
            "it would take over {MAX_PASSES} passes to read; {REORDER}"
        );
        self.plan.start_pass();
        let decompressor = Decompressor::new(self.header);
        let mut pass = Pass { input, sink, decompressor, cache: Cache::default() };

        while let Some(item) = self.plan.pop() {
            let was_read = !self.must_wait(&item) && self.try_read(&item, &mut pass)?;
            if !was_read {
                self.plan.postpone(item);
                continue;
            }
            self.plan.mark_read(&item);
            if item.is_for_disk_start() {
                // It must not sit in a batch while later data overtakes it.
                pass.decompressor.flush(pass.sink)?;
            }
            // Holes wait for the disk's start too, since zeroing one would touch the target.
            if self.plan.is_disk_start_read() {
                for hole in self.plan.drain_holes() {
                    pass.sink.zero(hole)?;
                }
            }
        }
        pass.decompressor.flush(pass.sink)?;
        Ok(!self.plan.needs_another_pass())
    }

    /// Whether `item` is left for a later pass even if it could be read in this one.
    fn must_wait(&self, item: &Item) -> bool {
        if item.is_for_disk_start() {
            return false;
        }
        match item.kind {
            // The L2 tables themselves must always fit, or the queue might never shrink.
            ItemKind::L1Table | ItemKind::L2Table => {
                self.plan.backlog() > MAX_QUEUED_ITEMS + self.header.l1_entries() as usize
            }
            ItemKind::PlainData | ItemKind::CompressedCluster { .. } => {
                !self.plan.is_disk_start_read() && self.passes <= MAX_PASSES_WAITING_FOR_START
            }
        }
    }

    /// Reads `item` unless it has gone by and is not cached, and says whether it did.
    fn try_read(&mut self, item: &Item, pass: &mut Pass) -> anyhow::Result<bool> {
        if item.file_offset < pass.input.position() {
            return self.try_read_from_cache(item, pass);
        }
        self.cache_around(item, pass)?;
        pass.input.skip(item.file_offset - pass.input.position())?;

        // Tables and compressed clusters are only peeked at, since the next item may overlap them.
        let disk = item.disk_range();
        match item.kind {
            ItemKind::L1Table => {
                let len = self.header.l1_entries() as usize * L1_ENTRY_LEN;
                self.plan.add_l1_table(pass.input.peek_exact(len)?);
            }
            ItemKind::L2Table => {
                let len = self.header.cluster_len() as usize;
                self.plan.add_l2_table(pass.input.peek_exact(len)?, disk);
            }
            ItemKind::PlainData => {
                let len = disk.end - disk.start;
                let copied = pass.sink.copy(disk.start, pass.input.take(len))?;
                ensure!(copied == len, truncated());
            }
            ItemKind::CompressedCluster { len } => {
                pass.decompressor.push(pass.input.peek(len as usize)?, disk, pass.sink)?;
            }
        }
        Ok(true)
    }

    fn try_read_from_cache(&mut self, item: &Item, pass: &mut Pass) -> anyhow::Result<bool> {
        let cached = |len| pass.cache.get(item.file_offset, len);
        match item.kind {
            ItemKind::L2Table => {
                let Some(table) = cached(self.header.cluster_len()) else { return Ok(false) };
                self.plan.add_l2_table(table, item.disk_range());
            }
            ItemKind::CompressedCluster { len } => {
                let Some(compressed) = cached(len.into()) else { return Ok(false) };
                pass.decompressor.push(compressed, item.disk_range(), pass.sink)?;
            }
            ItemKind::L1Table | ItemKind::PlainData => return Ok(false),
        }
        Ok(true)
    }

    /// Caches the bytes near `item`, which lies ahead, if a later table is likely to name them.
    fn cache_around(&self, item: &Item, pass: &mut Pass) -> io::Result<()> {
        let next_kind = self.plan.peek().map(|next| next.kind);
        let is_last_compressed = !matches!(next_kind, Some(ItemKind::CompressedCluster { .. }));
        let range = match item.kind {
            // Writers that put the tables last put the L2 tables just before the L1 table.
            ItemKind::L1Table => {
                let start = item.file_offset.saturating_sub(CACHE_BEFORE_L1);
                start.max(pass.input.position())..item.file_offset
            }
            // qemu-img fills the rest of this cluster with the first data of the next L2 table.
            ItemKind::CompressedCluster { len } if is_last_compressed => {
                let data_end = item.file_offset + u64::from(len);
                item.file_offset..data_end.next_multiple_of(self.header.cluster_len())
            }
            _ => return Ok(()),
        };
        pass.input.skip(range.start - pass.input.position())?;
        let bytes = pass.input.peek((range.end - range.start) as usize)?.to_vec();
        pass.cache = Cache { file_offset: range.start, bytes };
        Ok(())
    }
}
