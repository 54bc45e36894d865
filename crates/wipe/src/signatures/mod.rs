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
mod partitions;
mod places;
mod stages;
mod survey;
#[cfg(test)]
mod tests;

use std::ops::Range;
use std::path::PathBuf;
use std::sync::Barrier;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::Context;
use tinplate_action::{Advise, log};
use tinplate_disk::Disk;

use self::layer::Layer;
use self::stages::Stage;
use self::survey::Survey;
use crate::parallel::on_each_disk;
use crate::zero;

/// Where the signatures on some disks are.
pub struct Signatures {
    /// In the order in which they are cleared.
    stages: Vec<Stage>,
    findings: Vec<String>,
    doubts: Vec<String>,
}

impl Signatures {
    /// Reads the disks at `paths`. Arrays and volume groups are followed across them, and to no
    /// other disk.
    pub fn find(paths: &[PathBuf]) -> anyhow::Result<Self> {
        let survey = Survey::of(open(paths)?)
            .context("cannot find the signatures")
            .advise("use METHOD=zero, which needs none of the old metadata")?;
        Ok(Self::from(survey))
    }

    /// Like [`Signatures::find`], but where that fails, warns and settles for each disk's ends.
    pub fn find_or_assume_ends(paths: &[PathBuf]) -> anyhow::Result<Self> {
        let survey = match Survey::of(open(paths)?) {
            Ok(survey) => survey,
            Err(error) => {
                log::warn(format_args!("cannot look inside the disks: {error:#}"));
                Survey::of_ends(&open(paths)?)?
            }
        };
        Ok(Self::from(survey))
    }

    fn from(survey: Survey) -> Self {
        Self {
            stages: stages::arrange(survey.places, &survey.disk_sizes),
            findings: survey.findings,
            doubts: survey.doubts,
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

fn open(paths: &[PathBuf]) -> anyhow::Result<Vec<Layer>> {
    let mut disks = Vec::new();
    for (index, path) in paths.iter().enumerate() {
        let disk = Layer::open_disk(index, path);
        disks.push(disk.with_context(|| format!("cannot read {}", path.display()))?);
    }
    Ok(disks)
}
