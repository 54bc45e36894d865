//! A simulated disk with a volatile cache, which checks the order of what it is asked to do.

use std::io;
use std::ops::Range;

use tinplate_disk::Kind;
use tinplate_disk::table::HEAD_LEN;
use tinplate_rig::data::is_all;

use crate::target::{Medium, Shape};

/// What goes wrong at one request.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mishap {
    /// The request fails, having done part of its work. Later ones succeed.
    Error,
    /// The process ends. What it has written will reach the disk.
    Kill,
    /// Each request since the last sync may or may not have reached the disk.
    PowerCut,
    /// A write reports success and stores a wrong byte.
    Corruption,
}

pub struct SimulatedDisk<'a> {
    /// What a read gives.
    pub cached: Vec<u8>,
    /// What would survive a power cut for certain.
    pub durable: Vec<u8>,
    unsynced: Vec<Range<usize>>,
    /// Each content that would count as complete.
    complete: &'a [Vec<u8>],
    /// The mishap, and how many requests go well before it.
    plan: Option<(Mishap, usize)>,
    pub happened: Option<Mishap>,
    random: fastrand::Rng,
}

impl<'a> SimulatedDisk<'a> {
    pub fn new(complete: &'a [Vec<u8>], plan: Option<(Mishap, usize)>, seed: u64) -> Self {
        let old = vec![0xff; complete[0].len()];
        let random = fastrand::Rng::with_seed(seed);
        Self {
            cached: old.clone(),
            durable: old,
            unsynced: Vec::new(),
            complete,
            plan,
            happened: None,
            random,
        }
    }

    /// The mishap that is due at this request, or an error if the disk is gone.
    fn request(&mut self) -> io::Result<Option<Mishap>> {
        let due = self.plan.take_if(|(_, before)| *before == 0).map(|(mishap, _)| mishap);
        self.plan.iter_mut().for_each(|(_, before)| *before -= 1);
        if due == Some(Mishap::PowerCut) {
            self.settle(false);
        }
        self.happened = self.happened.or(due.filter(|mishap| *mishap != Mishap::Corruption));
        match self.happened {
            Some(Mishap::Kill | Mishap::PowerCut) => Err(io::Error::other("stopped")),
            _ => Ok(due),
        }
    }

    /// Empties the cache, keeping all of it or a random part.
    fn settle(&mut self, keep_all: bool) {
        for range in std::mem::take(&mut self.unsynced) {
            if keep_all || self.random.bool() {
                self.durable[range.clone()].copy_from_slice(&self.cached[range]);
            }
        }
        if !keep_all {
            self.cached.copy_from_slice(&self.durable);
        }
    }

    fn check_order(&self, start: usize, data: &[u8]) {
        if start >= HEAD_LEN {
            let blank = is_all(&self.durable[..HEAD_LEN], 0) && is_all(&self.cached[..HEAD_LEN], 0);
            assert!(blank, "byte {start} is written while the first MiB is not durably blank");
        } else if !is_all(data, 0) {
            let rest_is_there =
                self.complete.iter().any(|it| it[HEAD_LEN..] == self.durable[HEAD_LEN..]);
            assert!(
                rest_is_there,
                "the first MiB is written before the rest is complete and synced"
            );
        }
    }
}

impl Medium for SimulatedDisk<'_> {
    fn shape(&self) -> Shape {
        let capacity = Some(self.cached.len() as u64);
        Shape { name: "the disk".into(), kind: Kind::Whole, capacity, sector_size: Some(512) }
    }

    fn empty(&mut self) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }

    fn write_at(&mut self, offset: u64, data: &[u8]) -> io::Result<()> {
        let (mishap, start) = (self.request()?, offset as usize);
        self.check_order(start, data);
        let len = if mishap == Some(Mishap::Error) {
            self.random.usize(..=data.len())
        } else {
            data.len()
        };
        self.cached[start..start + len].copy_from_slice(&data[..len]);
        self.unsynced.push(start..start + len);
        if mishap == Some(Mishap::Corruption) && !is_all(data, 0) {
            self.cached[start + self.random.usize(..len)] ^= 1;
            self.happened = mishap;
        }
        if mishap == Some(Mishap::Error) { Err(io::Error::other("bad sector")) } else { Ok(()) }
    }

    fn read_at(&mut self, offset: u64, data: &mut [u8]) -> io::Result<()> {
        if self.request()? == Some(Mishap::Error) {
            return Err(io::Error::other("bad sector"));
        }
        data.copy_from_slice(&self.cached[offset as usize..][..data.len()]);
        Ok(())
    }

    fn zero(&mut self, range: Range<u64>) -> io::Result<()> {
        self.write_at(range.start, &vec![0; (range.end - range.start) as usize])
    }

    fn sync(&mut self) -> io::Result<()> {
        let failed = self.request()? == Some(Mishap::Error);
        self.settle(!failed);
        if failed { Err(io::Error::other("cache flush failed")) } else { Ok(()) }
    }
}
