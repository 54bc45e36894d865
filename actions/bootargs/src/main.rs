//! Makes kernel arguments last through a firmware boot.

use std::process::ExitCode;

use anyhow::Context;
use tinplate_action::contract::{DeclareAction, DeclareSetting, Purpose, Role, ValueKind};
use tinplate_boot::{BootDisk, bootargs};
use tinplate_disk::FilesystemSelector;

/// Adds kernel arguments to a disk's grub.cfg, BLS entries and unsigned unified kernel images.
#[derive(clap::Parser)]
#[command(version, after_help = EXAMPLE)]
#[command(role = Role::WritesIntoSystem, role = Role::Mounts)]
struct Bootargs {
    /// The disk that was imaged: a path, or a rule such as serial=… or type=ssd&pick=smallest
    #[arg(long, env, value_kind = ValueKind::DiskOrFilesystem, purpose = Purpose::Target)]
    dest_disk: FilesystemSelector,
    /// Kernel arguments to add. Each replaces an existing argument with the same key, except keys
    /// that may repeat, such as console
    #[arg(long, env, purpose = Purpose::KernelArguments)]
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
