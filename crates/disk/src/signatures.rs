//! Reading the signatures at both ends of a volume, and of the disk that it is a partition of.

use std::fs::File;
use std::io::{self, Seek, SeekFrom};
use std::ops::Range;

use crate::inventory::BlockDevice;
use crate::ioctl;
use crate::probe::{self, Conflict, DeviceSample, Format};
use crate::table::Table;
use crate::volume::Volume;
use crate::window::{Window, read_part};

/// What forbids writing to a partition or a whole device, if anything does.
pub fn conflict_on(volume: &Volume) -> io::Result<Option<Conflict>> {
    let _guard = volume.keep_nodes();
    let file = File::open(&volume.device)?;
    // A partition is given either by its own node, or by its disk and an entry of the table.
    let parent = BlockDevice::of(&volume.device).and_then(|device| device.parent());
    let array = match &parent {
        Some(disk) => enclosing_array_of_device(disk)?,
        None if volume.partition.is_some() => enclosing_array(&file)?,
        None => None,
    };
    if let Some(format) = array {
        return Ok(Some(Conflict::Outranked(format)));
    }
    let is_whole_disk = parent.is_none() && volume.partition.is_none();
    let sample = read_sample_of(&file, volume.range.clone(), is_whole_disk)?;
    Ok(probe::conflict(&sample))
}

/// The same for the bytes of a logical volume.
pub fn conflict_in(mut window: Window) -> io::Result<Option<Conflict>> {
    // The sector size matters only to the formats of firmware, which takes whole disks.
    let is_whole_disk = false;
    let sample = read_sample(&mut window, ioctl::DEFAULT_SECTOR_SIZE, is_whole_disk)?;
    Ok(probe::conflict(&sample))
}

fn enclosing_array_of_device(disk: &BlockDevice) -> io::Result<Option<Format>> {
    match disk.open() {
        Some(file) => enclosing_array(&file),
        // A container may have been given one partition and no way to open its disk.
        None => Ok(None),
    }
}

/// The kind of array that all of `disk` is a member of.
pub fn enclosing_array(mut disk: &File) -> io::Result<Option<Format>> {
    let size = disk.seek(SeekFrom::End(0))?;
    let partitions = Table::read(disk)?.map(|table| table.partitions).unwrap_or_default();
    let ranges: Vec<_> = partitions.into_iter().map(|partition| partition.range).collect();
    let is_whole_disk = true;
    let sample = read_sample_of(disk, 0..size, is_whole_disk)?;
    Ok(probe::enclosing_array(&sample, &ranges))
}

/// Reads both ends of the bytes `range` of `file`.
fn read_sample_of(
    mut file: &File,
    range: Range<u64>,
    is_whole_disk: bool,
) -> io::Result<DeviceSample> {
    // The kernel cuts a partition that runs past the end of its disk.
    let end = range.end.min(file.seek(SeekFrom::End(0))?);
    let mut window = Window::on(file, range.start.min(end)..end);
    read_sample(&mut window, ioctl::sector_size_or_default(file), is_whole_disk)
}

fn read_sample(
    window: &mut Window,
    sector_size: u64,
    is_whole_disk: bool,
) -> io::Result<DeviceSample> {
    let size = window.seek(SeekFrom::End(0))?;
    let tail_start = size.saturating_sub(DeviceSample::TAIL_LEN);
    Ok(DeviceSample {
        head: read_part(window, 0, DeviceSample::HEAD_LEN)?,
        tail: read_part(window, tail_start, DeviceSample::TAIL_LEN)?,
        size,
        sector_size,
        is_whole_disk,
    })
}
