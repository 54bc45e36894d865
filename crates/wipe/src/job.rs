//! The whole of wipedisk: all that can be decided, and then the erasing.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use anyhow::Context;
use tinplate_action::progress::{self, Position};
use tinplate_action::{log, signal};
use tinplate_disk::Disk;

use crate::choose::{ChosenDisk, choose};
use crate::nvme::Format;
use crate::parallel::on_each_disk;
use crate::read_back::{self, OldContent};
use crate::settings::{Method, Settings};
use crate::signatures::Signatures;
use crate::stack::Stack;
use crate::zero;

const PROGRESS_INTERVAL: Duration = Duration::from_secs(3);

/// Erases the disks that `settings` name.
pub fn wipe(settings: &Settings) -> anyhow::Result<()> {
    let method = settings.method;
    signal::stop_leaves("no disk has been written to");
    let chosen = choose(&settings.disks, settings.keep_disks.as_ref())?;
    let paths: Vec<_> = chosen.iter().map(|disk| disk.path.clone()).collect();
    let formats = match method {
        Method::NvmeFormat => paths.iter().map(|path| Format::prepare(path)).collect(),
        _ => Ok(Vec::new()),
    }?;
    let stack = Stack::inspect(&paths)?;
    let find_signatures = || match method {
        Method::Signatures => Signatures::find(&paths),
        // These methods reach every byte, however much of the old layout can be read.
        Method::Zero | Method::NvmeFormat => Signatures::find_or_assume_ends(&paths),
    };
    let mut signatures = find_signatures()?;
    signatures.ensure_no_member_elsewhere(&paths)?;
    if settings.dry_run {
        log_dry_run(&chosen, method, &stack, &signatures);
        return Ok(());
    }

    stack.stop()?;
    let mut disks = Vec::new();
    for path in &paths {
        disks.push(Disk::claim(path)?);
    }
    if !stack.is_empty() {
        // What the arrays and volumes had cached has only now reached the disks.
        signatures = find_signatures()?;
    }
    log_findings(&signatures, method);

    signal::stop_leaves("the disks are partly erased");
    let job = Job { chosen: &chosen, signatures: &signatures };
    match method {
        Method::Signatures => job.clear_signatures(&mut disks),
        Method::Zero => job.zero(&mut disks),
        Method::NvmeFormat => job.format(&mut disks, &formats),
    }
}

fn log_findings(signatures: &Signatures, method: Method) {
    for finding in signatures.findings() {
        log::info(format_args!("found {finding}"));
    }
    signatures.warn_of_absent_members();
    if method == Method::Signatures {
        signatures.warn_of_doubts();
    }
}

fn log_dry_run(chosen: &[ChosenDisk], method: Method, stack: &Stack, signatures: &Signatures) {
    log_findings(signatures, method);
    for name in stack.names() {
        log::info(format_args!("dry run: would stop {name}"));
    }
    for disk in chosen {
        log::info(format_args!("dry run: would erase {disk} by {}", method.name()));
    }
}

/// The erasing. Its methods take the claimed disks, in the order of `chosen`.
struct Job<'a> {
    chosen: &'a [ChosenDisk],
    signatures: &'a Signatures,
}

impl Job<'_> {
    fn clear_signatures(&self, disks: &mut [Disk]) -> anyhow::Result<()> {
        self.signatures.clear(disks)?;
        on_each_disk(disks, |index, disk| {
            let read_back = self.signatures.read_back(index, disk)?;
            let note = "the data itself is still on the disk";
            self.finish(index, disk, Method::Signatures, note, &read_back)
        })
    }

    fn zero(&self, disks: &mut [Disk]) -> anyhow::Result<()> {
        // Zeroing takes hours and begins with the table. If it is stopped, no signature should be
        // left where nothing leads to it any more. A disk that fails here must not hold up the rest.
        if let Err(error) = self.signatures.clear(disks) {
            log::warn(format_args!("cannot clear the signatures first: {error:#}"));
        }
        let final_size = Some(disks.iter().map(Disk::size).sum());
        let written = AtomicU64::new(0);
        let position = || {
            let written = written.load(Ordering::Relaxed);
            Position { read: 0, source_size: None, written, final_size }
        };
        let zero_one = |index: usize, disk: &mut Disk| {
            let all = 0..disk.size();
            zero::overwrite(disk, &[all], |len| {
                written.fetch_add(len, Ordering::Relaxed);
            })?;
            let places = [self.signatures.places(index), read_back::samples(disk.size())].concat();
            let read_back = read_back::ensure_zeros(disk, &places)?;
            self.finish(index, disk, Method::Zero, "one pass over every byte", &read_back)
        };
        progress::report(PROGRESS_INTERVAL, position, || on_each_disk(disks, zero_one))
    }

    fn format(&self, disks: &mut [Disk], formats: &[Format]) -> anyhow::Result<()> {
        on_each_disk(disks, |index, disk| {
            let format = &formats[index];
            let places = [self.signatures.places(index), read_back::samples(disk.size())].concat();
            let old_content = OldContent::read(disk, places);
            log::info(format_args!("formatting {}, which shows no progress", self.chosen[index]));
            format.run(disk.path())?;
            let read_back = old_content.ensure_gone(disk)?;
            self.finish(index, disk, Method::NvmeFormat, format.erase_name(), &read_back)
        })
    }

    /// Has the kernel forget the disk's partitions, and logs what was done.
    fn finish(
        &self,
        index: usize,
        disk: &mut Disk,
        method: Method,
        note: &str,
        read_back: &str,
    ) -> anyhow::Result<()> {
        let chosen = &self.chosen[index];
        let method = method.name();
        let fields = [
            ("disk", chosen.path.display().to_string().into()),
            ("serial", chosen.serial.clone().into()),
            ("bytes", disk.size().into()),
            ("method", method.into()),
            ("readBack", read_back.into()),
        ];
        log::record(
            format_args!("erased {chosen} by {method} ({note}); read back {read_back}"),
            &fields,
        );
        disk.refresh_partitions().context("it is erased, but later actions cannot use it")
    }
}
