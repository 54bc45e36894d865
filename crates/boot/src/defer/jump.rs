//! The ways to leave the running system.

use std::convert::Infallible;

use anyhow::anyhow;
use nix::sys::reboot::{RebootMode, reboot};
use nix::unistd;

/// A way to leave the running system.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Jump {
    /// To the kernel that has been loaded.
    Kexec,
    /// Through the firmware.
    Reboot,
    /// To no system at all.
    PowerOff,
}

impl Jump {
    /// Its name in logs.
    pub fn name(self) -> &'static str {
        match self {
            Self::Kexec => "kexec",
            Self::Reboot => "reboot",
            Self::PowerOff => "poweroff",
        }
    }

    pub(super) fn from_name(name: &str) -> Option<Self> {
        [Self::Kexec, Self::Reboot, Self::PowerOff].into_iter().find(|jump| jump.name() == name)
    }

    /// Leaves the system now. Returns only if the kernel refuses.
    pub(super) fn perform(self) -> anyhow::Result<Infallible> {
        let mode = match self {
            Self::Kexec => RebootMode::RB_KEXEC,
            Self::Reboot => RebootMode::RB_AUTOBOOT,
            Self::PowerOff => RebootMode::RB_POWER_OFF,
        };
        // The system call does not write cached data out.
        unistd::sync();
        reboot(mode).map_err(|errno| {
            let name = self.name();
            anyhow!("the kernel refused the {name}: {errno}; restart the machine by its BMC")
        })
    }
}
