//! Streams a disk image to a disk.
//!
//! Success means that the whole image is on the disk. After any failure, kill or power cut, the
//! disk is untouched, has a blank first MiB, or is complete.
//!
//! ```text
//! download ─▶ hash ─▶ decode, unpack, find zeros ─▶ write
//! └─ intake ──────┘   codec, archive, qcow2, sink   target
//! ```
//!
//! Each arrow is a bounded queue between threads. [`tree`] uses the same intake and decoders to
//! unpack a tar of files onto a filesystem.
#![cfg_attr(feature = "fuzzing", allow(missing_docs))]

mod archive;
#[cfg(test)]
mod crash_tests;
mod declared;
mod deprecated;
mod format;
mod inspect;
mod meter;
mod other_disks;
mod pipeline;
mod qcow2;
mod settings;
mod sink;
mod target;
mod unpack;

use std::time::Duration;

use anyhow::{Context, ensure};
use tinplate_action::{log, progress, signal, units};
use tinplate_disk::{Disk, Storage};
use tinplate_fetch::{Client, Location};

pub use deprecated::tree;
use meter::Meter;
use pipeline::Job;
pub use settings::Settings;

/// What the fuzz targets reach.
#[cfg(feature = "fuzzing")]
#[doc(hidden)]
pub mod internals {
    pub use crate::meter::Meter;
    pub use crate::qcow2::Reader as Qcow2Reader;
    pub use crate::sink::{Order, Sink};
}

/// Writes the image at `source` to the disk that `settings` name.
pub fn install(source: &Location, settings: &Settings) -> anyhow::Result<()> {
    let client = Client::new(&settings.network, settings.registry.clone())?;
    let interval = settings.progress_interval_seconds.at_least(1, "PROGRESS_INTERVAL_SECONDS", 3);

    let path = settings.dest_disk.find(client.retry).context("DEST_DISK")?;
    if let Location::File(image) = source
        && let Some((image, disk)) = Storage::of(image).zip(Storage::of(&path))
    {
        ensure!(!image.overlaps(&disk), "IMG_URL and DEST_DISK are the same; name another disk");
    }
    signal::stop_leaves(format_args!("{} is untouched", path.display()));
    // A wrong name in either setting fails before anything is written.
    let to_wipe = other_disks::find(settings.wipe_disks(), &path, client.retry);
    let to_wipe = to_wipe.context("WIPE_DISKS")?;
    let mut disk = Disk::claim(&path)?;
    let to_wipe = to_wipe.iter().map(|other| Disk::claim(other).context("WIPE_DISKS"));
    let to_wipe = to_wipe.collect::<anyhow::Result<Vec<_>>>()?;
    log::info(format_args!(
        "writing {source} to {} ({})",
        path.display(),
        units::bytes(disk.size())
    ));

    let meter = Meter::start();
    let job = Job {
        client: &client,
        source,
        checksum: settings.img_checksum.as_ref(),
        as_is: settings.img_format == settings::ImageFormat::Raw,
        packed_by: settings.packed_by(),
        fix_gpt: settings.fix_gpt,
        verify_write: settings.verify_write,
        meter: &meter,
    };
    progress::report(Duration::from_secs(interval), || meter.position(), || job.run(&mut disk))?;
    signal::stop_leaves(format_args!("{} has all of the image", path.display()));
    disk.refresh_partitions()
        .context("the image is on the disk, but later actions cannot use it")?;

    to_wipe.into_iter().try_for_each(other_disks::wipe)?;
    other_disks::warn_of_rivals(&disk);
    meter.log_totals(&path);
    Ok(())
}
