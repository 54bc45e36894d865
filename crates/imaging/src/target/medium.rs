//! What the pipeline needs of a disk. Tests put a simulated one in its place.

use std::io;
use std::ops::Range;

use tinplate_disk::{Disk, Kind};

/// The facts about a medium that an image must suit.
#[derive(Clone)]
pub struct Shape {
    pub name: String,
    pub kind: Kind,
    /// `None` for a file that was empty, which grows to fit.
    pub capacity: Option<u64>,
    pub sector_size: Option<u64>,
}

pub trait Medium: Send {
    fn shape(&self) -> Shape;
    /// Takes a file that grows back to no bytes.
    fn empty(&mut self) -> io::Result<()>;
    fn write_at(&mut self, offset: u64, data: &[u8]) -> io::Result<()>;
    fn read_at(&mut self, offset: u64, data: &mut [u8]) -> io::Result<()>;
    fn zero(&mut self, range: Range<u64>) -> io::Result<()>;
    fn sync(&mut self) -> io::Result<()>;
}

impl Medium for Disk {
    fn shape(&self) -> Shape {
        Shape {
            name: self.path().display().to_string(),
            kind: self.kind(),
            capacity: Some(self.size()).filter(|size| *size > 0),
            sector_size: self.sector_size(),
        }
    }

    fn empty(&mut self) -> io::Result<()> {
        Disk::empty(self)
    }

    fn write_at(&mut self, offset: u64, data: &[u8]) -> io::Result<()> {
        Disk::write_at(self, offset, data)
    }

    fn read_at(&mut self, offset: u64, data: &mut [u8]) -> io::Result<()> {
        Disk::read_at(self, offset, data)
    }

    fn zero(&mut self, range: Range<u64>) -> io::Result<()> {
        Disk::zero(self, range)
    }

    fn sync(&mut self) -> io::Result<()> {
        Disk::sync(self)
    }
}
