//! Boots the installed system without a trip through the firmware.

use std::io::Write;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Context;
use tinplate_action::{Advise, log, signal};
use tinplate_boot::defer::{self, Jump};
use tinplate_boot::kexec::{self, Payload};
use tinplate_boot::{BootDisk, Plan, Request, cmdline};
use tinplate_disk::FilesystemSelector;

/// Loads the installed system's kernel, and jumps to it after the agent has reported.
#[derive(clap::Parser)]
#[command(version, after_help = EXAMPLE)]
struct Kexec {
    /// A whole disk (path, serial=…, wwn=…, model=…) or one filesystem (path, LABEL=, PARTLABEL=,
    /// UUID=, PARTUUID=)
    #[arg(long, env)]
    block_device: FilesystemSelector,
    /// One partition of a whole disk, by number or GPT name
    #[arg(long, env)]
    partition: Option<String>,
    /// The filesystem's type; needed only for one that is not recognised
    #[arg(long, env)]
    fs_type: Option<String>,
    /// The menu entry to boot in place of the default: an index, id or title, or a path like 1>2
    #[arg(long, env)]
    boot_entry: Option<String>,
    /// The kernel's path on its filesystem; what is not set beside it comes from its menu entry
    #[arg(long, env)]
    kernel_path: Option<String>,
    /// The initrds' paths, separated by commas, or `none`
    #[arg(long, env)]
    initrd_path: Option<String>,
    /// A command line that replaces the entry's
    #[arg(long, env)]
    cmd_line: Option<String>,
    /// Arguments to add; they replace the same keys, except those meant to repeat, such as console
    #[arg(long, env)]
    cmd_line_append: Option<String>,
    /// Where grub.cfg is, if not in grub, grub2, boot/grub or boot/grub2
    #[arg(long, env)]
    grubcfg_path: Option<String>,
    /// Seconds from the action's exit to the jump; 0 jumps at once, before the agent can report
    #[arg(long, env, default_value = "10", value_parser = defer::wait_seconds)]
    wait_seconds: Duration,
    /// Load nothing; print what would boot as a last line of JSON
    #[arg(long, env)]
    dry_run: bool,
}

const EXAMPLE: &str = "Example:
  BLOCK_DEVICE=/dev/nvme0n1 CMD_LINE_APPEND=console=ttyS0 kexec";

fn main() -> ExitCode {
    defer::serve_if_waiter();
    tinplate_action::run(|settings: Kexec| settings.run())
}

impl Kexec {
    fn request(&self) -> Request<'_> {
        Request {
            kernel: self.kernel_path.as_deref(),
            initrds: self.initrd_path.as_deref(),
            cmdline: self.cmd_line.as_deref(),
            append: self.cmd_line_append.as_deref(),
            entry: self.boot_entry.as_deref(),
            grub_config: self.grubcfg_path.as_deref(),
            uefi: tinplate_boot::is_uefi(),
        }
    }

    fn run(&self) -> anyhow::Result<()> {
        if !self.dry_run {
            defer::ensure_possible()?;
        }
        let disk =
            BootDisk::open(&self.block_device, self.partition.as_deref(), self.fs_type.as_deref());
        let disk = disk.context("BLOCK_DEVICE")?;
        let plan = Plan::make(&disk, &self.request())?;
        let entry = plan.entry.as_ref().map(|title| format!(" for '{title}'")).unwrap_or_default();
        log::info(format_args!("found {}{entry}", disk.describe(&plan.kernel)));
        log::info(format_args!("arguments: {}", cmdline::redacted(&plan.cmdline)));
        let payload = Payload::read(&disk, &plan)?;
        drop(disk);
        if self.dry_run {
            return print(&plan);
        }

        signal::on_stop(kexec::unload);
        kexec::load(&payload).advise("check the image, or boot it through the firmware")?;
        defer::schedule(Jump::Kexec, self.wait_seconds).inspect_err(|_| kexec::unload())
    }
}

fn print(plan: &Plan) -> anyhow::Result<()> {
    let json = serde_json::json!({
        "kernel": plan.kernel.path,
        "initrds": plan.initrds.iter().map(|file| &file.path).collect::<Vec<_>>(),
        "cmdline": plan.cmdline,
        "source": plan.source,
        "entry": plan.entry,
    });
    Ok(writeln!(std::io::stdout(), "{json}")?)
}
