//! A root directory for the boot loaders' programs, which would otherwise look at the host's disks
//! and firmware.

use std::path::PathBuf;

use tinplate_vm::debian::Sysroot;
use tinplate_vm::process::shell_quote;

use crate::WorkDir;

/// The boot loaders' packages, which are fetched if need be.
pub fn packages() -> anyhow::Result<Sysroot> {
    Sysroot::of("boot-loaders", "trixie", &["grub-emu", "systemd-boot"])
}

/// The folder `jail` of a work directory. It has no /dev, /proc or /sys, and no kexec program.
#[derive(Debug)]
pub struct Jail<'a> {
    work_dir: &'a WorkDir,
    programs: Sysroot,
}

impl<'a> Jail<'a> {
    /// Makes the directory, and fetches the packages if need be.
    pub fn new(work_dir: &'a WorkDir) -> anyhow::Result<Self> {
        let programs = packages()?;
        work_dir
            .run("mkdir -p jail/usr; ln -sfn usr/lib jail/lib; ln -sfn usr/lib64 jail/lib64")?;
        Ok(Self { work_dir, programs })
    }

    /// Where a file of Debian's packages is on the host.
    pub fn packaged(&self, path: &str) -> PathBuf {
        self.programs.path(path)
    }

    /// Runs `command` inside, with `variables` such as `A=1 B=2`, and gives its output. Each of
    /// `mount_points` is a directory of the jail that is to look like a filesystem of its own.
    /// Needs root.
    pub fn run(
        &self,
        mount_points: &[&str],
        variables: &str,
        command: &str,
    ) -> anyhow::Result<String> {
        let usr = shell_quote(self.programs.path("usr").display());
        let mut script = format!("mount --bind -o ro {usr} jail/usr\n");
        for directory in mount_points {
            script += &format!("mount --bind jail/{directory} jail/{directory}\n");
        }
        // GRUB waits for a key when it has nothing to boot.
        script +=
            &format!("exec env {variables} timeout 60 unshare --root jail {command} </dev/null");
        self.work_dir.run(&format!("exec unshare --mount --net sh -ec {}", shell_quote(script)))
    }
}
