//! A disk, or a partition, array or volume as a view of the layers under it.

use std::cell::Cell;
use std::cmp::Reverse;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::rc::Rc;

use nix::fcntl::{PosixFadviseAdvice, posix_fadvise};
use tinplate_disk::inventory::BlockDevice;

use super::geometry::{Geometry, Location, Slot};

/// No layer is taken to be larger (64 PiB), so that no sum of offsets can overflow.
pub const MAX_SIZE: u64 = 1 << 56;

pub struct Layer {
    /// What a message calls it, such as `the volume vg/root`.
    pub name: String,
    pub size: u64,
    pub sector_size: u64,
    /// How many layers are under it.
    pub depth: u32,
    /// A disk's partitions as the kernel has them, which also reads tables that we do not.
    pub kernel_partitions: Vec<Range<u64>>,
    content: Content,
}

enum Content {
    Disk {
        index: usize,
        file: File,
        has_failed: Cell<bool>,
    },
    /// In order, and without overlaps.
    Segments(Vec<Segment>),
}

/// A part of a layer that is spread over its members in one way.
pub struct Segment {
    pub range: Range<u64>,
    pub geometry: Geometry,
    /// For each member, where it is. That is nowhere if it is missing, and in several places if it
    /// lies on a mirror or has been cloned.
    pub members: Vec<Vec<Source>>,
}

/// The bytes of `layer` from `start` on.
#[derive(Clone)]
pub struct Source {
    pub layer: Rc<Layer>,
    pub start: u64,
}

/// Some bytes of one disk.
pub struct DiskRange {
    pub disk: usize,
    pub range: Range<u64>,
}

/// Bytes of a layer that stay together in its members.
struct Piece<'a> {
    start: u64,
    segment: &'a Segment,
    location: Location,
}

impl Layer {
    /// The disk, partition or file at `path`, which [`DiskRange`]s will know by `index`.
    pub fn open_disk(index: usize, path: &Path) -> io::Result<Self> {
        let mut file = File::open(path)?;
        // Arrays and volumes write past their members' page cache, which may thus be out of date.
        let _ = posix_fadvise(&file, 0, 0, PosixFadviseAdvice::POSIX_FADV_DONTNEED);
        let device = BlockDevice::of(path);
        let partitions = device.iter().flat_map(BlockDevice::partitions);
        Ok(Self {
            name: path.display().to_string(),
            size: file.seek(SeekFrom::End(0))?,
            sector_size: tinplate_disk::sector_size_or_default(&file),
            depth: 0,
            kernel_partitions: partitions.map(|partition| partition.range()).collect(),
            content: Content::Disk { index, file, has_failed: Cell::new(false) },
        })
    }

    /// The layer that `segments` make up.
    pub fn of_segments(name: String, mut segments: Vec<Segment>) -> Self {
        segments.sort_by_key(|segment| segment.range.start);
        // A striped array's first chunk shows on a bare member too, which then passes for a copy of
        // what the array holds. Reads go to the first source, and the array lies deeper.
        for sources in segments.iter_mut().flat_map(|segment| &mut segment.members) {
            sources.sort_by_key(|source| Reverse(source.layer.depth));
        }
        let sources = || segments.iter().flat_map(|segment| segment.members.iter().flatten());
        Self {
            name,
            size: segments.last().map_or(0, |last| last.range.end.min(MAX_SIZE)),
            sector_size: sources().map(|source| source.layer.sector_size).max().unwrap_or(512),
            depth: sources().map(|source| source.layer.depth + 1).max().unwrap_or(0),
            kernel_partitions: Vec::new(),
            content: Content::Segments(segments),
        }
    }

    /// The bytes `range` of `parent`, as far as it has them.
    pub fn part_of(parent: &Rc<Self>, name: String, range: Range<u64>) -> Self {
        let range = parent.clip(range);
        let source = Source { layer: parent.clone(), start: range.start };
        let segment = Segment {
            range: 0..range.end - range.start,
            geometry: Geometry::Linear,
            members: vec![vec![source]],
        };
        Self::of_segments(name, vec![segment])
    }

    /// Whether this is a disk on which a read has failed.
    pub fn has_failed(&self) -> bool {
        matches!(&self.content, Content::Disk { has_failed, .. } if has_failed.get())
    }

    pub fn clip(&self, range: Range<u64>) -> Range<u64> {
        let end = range.end.min(self.size);
        range.start.min(end)..end
    }

    /// The bytes `range`, as far as the layer has them. What lies on no disk reads as zeros.
    pub fn read(&self, range: Range<u64>) -> io::Result<Vec<u8>> {
        let range = self.clip(range);
        let mut data = vec![0; (range.end - range.start) as usize];
        self.xor_into(&mut data, range.start)?;
        Ok(data)
    }

    /// XORs the bytes from `offset` on into `data`. Into zeros that is a plain read, and it lets
    /// the chunk of a missing member be worked out in place.
    fn xor_into(&self, data: &mut [u8], offset: u64) -> io::Result<()> {
        let range = self.clip(offset..offset.saturating_add(data.len() as u64));
        if let Content::Disk { file, has_failed, .. } = &self.content {
            let mut stored = vec![0; (range.end - range.start) as usize];
            file.read_exact_at(&mut stored, range.start).inspect_err(|_| has_failed.set(true))?;
            for (byte, stored) in data.iter_mut().zip(stored) {
                *byte ^= stored;
            }
        }
        for Piece { start, segment, location } in self.pieces(range) {
            let data = &mut data[(start - offset) as usize..][..location.len as usize];
            let first_source = |slot: &Slot| segment.sources(*slot).next();
            let sources = match location.copies.iter().find_map(first_source) {
                Some(copy) => Some(vec![copy]),
                None => location.parity_group.iter().map(first_source).collect(),
            };
            for source in sources.unwrap_or_default() {
                source.layer.xor_into(data, source.start)?;
            }
        }
        Ok(())
    }

    /// Gives `found` each part of a disk that has the bytes `range`, or could bring them back.
    pub fn trace<E>(
        &self,
        range: Range<u64>,
        found: &mut dyn FnMut(DiskRange) -> Result<(), E>,
    ) -> Result<(), E> {
        let range = self.clip(range);
        if let Content::Disk { index, .. } = self.content {
            return found(DiskRange { disk: index, range });
        }
        for Piece { segment, location, .. } in self.pieces(range) {
            for source in location.traces.iter().flat_map(|slot| segment.sources(*slot)) {
                let end = source.start.saturating_add(location.len);
                source.layer.trace(source.start..end, found)?;
            }
        }
        Ok(())
    }

    /// `range`, cut wherever a segment or a chunk ends.
    fn pieces(&self, range: Range<u64>) -> Vec<Piece<'_>> {
        let Content::Segments(segments) = &self.content else { return Vec::new() };
        let first = segments.partition_point(|segment| segment.range.end <= range.start);
        let mut pieces = Vec::new();
        for segment in
            segments[first..].iter().take_while(|segment| segment.range.start < range.end)
        {
            let mut start = range.start.max(segment.range.start);
            let end = range.end.min(segment.range.end);
            while start < end {
                let count = segment.members.len() as u64;
                let mut location = segment.geometry.locate(start - segment.range.start, count);
                location.len = location.len.min(end - start);
                let next = start + location.len;
                pieces.push(Piece { start, segment, location });
                start = next;
            }
        }
        pieces
    }
}

impl Segment {
    /// Where `slot` is in the layers underneath.
    fn sources(&self, slot: Slot) -> impl Iterator<Item = Source> {
        self.members[slot.member].iter().map(move |member| Source {
            layer: member.layer.clone(),
            start: member.start.saturating_add(slot.offset),
        })
    }
}

/// Reads a layer's metadata, and remembers which bytes that took.
pub struct MetadataReader<'a> {
    pub layer: &'a Layer,
    position: u64,
    /// In the order of reading, so where each one lies is known from those before it.
    pub reads: Vec<Range<u64>>,
}

impl<'a> MetadataReader<'a> {
    pub fn new(layer: &'a Layer) -> Self {
        Self { layer, position: 0, reads: Vec::new() }
    }

    /// `len` bytes from `offset`, or fewer at the layer's end.
    pub fn read_at(&mut self, offset: u64, len: u64) -> io::Result<Vec<u8>> {
        let range = self.layer.clip(offset..offset.saturating_add(len));
        self.reads.push(range.clone());
        self.layer.read(range)
    }
}

impl Read for MetadataReader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let data = self.read_at(self.position, buffer.len() as u64)?;
        buffer[..data.len()].copy_from_slice(&data);
        self.position += data.len() as u64;
        Ok(data.len())
    }
}

impl Seek for MetadataReader<'_> {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let position = match to {
            SeekFrom::Start(offset) => Some(offset),
            SeekFrom::End(delta) => self.layer.size.checked_add_signed(delta),
            SeekFrom::Current(delta) => self.position.checked_add_signed(delta),
        };
        self.position = position.ok_or(io::ErrorKind::InvalidData)?;
        Ok(self.position)
    }
}
