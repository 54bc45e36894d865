//! Makes kernel arguments last through a firmware boot.

use std::process::ExitCode;

use anyhow::Context;
use tinplate_boot::{BootDisk, bootargs};
use tinplate_disk::FilesystemSelector;

/// Adds kernel arguments to a disk's grub.cfg, BLS entries and unsigned unified kernel images.
#[derive(clap::Parser)]
#[command(version, after_help = EXAMPLE)]
struct Bootargs {
    /// The disk that was imaged: a path, serial=…, wwn=… or model=…
    #[arg(long, env)]
    dest_disk: FilesystemSelector,
    /// Arguments to add; they replace the same keys, except those meant to repeat, such as console
    #[arg(long, env)]
    cmd_line_append: String,
}

const EXAMPLE: &str = "Example:
  DEST_DISK=/dev/nvme0n1 CMD_LINE_APPEND=talos.config=http://192.0.2.1:7080/2009-04-04/user-data bootargs";

fn main() -> ExitCode {
    tinplate_action::run(|settings: Bootargs| {
        let disk = BootDisk::open(&settings.dest_disk, None, None).context("DEST_DISK")?;
        bootargs::append(disk, &settings.cmd_line_append, tinplate_boot::is_uefi())
    })
}
