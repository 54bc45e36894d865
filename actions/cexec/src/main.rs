//! Runs a command in an installed system.

mod chroot;
mod command;
mod descendants;
mod dns;
mod mounts;
mod supervise;

use std::convert::Infallible;
use std::path::Path;
use std::process::ExitCode;

use anyhow::Context;
use tinplate_action::contract::{DeclareAction, DeclareSetting, Purpose, Role, ValueKind};
use tinplate_action::{log, signal};
use tinplate_disk::{FilesystemSelector, Volume};

use chroot::Chroot;
use command::CommandLine;
use dns::ResolvConfCopy;
use mounts::Mounts;

/// Where the target is mounted. Commands that run without a chroot expect it at this path.
const MOUNT_POINT: &str = "/mountAction";

/// Runs a command in an installed system, in a chroot that is complete and leaves no trace.
#[derive(clap::Parser)]
#[command(version, after_help = EXAMPLE)]
#[command(role = Role::WritesIntoSystem, role = Role::Mounts)]
struct Cexec {
    /// The root filesystem: a partition's path, LABEL=, PARTLABEL=, UUID= or PARTUUID=, or a disk
    /// with PARTITION
    #[arg(long, env, value_kind = ValueKind::Filesystem, purpose = Purpose::Target)]
    block_device: FilesystemSelector,
    /// Which partition to use if a whole disk is named: its number or GPT name
    #[arg(long, env, purpose = Purpose::Partition)]
    partition: Option<String>,
    /// The filesystem's type; needed only if it is not detected
    #[arg(long, env)]
    fs_type: Option<String>,
    /// The command. Without DEFAULT_INTERPRETER it is split at semicolons and spaces, and quotes
    /// have no meaning
    #[arg(long, env, purpose = Purpose::Script)]
    cmd_line: String,
    /// The program that gets all of CMD_LINE as its last argument, usually /bin/sh -c
    #[arg(long, env)]
    default_interpreter: Option<String>,
    /// Run the command in a chroot of the target; any value but a false boolean means yes. Without
    /// a chroot, the target is mounted at /mountAction
    #[arg(long, env, value_parser = unless_false, value_kind = ValueKind::Text)]
    chroot: Option<IsOn>,
    /// Give the chroot the container's resolv.conf while the command runs. By default this is done
    /// unless CMD_LINE mentions resolv.conf
    #[arg(long, env)]
    update_resolv_conf: Option<bool>,
    /// In a chroot, also mount the other filesystems in the target's fstab
    #[arg(long, env, default_value = "true")]
    mount_fstab: bool,
    /// Log JSON; false has the same effect as TEXT_LOGGING=true
    #[arg(long, env, default_value = "true")]
    json_output: bool,
    /// The same as JSON_OUTPUT, in the spelling that existing templates have
    #[arg(long, env, default_value = "true")]
    json_outout: bool,
}

const EXAMPLE: &str = "Example:
  BLOCK_DEVICE=/dev/sda1 CHROOT=y DEFAULT_INTERPRETER='/bin/sh -c' CMD_LINE=update-grub cexec";

/// Not a `bool`, which would refuse other text.
#[derive(Clone, Copy, Debug, PartialEq)]
struct IsOn(bool);

fn unless_false(text: &str) -> Result<IsOn, Infallible> {
    Ok(IsOn(tinplate_action::settings::boolean(text) != Ok(false)))
}

fn main() -> ExitCode {
    tinplate_action::run(Cexec::run)
}

impl Cexec {
    fn run(self) -> anyhow::Result<()> {
        if !(self.json_output && self.json_outout) {
            log::prefer_text();
        }
        let command_line = CommandLine::new(&self.cmd_line, self.default_interpreter.as_deref())?;
        let volume =
            self.block_device.find_one(self.partition.as_deref()).context("BLOCK_DEVICE")?;
        signal::stop_leaves("the command was ended, and what it had changed stays changed");
        descendants::adopt_orphans()?;
        supervise::with_deferred_stop(|| self.run_and_clean_up(&volume, &command_line))?;
        log::info(format_args!("the command succeeded on {volume}"));
        Ok(())
    }

    /// The cleanup is done whether or not the command succeeds.
    fn run_and_clean_up(&self, volume: &Volume, command_line: &CommandLine) -> anyhow::Result<()> {
        let mut mounts = Mounts::in_own_namespace()?;
        let outcome = self.mount_and_run(volume, command_line, &mut mounts);
        descendants::end_all();
        let cleanup = mounts.undo();
        match (outcome, cleanup) {
            (outcome, Ok(())) => outcome,
            (Ok(()), cleanup) => cleanup,
            (Err(error), Err(cleanup_error)) => {
                Err(error.context(format!("{cleanup_error:#}; and before that")))
            }
        }
    }

    /// Mounts the target, makes it a complete root if `CHROOT` asks for that, and runs the commands.
    fn mount_and_run(
        &self,
        volume: &Volume,
        command_line: &CommandLine,
        mounts: &mut Mounts,
    ) -> anyhow::Result<()> {
        let mount_point = Path::new(MOUNT_POINT);
        mounts.mount_volume(volume, mount_point, self.fs_type.as_deref(), "")?;

        let mut new_root = None;
        let mut resolv_conf = None;
        if self.chroot == Some(IsOn(true)) {
            new_root = Some(mount_point);
            let mut chroot = Chroot::open(mount_point, mounts)?;
            if self.mount_fstab {
                chroot.mount_fstab(volume, command_line);
            }
            chroot.mount_kernel_filesystems(command_line)?;
            if self.wants_containers_resolv_conf() {
                resolv_conf =
                    ResolvConfCopy::mount(&mut chroot).context("cannot give the chroot DNS")?;
            }
        }

        for command in &command_line.commands {
            supervise::run(command, new_root)?;
        }
        if let Some(copy) = resolv_conf {
            copy.warn_if_changed();
        }
        Ok(())
    }

    /// A command that names resolv.conf probably sets it up itself, and must see the target's own.
    fn wants_containers_resolv_conf(&self) -> bool {
        self.update_resolv_conf.unwrap_or(!self.cmd_line.contains("resolv.conf"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_false_boolean_turns_the_chroot_off() {
        assert_eq!(["n", "FALSE", "0"].map(unless_false), [Ok(IsOn(false)); 3]);
        assert_eq!(["y", "true", "/mnt"].map(unless_false), [Ok(IsOn(true)); 3]);
    }
}
