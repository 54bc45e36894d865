//! Volumes that are part of something larger, and so must not be written to.
//!
//! One half of a mirror can look like a plain filesystem. A write to it makes the halves differ
//! without the array knowing, and later reads then give either version.

use std::fs::File;
use std::path::Path;

use anyhow::{Context, anyhow, bail};

use crate::inventory::BlockDevice;
use crate::layout::{Layout, search};
use crate::probe::{Conflict, Format, Usage};
use crate::signatures;
use crate::volume::{LVM_ADVICE, Volume};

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
        let error = format!("{self} holds no filesystem that can be mounted; {advice}");
        if self.is_lvm()
            && let Ok(layout) = Layout::of(self.named_device())
        {
            return anyhow!("{error}: {}", layout.describe());
        }
        anyhow!(error)
    }

    /// What forbids writing to the volume, if anything does.
    pub(crate) fn conflict(&self) -> anyhow::Result<Option<Conflict>> {
        Ok(match search::allocation_of(self)? {
            Some(allocation) => signatures::conflict_in(allocation.window())?,
            None => signatures::conflict_on(self)?,
        })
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
    let array = File::open(disk).and_then(|file| signatures::enclosing_array(&file));
    if let Some(format) = array.with_context(|| format!("cannot read {name}"))? {
        bail!("{name} is one member of an array ({format}); {}", advice_for(format));
    }
    Ok(())
}
