//! Finding every signature on some disks, and clearing them in an order that survives a kill.
//!
//! A disk, a partition, an array and a logical volume are each a *layer*, and any of them can hold
//! more layers. They are all found from their metadata alone, so nothing has to be running. In
//! each layer the same places are cleared: both ends, and where formats keep copies further in.
//!
//! Each place has a *stage*. Where a place lies is known from bytes of lower stages only, and a
//! byte that is in several places takes the lowest of their stages. The highest stage is cleared
//! first, and each is synced on all disks before the next begins. So wherever a run stops, all that
//! is left can still be found. Stage 0 has the ends of the disks themselves, with their tables.

mod assemble;
mod geometry;
mod layer;
mod member;
mod membership;
mod partitions;
mod places;
mod stages;
mod survey;
#[cfg(test)]
mod tests;

use std::ops::Range;
use std::path::PathBuf;
use std::rc::Rc;
use std::slice;
use std::sync::Barrier;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::Context;
use tinplate_action::{Advise, log};
use tinplate_disk::inventory::BlockDevice;
use tinplate_disk::{Disk, Storage};

use self::layer::Layer;
use self::membership::Membership;
use self::stages::Stage;
use self::survey::Survey;
use crate::parallel::on_each_disk;
use crate::{read_back, zero};

/// Where the signatures on some disks are.
pub struct Signatures {
    /// In the order in which they are cleared.
    stages: Vec<Stage>,
    findings: Vec<String>,
    doubts: Vec<String>,
    membership: Membership,
}

impl Signatures {
    /// Reads the disks at `paths`. Arrays and volume groups are followed across them, and to no
    /// other disk.
    pub fn find(paths: &[PathBuf]) -> anyhow::Result<Self> {
        let disks = open(paths)?;
        let survey = Survey::of(&disks, &disks)
            .context("cannot find the signatures")
            .advise("use METHOD=zero, which needs none of the old metadata")?;
        Ok(Self::from(survey))
    }

    /// Like [`Signatures::find`], but warns of a disk on which that fails, and settles for its ends.
    pub fn find_or_assume_ends(paths: &[PathBuf]) -> anyhow::Result<Self> {
        survey_what_can_be_read(&open(paths)?).map(Self::from)
    }

    fn from(survey: Survey) -> Self {
        Self {
            stages: stages::arrange(survey.places, &survey.disk_sizes),
            findings: survey.findings,
            doubts: survey.doubts,
            membership: survey.membership,
        }
    }

    /// A phrase for each layer that holds something, such as `ext4 in the volume vg/root`.
    pub(crate) fn findings(&self) -> &[String] {
        &self.findings
    }

    /// Warns of each place in which signatures may outlast [`Signatures::clear`].
    pub fn warn_of_doubts(&self) {
        for doubt in &self.doubts {
            log::warn(doubt);
        }
    }

    /// Warns of each array and volume group that has only some of its members on the disks.
    pub fn warn_of_absent_members(&self) {
        for name in self.membership.incomplete() {
            log::warn(format_args!(
                "{name} has members that are not among these disks; they keep their data and \
                 signatures, and may be of no use without these"
            ));
        }
    }

    /// Fails if an array or a group on the disks at `paths`, which were read, has a further member on
    /// another of the machine's disks. For files and loop devices, those are not looked at.
    pub(crate) fn ensure_no_member_elsewhere(&self, paths: &[PathBuf]) -> anyhow::Result<()> {
        let mut devices = paths.iter().filter_map(|path| BlockDevice::of(path));
        if self.membership.incomplete().is_empty() || !devices.any(|device| device.is_on_hardware())
        {
            return Ok(());
        }
        let others = survey_what_can_be_read(&open_disks_other_than(paths))?;
        self.membership.ensure_none_is_on(&others.membership)
    }

    /// Fails unless all that was cleared on `disk`, which has this index, reads as zeros. Returns
    /// what the log says of it.
    pub fn read_back(&self, index: usize, disk: &mut Disk) -> anyhow::Result<String> {
        read_back::ensure_zeros(disk, &self.places(index))
    }

    /// All that is cleared on the disk with this index.
    pub(crate) fn places(&self, disk: usize) -> Vec<Range<u64>> {
        stages::merge(self.stages.iter().flat_map(|stage| stage.on_disk(disk)).cloned().collect())
    }

    /// Clears them. `disks` are in the order of the paths that were read, and may leave out the
    /// last ones, which then stay as they are.
    pub fn clear(&self, disks: &mut [Disk]) -> anyhow::Result<()> {
        let end_of_stage = Barrier::new(disks.len());
        let has_failed = AtomicBool::new(false);
        on_each_disk(disks, |index, disk| {
            let mut result = Ok(());
            for stage in &self.stages {
                // After a failure, the other disks' metadata must stay too, for the next run.
                if !has_failed.load(Ordering::Relaxed) {
                    result = zero::overwrite(disk, stage.on_disk(index), |_| {});
                    has_failed.fetch_or(result.is_err(), Ordering::Relaxed);
                }
                end_of_stage.wait();
            }
            result
        })
    }
}

fn open(paths: &[PathBuf]) -> anyhow::Result<Vec<Rc<Layer>>> {
    let mut disks = Vec::new();
    for (index, path) in paths.iter().enumerate() {
        let disk = Layer::open_disk(index, path).map(Rc::new);
        disks.push(disk.with_context(|| format!("cannot read {}", path.display()))?);
    }
    Ok(disks)
}

/// The machine's disks that are not wholly among `paths`, for reading.
fn open_disks_other_than(paths: &[PathBuf]) -> Vec<Rc<Layer>> {
    let chosen: Vec<_> = paths.iter().filter_map(|path| Storage::of(path)).collect();
    let mut disks = Vec::new();
    for device in tinplate_disk::physical_disks() {
        let storage = Storage::of_device(&device);
        if chosen.iter().any(|chosen| storage.lies_within(chosen)) {
            continue;
        }
        match device.node().and_then(|node| Ok(Layer::open_disk(disks.len(), &node)?)) {
            Ok(disk) => disks.push(Rc::new(disk)),
            Err(error) => log::warn(format_args!("cannot look inside {device}: {error:#}")),
        }
    }
    disks
}

/// Surveys `disks`, and again without looking inside those that made it fail.
fn survey_what_can_be_read(disks: &[Rc<Layer>]) -> anyhow::Result<Survey> {
    let mut to_read = disks.to_vec();
    loop {
        let error = match Survey::of(disks, &to_read) {
            Err(error) if !to_read.is_empty() => error,
            result => return result,
        };
        for culprit in culprits_among(&to_read) {
            log::warn(format_args!("cannot look inside {}: {error:#}", culprit.name));
            to_read.retain(|disk| !Rc::ptr_eq(disk, &culprit));
        }
    }
}

/// Those of `disks` that a failed survey is to be blamed on, which is at least one.
fn culprits_among(disks: &[Rc<Layer>]) -> Vec<Rc<Layer>> {
    let mut culprits: Vec<_> = disks.iter().filter(|disk| disk.has_failed()).cloned().collect();
    if culprits.is_empty() {
        // Every read has worked, so the metadata is absurd.
        let fails_alone = |disk: &&Rc<Layer>| Survey::of(&[], slice::from_ref(*disk)).is_err();
        culprits = disks.iter().filter(fails_alone).cloned().collect();
    }
    if culprits.is_empty() { disks.to_vec() } else { culprits }
}
