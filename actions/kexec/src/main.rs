//! Boots the installed system without a trip through the firmware.

use std::io::Write;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, anyhow, bail, ensure};
use tinplate_action::{Advise, log, signal};
use tinplate_boot::defer::{self, Jump};
use tinplate_boot::efi::{NextBoot, SecureBoot};
use tinplate_boot::kexec::{self, Payload};
use tinplate_boot::power_command::PowerCommand;
use tinplate_boot::{BootDisk, Plan, Request, UnsupportedLoader, cmdline, hazard};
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
    /// When a jump is unsafe or refused: fail, or reboot through the firmware; always never jumps
    #[arg(long, env, default_value = "fail", ignore_case = true)]
    fallback: Fallback,
    /// Jump even where that is known to be unsafe
    #[arg(long, env)]
    force: bool,
    /// Load nothing; print what would boot as a last line of JSON
    #[arg(long, env)]
    dry_run: bool,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Fallback {
    Fail,
    Reboot,
    Always,
}

const EXAMPLE: &str = "Example:
  BLOCK_DEVICE=/dev/nvme0n1 CMD_LINE_APPEND=console=ttyS0 kexec";

fn main() -> ExitCode {
    defer::serve_if_waiter();
    tinplate_action::run(|settings: Kexec| {
        // Other words are ignored, as upstream's kexec ignores them.
        ensure!(
            !matches!(PowerCommand::of::<Kexec>().jump(), Ok(Some(Jump::PowerOff))),
            "the command asks to power off, which kexec does not do; use the reboot action"
        );
        settings.run()
    })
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
        let request = self.request();
        let hazard = hazard::find(&disk, request.uefi, cfg!(target_arch = "aarch64"));
        match hazard.filter(|_| !self.force) {
            _ if self.fallback == Fallback::Always => {
                return self.fall_back(disk, anyhow!("FALLBACK is always"));
            }
            Some(why) => {
                return self
                    .fall_back(disk, anyhow!("a kexec is unsafe (FORCE=true overrides): {why}"));
            }
            None => {
                hazard.into_iter().for_each(|why| log::warn(format_args!("forced, though {why}")))
            }
        }

        let plan = match Plan::make(&disk, &request) {
            Err(why) if why.is::<UnsupportedLoader>() => return self.fall_back(disk, why),
            plan => plan?,
        };
        let entry = plan.entry.as_ref().map(|title| format!(" for '{title}'")).unwrap_or_default();
        log::info(format_args!("found {}{entry}", disk.describe(&plan.kernel)));
        log::info(format_args!("arguments: {}", cmdline::redacted(&plan.cmdline)));
        let payload = Payload::read(&disk, &plan)?;
        if self.dry_run {
            return print(Some(&plan), Jump::Kexec);
        }
        signal::on_stop(kexec::unload);
        if let Err(refusal) = kexec::load(&payload) {
            return self.fall_back(disk, refusal);
        }
        if let Err(refusal) = check_secure_boot(&disk) {
            log::warn(format_args!("the next boot through the firmware will fail: {refusal:#}"));
        }
        drop(disk);
        defer::schedule(Jump::Kexec, self.wait_seconds).inspect_err(|_| kexec::unload())
    }

    /// Boots the disk through the firmware, if that is allowed and gives what was asked for.
    fn fall_back(&self, disk: BootDisk, why: anyhow::Error) -> anyhow::Result<()> {
        // The firmware is no way out for a disk that it would refuse.
        if let Err(refusal) = check_secure_boot(&disk) {
            bail!("{why:#}; {refusal:#}");
        }
        if self.fallback == Fallback::Fail {
            return Err(why).advise("set FALLBACK=reboot to boot the disk through the firmware");
        }
        let request = self.request();
        ensure!(
            request.is_on_disk(&disk),
            "{why:#}; and the firmware would not boot the kernel and arguments that were asked for; \
             put the arguments on the disk with the bootargs action first, and drop other overrides"
        );
        log::warn(format_args!("booting through the firmware: {why:#}"));
        let next_boot = NextBoot::plan(&disk, request.uefi)?;
        let plan = Plan::make(&disk, &request);
        // This is no failure, since a loader can read much that cannot be read here.
        if let Err(doubt) = &plan
            && self.fallback == Fallback::Always
        {
            log::warn(format_args!("cannot confirm that the disk boots: {doubt:#}"));
        }
        if self.dry_run {
            return print(plan.ok().as_ref(), Jump::Reboot);
        }
        drop(disk);
        next_boot.apply()?;
        defer::schedule(Jump::Reboot, self.wait_seconds)
    }
}

/// Fails if Secure Boot is on, and would stop a boot of `disk` through the firmware.
fn check_secure_boot(disk: &BootDisk) -> anyhow::Result<()> {
    SecureBoot::of_this_machine().map_or(Ok(()), |secure_boot| secure_boot.check(disk))
}

/// A system that only its own loader can start has no `plan`.
fn print(plan: Option<&Plan>, jump: Jump) -> anyhow::Result<()> {
    let initrds = plan.iter().flat_map(|plan| &plan.initrds);
    let json = serde_json::json!({
        "kernel": plan.map(|plan| &plan.kernel.path),
        "initrds": initrds.map(|file| &file.path).collect::<Vec<_>>(),
        "cmdline": plan.map(|plan| &plan.cmdline),
        "source": plan.map_or("firmware", |plan| plan.source),
        "entry": plan.map(|plan| &plan.entry),
        "jump": jump.name(),
    });
    Ok(writeln!(std::io::stdout(), "{json}")?)
}
