//! Runs a command in an installed system.

mod chroot;
mod command;
mod dns;
mod mounts;
mod supervise;

use std::convert::Infallible;
use std::path::Path;
use std::process::ExitCode;

use anyhow::Context;
use tinplate_action::{log, signal};
use tinplate_disk::{FilesystemSelector, Volume};

use chroot::Chroot;
use command::CommandLine;
use mounts::Mounts;

/// Where commands that run without a chroot expect the target.
const TOP: &str = "/mountAction";

/// Runs a command in an installed system, in a chroot that is complete and leaves no trace.
#[derive(clap::Parser)]
#[command(version, after_help = EXAMPLE)]
struct Cexec {
    /// The root filesystem: a partition's path, LABEL=, PARTLABEL=, UUID= or PARTUUID=, or a disk
    /// with PARTITION
    #[arg(long, env)]
    block_device: FilesystemSelector,
    /// One partition of a whole disk, by number or GPT name
    #[arg(long, env)]
    partition: Option<String>,
    /// The filesystem's type; needed only for one that is not recognised
    #[arg(long, env)]
    fs_type: Option<String>,
    /// The command; without an interpreter it is cut at semicolons and spaces, with no quoting
    #[arg(long, env)]
    cmd_line: String,
    /// What to hand all of CMD_LINE to, usually /bin/sh -c
    #[arg(long, env)]
    default_interpreter: Option<String>,
    /// Any text but a false boolean runs the command inside the target; otherwise the target is at
    /// /mountAction
    #[arg(long, env, value_parser = unless_false)]
    chroot: Option<IsOn>,
    /// Lend the chroot the container's resolv.conf; unset does so unless CMD_LINE names that file
    #[arg(long, env)]
    update_resolv_conf: Option<bool>,
    /// Mount the other filesystems in the target's fstab too, in a chroot
    #[arg(long, env, default_value = "true")]
    mount_fstab: bool,
    /// false is the same as TEXT_LOGGING=true
    #[arg(long, env, default_value = "true")]
    json_output: bool,
    /// The same, as existing templates spell it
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
        let line = CommandLine::new(&self.cmd_line, self.default_interpreter.as_deref())?;
        let volume =
            self.block_device.find_one(self.partition.as_deref()).context("BLOCK_DEVICE")?;
        signal::stop_leaves("the command was ended, and what it had changed stays changed");
        supervise::to_the_end(|| {
            let mut mounts = Mounts::in_own_namespace()?;
            let outcome = self.run_on(&volume, &line, &mut mounts);
            supervise::end_descendants();
            match (outcome, mounts.undo()) {
                (Err(error), Err(also)) => Err(error.context(format!("{also:#}; and before that"))),
                (outcome, restored) => outcome.and(restored),
            }
        })?;
        log::info(format_args!("the command succeeded on {volume}"));
        Ok(())
    }

    fn run_on(
        &self,
        volume: &Volume,
        line: &CommandLine,
        mounts: &mut Mounts,
    ) -> anyhow::Result<()> {
        let top = Path::new(TOP);
        mounts.volume(volume, top, self.fs_type.as_deref(), "")?;
        let jail = (self.chroot == Some(IsOn(true))).then_some(top);
        let mut loan = None;
        if jail.is_some() {
            let mut chroot = Chroot::at(top, mounts)?;
            if self.mount_fstab {
                chroot.mount_fstab(volume, line);
            }
            chroot.mount_system(line)?;
            if self.update_resolv_conf.unwrap_or(!self.cmd_line.contains("resolv.conf")) {
                loan = dns::lend(&mut chroot).context("cannot give the chroot DNS")?;
            }
        }
        line.commands.iter().try_for_each(|words| supervise::run(words, jail))?;
        loan.iter().for_each(dns::Loan::warn_if_changed);
        Ok(())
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
