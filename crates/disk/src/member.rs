//! Volumes that are part of something larger, and so must not be written to.
//!
//! One half of a mirror can look like a plain filesystem. A write to it makes the halves differ
//! without the array knowing, and later reads then give either version.

use std::fs::File;
use std::io::{self, Seek, SeekFrom};
use std::ops::Range;
use std::path::Path;

use anyhow::{Context, anyhow, bail};

use crate::inventory::BlockDevice;
use crate::probe::{Conflict, Ends, LVM, Usage};
use crate::table::{Table, read_up_to};
use crate::volume::LVM_ADVICE;
use crate::{Volume, ioctl, udev};

impl Volume {
    /// Fails if the volume or its disk belongs to an array, a volume group or the like, or if it
    /// has the signatures of several filesystems. [`Volume::mount`] and [`Volume::open`] call this
    /// themselves.
    pub fn ensure_writable(&self) -> anyhow::Result<()> {
        match self.conflict().with_context(|| format!("cannot read {self}"))? {
            None => Ok(()),
            Some(Conflict::Outranked(kind)) if self.kind() == Some(kind) => Err(self.unmountable()),
            Some(Conflict::Outranked(kind)) => bail!(
                "{self} is part of a larger volume ({kind}), which a direct write would damage; {}",
                advice_for(kind)
            ),
            Some(Conflict::Ambivalent(kinds)) => bail!(
                "{self} has the signatures of {}, so the installed system would not recognise it; \
                 remove the stale one with wipefs, or write the image again",
                kinds.join(" and ")
            ),
        }
    }

    fn kind(&self) -> Option<&'static str> {
        self.superblock.as_ref().map(|found| found.kind)
    }

    /// The error for a volume that holds no filesystem.
    pub(crate) fn unmountable(&self) -> anyhow::Error {
        let advice = advice_for(self.kind().unwrap_or_default());
        anyhow!("{self} holds no filesystem that can be mounted; {advice}")
    }

    /// What forbids writing to the volume, if anything does.
    pub(crate) fn conflict(&self) -> io::Result<Option<Conflict>> {
        let _partitions = udev::keep_partitions_of(self);
        let file = File::open(&self.device)?;
        let parent = BlockDevice::of(&self.device).and_then(|device| device.parent());
        let around = match &parent {
            Some(disk) => array_around_device(disk)?,
            None if self.partition.is_some() => array_around(&file)?,
            None => None,
        };
        if let Some(kind) = around {
            return Ok(Some(Conflict::Outranked(kind)));
        }
        let is_whole_disk = parent.is_none() && self.partition.is_none();
        Ok(read_ends(&file, self.range.clone(), is_whole_disk)?.conflict())
    }

    /// Whether a filesystem that shows here is meant to be reached through another device.
    fn is_underneath(&self) -> bool {
        let nodes = self.node().into_iter().chain([self.device.clone()]);
        let mut devices = nodes.filter_map(|node| BlockDevice::of(&node));
        devices.any(|device| !device.holders().is_empty()) || self.is_member()
    }

    /// Whether it is, or lies on, one member of an array.
    pub(crate) fn is_member(&self) -> bool {
        matches!(self.conflict(), Ok(Some(Conflict::Outranked(kind))) if Usage::of(kind) == Usage::Member)
    }

    /// Those of `volumes` that are not underneath another device, such as a running array.
    pub(crate) fn topmost(volumes: &[Self]) -> Vec<Self> {
        volumes.iter().filter(|volume| !volume.is_underneath()).cloned().collect()
    }
}

/// How to get at the files in a volume of `kind`.
fn advice_for(kind: &str) -> &'static str {
    match kind {
        LVM => LVM_ADVICE,
        _ if kind == "drbd" || kind.ends_with("_raid_member") => {
            "name the array, which an earlier action must have assembled; if it is no longer \
             wanted, remove its signature with wipefs"
        }
        _ if Usage::of(kind) == Usage::Encrypted => {
            "unlock it in an earlier action, and name the unlocked device"
        }
        _ => "name another partition",
    }
}

/// Fails if the partitions on `disk` are really those of an array.
pub(crate) fn ensure_own_partitions(disk: &Path) -> anyhow::Result<()> {
    let name = disk.display();
    let array = File::open(disk).and_then(|file| array_around(&file));
    match array.with_context(|| format!("cannot read {name}"))? {
        Some(kind) => bail!("{name} is one member of an array ({kind}); {}", advice_for(kind)),
        None => Ok(()),
    }
}

/// A container may have been given one partition and no way to open its disk.
fn array_around_device(disk: &BlockDevice) -> io::Result<Option<&'static str>> {
    match disk.open() {
        Some(file) => array_around(&file),
        None => Ok(None),
    }
}

/// The kind of array that all of `disk` is a member of.
fn array_around(mut disk: &File) -> io::Result<Option<&'static str>> {
    let size = disk.seek(SeekFrom::End(0))?;
    let partitions = Table::read(disk)?.map(|table| table.partitions).unwrap_or_default();
    Ok(read_ends(disk, 0..size, true)?.array_around(&partitions))
}

fn read_ends(mut file: &File, range: Range<u64>, is_whole_disk: bool) -> io::Result<Ends> {
    // The kernel cuts a partition that runs past the end of its disk.
    let end = range.end.min(file.seek(SeekFrom::End(0))?);
    let start = range.start.min(end);
    let size = end - start;
    let tail_len = size.min(Ends::TAIL_LEN);
    Ok(Ends {
        head: read_up_to(file, start, size.min(Ends::HEAD_LEN) as usize)?,
        tail: read_up_to(file, end - tail_len, tail_len as usize)?,
        size,
        sector_size: ioctl::logical_sector_size(file).unwrap_or(512),
        is_whole_disk,
    })
}
