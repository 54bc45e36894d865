//! What is still to be read from the file, as far as the tables that have been read say.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;

use super::header::{Header, OFFSET_MASK};
use super::l2::{self, Mapping};

pub const L1_ENTRY_LEN: usize = 8;
/// The start of the disk, which holds the partition table. It should reach the sink before anything
/// else, so that it is inspected before the target is touched.
const DISK_START_LEN: u64 = 32 << 10;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum ItemKind {
    L1Table,
    L2Table,
    PlainData,
    CompressedCluster { len: u32 },
}

/// A table or some data in the file, and the bytes of the disk that it is for. Items sort by their
/// place in the file.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Item {
    pub file_offset: u64,
    disk_start: u64,
    disk_end: u64,
    pub kind: ItemKind,
}

impl Item {
    fn new(kind: ItemKind, file_offset: u64, disk: Range<u64>) -> Self {
        Self { file_offset, disk_start: disk.start, disk_end: disk.end, kind }
    }

    pub fn disk_range(&self) -> Range<u64> {
        self.disk_start..self.disk_end
    }

    pub fn is_for_disk_start(&self) -> bool {
        self.disk_start < DISK_START_LEN
    }

    /// Whether the plain data `next` follows this both in the file and on the disk.
    fn is_continued_by(&self, next: &Item) -> bool {
        let len = self.disk_end - self.disk_start;
        self.disk_end == next.disk_start && self.file_offset + len == next.file_offset
    }
}

/// The items to read, and the holes to zero.
pub struct ReadPlan {
    header: Header,
    /// The lowest offset comes out first.
    this_pass: BinaryHeap<Reverse<Item>>,
    next_pass: Vec<Item>,
    holes: Vec<Range<u64>>,
    /// How many items for the disk's start have not been read.
    unread_start_items: usize,
}

impl ReadPlan {
    /// At first only the L1 table is known.
    pub fn new(header: Header) -> Self {
        let mut plan = Self {
            header,
            this_pass: BinaryHeap::new(),
            next_pass: Vec::new(),
            holes: Vec::new(),
            unread_start_items: 0,
        };
        plan.add(Item::new(ItemKind::L1Table, header.l1_offset, 0..header.disk_size));
        plan
    }

    /// Takes up the items that the pass before has postponed.
    pub fn start_pass(&mut self) {
        let postponed = std::mem::take(&mut self.next_pass);
        self.this_pass.extend(postponed.into_iter().map(Reverse));
    }

    /// Takes the item that is first in the file. It must then be postponed, or marked as read.
    pub fn pop(&mut self) -> Option<Item> {
        self.this_pass.pop().map(|Reverse(item)| item)
    }

    pub fn peek(&self) -> Option<&Item> {
        self.this_pass.peek().map(|Reverse(item)| item)
    }

    pub fn postpone(&mut self, item: Item) {
        self.next_pass.push(item);
    }

    pub fn mark_read(&mut self, item: &Item) {
        if item.is_for_disk_start() {
            self.unread_start_items -= 1;
        }
    }

    pub fn is_disk_start_read(&self) -> bool {
        self.unread_start_items == 0
    }

    pub fn needs_another_pass(&self) -> bool {
        !self.next_pass.is_empty()
    }

    /// How many items and holes take up memory.
    pub fn backlog(&self) -> usize {
        self.this_pass.len() + self.next_pass.len() + self.holes.len()
    }

    /// Takes the parts of the disk that have been found to be zeros.
    pub fn drain_holes(&mut self) -> impl Iterator<Item = Range<u64>> {
        self.holes.drain(..)
    }

    /// Adds the L2 tables that the L1 table names.
    pub fn add_l1_table(&mut self, table: &[u8]) {
        let span = self.header.l2_span();
        for (index, entry) in table.as_chunks::<L1_ENTRY_LEN>().0.iter().enumerate() {
            let start = index as u64 * span;
            let disk = start..self.header.disk_size.min(start + span);
            match u64::from_be_bytes(*entry) & OFFSET_MASK {
                0 => self.add_hole(disk),
                offset => self.add(Item::new(ItemKind::L2Table, offset, disk)),
            }
        }
    }

    /// Adds the data that the L2 table for `span` of the disk names.
    pub fn add_l2_table(&mut self, table: &[u8], span: Range<u64>) {
        let mut plain_items: Vec<Item> = Vec::new();
        let mut position = span.start;
        for extent in l2::extents(self.header, table) {
            let disk = position..span.end.min(position + extent.disk_len);
            // The last table may map more than the disk has.
            if disk.is_empty() {
                break;
            }
            position = disk.end;
            match extent.mapping {
                Mapping::Zeros => self.add_hole(disk),
                Mapping::Compressed { offset, len } => {
                    let kind = ItemKind::CompressedCluster { len: len as u32 };
                    self.add(Item::new(kind, offset, disk));
                }
                Mapping::Plain { offset } => {
                    let item = Item::new(ItemKind::PlainData, offset, disk);
                    // Neighbours are read as one. The disk's start stays apart, so that nothing
                    // else goes to the sink with it before it is complete.
                    match plain_items.last_mut() {
                        Some(last) if last.is_continued_by(&item) && !last.is_for_disk_start() => {
                            last.disk_end = item.disk_end;
                        }
                        _ => plain_items.push(item),
                    }
                }
            }
        }
        for item in plain_items {
            self.add(item);
        }
    }

    fn add(&mut self, item: Item) {
        if item.is_for_disk_start() {
            self.unread_start_items += 1;
        }
        self.this_pass.push(Reverse(item));
    }

    fn add_hole(&mut self, disk: Range<u64>) {
        match self.holes.last_mut() {
            Some(last) if last.end == disk.start => last.end = disk.end,
            _ => self.holes.push(disk),
        }
    }
}
