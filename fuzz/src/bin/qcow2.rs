//! A qcow2 file, read in passes and compared with a reader that may seek.
#![no_main]

use std::io::Read;
use std::ops::Range;

use tinplate_codec::Lookahead;
use tinplate_disk::bytes_at;
use tinplate_imaging::internals::{Meter, Qcow2Reader, Sink, WriteQueue, WriteRequest};

/// A few bytes can describe terabytes, and only small disks are compared.
const MAX_DISK_SIZE: u64 = 256 << 10;

/// A disk in memory, and the ranges that it was asked to write or zero.
struct WrittenDisk {
    content: Vec<u8>,
    ranges: Vec<Range<u64>>,
}

/// Stands in for the writing thread.
fn carry_out_requests(queue: WriteQueue, disk_size: u64) -> WrittenDisk {
    let mut disk = WrittenDisk { content: vec![0; disk_size as usize], ranges: Vec::new() };
    for request in queue.requests {
        match request {
            // The writer may zero that far, so it must not lie past the image.
            WriteRequest::MinLength(len) => assert_eq!(len, disk_size),
            WriteRequest::Zeros(range) => disk.ranges.push(range),
            WriteRequest::Data { range, buffer } => {
                let place = &mut disk.content[range.start as usize..range.end as usize];
                place.copy_from_slice(&buffer[..place.len()]);
                disk.ranges.push(range);
                let _ = queue.used_buffers.send(buffer);
            }
        }
    }
    disk
}

/// Makes as many passes over `file` as the reader asks for. `false` if it refuses the file.
fn read_all_passes(file: &[u8], reader: &mut Qcow2Reader, sink: &mut Sink) -> bool {
    loop {
        match reader.read_pass(&mut Lookahead::new(file), sink) {
            Ok(true) => return true,
            Ok(false) => {}
            Err(_) => return false,
        }
    }
}

/// The disk as the streaming reader gives it, which must be every byte just once.
fn read_by_streaming(file: &[u8], mut reader: Qcow2Reader) -> Option<Vec<u8>> {
    let disk_size = reader.disk_size();
    let (mut sink, queue) = Sink::new(Some(disk_size), &Meter::start()).unwrap();
    let writer = std::thread::spawn(move || carry_out_requests(queue, disk_size));
    let is_complete = read_all_passes(file, &mut reader, &mut sink);
    sink.flush().unwrap();
    // This closes the queue, which ends the thread.
    drop(sink);
    let mut disk = writer.join().unwrap();
    if !is_complete {
        return None;
    }

    disk.ranges.sort_by_key(|range| range.start);
    let mut covered = 0;
    for range in &disk.ranges {
        assert_eq!(range.start, covered, "a gap or an overlap in {:?}", disk.ranges);
        covered = range.end;
    }
    assert_eq!(covered, disk_size, "{:?}", disk.ranges);
    Some(disk.content)
}

/// Looks up each cluster as the format's specification describes it, and shares no code with the
/// streaming reader. It checks nothing, since it only gets files which that one has accepted.
struct SeekingReader<'a> {
    file: &'a [u8],
    disk_size: usize,
    cluster_bits: u32,
    l1_offset: usize,
    has_subclusters: bool,
    uses_zstd: bool,
}

impl<'a> SeekingReader<'a> {
    const OFFSET_MASK: usize = 0x00ff_ffff_ffff_fe00;
    const COMPRESSED: usize = 1 << 62;
    const READS_AS_ZERO: usize = 1;
    const SUBCLUSTER_COUNT: usize = 32;

    fn new(file: &'a [u8]) -> Option<Self> {
        const HAS_COMPRESSION_TYPE: usize = 1 << 3;
        const EXTENDED_L2: usize = 1 << 4;
        let version = u32::from_be_bytes(bytes_at(file, 4)?);
        let features = if version == 3 { u64_at(file, 72)? } else { 0 };
        let compression_type = if features & HAS_COMPRESSION_TYPE != 0 { file[104] } else { 0 };
        Some(Self {
            file,
            disk_size: u64_at(file, 24)?,
            cluster_bits: u32::from_be_bytes(bytes_at(file, 20)?),
            l1_offset: u64_at(file, 40)?,
            has_subclusters: features & EXTENDED_L2 != 0,
            uses_zstd: compression_type == 1,
        })
    }

    fn cluster_len(&self) -> usize {
        1 << self.cluster_bits
    }

    fn read_disk(&self) -> Option<Vec<u8>> {
        let mut disk = vec![0; self.disk_size];
        for (index, cluster) in disk.chunks_mut(self.cluster_len()).enumerate() {
            self.read_cluster(index, cluster)?;
        }
        Some(disk)
    }

    /// Fills in the stored parts of `cluster`, which starts as zeros.
    fn read_cluster(&self, index: usize, cluster: &mut [u8]) -> Option<()> {
        let entry_len = if self.has_subclusters { 16 } else { 8 };
        let entries_per_table = self.cluster_len() / entry_len;
        let l1_entry = u64_at(self.file, self.l1_offset + index / entries_per_table * 8)?;
        let l2_offset = l1_entry & Self::OFFSET_MASK;
        if l2_offset == 0 {
            return Some(());
        }
        let entry_offset = l2_offset + index % entries_per_table * entry_len;
        let entry = u64_at(self.file, entry_offset)?;
        if entry & Self::COMPRESSED != 0 {
            return self.decompress(entry, cluster);
        }
        let data_offset = entry & Self::OFFSET_MASK;
        if data_offset == 0 {
            return Some(());
        }

        let part_len = self.cluster_len() / Self::SUBCLUSTER_COUNT;
        for (number, part) in cluster.chunks_mut(part_len).enumerate() {
            let is_stored = if self.has_subclusters {
                let bitmap = u64_at(self.file, entry_offset + 8)?;
                bitmap & (1 << number) != 0
            } else {
                entry & Self::READS_AS_ZERO == 0
            };
            if is_stored {
                self.file.get(data_offset + number * part_len..)?.read_exact(part).ok()?;
            }
        }
        Some(())
    }

    fn decompress(&self, entry: usize, cluster: &mut [u8]) -> Option<()> {
        let offset_bits = 62 - (self.cluster_bits - 8);
        let compressed = self.file.get(entry & ((1 << offset_bits) - 1)..)?;
        if self.uses_zstd {
            let mut decoder = zstd::Decoder::with_buffer(compressed).ok()?;
            decoder.window_log_max(31).ok()?;
            decoder.read_exact(cluster).ok()
        } else {
            flate2::bufread::DeflateDecoder::new(compressed).read_exact(cluster).ok()
        }
    }
}

/// The big-endian 64-bit number at `offset`.
fn u64_at(file: &[u8], offset: usize) -> Option<usize> {
    bytes_at(file, offset).map(usize::from_be_bytes)
}

libfuzzer_sys::fuzz_target!(|file: &[u8]| {
    if let Ok(reader) = Qcow2Reader::new(file)
        && reader.disk_size() <= MAX_DISK_SIZE
        && let Some(streamed) = read_by_streaming(file, reader)
    {
        let looked_up = SeekingReader::new(file).and_then(|reader| reader.read_disk());
        assert!(looked_up == Some(streamed));
    }
});
