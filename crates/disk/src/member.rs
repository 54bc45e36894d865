//! Volumes that are part of something larger, and so must not be written to.
//!
//! One half of a mirror can look like a plain filesystem. A write to it makes the halves differ
//! without the array knowing, and later reads then give either version.

use std::fs::File;
use std::io::{self, Seek, SeekFrom};
use std::ops::Range;
use std::path::Path;

use anyhow::{Context, anyhow, bail};

use crate::bytes::read_up_to;
use crate::inventory::BlockDevice;
use crate::probe::{self, Conflict, DeviceSample, Format, Usage};
use crate::table::Table;
use crate::volume::LVM_ADVICE;
use crate::{Volume, ioctl};

const OTHER_PARTITION_ADVICE: &str = "name another partition";

impl Volume {
    /// Fails if the volume or its disk belongs to an array, a volume group or the like, or if it
    /// has the signatures of several filesystems. [`Volume::mount`] and [`Volume::open`] call this
    /// themselves.
    pub fn ensure_writable(&self) -> anyhow::Result<()> {
        match self.conflict().with_context(|| format!("cannot read {self}"))? {
            None => Ok(()),
            // No filesystem shows on it, so there is no need to explain why one cannot be used.
            Some(Conflict::Outranked(format)) if self.format() == Some(format) => {
                Err(self.no_filesystem_error())
            }
            Some(Conflict::Outranked(format)) => bail!(
                "{self} is part of a larger volume ({format}), which a direct write would damage; {}",
                advice_for(format)
            ),
            Some(Conflict::Ambiguous(formats)) => {
                let names: Vec<_> = formats.into_iter().map(Format::name).collect();
                bail!(
                    "{self} has the signatures of {}, so the installed system would not recognise \
                     it; remove the stale one with wipefs, or write the image again",
                    names.join(" and ")
                )
            }
        }
    }

    pub(crate) fn no_filesystem_error(&self) -> anyhow::Error {
        let advice = self.format().map_or(OTHER_PARTITION_ADVICE, advice_for);
        anyhow!("{self} holds no filesystem that can be mounted; {advice}")
    }

    /// What forbids writing to the volume, if anything does.
    pub(crate) fn conflict(&self) -> io::Result<Option<Conflict>> {
        let _guard = self.keep_nodes();
        let file = File::open(&self.device)?;
        // A partition is given either by its own node, or by its disk and an entry of the table.
        let parent = BlockDevice::of(&self.device).and_then(|device| device.parent());
        let array = match &parent {
            Some(disk) => enclosing_array_of_device(disk)?,
            None if self.partition.is_some() => enclosing_array(&file)?,
            None => None,
        };
        if let Some(format) = array {
            return Ok(Some(Conflict::Outranked(format)));
        }
        let is_whole_disk = parent.is_none() && self.partition.is_none();
        let sample = read_sample(&file, self.range.clone(), is_whole_disk)?;
        Ok(probe::conflict(&sample))
    }

    /// Whether it is, or lies on, one member of an array.
    pub(crate) fn is_member(&self) -> bool {
        match self.conflict() {
            Ok(Some(Conflict::Outranked(format))) => format.usage() == Usage::Member,
            _ => false,
        }
    }

    /// Those of `volumes` that are not underneath another device, such as a running array.
    pub(crate) fn topmost(volumes: &[Self]) -> Vec<Self> {
        volumes.iter().filter(|volume| !volume.is_underneath()).cloned().collect()
    }

    /// Whether a filesystem that shows here is meant to be reached through another device.
    fn is_underneath(&self) -> bool {
        self.node().is_some_and(|node| has_holders(&node))
            || has_holders(&self.device)
            || self.is_member()
    }
}

fn has_holders(node: &Path) -> bool {
    BlockDevice::of(node).is_some_and(|device| !device.holders().is_empty())
}

/// How to get at the files in a volume of `format`.
fn advice_for(format: Format) -> &'static str {
    if format == Format::LVM {
        LVM_ADVICE
    } else if format.is_array_member() {
        "name the array, which an earlier action must have assembled; if it is no longer wanted, \
         remove its signature with wipefs"
    } else if format.usage() == Usage::Encrypted {
        "unlock it in an earlier action, and name the unlocked device"
    } else {
        OTHER_PARTITION_ADVICE
    }
}

/// Fails if the partitions on `disk` are really those of an array.
pub(crate) fn ensure_own_partitions(disk: &Path) -> anyhow::Result<()> {
    let name = disk.display();
    let array = File::open(disk).and_then(|file| enclosing_array(&file));
    if let Some(format) = array.with_context(|| format!("cannot read {name}"))? {
        bail!("{name} is one member of an array ({format}); {}", advice_for(format));
    }
    Ok(())
}

fn enclosing_array_of_device(disk: &BlockDevice) -> io::Result<Option<Format>> {
    match disk.open() {
        Some(file) => enclosing_array(&file),
        // A container may have been given one partition and no way to open its disk.
        None => Ok(None),
    }
}

/// The kind of array that all of `disk` is a member of.
fn enclosing_array(mut disk: &File) -> io::Result<Option<Format>> {
    let size = disk.seek(SeekFrom::End(0))?;
    let partitions = Table::read(disk)?.map(|table| table.partitions).unwrap_or_default();
    let ranges: Vec<_> = partitions.into_iter().map(|partition| partition.range).collect();
    let is_whole_disk = true;
    let sample = read_sample(disk, 0..size, is_whole_disk)?;
    Ok(probe::enclosing_array(&sample, &ranges))
}

/// Reads both ends of the bytes `range` of `file`.
fn read_sample(
    mut file: &File,
    range: Range<u64>,
    is_whole_disk: bool,
) -> io::Result<DeviceSample> {
    // The kernel cuts a partition that runs past the end of its disk.
    let end = range.end.min(file.seek(SeekFrom::End(0))?);
    let start = range.start.min(end);
    let size = end - start;
    let head_len = size.min(DeviceSample::HEAD_LEN);
    let tail_len = size.min(DeviceSample::TAIL_LEN);
    Ok(DeviceSample {
        head: read_up_to(file, start, head_len as usize)?,
        tail: read_up_to(file, end - tail_len, tail_len as usize)?,
        size,
        sector_size: ioctl::sector_size_or_default(file),
        is_whole_disk,
    })
}
