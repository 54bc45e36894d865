//! A simulated disk with a volatile cache, which checks the order of what it is asked to do.

use std::io;
use std::ops::Range;

use fastrand::Rng;
use tinplate_disk::DiskKind;
use tinplate_disk::table::HEAD_LEN;
use tinplate_rig::data::{MIB, is_all};

use crate::target::{DiskInfo, Medium};

pub const DISK_LEN: usize = 5 * MIB;
/// What the disk is full of before an install.
pub const OLD_BYTE: u8 = 0xff;

/// What goes wrong at one request.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum DiskFault {
    /// The request fails, having done part of its work. Later ones succeed.
    IoError,
    /// The process ends. What it has written will reach the disk.
    Kill,
    /// Each write since the last sync may or may not have reached the disk.
    PowerCut,
    /// A write reports success and stores a wrong byte.
    Corruption,
}

impl DiskFault {
    /// The pipeline runs on after such a fault, but none of its requests reach the disk.
    pub fn ends_the_process(self) -> bool {
        matches!(self, Self::Kill | Self::PowerCut)
    }
}

#[derive(Clone, Copy, Debug)]
pub struct PlannedFault {
    pub fault: DiskFault,
    /// How many requests go well before it.
    pub request_index: usize,
}

#[derive(Debug, PartialEq)]
pub enum DiskRequest {
    Read(Range<usize>),
    Write(Range<usize>),
    Sync,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum DiskState {
    Untouched,
    /// The first MiB is zeros, so nothing can take the disk for a good one.
    Blank,
    Complete,
    /// Anything else, which must never happen.
    HalfWritten,
}

pub struct SimulatedDisk<'a> {
    /// What a read gives.
    cached: Vec<u8>,
    /// What would survive a power cut for certain.
    durable: Vec<u8>,
    /// The writes since the last sync.
    unsynced: Vec<Range<usize>>,
    /// Each content that counts as complete.
    complete_disks: Vec<&'a [u8]>,
    planned_fault: Option<PlannedFault>,
    random: Rng,
    /// The planned fault, once it has had an effect.
    pub fault: Option<DiskFault>,
    /// The first write that a crash could have turned into a half-written disk.
    pub order_violation: Option<String>,
    pub requests: Vec<DiskRequest>,
}

impl<'a> SimulatedDisk<'a> {
    pub fn new(
        complete_disks: Vec<&'a [u8]>,
        planned_fault: Option<PlannedFault>,
        seed: u64,
    ) -> Self {
        Self {
            cached: vec![OLD_BYTE; DISK_LEN],
            durable: vec![OLD_BYTE; DISK_LEN],
            unsynced: Vec::new(),
            complete_disks,
            planned_fault,
            random: Rng::with_seed(seed),
            fault: None,
            order_violation: None,
            requests: Vec::new(),
        }
    }

    pub fn state(&self) -> DiskState {
        self.state_of(&self.cached)
    }

    pub fn state_after_power_cut(&self) -> DiskState {
        self.state_of(&self.durable)
    }

    fn state_of(&self, content: &[u8]) -> DiskState {
        if self.complete_disks.contains(&content) {
            DiskState::Complete
        } else if is_all(&content[..HEAD_LEN], 0) {
            DiskState::Blank
        } else if is_all(content, OLD_BYTE) {
            DiskState::Untouched
        } else {
            DiskState::HalfWritten
        }
    }

    /// Records `request`, and returns the fault that strikes it. Fails if the process has ended.
    fn start_request(&mut self, request: DiskRequest) -> io::Result<Option<DiskFault>> {
        let index = self.requests.len();
        self.requests.push(request);
        let due = self.planned_fault.filter(|planned| planned.request_index == index);
        let fault = due.map(|planned| planned.fault);
        match fault {
            // Corruption has no effect unless the request turns out to write data.
            None | Some(DiskFault::Corruption) => {}
            Some(DiskFault::IoError | DiskFault::Kill) => self.fault = fault,
            Some(DiskFault::PowerCut) => {
                self.fault = fault;
                self.lose_some_cached_writes();
            }
        }
        if self.fault.is_some_and(DiskFault::ends_the_process) {
            return Err(io::Error::other("the process has ended"));
        }
        Ok(fault)
    }

    fn make_durable(&mut self, range: Range<usize>) {
        self.durable[range.clone()].copy_from_slice(&self.cached[range]);
    }

    /// Empties the cache, and keeps each of its writes by the toss of a coin.
    fn lose_some_cached_writes(&mut self) {
        for range in std::mem::take(&mut self.unsynced) {
            if self.random.bool() {
                self.make_durable(range);
            }
        }
        self.cached.copy_from_slice(&self.durable);
    }

    /// Why it is not safe to write `data` at `start` now, if it is not.
    fn find_order_violation(&self, start: usize, data: &[u8]) -> Option<String> {
        if start >= HEAD_LEN {
            let is_head_blank =
                is_all(&self.durable[..HEAD_LEN], 0) && is_all(&self.cached[..HEAD_LEN], 0);
            let problem = format!("byte {start} is written before the first MiB is durably blank");
            return (!is_head_blank).then_some(problem);
        }
        let has_same_rest = |complete: &&[u8]| complete[HEAD_LEN..] == self.durable[HEAD_LEN..];
        let is_safe = is_all(data, 0) || self.complete_disks.iter().any(has_same_rest);
        let problem = "the first MiB is written before the rest is complete and synced";
        (!is_safe).then(|| problem.to_owned())
    }

    fn write_to_cache(&mut self, start: usize, data: &[u8]) {
        let range = start..start + data.len();
        self.cached[range.clone()].copy_from_slice(data);
        self.unsynced.push(range);
    }
}

impl Medium for SimulatedDisk<'_> {
    fn info(&self) -> DiskInfo {
        DiskInfo {
            name: "the disk".into(),
            kind: DiskKind::Whole,
            capacity: Some(DISK_LEN as u64),
            sector_size: Some(512),
        }
    }

    fn truncate(&mut self) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }

    fn write_at(&mut self, offset: u64, data: &[u8]) -> io::Result<()> {
        let start = offset as usize;
        let fault = self.start_request(DiskRequest::Write(start..start + data.len()))?;
        if self.order_violation.is_none() {
            self.order_violation = self.find_order_violation(start, data);
        }
        if fault == Some(DiskFault::IoError) {
            let landed_len = self.random.usize(..=data.len());
            self.write_to_cache(start, &data[..landed_len]);
            return Err(io::Error::other("bad sector"));
        }
        self.write_to_cache(start, data);
        // Zeros are spared, since those that only blank the disk are never read back.
        if fault == Some(DiskFault::Corruption) && !is_all(data, 0) {
            let position = start + self.random.usize(..data.len());
            self.cached[position] ^= 1;
            self.fault = fault;
        }
        Ok(())
    }

    fn read_at(&mut self, offset: u64, data: &mut [u8]) -> io::Result<()> {
        let range = offset as usize..offset as usize + data.len();
        let fault = self.start_request(DiskRequest::Read(range.clone()))?;
        if fault == Some(DiskFault::IoError) {
            return Err(io::Error::other("bad sector"));
        }
        data.copy_from_slice(&self.cached[range]);
        Ok(())
    }

    fn zero(&mut self, range: Range<u64>) -> io::Result<()> {
        let zeros = vec![0; (range.end - range.start) as usize];
        self.write_at(range.start, &zeros)
    }

    fn sync(&mut self) -> io::Result<()> {
        let fault = self.start_request(DiskRequest::Sync)?;
        if fault == Some(DiskFault::IoError) {
            self.lose_some_cached_writes();
            return Err(io::Error::other("cache flush failed"));
        }
        for range in std::mem::take(&mut self.unsynced) {
            self.make_durable(range);
        }
        Ok(())
    }
}
