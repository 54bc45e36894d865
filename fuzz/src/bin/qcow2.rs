//! A qcow2 file, read in passes and compared with a reader that may seek.
#![no_main]

use std::io::Read;

use tinplate_codec::Lookahead;
use tinplate_disk::bytes_at;
use tinplate_imaging::internals::{Meter, Order, Qcow2Reader, Sink};

const MAX_SIZE: u64 = 256 << 10;

/// The disk as the streaming reader gives it, which must be every byte just once.
fn streamed(file: &[u8], mut reader: Qcow2Reader) -> Option<Vec<u8>> {
    let (mut sink, orders) = Sink::new(Some(reader.size()), &Meter::start()).unwrap();
    let mut disk = vec![0; reader.size() as usize];
    let writer = std::thread::spawn(move || {
        let mut ranges = Vec::new();
        for order in orders.queue {
            ranges.push(match order {
                // The writer may zero that far, so it must not lie past the image.
                Order::Expect(len) => {
                    assert_eq!(len, disk.len() as u64);
                    continue;
                }
                Order::Zero(range) => range,
                Order::Write(range, buffer) => {
                    let place = &mut disk[range.start as usize..range.end as usize];
                    place.copy_from_slice(&buffer[..place.len()]);
                    let _ = orders.spent.send(buffer);
                    range
                }
            });
        }
        (disk, ranges)
    });
    let mut passes = std::iter::repeat_with(|| reader.pass(&mut Lookahead::new(file), &mut sink));
    let is_read = passes.find(|pass| !matches!(pass, Ok(false))).is_some_and(|it| it.is_ok());
    sink.flush().unwrap();
    drop(sink);
    let (disk, mut ranges) = writer.join().unwrap();
    is_read.then_some(())?;
    ranges.sort_by_key(|range| range.start);
    let end = ranges.iter().try_fold(0, |at, range| (range.start == at).then_some(range.end));
    assert_eq!(end, Some(disk.len() as u64), "{ranges:?}");
    Some(disk)
}

/// The disk as the format's description gives it, one cluster after another.
fn looked_up(file: &[u8]) -> Option<Vec<u8>> {
    let long = |at| bytes_at(file, at).map(usize::from_be_bytes);
    let place = |entry: usize| entry & 0x00ff_ffff_ffff_fe00;
    let (bits, size) = (long(16)? as u32, long(24)?);
    let features = if file[7] == 3 { long(72)? } else { 0 };
    let (len, is_divided) = (1 << bits, features & 16 != 0);
    let entry_len = if is_divided { 16 } else { 8 };
    let mut disk = vec![0; size];
    for (index, cluster) in disk.chunks_mut(len).enumerate() {
        let table = place(long(long(40)? + index / (len / entry_len) * 8)?);
        let at = table + index % (len / entry_len) * entry_len;
        let entry = if table == 0 { 0 } else { long(at)? };
        if entry >> 62 & 1 == 1 {
            let packed = file.get(entry & ((1 << (70 - bits)) - 1)..)?;
            if features & 8 != 0 && file[104] == 1 {
                let mut decoder = zstd::Decoder::with_buffer(packed).ok()?;
                decoder.window_log_max(31).ok()?;
                decoder.read_exact(cluster).ok()?;
            } else {
                flate2::bufread::DeflateDecoder::new(packed).read_exact(cluster).ok()?;
            }
        } else if place(entry) != 0 {
            for (number, part) in cluster.chunks_mut(len / 32).enumerate() {
                if if is_divided { long(at + 8)? >> number & 1 == 1 } else { entry & 1 == 0 } {
                    file.get(place(entry) + number * len / 32..)?.read_exact(part).ok()?;
                }
            }
        }
    }
    Some(disk)
}

libfuzzer_sys::fuzz_target!(|file: &[u8]| {
    if let Ok(reader) = Qcow2Reader::new(file)
        && reader.size() <= MAX_SIZE
        && let Some(disk) = streamed(file, reader)
    {
        assert!(Some(disk) == looked_up(file));
    }
});
