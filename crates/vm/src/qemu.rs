//! The QEMU command that every machine starts from, and whether KVM works.

use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use crate::cache;
use crate::installer::Installer;
use crate::process::Tethered;

/// Under KVM a kernel boots and panics in about a second.
const KVM_PROBE_TIME: Duration = Duration::from_secs(6);
const POLL_INTERVAL: Duration = Duration::from_millis(50);
/// The file in the cache that records that the probe has passed.
const KVM_WORKS_MARKER: &str = "works";

/// What runs the guest's instructions.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Accelerator {
    /// The host's processor.
    Kvm,
    /// QEMU's translator, which works anywhere and is several times slower.
    Emulation,
}

impl Accelerator {
    /// KVM if a kernel really runs under it. In nested machines `/dev/kvm` can open and then hang,
    /// so it is tried, once per boot of the host.
    pub fn detect(installer: &Installer) -> anyhow::Result<Self> {
        if std::fs::File::options().read(true).write(true).open("/dev/kvm").is_err() {
            return Ok(Self::Emulation);
        }
        let boot_id = std::fs::read_to_string("/proc/sys/kernel/random/boot_id")?;
        let probe_result = cache::entry("kvm", &boot_id, |directory| {
            if Self::Kvm.boots(installer, KVM_PROBE_TIME)? {
                std::fs::write(directory.join(KVM_WORKS_MARKER), "")?;
            }
            Ok(())
        })?;
        Ok(if probe_result.join(KVM_WORKS_MARKER).exists() { Self::Kvm } else { Self::Emulation })
    }

    /// Whether a kernel with no root filesystem gets as far as its panic within `limit`.
    fn boots(self, installer: &Installer, limit: Duration) -> anyhow::Result<bool> {
        let mut command = self.command(installer)?;
        // The panic resets the machine, and that ends QEMU.
        command.args(["-m", "256", "-no-reboot", "-serial", "stdio"]);
        command.args(["-append", "console=ttyS0 quiet panic=-1"]);
        command.arg("-kernel").arg(&installer.kernel);
        command.stdout(Stdio::piped()).stderr(Stdio::null());
        let mut qemu = Tethered::spawn(&mut command)?;
        let Tethered(process) = &mut qemu;

        let deadline = Instant::now() + limit;
        while process.try_wait()?.is_none() {
            if Instant::now() > deadline {
                return Ok(false);
            }
            std::thread::sleep(POLL_INTERVAL);
        }
        let Some(stdout) = process.stdout.take() else { return Ok(false) };
        let console = std::io::read_to_string(stdout).unwrap_or_default();
        Ok(console.contains("Unable to mount root"))
    }

    /// The command for a machine with no devices.
    pub fn command(self, installer: &Installer) -> anyhow::Result<Command> {
        let packages = &installer.packages;
        let mut qemu = packages.command("qemu-system-x86_64")?;
        qemu.env("QEMU_MODULE_DIR", packages.path("usr/lib/x86_64-linux-gnu/qemu"));
        for firmware in ["usr/share/qemu", "usr/share/seabios"] {
            qemu.arg("-L").arg(packages.path(firmware));
        }
        qemu.args(["-M", "q35", "-nodefaults", "-no-user-config", "-display", "none"]);
        qemu.stdin(Stdio::null());
        qemu.args(match self {
            Self::Kvm => ["-accel", "kvm", "-cpu", "host", "-smp", "2"],
            // Five levels of page tables and "fast" string copies only slow the emulation.
            Self::Emulation => {
                ["-accel", "tcg", "-cpu", "max,la57=off,erms=off,fsrm=off", "-smp", "1"]
            }
        });
        Ok(qemu)
    }
}

/// `text` as the value of a QEMU option, where a comma is written twice.
pub fn escape(text: impl std::fmt::Display) -> String {
    text.to_string().replace(',', ",,")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    #[ignore = "needs Debian's packages; run `cargo xtask test`"]
    fn the_probe_passes_a_working_accelerator_and_gives_up_on_a_slow_one() {
        let installer = Installer::prepare().unwrap();
        assert!(Accelerator::Emulation.boots(&installer, Duration::from_secs(120)).unwrap());
        assert!(!Accelerator::Emulation.boots(&installer, Duration::ZERO).unwrap());
    }
}
